"""The stock segmentation trainer, with our model, data and validator."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
import torch
from ultralytics.models.yolo.segment import SegmentationTrainer
from ultralytics.utils import RANK
from ultralytics.utils.torch_utils import unwrap_model

from wgmg_yolo.yolo.dataset import WGMGDataset
from wgmg_yolo.yolo.model import WGMGModel
from wgmg_yolo.yolo.recognise import MARKER
from wgmg_yolo.yolo.threads import use_all_cores
from wgmg_yolo.yolo.validator import WGMGValidator


class WGMGTrainer(SegmentationTrainer):
    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> WGMGModel:
        model = WGMGModel(cfg, self.data["channels"], self.data["nc"], verbose and RANK == -1)
        model = self.set_model_names_for_load(model)
        if weights:
            model.load(weights)
        if self.device.type == "cpu":
            use_all_cores()
            model.to(memory_format=torch.channels_last)
        return model

    def get_validator(self) -> WGMGValidator:
        return WGMGValidator(self.test_loader, self.save_dir, copy(self.args), self.callbacks)

    def build_dataset(self, img_path: str, mode: str = "train", batch: int = 1) -> WGMGDataset:
        model = unwrap_model(self.model)
        dataset = WGMGDataset.build(self.args, img_path, self.data, mode, batch, max(int(model.stride.max()), 32))
        if mode == "train":  # Saved with every checkpoint, so that inference can resample photos to match.
            model.yaml[MARKER]["object_size"] = _object_size(dataset)
        return dataset


def _object_size(dataset: WGMGDataset) -> float | None:
    """The median diameter in pixels at which the network sees the training objects."""
    areas = []
    for label in dataset.labels[:: max(1, len(dataset.labels) // 200)]:
        height, width = label["shape"]
        pixels = height * width * (dataset.imgsz / max(height, width)) ** 2
        for polygon in label["segments"]:
            if polygon.min() > 0 and polygon.max() < 1:  # not cut by the frame
                x, y = polygon.T.astype(float)
                areas.append(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 * pixels)
    return round(2 * float(np.sqrt(np.median(areas) / np.pi)), 2) if areas else None
