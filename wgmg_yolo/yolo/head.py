"""YOLO's segmentation head, with a count beside it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from ultralytics.nn.modules import Segment

from wgmg_yolo.nn.count import CountHead


class CountSegment(Segment):
    """The count joins the dictionary of raw outputs, or comes third in an export."""

    def __init__(self, stock: Segment, channels: Sequence[int]) -> None:
        self.legacy = stock.legacy  # Read by the stock constructor.
        super().__init__(stock.nc, stock.nm, stock.npr, stock.reg_max, ch=channels)
        self.counter = CountHead(channels[0])
        self.stride, self.inplace = stock.stride, stock.inplace
        self.bias_init()

    def forward(self, x: list[Tensor], coverage: Tensor | None = None) -> Any:
        count = self.counter(x[0], coverage)
        outputs = super().forward(x)
        if self.export and not self.training:
            return *outputs, count
        (outputs if self.training else outputs[1])["count"] = count
        return outputs


def split_outputs(outputs: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Detections, prototypes and counts, from a checkpoint in evaluation mode or from an export."""
    if isinstance(outputs[1], dict):
        return *outputs[0], outputs[1]["count"]
    by_rank = {output.ndim: output for output in outputs}  # Some formats do not keep the outputs' order.
    return by_rank[3], by_rank[4], by_rank[1]
