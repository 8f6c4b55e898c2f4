"""The PyTorch back end, for CUDA and MPS."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np
import torch

from wgmg_yolo.engine.network import Blueprint


class TorchNetwork:
    """Computes in `half` precision if asked, and by default on CUDA where the blueprint allows."""

    def __init__(self, blueprint: Blueprint, device: str, half: bool | None = None) -> None:
        self.facts = blueprint.facts or {}
        self._device, self._joinable = torch.device(device), blueprint.joinable
        self._half = (blueprint.half and self._device.type == "cuda") if half is None else half
        self._module = blueprint.module.to(self._device)

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in self._run(inputs)]

    def each(self, calls: Iterable[Sequence[Any]], most: int) -> Iterator[list[Any]]:
        if self._joinable == 1:
            yield from map(self._run, calls)
            return
        for _, alike in groupby(calls, lambda call: [array.shape for array in call]):
            while batch := list(islice(alike, self._joinable)):
                outputs = self._run([np.concatenate(arrays) for arrays in zip(*batch, strict=True)])
                yield from map(list, zip(*(output.chunk(len(batch)) for output in outputs), strict=True))

    @torch.no_grad()
    def _run(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        tensors = [one if torch.is_tensor(one) else torch.tensor(one, device=self._device) for one in inputs]
        with torch.autocast(self._device.type, torch.float16, enabled=self._half):
            return [output.float() for output in self._module(*tensors)]


def describe_gpus() -> str:
    cards = [f"cuda:{index} {torch.cuda.get_device_name(index)}" for index in range(torch.cuda.device_count())]
    return ", ".join(cards + ["mps"] * torch.backends.mps.is_available())
