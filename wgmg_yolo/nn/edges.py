"""Sharper masks. YOLO makes its prototypes from stride-8 features alone, which place an edge only roughly."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from wgmg_yolo.nn.wavelet import WaveletTransform

EDGES = ("none", "features", "wavelet", "fine")
_WIDTH = 16


def _block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


def _silent(inputs: int, outputs: int) -> nn.Conv2d:
    """Gives zeros until it is trained, so that transferred weights are undisturbed."""
    layer = nn.Conv2d(inputs, outputs, 1, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


class EdgeDetail(nn.Module):
    """Corrects (B, P, H/4, W/4) prototypes with what the early layers and the picture itself know of edges.

    `features` uses the backbone's stride-4 map. `wavelet` adds the picture's Haar bands, which keep where an edge lies
    within a cell. `fine` also returns the prototypes at stride 2.
    """

    def __init__(self, prototypes: int, channels: int, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.features = _block(channels, _WIDTH, 1)
        if kind != "features":
            self.transform = WaveletTransform(3)
            self.bands = _block(12, _WIDTH, 3, 2)
        self.mix = _block(prototypes + _WIDTH * (1 if kind == "features" else 2), prototypes, 3)
        self.correction = _silent(prototypes, prototypes)
        if kind == "fine":
            self.fine = nn.Sequential(_block(prototypes + 12, _WIDTH, 3), _silent(_WIDTH, prototypes))

    def forward(self, prototypes: Tensor, features: Tensor, picture: Tensor) -> Tensor:
        parts = [prototypes, self.features(features)]
        if self.kind != "features":
            approximation, *details = self.transform(picture)
            bands = torch.cat([approximation - 1, *(4 * detail for detail in details)], 1)  # of like spread
            parts.append(self.bands(bands))
        prototypes = prototypes + self.correction(self.mix(torch.cat(parts, 1)))
        if self.kind == "fine":
            prototypes = functional.interpolate(prototypes, scale_factor=2, mode="bilinear")
            prototypes = prototypes + self.fine(torch.cat([prototypes, bands], 1))
        return prototypes
