"""The grader's network in PyTorch: its features while training, its fine-tuning, and its graph for prediction."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from wgmg_yolo.appearance.pictures import augmented
from wgmg_yolo.appearance.svm import Features
from wgmg_yolo.engine.network import Blueprint
from wgmg_yolo.formats.model_file import read_model_file
from wgmg_yolo.nn.nodes import Nodes
from wgmg_yolo.nn.training import fast_precision, load_arrays, make_optimiser, take_step, weight_arrays

_BATCH = 8
Report = Callable[[float], None]


def pretrained(backbone: str, device: str) -> Nodes:
    return Nodes(backbone, pretrained=True).to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


@torch.no_grad()
def node_features(nodes: Nodes, pictures: np.ndarray, device: str, report: Report) -> Features:
    batches = []
    for start in range(0, len(pictures), _BATCH):
        with fast_precision(device):
            batches.append(
                [one.cpu().numpy() for one in nodes(torch.tensor(pictures[start : start + _BATCH], device=device))]
            )
        report(min(1.0, (start + _BATCH) / len(pictures)))
    return [np.concatenate(node) for node in zip(*batches, strict=True)]


def fine_tune(
    nodes: Nodes, pictures: np.ndarray, labels: np.ndarray, epochs: int, device: str, report: Report
) -> Callable[[Features], np.ndarray]:
    """Trains `nodes` in place under a softmax on the last node, and returns that softmax as a grader of features."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    head = nn.Linear(node_features(nodes, pictures[:1], device, lambda _: None)[-1].shape[2], labels.max() + 1).to(
        device
    )
    optimiser = make_optimiser(nn.ModuleList([nodes, head]), nodes)
    weights = torch.tensor(len(labels) / np.bincount(labels), dtype=torch.float32, device=device)
    order = np.concatenate([random.permutation(len(labels)) for _ in range(epochs)])
    batches = np.array_split(order, max(1, len(order) // (2 * _BATCH)))
    nodes.train()
    for step, batch in enumerate(batches):
        pixels = torch.tensor(np.stack([augmented(picture, random) for picture in pictures[batch]]), device=device)
        with fast_precision(device):
            logits = head(nodes(pixels)[-1][:, 0]).float()
        loss = functional.cross_entropy(logits, torch.tensor(labels[batch], device=device), weights)
        take_step(optimiser, loss, step / len(batches))
        report((step + 1) / len(batches))
    nodes.eval()
    return lambda features: head(torch.tensor(features[-1][:, 0], device=device)).argmax(1).cpu().numpy()


def weights_up_to(nodes: Nodes, backbone: str, count: int) -> dict[str, np.ndarray]:
    """Only what prediction needs."""
    short, everything = Nodes(backbone, False, count), nodes.state_dict()
    short.load_state_dict({name: everything[name] for name in short.state_dict()})
    return weight_arrays(short)


def blueprint(path: Path) -> Blueprint:
    facts, weights = read_model_file(path, "grader", "weights.")
    module, side = load_arrays(Nodes(facts["backbone"], False, max(facts["nodes"])), weights), facts["side"]
    return Blueprint(module, [torch.zeros(2, side, side, 3, dtype=torch.uint8)], [(-1, side, side, 3)])
