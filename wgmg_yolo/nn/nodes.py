"""A pretrained network's features at each of its nodes, from one pass."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from wgmg_yolo.nn.backbone import Normalise, timm_model

_SIDE = 224


class Nodes(nn.Module):
    """(B, side, side, 3) uint8 -> for each node (B, 2, C): each channel's mean and spread over the picture.

    A ResNet's nodes are its stem and each block, which makes 17 for ResNet50. Any other network's are the stages or
    blocks that `timm` lists. With `count`, the network ends after so many, and has no weights beyond.
    """

    def __init__(self, name: str, pretrained: bool, count: int | None = None) -> None:
        super().__init__()
        from timm.models import ResNet

        body: Any = timm_model(name, False)
        self.normalise, settings = Normalise(body), body.pretrained_cfg
        self.side = settings["input_size"][-1] if settings.get("fixed_input_size") else _SIDE
        self.chain, self.body = None, None
        if isinstance(body, ResNet):
            body = timm_model(name, True) if pretrained else body
            first, *blocks = (
                block for stage in (body.layer1, body.layer2, body.layer3, body.layer4) for block in stage
            )
            stem = nn.Sequential(body.conv1, body.bn1, body.act1)
            self.chain = nn.ModuleList([stem, nn.Sequential(body.maxpool, first), *blocks][:count])
        else:
            count = count or len(timm_model(name, False, features_only=True).feature_info.info)
            self.body = timm_model(name, pretrained, features_only=True, out_indices=tuple(range(count)))

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        x, pooled = self.normalise(pixels.permute(0, 3, 1, 2).float() / 255), []
        if self.body is None:
            for layer in self.chain or ():
                x = layer(x)
                pooled.append(_pooled(x))
            return tuple(pooled)
        channels_last = getattr(self.body, "output_fmt", "NCHW") == "NHWC"
        return tuple(_pooled(one.permute(0, 3, 1, 2) if channels_last else one) for one in self.body(x))


def _pooled(x: Tensor) -> Tensor:
    mean = x.mean((2, 3), keepdim=True, dtype=torch.float32)
    return torch.stack([mean[:, :, 0, 0], (x - mean.to(x.dtype)).abs().mean((2, 3), dtype=torch.float32)], 1)
