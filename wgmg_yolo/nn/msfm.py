"""MSFM, the multi-scale frequency module of WGMG-Net (Eq. 1-7).

Departures: the second level is enlarged before the sum, since Eq. 7 adds maps of different sizes. The result is
detail alone, so it is added to the input, through a gate that starts at zero. It works in a quarter of the
channels, which keeps its cost small beside the backbone's.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from wgmg_yolo.nn.wavelet import WaveletTransform


class DetailFusion(nn.Module):
    """Eq. 2-5: each detail band is enhanced along its own direction, then fused with the raw bands."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.horizontal = nn.Conv2d(channels, channels, (1, 3), padding=(0, dilation), dilation=(1, dilation))
        self.vertical = nn.Conv2d(channels, channels, (3, 1), padding=(dilation, 0), dilation=(dilation, 1))
        self.diagonal = nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.Conv2d(channels, channels, 1))
        self.fuse = nn.Sequential(
            nn.Conv2d(6 * channels, channels, 3, padding=1, bias=False), nn.BatchNorm2d(channels), nn.SiLU()
        )

    def forward(self, horizontal: Tensor, vertical: Tensor, diagonal: Tensor) -> Tensor:
        enhanced = [self.horizontal(horizontal), self.vertical(vertical), self.diagonal(diagonal)]
        return self.fuse(torch.cat([horizontal, vertical, diagonal, *enhanced], 1))


class MSFM(nn.Module):
    """(B, C, H, W) -> the same shape, for any H and W. An identity until it is trained."""

    def __init__(self, channels: int, wavelet: str = "haar", dilation: int = 2) -> None:
        super().__init__()
        inner = max(channels // 4, 8)
        self.narrow = nn.Conv2d(channels, inner, 1)
        self.transform = WaveletTransform(inner, wavelet)
        self.first = DetailFusion(inner, dilation)
        self.smooth = nn.Conv2d(inner, inner, 3, padding=1)
        self.second = DetailFusion(inner, dilation)
        self.widen = nn.Conv2d(inner, channels, 1)
        self.gate = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        approximation, *details = self.transform(self.narrow(x))
        fine = self.first(*details)
        coarse = self.second(*self.transform(self.smooth(approximation))[1:])
        detail = self.widen(fine + functional.interpolate(coarse, fine.shape[2:]))
        return x + functional.interpolate(self.gate.to(detail.dtype) * detail, x.shape[2:])
