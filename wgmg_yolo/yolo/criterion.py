"""The training loss: YOLO's box and class terms, with WGMG-Net's mask and count terms."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.utils.loss import v8DetectionLoss
from ultralytics.utils.ops import xywh2xyxy

from wgmg_yolo.nn.assign import Level, assign
from wgmg_yolo.nn.losses import bce_loss, count_loss, density_loss, dice_loss, lovasz_loss, sample_boxes

_ANCHORS_PER_MASK = 3  # Of the up to ten anchors that answer for an object, this many are drawn each step.


class WGMGLoss(v8DetectionLoss):
    def __init__(self, model: nn.Module, gains: dict[str, float], by_density: bool) -> None:
        super().__init__(model)
        self.gains, self._by_density = gains, by_density
        self._levels: list[Level] = []
        self.assigner = self._assign

    def _assign(
        self, scores: Tensor, boxes: Tensor, _: Tensor, classes: Tensor, truth: Tensor, present: Tensor
    ) -> list[Tensor | None]:
        """Takes and gives what the stock assigner does: tensors of pictures x objects, and of pictures x anchors."""
        images, places = present[..., 0].nonzero(as_tuple=True)
        classes, truth = classes[images, places, 0].long(), truth[images, places]
        anchors, objects, weights = assign(scores, boxes, self._levels, images, classes, truth)
        where = anchors // scores.shape[1], anchors % scores.shape[1]
        wanted_boxes, wanted_scores = torch.zeros_like(boxes), torch.zeros_like(scores)
        answers_for = places.new_full(scores.shape[:2], -1)
        wanted_boxes[where], answers_for[where] = truth[objects], places[objects]
        wanted_scores[*where, classes[objects]] = weights
        return [None, wanted_boxes, wanted_scores, answers_for >= 0, answers_for]

    def loss(self, preds: dict[str, Any], batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        with torch.autocast(self.device.type, enabled=False):
            preds = {key: value if key == "feats" else value.float() for key, value in preds.items()}
            # Only the maps' sizes and type are read, to place the anchors, which half precision would round.
            preds["feats"] = [level[:1, :1].float() for level in preds["feats"]]
            strides = zip(preds["feats"], self.stride.tolist(), strict=True)
            self._levels = [Level(level.shape[2], level.shape[3], stride) for level, stride in strides]
            (positive, answers_for, *_), (box, category, dfl), _ = self.get_assigned_targets_and_loss(preds, batch)
            images = batch["batch_idx"].to(self.device).long()
            counts = torch.bincount(images, minlength=len(positive))
            terms = {
                "box_loss": box,
                "seg_loss": self.gains["mask"] * self._mask_loss(preds, batch, images, counts, positive, answers_for),
                "cls_loss": category,
                "dfl_loss": dfl,
            }
            if "count" in preds:
                error = count_loss(preds["count"], counts.float())
                if self._by_density:
                    error = error + density_loss(
                        preds["density"], images, batch["bboxes"][:, :2].to(self.device).float()
                    )
                terms["count_loss"] = self.gains["count"] * error
        return torch.stack(list(terms.values())) * len(positive), {name: term.detach() for name, term in terms.items()}

    def _mask_loss(
        self,
        preds: dict[str, Any],
        batch: dict[str, Any],
        images: Tensor,
        counts: Tensor,
        positive: Tensor,
        answers_for: Tensor,
    ) -> Tensor:
        prototypes, coefficients = preds["proto"], preds["mask_coefficient"].transpose(1, 2)
        if not positive.any():
            return 0 * (prototypes.sum() + coefficients.sum())  # DDP wants a gradient for every parameter.
        training = torch.is_grad_enabled()
        image, anchor = positive.nonzero(as_tuple=True)
        first_object = counts.cumsum(0) - counts
        owner = first_object[image] + answers_for[image, anchor]
        order = owner.argsort(stable=True)
        objects, anchors = owner[order].unique_consecutive(return_counts=True)
        draws = torch.arange(_ANCHORS_PER_MASK, device=self.device).expand(len(objects), -1)
        draws = (draws + (torch.rand(draws.shape, device=self.device) if training else 0.5)) / _ANCHORS_PER_MASK
        drawn = (draws * anchors[:, None]).long().minimum(anchors[:, None] - 1)
        drawn = order[(anchors.cumsum(0) - anchors)[:, None] + drawn]

        labels = batch["labels"].to(self.device)
        size = torch.tensor(labels.shape[:0:-1], device=self.device).repeat(2)
        boxes = xywh2xyxy(batch["bboxes"].to(self.device).float()[objects]) * size
        sampled, seen = sample_boxes(prototypes, labels, images[objects], boxes, jitter=training)
        logits = (coefficients[image[drawn], anchor[drawn]] @ sampled.transpose(1, 2)).flatten(0, 1)
        own_label = objects - first_object[images[objects]] + 1
        targets = (seen == own_label[:, None]).float().repeat_interleave(_ANCHORS_PER_MASK, 0)
        losses = {"bce": bce_loss, "dice": dice_loss, "lovasz": lovasz_loss}
        return torch.stack([self.gains[name] * loss(logits, targets).mean() for name, loss in losses.items()]).sum()
