"""The kinds of attention that the paper's Table 3 compares. Each keeps its input's shape and starts as an identity."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import SqueezeExcitation

from wgmg_yolo.nn.bfeam import BFEAM, ChannelAttention, SpatialAttention


class Gated(nn.Module):
    """Adds a block's output to its input as BFEAM does, so that the kinds differ in their attention alone."""

    def __init__(self, channels: int, *blocks: nn.Module) -> None:
        super().__init__()
        self.block = nn.Sequential(*blocks)
        self.gate = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        attended = self.block(x)
        return x + self.gate.to(attended.dtype) * attended


class SelfAttention(nn.Module):
    """Every cell attends to the map pooled 4 x 4, which costs a sixteenth of attending to every cell."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query, self.key_and_value = nn.Conv2d(channels, channels, 1), nn.Conv2d(channels, 2 * channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        key, value = self.key_and_value(functional.avg_pool2d(x, 4)).flatten(2).transpose(1, 2).chunk(2, 2)
        attended = functional.scaled_dot_product_attention(self.query(x).flatten(2).transpose(1, 2), key, value)
        return attended.transpose(1, 2).reshape(x.shape)


ATTENTIONS: dict[str, Callable[[int], nn.Module]] = {
    "none": lambda channels: nn.Identity(),
    "channel": lambda channels: Gated(channels, ChannelAttention(channels)),
    "spatial": lambda channels: Gated(channels, SpatialAttention()),
    "self": lambda channels: Gated(channels, SelfAttention(channels)),
    "se": lambda channels: Gated(channels, SqueezeExcitation(channels, max(channels // 8, 4))),
    "cbam": lambda channels: Gated(channels, ChannelAttention(channels), SpatialAttention()),
    "bfeam": BFEAM,
}
