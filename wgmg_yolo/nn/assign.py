"""Which anchors answer for which objects: task-aligned assignment (Feng et al., 2021), among each box's own anchors.

The result is YOLO's, but no tensor of objects x anchors is made, so a crowded picture costs little more.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import complete_box_iou_loss

_ANCHORS = 10  # for each object, at most
_SCORE_POWER, _OVERLAP_POWER = 0.5, 6.0


class Level(NamedTuple):
    height: int  # in cells
    width: int
    stride: float


class Assignment(NamedTuple):
    """One entry for each anchor that answers for an object."""

    anchors: Tensor  # counted through the whole batch
    objects: Tensor
    weights: Tensor  # the score that the anchor should give


@torch.no_grad()
def assign(
    scores: Tensor, boxes: Tensor, levels: Sequence[Level], images: Tensor, classes: Tensor, truth: Tensor
) -> Assignment:
    """From (B, A, classes) scores and (B, A, 4) boxes, and each of N objects' image, class and box in pixels."""
    objects, anchors = _anchors_inside(truth, levels)
    anchors += images[objects] * scores.shape[1]
    scores, boxes = scores.flatten(0, 1), boxes.flatten(0, 1)
    overlaps = (1 - complete_box_iou_loss(boxes[anchors], truth[objects])).nan_to_num().clamp(min=0)
    fits = scores[anchors, classes[objects]] ** _SCORE_POWER * overlaps**_OVERLAP_POWER
    wanted = (_ranks(objects, fits) < _ANCHORS) & (fits > 0)
    # An anchor that several objects want goes to whichever its box overlaps most.
    contested = torch.bincount(anchors[wanted], minlength=len(scores))[anchors] > 1
    chosen = torch.where(contested, _ranks(anchors, overlaps) == 0, wanted)
    objects, anchors, overlaps, fits = (values[chosen] for values in (objects, anchors, overlaps, fits))
    best_fit, best_overlap = (
        values.new_zeros(len(truth)).scatter_reduce(0, objects, values, "amax")[objects] for values in (fits, overlaps)
    )
    return Assignment(anchors, objects, fits * best_overlap / (best_fit + 1e-9))


def _anchors_inside(truth: Tensor, levels: Sequence[Level]) -> tuple[Tensor, Tensor]:
    """Pairs of an object and an anchor of its picture. A small box is first widened, so that it holds some."""
    centres = (truth[:, :2] + truth[:, 2:]) / 2
    reach = (truth[:, 2:] - truth[:, :2]).clamp(min=levels[min(1, len(levels) - 1)].stride) / 2
    objects, anchors, before = [], [], 0
    for height, width, stride in levels:
        first = (((centres - reach) / stride - 0.5).floor() + 1).clamp(min=0).long()
        end = ((centres + reach) / stride - 0.5).ceil().minimum(truth.new_tensor([width, height])).long()
        sides = (end - first).clamp(min=0)
        counts = sides.prod(1)
        owner = torch.repeat_interleave(counts)
        place = torch.arange(len(owner), device=truth.device) - (counts.cumsum(0) - counts)[owner]
        (x, y), across = first[owner].T, sides[owner, 0]
        objects.append(owner)
        anchors.append(before + (y + place // across) * width + x + place % across)
        before += height * width
    return torch.cat(objects), torch.cat(anchors)


def _ranks(groups: Tensor, values: Tensor) -> Tensor:
    """Each value's place within its group, from 0 for the greatest."""
    order = values.argsort(descending=True, stable=True)
    ordered, within = groups[order].sort(stable=True)
    places = torch.arange(len(groups), device=groups.device) - torch.searchsorted(ordered, ordered)
    return torch.empty_like(places).scatter_(0, order[within], places)
