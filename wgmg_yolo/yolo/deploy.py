"""A checkpoint as a graph for `engine`."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn

from wgmg_yolo.engine.network import Blueprint
from wgmg_yolo.yolo.checkpoint import load_model


class _FromPixels(nn.Module):
    """(B, H, W, 3) uint8 RGB, in multiples of 32 px -> detections, (B, h, w, C) prototypes and any counts."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        detections, prototypes, *count = self.model(pixels.permute(0, 3, 1, 2).float() / 255)
        return detections, prototypes.permute(0, 2, 3, 1), *count  # as they lie in memory, and as masks read them


def blueprint(path: Path) -> Blueprint:
    model, facts = load_model(path)
    model.model[-1].end2end = False  # YOLO26's other head caps its objects at 300.
    head = model.fuse(verbose=False).model[-1]
    head.export = head.dynamic = True
    module = _FromPixels(model).eval().requires_grad_(False)
    return Blueprint(
        module, [torch.zeros(1, 256, 320, 3, dtype=torch.uint8)], [(1, -1, -1, 3)], facts, joinable=16, half=True
    )
