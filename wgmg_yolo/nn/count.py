"""The ways in which WGMG-Net can estimate a count apart from its masks.

Each takes (B, C, H, W) features and their (B, 1, H, W) coverage, the share of each cell that is picture rather than
padding, and gives maps whose sums are the counts. Sums are in fp32, because bf16 holds whole numbers only up to 256.
"""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional

_OBJECTS_PER_CELL = 0.05  # makes an output near 1 a dense tray's density, with cells of 8 px
_USUAL_COUNT = 50


class CountHead(nn.Module):
    """Global average pooling and two fully connected layers, which give a (B, 1, 1, 1) map.

    An average forgets the picture's size, so this regresses a density and multiplies by the area. The `literal` form
    is the paper's, which regresses the count itself.
    """

    def __init__(self, channels: int, literal: bool = False, hidden: int = 64) -> None:
        super().__init__()
        self.hidden, self.output, self.literal = nn.Linear(channels, hidden), nn.Linear(hidden, 1), literal

    def forward(self, features: Tensor, coverage: Tensor) -> Tensor:
        cells = coverage.float().sum((2, 3))
        pooled = (features.float() * coverage).sum((2, 3)) / cells.clamp(min=1)
        level = functional.softplus(self.output(self.hidden(pooled.to(self.hidden.weight.dtype)).relu()).float())
        return (level * (_USUAL_COUNT if self.literal else _OBJECTS_PER_CELL * cells))[..., None, None]


class DensityHead(nn.Module):
    """Objects per cell. Every object teaches it, where a pooled head learns from one number a picture."""

    def __init__(self, channels: int, hidden: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(channels, hidden, 3, padding=1, bias=False),
            nn.BatchNorm2d(hidden),
            nn.SiLU(),
            nn.Conv2d(hidden, 1, 1, bias=False),
        )

    def forward(self, features: Tensor, coverage: Tensor) -> Tensor:
        # Steep and shifted, so that empty cells soon add nothing, however many of them a photo has.
        return functional.softplus(4 * self.layers(features).float() - 4) * 2 * _OBJECTS_PER_CELL * coverage


COUNTERS: dict[str, Callable[[int], nn.Module | None]] = {
    "masks": lambda channels: None,
    "head": CountHead,
    "literal": lambda channels: CountHead(channels, literal=True),
    "density": DensityHead,
}
