"""The mask and count losses of WGMG-Net (Eq. 18-23). Each mask is scored inside its own box only."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

_SAMPLES = 16  # along each side of a box
_MARGIN = 2.0  # px around a box, which teaches where a mask ends


def bce_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """(N, P) logits and 0 or 1 targets -> (N,), as for the two losses below."""
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(1)


def dice_loss(logits: Tensor, targets: Tensor) -> Tensor:
    chances = logits.sigmoid()
    return 1 - (2 * (chances * targets).sum(1) + 1) / ((chances + targets).sum(1) + 1)


def lovasz_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The Lovász extension of 1 - IoU, on the error in each pixel's probability (Berman et al., 2018)."""
    errors, order = (targets - logits.sigmoid()).abs().sort(1, descending=True)
    ranked = targets.gather(1, order)
    area = ranked.sum(1, keepdim=True)
    # 1 - IoU if the k worst pixels were all wrong; each pixel is weighted by the step that it adds.
    lost = 1 - (area - ranked.cumsum(1)) / (area + (1 - ranked).cumsum(1))
    return (errors * lost.diff(dim=1, prepend=torch.zeros_like(area))).sum(1)


def count_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """The batch's RMSE over its mean count, so that one gain suits bunches of 50 and tiles of 600."""
    return ((predicted - true).square().mean() + 1e-6).sqrt() / (true.mean() + 1)


def sample_boxes(prototypes: Tensor, labels: Tensor, images: Tensor, boxes: Tensor, jitter: bool) -> tuple[Tensor, ...]:
    """Prototypes and labels at P full-resolution pixels spread over each box. The cost ignores the frame's size.

    Args:
        prototypes: (B, C, h, w).
        labels: (B, H, W) label images.
        images: (N,) the image of each box.
        boxes: (N, 4) x0, y0, x1, y1 in pixels.
        jitter: move the sampling grid at random, so that training sees every pixel in time.

    Returns:
        (N, P, C) bilinearly sampled prototypes and (N, P) labels.
    """
    _, channels, height, width = prototypes.shape
    steps = torch.arange(_SAMPLES, device=boxes.device)

    def along(axis: int, cells: int) -> tuple[Tensor, Tensor, Tensor]:
        """(N, S) pixels, and for each the (N, S, 2) cells on either side of it and their weights."""
        start, end = boxes[:, axis, None] - _MARGIN, boxes[:, axis + 2, None] + _MARGIN
        size = labels.shape[2 - axis]
        phase = torch.rand_like(start) if jitter else 0.5
        pixels = (start + (end - start) * (steps + phase) / _SAMPLES).floor().clamp(0, size - 1)
        position = ((pixels + 0.5) * cells / size - 0.5).clamp(0, cells - 1)
        low, share = position.floor(), position.frac()
        neighbours = torch.stack([low, (low + 1).clamp(max=cells - 1)], 2)
        return pixels.long(), neighbours.long(), torch.stack([1 - share, share], 2)

    (x, columns, column_weights), (y, rows, row_weights) = along(0, width), along(1, height)
    rows = rows + images[:, None, None] * height
    cells = (rows[:, :, None, :, None] * width + columns[:, None, :, None, :]).reshape(-1, 4)
    weights = (row_weights[:, :, None, :, None] * column_weights[:, None, :, None, :]).reshape(-1, 4)
    table = prototypes.permute(0, 2, 3, 1).reshape(-1, channels)
    sampled = functional.embedding_bag(cells, table, per_sample_weights=weights, mode="sum")
    seen = labels[images[:, None, None], y[:, :, None], x[:, None, :]]
    return sampled.view(len(boxes), _SAMPLES**2, channels), seen.flatten(1)


def density_loss(predicted: Tensor, images: Tensor, centres: Tensor) -> Tensor:
    """The error in local counts, over the number of objects.

    Args:
        predicted: (B, 1, h, w) objects per cell.
        images: (N,) the image of each object.
        centres: (N, 2) x, y as shares of the picture's sides.
    """
    _, _, height, width = predicted.shape
    last = centres.new_tensor([width - 1, height - 1])
    position = (centres * (last + 1) - 0.5).clamp(min=0).minimum(last)
    true = torch.zeros_like(predicted[:, 0])
    for corner in centres.new_tensor([[0, 0], [0, 1], [1, 0], [1, 1]]):  # Each object is shared among four cells.
        x, y = (position.floor() + corner).minimum(last).long().T
        true.index_put_((images, y, x), (1 - corner - position.frac()).abs().prod(1), accumulate=True)
    # Squared errors over neighbourhoods: an absolute error is least at the median, which undercounts doubtful objects.
    error = predicted - true[:, None]
    local = [functional.avg_pool2d(error, side, 1, side // 2).square().sum() * side**2 for side in (3, 7)]
    return torch.stack(local).sum() / (len(images) + 1)
