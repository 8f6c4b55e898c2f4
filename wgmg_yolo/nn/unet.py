"""The defect network: a U-Net with attention on its skips and an output at each level of its decoder."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wgmg_yolo.nn.backbone import Normalise, timm_model

PLAIN, PAPER = "unet", "paper"
_SMALL_MAP = 16  # the stride from which a skip is attended rather than gated
_TIMM_WIDTHS = {2: 16, 4: 32, 8: 64, 16: 128, 32: 128}  # of the decoder, by stride


def _block(inputs: int, outputs: int, repeats: int = 2) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs)[:repeats]:
        layers += [nn.Conv2d(width, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class _Encoder(nn.Module):
    """The U-Net's own: two convolutions at each of five resolutions."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_block(*pair) for pair in pairwise([3, *widths]))

    def forward(self, x: Tensor) -> list[Tensor]:
        maps: list[Tensor] = []
        for stage in self.stages:
            maps.append(stage(functional.max_pool2d(maps[-1], 2) if maps else 2 * x - 1))
        return maps


class _Jump(nn.Module):
    """Adds a skip to the decoder: gated where the map is large (Eq. 13), and attended where it is small (Eq. 17)."""

    def __init__(self, skip: int, width: int, attend: bool) -> None:
        super().__init__()
        self.fit = nn.Sequential(nn.Conv2d(skip, width, 1, bias=False), nn.BatchNorm2d(width))
        self.attention = nn.MultiheadAttention(width, 4, batch_first=True) if attend else None
        self.gate = None if attend else nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        skip = self.fit(skip)
        if self.attention:
            query, cells = (part.flatten(2).transpose(1, 2) for part in (x + skip, skip))
            return (
                x + skip + self.attention(query, cells, cells, need_weights=False)[0].transpose(1, 2).reshape(x.shape)
            )
        assert self.gate
        return x + skip * self.gate((x + skip).relu()).sigmoid()


class DefectNet(nn.Module):
    """(B, H, W, 3) uint8, with sides that are multiples of 32 -> logits at each level, the finest last.

    `encoder` is `paper`, a `timm` model's name, or `unet` for the plain U-Net, whose skips are only concatenated.
    The first and the last have `width` channels at full resolution, doubling four times.
    """

    def __init__(self, classes: int, encoder: str, width: int = 64, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder: Any
        self.normalise: nn.Module = nn.Identity()
        self.is_pretrained = encoder not in {PLAIN, PAPER}
        if self.is_pretrained:
            self.encoder = timm_model(encoder, pretrained, features_only=True)
            self.normalise = Normalise(self.encoder)
            skips, strides = self.encoder.feature_info.channels(), self.encoder.feature_info.reduction()
            widths = [_TIMM_WIDTHS.get(stride, 16) for stride in strides]
        else:
            strides = [2**level for level in range(5)]
            skips = widths = [width * stride for stride in strides]
            self.encoder = _Encoder(widths)
        levels = list(zip(skips[:-1], widths[:-1], strides[:-1], [skips[-1], *widths[-2:0:-1]][::-1], strict=True))[
            ::-1
        ]
        self.narrow = nn.ModuleList(nn.Conv2d(below, own, 1) for _, own, _, below in levels)
        self.jumps = nn.ModuleList(
            _Jump(skip, own, stride >= min(_SMALL_MAP, strides[-2]))
            for skip, own, stride, _ in levels
            if encoder != PLAIN
        )
        repeats, joined = 1 if self.is_pretrained else 2, 2 if encoder == PLAIN else 1
        self.blocks = nn.ModuleList(_block(joined * own, own, repeats) for _, own, _, _ in levels)
        self.heads = nn.ModuleList(nn.Conv2d(own, classes, 1) for _, own, _, _ in levels)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        *skips, x = self.encoder(self.normalise(pixels.permute(0, 3, 1, 2).float() / 255))
        outputs = []
        for level, skip in enumerate(skips[::-1]):
            x = functional.interpolate(self.narrow[level](x), skip.shape[2:], mode="bilinear")
            x = self.blocks[level](self.jumps[level](x, skip) if self.jumps else torch.cat([x, skip], 1))
            outputs.append(self.heads[level](x).float())
        return outputs


def _shares(labels: Tensor, logits: Tensor) -> Tensor:
    """Each class's share of each of the logits' cells."""
    whole = functional.one_hot(labels, logits.shape[1]).permute(0, 3, 1, 2).float()
    return functional.adaptive_avg_pool2d(whole, (logits.shape[2], logits.shape[3]))


def jump_loss(outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    """Eq. 21: the squared error at every level. The paper gives no weights; ours halve with each coarser level."""
    errors = [(logits.softmax(1) - _shares(labels, logits)).square().sum(1).mean() for logits in outputs[::-1]]
    return torch.stack([error / 2**level for level, error in enumerate(errors)]).sum()


def cross_entropy_loss(outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    return functional.cross_entropy(outputs[-1], _shares(labels, outputs[-1]))


def focal_loss(outputs: Sequence[Tensor], labels: Tensor) -> Tensor:
    logs = outputs[-1].log_softmax(1)
    return -(_shares(labels, logs) * (1 - logs.exp()) ** 2 * logs).sum(1).mean()


LOSSES = {"jump": jump_loss, "cross-entropy": cross_entropy_loss, "focal": focal_loss}
