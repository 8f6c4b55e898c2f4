"""The same parts of each kind of SAM, under the same names, for the graphs that they all share."""

from __future__ import annotations

import json
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pseudolabel.backend import CELLS
from pseudolabel.pretrained import ImageNetInput, load_quietly
from wgmg_yolo.core.errors import UsageError


class SamParts(nn.Module):
    """The original SAM from `transformers`. The other kinds differ from it in a few places."""

    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam, self.normalise = sam, ImageNetInput()

    def features(self, frame: Tensor) -> list[Tensor]:
        """(1, SIDE, SIDE, 3) uint8 -> the embedding, then any maps at twice and four times its resolution."""
        return [self.sam.get_image_embeddings(self.normalise(frame))]

    def positions(self) -> Tensor:
        """(1, 256, cells, cells)."""
        return self.sam.get_image_wide_positional_embeddings()

    def frequencies(self) -> Tensor:
        return self.sam.prompt_encoder.shared_embedding.positional_embedding

    def point(self) -> Tensor:
        """What marks a prompt as lying on the object."""
        return self.sam.prompt_encoder.point_embed[1].weight[0]

    def tokens(self) -> Tensor:
        """The decoder's own tokens. They end in one for the quality and four for masks."""
        return torch.cat([self.sam.mask_decoder.iou_token.weight, self.sam.mask_decoder.mask_tokens.weight])

    def attend(self, start: Tensor, image: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The two-way transformer on (N, T, 256) tokens and (N, K, 256) cells."""
        transformer = self.sam.mask_decoder.transformer
        start, image, positions = start[:, None], image[:, None], positions[:, None]
        tokens = start
        for layer in transformer.layers:
            tokens, image, _ = layer(tokens, image, start, positions, attention_similarity=None)
        attended, _ = transformer.final_attn_token_to_image(query=tokens + start, key=image + positions, value=image)
        return transformer.layer_norm_final_attn(tokens + attended)[:, 0], image[:, 0]

    def upscaling(self) -> tuple[Any, Any, Any]:
        """Two transposed convolutions, with the layer norm between them."""
        decoder = self.sam.mask_decoder
        return decoder.upscale_conv1, decoder.upscale_layer_norm, decoder.upscale_conv2


class _Sam2(SamParts):
    def features(self, frame: Tensor) -> list[Tensor]:
        return self.sam.get_image_embeddings(self.normalise(frame))[::-1]

    def point(self) -> Tensor:
        return self.sam.prompt_encoder.point_embed.weight[1]

    def tokens(self) -> Tensor:
        return torch.cat([self.sam.mask_decoder.obj_score_token.weight, super().tokens()])


class _Sam3(_Sam2):
    """It has 72 x 72 cells of 14 px. Our frame is shrunk so that its cells fall on the first 64 x 64 of them."""

    def features(self, frame: Tensor) -> list[Tensor]:
        settings = self.sam.config.prompt_encoder_config
        inner = CELLS * settings.patch_size
        pixels = functional.interpolate(frame.permute(0, 3, 1, 2).float() / 127.5 - 1, (inner, inner), mode="bilinear")
        maps = self.sam.get_image_embeddings(functional.pad(pixels, (0, settings.image_size - inner) * 2))[::-1]
        return [level[..., : CELLS << power, : CELLS << power] for power, level in enumerate(maps)]


class _MetaSam(SamParts):
    """The original SAM from Meta's `segment-anything`."""

    def features(self, frame: Tensor) -> list[Tensor]:
        return [self.sam.image_encoder(self.normalise(frame))]

    def positions(self) -> Tensor:
        return self.sam.prompt_encoder.get_dense_pe()

    def frequencies(self) -> Tensor:
        return self.sam.prompt_encoder.pe_layer.positional_encoding_gaussian_matrix

    def point(self) -> Tensor:
        return self.sam.prompt_encoder.point_embeddings[1].weight[0]

    def attend(self, start: Tensor, image: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        as_maps = (cells.transpose(1, 2)[..., None] for cells in (image, positions))
        return self.sam.mask_decoder.transformer(*as_maps, start)

    def upscaling(self) -> tuple[Any, Any, Any]:
        layers = self.sam.mask_decoder.output_upscaling
        return layers[0], layers[1], layers[3]


def load_parts(path: Path) -> SamParts:
    """From a `transformers` folder, or from a `.pth` file."""
    if path.is_file():
        return _MetaSam(_from_pth(path)).eval()
    import transformers

    kind = str(json.loads((path / "config.json").read_bytes()).get("model_type"))
    kinds = {"sam": (SamParts, "SamModel"), "sam2": (_Sam2, "Sam2Model"), "sam3": (_Sam3, "Sam3TrackerModel")}
    # SAM 3's detector alone, whose type is plain `sam3`, takes no point prompts.
    if kind not in {"sam", "sam2", "sam2_video", "sam3_video", "sam3_tracker", "sam3_tracker_video"}:
        raise UsageError(f"{path} holds a model of the type {kind}, which is not SAM, SAM 2 or SAM 3 with its tracker")
    parts, model = kinds[kind.partition("_")[0]]
    return parts(load_quietly(getattr(transformers, model), path)).eval()


def _from_pth(path: Path) -> nn.Module:
    """The size is read from the tensors, so the file may have any name."""
    from segment_anything import sam_model_registry

    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        size = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}[tensors["image_encoder.pos_embed"].shape[-1]]
        sam = sam_model_registry[size]()
        sam.load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, IndexError, RuntimeError, EOFError, UnpicklingError) as error:
        raise UsageError(
            f"{path} is not one of Meta's sam_vit_b, _l or _h files. For SAM 2 or 3, give a name on huggingface.co, "
            "such as facebook/sam2.1-hiera-small"
        ) from error
    return sam.float().requires_grad_(False)
