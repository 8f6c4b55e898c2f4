"""Validation for dense scenes: no cap on objects, masks at full resolution inside their boxes, and count errors."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.models.yolo.segment import SegmentationValidator
from ultralytics.utils import DEFAULT_CFG, LOGGER, RANK
from ultralytics.utils.metrics import SegmentMetrics

from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.overlap import overlaps
from wgmg_yolo.decode.detections import CONFIDENCE, draw_masks, pick
from wgmg_yolo.decode.masks import Grid
from wgmg_yolo.yolo.dataset import WGMGDataset
from wgmg_yolo.yolo.head import split_outputs
from wgmg_yolo.yolo.threads import use_all_cores

_PLOTTED = 50  # objects a picture, as in the stock plots


class _Found(NamedTuple):
    objects: Instances
    number: int  # of those sure enough to be counted
    head_count: float  # NaN where the model counts by masks alone


class CountMetrics(SegmentMetrics):
    """Adds the mean absolute error of the number of masks, and of the count head."""

    count_mae = count_head_mae = 0.0

    @property
    def results_dict(self) -> dict[str, float]:
        errors = {"metrics/count_mae": self.count_mae, "metrics/count_head_mae": self.count_head_mae}
        return super().results_dict | {name: error for name, error in errors.items() if not np.isnan(error)}


class WGMGValidator(SegmentationValidator):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.metrics = CountMetrics()
        self._found: list[_Found] = []
        self._count_errors: list[tuple[float, float, int]] = []  # by masks, by head, and the true count
        self.count_scatter: float | None = None  # the head's root-mean-square error, over the mean count

    def build_dataset(self, img_path: str, mode: str = "val", batch: int = 1) -> WGMGDataset:
        return WGMGDataset.build(self.args, img_path, self.data, mode, batch, self.stride)

    def init_metrics(self, model: Any) -> None:
        self._capped = not self.training and self.args.max_det != DEFAULT_CFG.max_det  # only if the user asks
        super().init_metrics(model)
        self._count_errors = []
        use_all_cores()

    def preprocess(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch = DetectionValidator.preprocess(self, batch)
        self._frame = tuple(batch["img"].shape[2:])
        self._most_true = int(batch["batch_idx"].long().bincount(minlength=1).max())
        return batch

    def postprocess(self, preds: Any) -> list[dict[str, Any]]:
        height, width = self._frame
        # At a confidence of 0.001 an untrained network answers everywhere; AP needs only the likeliest of those.
        limit = self.args.max_det if self._capped else DEFAULT_CFG.max_det + 2 * self._most_true
        results = []
        self._found = []  # Kept apart from the results, every value of which stock code takes for a tensor.
        for output, prototypes, count in zip(*split_outputs(preds), strict=True):
            found = pick(output, self.nc, self.args.conf, self.args.iou)
            number = int((found.scores > CONFIDENCE).sum())
            found = found.taken(slice(limit))
            masks, drawn = draw_masks(found, prototypes, height, Grid(0, 0, 1, 1), (0, 0, width, height), self._frame)
            found = found.taken(drawn)
            arrays = {"bboxes": found.boxes, "conf": found.scores, "cls": found.classes}
            tensors = {key: torch.tensor(array, device=self.device).float() for key, array in arrays.items()}
            results.append(tensors)
            self._found.append(_Found(masks, number, np.nan if count is None else float(count)))
        return results

    def _prepare_batch(self, si: int, batch: dict[str, Any]) -> dict[str, Any]:
        prepared = DetectionValidator._prepare_batch(self, si, batch)
        # Each object's class is its own number, by which it is found again if an object has no pixels.
        numbers = np.arange(len(prepared["cls"]))
        return prepared | {
            "objects": Instances.from_label_image(batch["labels"][si].cpu().numpy(), numbers),
            "found": self._found[si],
        }

    def _process_batch(self, preds: dict[str, Any], batch: dict[str, Any]) -> dict[str, np.ndarray]:
        true = len(batch["cls"])
        found = batch["found"]
        self._count_errors.append((abs(found.number - true), abs(found.head_count - true), true))
        pairs = overlaps(batch["objects"], found.objects, least=0.49)
        ious = np.zeros((true, len(preds["cls"])), np.float32)
        ious[batch["objects"].classes[pairs.first], pairs.second] = pairs.iou
        matches = np.zeros((ious.shape[1], self.niou), bool)
        if ious.size:
            matches = self.match_predictions(preds["cls"], batch["cls"], torch.tensor(ious, device=self.device))
            matches = torch.as_tensor(matches).cpu().numpy()
        return DetectionValidator._process_batch(self, preds, batch) | {"tp_m": matches}

    def scale_preds(self, predn: dict[str, Any], pbatch: dict[str, Any]) -> dict[str, Any]:
        """`save_json` and `save_txt` go through stock code, which wants a frame for each object."""
        return super().scale_preds(_with_frames(predn, pbatch["found"]), pbatch)

    def plot_predictions(self, batch: dict[str, Any], preds: list[dict[str, Any]], ni: int) -> None:
        super().plot_predictions(
            batch, [_with_frames(pred, found, _PLOTTED) for pred, found in zip(preds, self._found, strict=True)], ni
        )

    def gather_stats(self) -> None:
        super().gather_stats()
        if RANK >= 0:
            gathered: list[Any] = [None] * distributed.get_world_size()
            distributed.all_gather_object(gathered, self._count_errors)
            self._count_errors = [errors for rank in gathered for errors in rank]

    def get_stats(self) -> dict[str, Any]:
        self.metrics.count_mae, self.metrics.count_head_mae, usual = np.mean(self._count_errors, axis=0).tolist()
        scatter = float(np.sqrt(np.square(self._count_errors)[:, 1].mean())) / max(usual, 1)
        self.count_scatter = round(scatter, 4) if np.isfinite(scatter) else None
        return super().get_stats()

    def print_results(self) -> None:
        super().print_results()
        if not self.training:
            by_head = f", {self.metrics.count_head_mae:.2f} by head" * (self.count_scatter is not None)
            LOGGER.info(f"Count MAE: {self.metrics.count_mae:.2f} by masks{by_head}")


def _with_frames(pred: dict[str, Any], found: _Found, most: int | None = None) -> dict[str, Tensor]:
    frames = found.objects[:most].full_frames()
    return {key: pred[key][:most] for key in ("bboxes", "conf", "cls")} | {"masks": torch.from_numpy(frames)}
