"""One level of the 2-D discrete wavelet transform, as a fixed convolution."""

from __future__ import annotations

import numpy as np
import pywt
import torch
from torch import Tensor, nn
from torch.nn import functional


class WaveletTransform(nn.Module):
    """(B, C, H, W) -> approximation and horizontal, vertical and diagonal detail, each (B, C, ⌈H/2⌉, ⌈W/2⌉).

    The values are those of `pywt.dwt2(mode="zero")`, less the rim that filters longer than Haar's add.
    """

    filters: Tensor

    def __init__(self, channels: int, wavelet: str = "haar") -> None:
        super().__init__()
        bank = pywt.Wavelet(wavelet)
        low, high = bank.dec_lo[::-1], bank.dec_hi[::-1]  # PyTorch correlates, so the taps are reversed.
        bands = np.stack([np.outer(down, across) for across in (low, high) for down in (low, high)])
        # A buffer, because the trainer unfreezes every parameter.
        self.register_buffer("filters", torch.tensor(bands, dtype=torch.float32)[:, None])
        self.channels = channels
        self.rim = 2 * ((bank.dec_len - 2) // 4)

    def forward(self, x: Tensor) -> list[Tensor]:
        taps = self.filters.shape[-1]
        before, after = taps - 2 - self.rim, self.rim + 1
        if taps > 2 or x.shape[2] % 2 or x.shape[3] % 2:
            x = functional.pad(x, (before, after, before, after))
        # One dense convolution, mostly of zeros: CPUs have no fast kernel for a depthwise one with four outputs.
        each_channel = torch.eye(self.channels, dtype=x.dtype, device=x.device)[..., None, None]
        kernels = (self.filters[:, None].to(x.dtype) * each_channel).flatten(0, 1)
        return list(functional.conv2d(x, kernels, stride=2).chunk(4, 1))
