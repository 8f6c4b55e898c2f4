"""What the `transformers` models have in common on their way into a graph."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.utils import logging

from wgmg_yolo.core.errors import UsageError


class ImageNetInput(nn.Module):
    """(N, H, W, 3) uint8 RGB -> (N, 3, H, W), normalised with ImageNet's channel statistics."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2).float() - self.mean) / self.spread


def load_quietly(kind: Any, folder: Path) -> Any:
    """SAM 2's checkpoints hold the video model too, about which `transformers` warns at length."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = kind.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
        if report["missing_keys"]:  # They would be left random, in silence.
            raise UsageError(f"{folder} lacks weights of {kind.__name__}, such as {min(report['missing_keys'])}")
        model.eval().requires_grad_(False)
        for part in model.modules():
            part.loss_type = "ForCausalLM"  # Never used, but the tracer reads it and would be warned of its absence.
        return model
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
