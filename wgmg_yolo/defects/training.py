"""The defect network in PyTorch: training it against the clock, and its graph for prediction."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wgmg_yolo.defects.augment import Sample, donors, varied
from wgmg_yolo.defects.settings import SIDE, DefectSettings
from wgmg_yolo.engine.network import Blueprint
from wgmg_yolo.formats.model_file import read_model_file
from wgmg_yolo.nn.training import fast_precision, load_arrays, make_optimiser, take_step
from wgmg_yolo.nn.unet import LOSSES, DefectNet

_BATCH = 8


def train(
    samples: Sequence[Sample],
    groups: np.ndarray,
    classes: int,
    settings: DefectSettings,
    deadline: float,
    device: str,
    report: Callable[[float], None],
) -> tuple[DefectNet, int]:
    """Until `time.monotonic()` reaches `deadline`. Returns the network and the steps taken."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    network = DefectNet(classes, settings.encoder, settings.width, pretrained=True)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = make_optimiser(network, network.encoder if network.is_pretrained else None)
    pool = donors(samples) if settings.blend else []
    # Many photos of one sample are worth less than as many samples.
    chances = np.bincount(groups)[groups] ** -0.35
    entropies = np.full(len(samples), np.inf)
    started, steps, done = time.monotonic(), 0, 0.0
    while done < 1:
        picked = pick_batch(entropies if settings.selection == "entropy" else None, chances / chances.sum(), random)
        batch = [varied(samples[index], random, pool) for index in picked]
        pixels, labels = (torch.tensor(np.stack(part), device=device) for part in zip(*batch, strict=True))
        with fast_precision(device):
            outputs = network(pixels)
        take_step(optimiser, LOSSES[settings.loss](outputs, labels.long()), done)
        entropies[picked] = torch.special.entr(outputs[-1].detach().softmax(1)).sum(1).mean((1, 2)).cpu().numpy()
        steps, done = steps + 1, min(1.0, (time.monotonic() - started) / max(deadline - started, 1e-3))
        report(done)
    return network.eval().requires_grad_(False), steps


def pick_batch(entropies: np.ndarray | None, chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Maximum-entropy selection (Eq. 20): of two photos drawn, the one that the network was last less sure of.

    A fifth of the draws go the other way, or a photo that once looked easy would never be seen again.
    """
    first, second = random.choice(len(chances), (2, _BATCH), p=chances)
    if entropies is None:
        return first
    return np.where((entropies[first] >= entropies[second]) == (random.random(_BATCH) < 0.8), first, second)


class _Probabilities(nn.Module):
    """(B, SIDE, SIDE, 3) uint8 -> (B, SIDE, SIDE, classes)."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (functional.interpolate(self.network(pixels)[-1], SIDE, mode="bilinear").softmax(1).permute(0, 2, 3, 1),)


def blueprint_of(network: nn.Module) -> Blueprint:
    return Blueprint(
        _Probabilities(network).eval(), [torch.zeros(2, SIDE, SIDE, 3, dtype=torch.uint8)], [(-1, SIDE, SIDE, 3)]
    )


def blueprint(path: Path) -> Blueprint:
    facts, weights = read_model_file(path, "defect model", "weights.")
    return blueprint_of(load_arrays(DefectNet(1 + len(facts["names"]), facts["encoder"], facts["width"]), weights))
