"""Muon (Jordan et al., 2024) for convolutions, with AdamW for the rest. PyTorch's own takes only 2-D weights."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_ADAM_SPREAD = 0.2  # the root mean square of AdamW's updates, which ours match so that one learning rate serves both
_LEAST_SIDE = 8  # Narrower weights, such as a last layer's, are left to AdamW.


class Muon(torch.optim.AdamW):
    """In groups with `muon=True`, each update has all its singular values near 1, so no direction is starved."""

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, weight_decay=0, fused=True)
        self._dtype = dtype

    @staticmethod
    def suits(weight: Tensor) -> bool:
        return weight.ndim == 4 and min(weight.shape[:2]) >= _LEAST_SIDE

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in filter(lambda group: group.get("muon"), self.param_groups):
            alike = defaultdict(list)  # Weights of one shape share each matrix product.
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                self._update(weights, group["lr"], group["weight_decay"])
        super().step()

    def _update(self, weights: list[Any], rate: float, decay: float) -> None:
        pushes = []
        for weight in weights:
            state = self.state[weight]
            state["average"] = state.get("average", weight.grad).lerp(weight.grad, 1 - _MOMENTUM)
            pushes.append(weight.grad.lerp(state["average"], _MOMENTUM).permute(0, 2, 3, 1))
            weight.grad = None  # so that AdamW passes over it
        stacked = torch.stack(pushes)
        updates = _orthogonal(stacked.flatten(2), self._dtype)
        size = rate * _ADAM_SPREAD * max(updates.shape[1:]) ** 0.5
        for weight, update in zip(weights, updates.reshape(stacked.shape), strict=True):
            weight.mul_(1 - rate * decay).sub_(update.permute(0, 3, 1, 2), alpha=size)


def _orthogonal(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Five Newton-Schulz steps on (N, rows, columns), with the published coefficients."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT, dtype).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-9)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
