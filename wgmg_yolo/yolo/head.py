"""YOLO's segmentation head, with sharper prototypes and a count beside it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.modules import Segment

from wgmg_yolo.nn.count import COUNTERS
from wgmg_yolo.nn.edges import EdgeDetail


class CountSegment(Segment):
    """Takes three levels and a stride-4 map. The count joins the raw outputs, or comes third in an export."""

    def __init__(self, stock: Segment, channels: Sequence[int], counting: str, edges: str) -> None:
        self.legacy = stock.legacy  # Read by the stock constructor.
        super().__init__(stock.nc, stock.nm, stock.npr, stock.reg_max, ch=channels[:-1])
        self.counter = COUNTERS[counting](channels[0])
        self.edges = None if edges == "none" else EdgeDetail(stock.nm, channels[-1], edges)
        self.stride, self.inplace = stock.stride, stock.inplace
        self.bias_init()

    def forward(self, x: list[Tensor], picture: Tensor | None = None, coverage: Tensor | None = None) -> Any:
        """Only Ultralytics' layer profiler calls this without the picture."""
        *levels, fine = x
        outputs = super().forward(levels)
        exporting = self.export and not self.training
        raw = {"proto": outputs[1]} if exporting else outputs if self.training else outputs[1]
        if self.edges and picture is not None:
            raw["proto"] = self.edges(raw["proto"], fine, picture)
        if self.counter:
            raw["density"] = self.counter(x[0], torch.ones_like(x[0][:, :1]) if coverage is None else coverage)
            raw["count"] = raw["density"].sum((1, 2, 3))
        if exporting:
            return outputs[0], *(raw[name] for name in ("proto", "count") if name in raw)
        return raw if self.training else ((outputs[0][0], raw["proto"]), raw)


def split_outputs(outputs: Any) -> list[Any]:
    """Arrays of detections, prototypes and counts, from a checkpoint or an export. With no counter, counts are None."""
    tensors = [*outputs[0], outputs[1].get("count")] if isinstance(outputs[1], dict) else outputs
    # Some formats do not keep the outputs' order.
    by_rank = {tensor.ndim: tensor.float().cpu().numpy() for tensor in tensors if tensor is not None}
    return [by_rank[3], by_rank[4].transpose(0, 2, 3, 1), by_rank.get(1, [None] * len(by_rank[3]))]
