"""Backbones from `timm`: the paper's ResNets, or any convolutional network by name."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.hub import WEIGHTS, fetch

STRIDES = (4, 8, 16, 32)
PAPER_STAGES = {"n": (2, 2, 2, 2), "s": (2, 4, 6, 3), "m": (2, 4, 8, 3), "l": (2, 6, 12, 3)}
"""Bottleneck blocks in each stage (Table 1)."""


def timm_model(name: str, pretrained: bool, **settings: Any) -> Any:
    """Only names that `timm` itself lists are taken: other forms would have it read a folder or the hub unasked."""
    import timm

    architecture, _, tag = name.partition(".")
    if ":" in name or not timm.is_model(architecture) or (tag and name not in timm.list_pretrained(f"{architecture}*")):
        raise UsageError(f"timm has no model {name!r}; try resnet18 or mobilenetv4_conv_small")
    if pretrained:
        known = timm.get_pretrained_cfg(name)
        if not (known and known.hf_hub_id):
            raise UsageError(f"timm has no pretrained weights for {name}")
        settings["pretrained_cfg_overlay"] = {"file": str(fetch(known.hf_hub_id) / WEIGHTS)}
    with patch.object(logging.getLogger("timm.models._builder"), "disabled", True):  # It lists the unused classifier.
        return timm.create_model(name, pretrained=pretrained, **settings)


class Normalise(nn.Module):
    """(B, 3, H, W) in 0..1 -> what a `timm` model was trained on."""

    mean: Tensor
    spread: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(model.pretrained_cfg["mean"]).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(model.pretrained_cfg["std"]).view(3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.spread


class Backbone(nn.Module):
    """A picture -> its maps at each of `STRIDES`. With `stages`, a bottleneck ResNet of those depths."""

    def __init__(self, name: str, stages: Sequence[int] | None = None) -> None:
        super().__init__()
        self.name = None if stages else name  # of the pretrained weights, if there are any
        self.body: Any = timm_model(name, False, features_only=True, **({"layers": stages} if stages else {}))
        self.normalise = Normalise(self.body)
        by_stride = {stride: index for index, stride in enumerate(self.body.feature_info.reduction())}
        if set(STRIDES) - by_stride.keys() or getattr(self.body, "output_fmt", "NCHW") != "NCHW":
            raise UsageError(f"{name} is not a convolutional network with maps at strides 4, 8, 16 and 32")
        self.picked = [by_stride[stride] for stride in STRIDES]
        self.widths = {stride: self.body.feature_info.channels()[by_stride[stride]] for stride in STRIDES}

    def load_pretrained(self) -> None:
        if self.name:
            self.body.load_state_dict(timm_model(self.name, True, features_only=True).state_dict())

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = self.body(self.normalise(x))
        return [maps[index] for index in self.picked]


class Level(nn.Module):
    """One of a backbone's maps, brought to the neck's width."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.index = STRIDES.index(stride)
        self.layers = nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.SiLU())

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.layers(maps[self.index])
