"""SAM 2 from `transformers`, recast as two graphs in which the decoder reads only a window of the embedding."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Sam2Model

from pseudolabel.backend import CELLS, SIDE
from pseudolabel.pretrained import ImageNetInput, load_quietly
from wgmg_yolo.engine.network import Blueprint

_WIDTHS = [256, 4 * 64, 16 * 32]  # a cell's embedding, then its 2 x 2 and 4 x 4 finer features


class _Encoder(nn.Module):
    """(1, SIDE, SIDE, 3) uint8 -> (CELLS², 1024): a row for each cell with all that the decoder needs of it."""

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.normalise = ImageNetInput()
        self.sam = sam

    def forward(self, frame: Tensor) -> tuple[Tensor]:
        fine, middle, coarse = self.sam.get_image_embeddings(self.normalise(frame))
        coarse = coarse[0].permute(1, 2, 0) + self.sam.prompt_encoder.no_mask_embed.weight[0]
        middle = middle.reshape(64, CELLS, 2, CELLS, 2).permute(1, 3, 2, 4, 0)
        # The finest positions are ordered as two successive 2 x 2 enlargements make them.
        fine = fine.reshape(32, CELLS, 4, CELLS, 4).permute(1, 3, 2, 4, 0).reshape(CELLS**2, 2, 2, 2, 2, 32)
        return (torch.cat([part.reshape(CELLS**2, -1) for part in (coarse, middle, fine.transpose(2, 3))], 1),)


class _WindowDecoder(nn.Module):
    """SAM's own layers on a few cells. A stride-2 2 x 2 transposed convolution is a linear map of each cell."""

    positions: Tensor

    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.prompts, self.decoder = sam.prompt_encoder, sam.mask_decoder
        self.register_buffer("positions", sam.get_image_wide_positional_embeddings()[0].flatten(1).T.contiguous())

    def forward(self, table: Tensor, cells: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """(N, K) cell numbers and (N, 256) encoded points -> (N, 3, 16 K) logits and (N, 3) qualities."""
        decoder, count = self.decoder, cells.shape[0]
        image, middle, fine = (functional.embedding(cells, part) for part in table.split(_WIDTHS, 1))
        outputs = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
        point = prompts[:, None] + self.prompts.point_embed.weight[1]
        padding = self.prompts.not_a_point_embed.weight.expand(count, -1, -1)
        start = torch.cat([outputs.expand(count, -1, -1), point, padding], 1)[:, None]
        tokens, image, positions = start, image[:, None], functional.embedding(cells, self.positions)[:, None]
        transformer = decoder.transformer
        for layer in transformer.layers:
            tokens, image, _ = layer(tokens, image, start, positions, attention_similarity=None)
        attended, _ = transformer.final_attn_token_to_image(query=tokens + start, key=image + positions, value=image)
        tokens = transformer.layer_norm_final_attn(tokens + attended)[:, 0]

        norm = decoder.upscale_layer_norm
        detail = (_enlarge(image[:, 0], decoder.upscale_conv1) + middle).reshape(count, -1, 64)
        detail = decoder.activation(functional.layer_norm(detail, (64,), norm.weight, norm.bias, norm.eps))
        detail = decoder.activation(_enlarge(detail, decoder.upscale_conv2) + fine.reshape(count, -1, 128))
        weights = torch.stack([decoder.output_hypernetworks_mlps[k](tokens[:, 2 + k]) for k in (1, 2, 3)], 1)
        logits = weights @ detail.reshape(count, -1, 32).transpose(1, 2)
        return logits, decoder.iou_prediction_head(tokens[:, 1])[:, 1:]


def _enlarge(cells: Tensor, layer: nn.ConvTranspose2d) -> Tensor:
    assert layer.bias is not None
    return functional.linear(cells, layer.weight.permute(2, 3, 1, 0).flatten(0, 2), layer.bias.repeat(4))


def encoder(folder: Path) -> Blueprint:
    frame = torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8)
    return Blueprint(_Encoder(load_quietly(Sam2Model, folder)).eval(), [frame], [frame.shape])


@torch.no_grad()
def decoder(folder: Path) -> Blueprint:
    sam = load_quietly(Sam2Model, folder)
    examples = [torch.zeros(CELLS**2, sum(_WIDTHS)), torch.zeros(2, 64, dtype=torch.int32), torch.zeros(2, 256)]
    frequencies = sam.prompt_encoder.shared_embedding.positional_embedding.tolist()
    shapes = [examples[0].shape, (-1, -1), (-1, 256)]
    return Blueprint(_WindowDecoder(sam).eval(), examples, shapes, {"frequencies": frequencies})
