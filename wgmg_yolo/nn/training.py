"""What our own training loops share: the optimiser, its schedule, and the precision."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wgmg_yolo.nn.muon import Muon

_PEAK_RATE = 3e-3
_MUON_PACE, _PRETRAINED_PACE = 5.0, 0.15  # times that rate
_DECAY = 0.02
_WARM_UP = 0.04  # of the training


def has_bf16(device: torch.device | str) -> bool:
    kind = torch.device(device).type
    if kind == "cpu":
        return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def fast_precision(device: str) -> torch.autocast:
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=has_bf16(device))


def make_optimiser(model: nn.Module, pretrained: nn.Module | None) -> Muon:
    """Muon for new convolutions, and AdamW for the rest. The `pretrained` part of the model moves slowly."""
    device, learned = next(model.parameters()).device, set(pretrained.parameters() if pretrained else ())
    for layer in pretrained.modules() if pretrained and device.type == "cpu" else ():
        # A CPU has no fast kernel for these weights' gradient, which would take a quarter of each step.
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.kernel_size[0] > 3:
            layer.weight.requires_grad = False
    new = [weight for weight in model.parameters() if weight not in learned]
    groups: list[dict[str, Any]] = [
        {"params": list(filter(Muon.suits, new)), "muon": True, "pace": _MUON_PACE, "weight_decay": _DECAY},
        {"params": [weight for weight in new if not Muon.suits(weight)], "pace": 1.0},
        {"params": [weight for weight in model.parameters() if weight in learned], "pace": _PRETRAINED_PACE},
    ]
    return Muon(groups, torch.bfloat16 if has_bf16(device) else torch.float32)


def follow_schedule(optimiser: torch.optim.Optimizer, done: float) -> None:
    """A warm-up and then a cosine, by the share of the training that is `done`."""
    rate = _PEAK_RATE * min(1.0, 0.02 + done / _WARM_UP) * (0.51 + 0.49 * math.cos(math.pi * done))
    for group in optimiser.param_groups:
        group["lr"] = rate * group["pace"]


def take_step(optimiser: torch.optim.Optimizer, loss: Tensor, done: float) -> None:
    follow_schedule(optimiser, done)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def weight_arrays(model: nn.Module) -> dict[str, np.ndarray]:
    """For a model file."""
    return {f"weights.{name}": tensor.cpu().contiguous().numpy() for name, tensor in model.state_dict().items()}


def load_arrays(model: nn.Module, arrays: dict[str, np.ndarray]) -> nn.Module:
    model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return model.eval().requires_grad_(False)
