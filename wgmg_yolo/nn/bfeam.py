"""BFEAM, the bivariate fusion enhanced attention of WGMG-Net (Eq. 8-17).

Departures: the softmax of Eq. 16 runs over the two branches, for each channel. The result is added to the input
through a gate that starts at zero, so that transferred weights are undisturbed.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn


def _pooled(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)


def _bottleneck(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, outputs, 1))


class ChannelAttention(nn.Module):
    """Eq. 8-9."""

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__()
        self.shared = _bottleneck(channels, max(channels // reduction, 4), channels)

    def forward(self, x: Tensor) -> Tensor:
        mean, peak = _pooled(x)
        return x * (self.shared(mean) + self.shared(peak)).sigmoid()


class SpatialAttention(nn.Module):
    """Eq. 10-11."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()


class BFEAM(nn.Module):
    """(B, C, H, W) -> the same shape. An identity until it is trained."""

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__()
        self.channel, self.spatial = ChannelAttention(channels, reduction), SpatialAttention()
        # Depthwise: their outputs are only pooled, and the 1 x 1 layers that follow mix the channels.
        self.align_channel = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.align_spatial = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.weigh = _bottleneck(4 * channels, max(channels // reduction, 4), 2 * channels)
        self.gate = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        by_channel, by_place = self.channel(x), self.spatial(x)
        cf, sf = self.align_channel(by_channel), self.align_spatial(by_place)
        seed = torch.cat([torch.add(*_pooled(part)) for part in (cf, sf, cf - sf, cf + sf)], 1)
        for_channel, for_place = self.weigh(seed).chunk(2, 1)
        alpha = (for_channel - for_place).sigmoid()  # the softmax of two values
        gate = self.gate.to(alpha.dtype)
        return x + gate * alpha * by_channel + gate * (1 - alpha) * by_place
