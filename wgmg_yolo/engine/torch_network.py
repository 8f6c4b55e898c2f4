"""The PyTorch back end, for CUDA and MPS."""

from __future__ import annotations

import numpy as np
import torch

from wgmg_yolo.engine.network import Blueprint


class TorchNetwork:
    def __init__(self, blueprint: Blueprint, device: str) -> None:
        self.facts = blueprint.facts or {}
        self._device = torch.device(device)
        self._module = blueprint.module.to(self._device)

    @torch.inference_mode()
    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        outputs = self._module(*(torch.tensor(array, device=self._device) for array in inputs))
        return [output.float().cpu().numpy() for output in outputs]
