"""Any SAM, recast as two graphs in which the decoder reads only a window of the embedding."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from pseudolabel.backend import CELL, CELLS, SIDE
from pseudolabel.sam_kinds import SamParts
from wgmg_yolo.engine.network import Blueprint

_WIDTHS = [256, 4 * 64, 16 * 32]  # a cell's embedding, then from SAM 2 on its 2 x 2 and 4 x 4 finer features


class _Encoder(nn.Module):
    """(1, SIDE, SIDE, 3) uint8 -> tables of (CELLS², width), with a row for each cell."""

    def __init__(self, parts: SamParts) -> None:
        super().__init__()
        self.parts = parts

    def forward(self, frame: Tensor) -> tuple[Tensor, ...]:
        coarse, *finer = self.parts.features(frame)
        columns = [coarse[0].permute(1, 2, 0) + self.parts.sam.prompt_encoder.no_mask_embed.weight[0]]
        if finer:
            columns.append(finer[0].reshape(64, CELLS, 2, CELLS, 2).permute(1, 3, 2, 4, 0))
            # The finest positions are ordered as two successive 2 x 2 enlargements make them.
            fine = finer[1].reshape(32, CELLS, 4, CELLS, 4).permute(1, 3, 2, 4, 0)
            columns.append(fine.reshape(CELLS**2, 2, 2, 2, 2, 32).transpose(2, 3))
        return tuple(part.reshape(CELLS**2, -1) for part in columns)


class _WindowDecoder(nn.Module):
    """SAM's own layers on a few cells. A stride-2 2 x 2 transposed convolution is a linear map of each cell."""

    positions: Tensor

    def __init__(self, parts: SamParts) -> None:
        super().__init__()
        self.parts = parts
        self.widths = _WIDTHS if hasattr(parts.sam.mask_decoder, "conv_s0") else _WIDTHS[:1]
        self.register_buffer("positions", parts.positions()[0, :, :CELLS, :CELLS].flatten(1).T.contiguous())

    def forward(self, cells: Tensor, prompts: Tensor, *tables: Tensor) -> tuple[Tensor, Tensor]:
        """(N, K) cell numbers and (N, 256) encoded points -> (N, 3, 16 K) logits and (N, 3) qualities."""
        parts, count = self.parts, cells.shape[0]
        image, *finer = (functional.embedding(cells, table) for table in tables)
        padding = parts.sam.prompt_encoder.not_a_point_embed.weight.expand(count, -1, -1)
        start = torch.cat([parts.tokens().expand(count, -1, -1), prompts[:, None] + parts.point(), padding], 1)
        tokens, image = parts.attend(start, image, functional.embedding(cells, self.positions))

        first, norm, second = parts.upscaling()
        detail = _enlarge(image, first)
        detail = (detail + finer[0] if finer else detail).reshape(count, -1, 64)
        detail = _enlarge(
            functional.gelu(functional.layer_norm(detail, (64,), norm.weight, norm.bias, norm.eps)), second
        )
        detail = functional.gelu(detail + finer[1].reshape(count, -1, 128) if finer else detail)
        # The tokens end: quality, a single mask, the three readings, the point and its padding.
        decoder = parts.sam.mask_decoder
        weights = torch.stack([decoder.output_hypernetworks_mlps[k](tokens[:, k - 6]) for k in (1, 2, 3)], 1)
        logits = weights @ detail.reshape(count, -1, 32).transpose(1, 2)
        return logits, decoder.iou_prediction_head(tokens[:, -7])[:, 1:]


def _enlarge(cells: Tensor, layer: nn.ConvTranspose2d) -> Tensor:
    assert layer.bias is not None
    return functional.linear(cells, layer.weight.permute(2, 3, 1, 0).flatten(0, 2), layer.bias.repeat(4))


def encoder(parts: SamParts) -> Blueprint:
    frame = torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8)
    return Blueprint(_Encoder(parts).eval(), [frame], [frame.shape])


@torch.no_grad()
def decoder(parts: SamParts) -> Blueprint:
    module = _WindowDecoder(parts).eval()
    tables = [torch.zeros(CELLS**2, width) for width in module.widths]
    examples = [torch.zeros(2, 64, dtype=torch.int32), torch.zeros(2, 256), *tables]
    # `extent` is the frame pixels that the positional encoding spans.
    facts = {"frequencies": parts.frequencies().tolist(), "extent": CELL * parts.positions().shape[-1]}
    return Blueprint(module, examples, [(-1, -1), (-1, 256), *(table.shape for table in tables)], facts)
