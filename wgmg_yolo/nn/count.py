"""The count head of WGMG-Net: global average pooling and two fully connected layers.

Departure: an average forgets the picture's size, so the head regresses a density and multiplies by the area.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

_OBJECTS_PER_CELL = 0.05  # makes an output near 1 a dense tray's density, with cells of 8 px


class CountHead(nn.Module):
    """(B, C, H, W) features -> (B,) counts."""

    def __init__(self, channels: int, hidden: int = 64) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(channels, hidden), nn.Linear(hidden, 1)

    def forward(self, features: Tensor, coverage: Tensor | None = None) -> Tensor:
        """`coverage` is (B, 1, H, W): the share of each cell that is picture rather than padding."""
        coverage = torch.ones_like(features[:, :1]) if coverage is None else coverage
        # In fp32, because bf16 holds whole numbers only up to 256 and fp16 up to 2048.
        cells = coverage.float().sum((1, 2, 3))
        pooled = (features.float() * coverage).sum((2, 3)) / cells.clamp(min=1)[:, None]
        density = self.output(self.hidden(pooled.to(self.hidden.weight.dtype)).relu())[:, 0].float()
        return functional.softplus(density) * _OBJECTS_PER_CELL * cells
