"""The stock segmentation trainer, with our model, data, validator and recipe."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import distributed, nn
from ultralytics.models.yolo.segment import SegmentationTrainer
from ultralytics.utils import LOGGER, RANK, WORLD_SIZE
from ultralytics.utils.torch_utils import strip_optimizer, unwrap_model

from wgmg_yolo.core.errors import PhotoError
from wgmg_yolo.core.images import read_image
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.outlines import rasterise
from wgmg_yolo.measure.looks import learn_looks
from wgmg_yolo.nn.backbone import Backbone
from wgmg_yolo.tiling.plan import sizes_vary
from wgmg_yolo.yolo.dataset import WGMGDataset
from wgmg_yolo.yolo.model import WGMGModel
from wgmg_yolo.yolo.recipe import load_recipe
from wgmg_yolo.yolo.recognise import MARKER
from wgmg_yolo.yolo.threads import use_all_cores
from wgmg_yolo.yolo.validator import WGMGValidator
from wgmg_yolo.yolo.variant import read_variant


class WGMGTrainer(SegmentationTrainer):
    """Under `torchrun` on CPUs it trains with DDP, which Ultralytics itself does only on GPUs."""

    epochs: int

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._on_cpus = RANK >= 0 and self.device.type == "cpu"
        if self._on_cpus:
            self.world_size = WORLD_SIZE
        self._random = np.random.default_rng(self.args.seed + 1 + RANK)

    def _setup_ddp(self) -> None:
        if not self._on_cpus:
            return super()._setup_ddp()
        distributed.init_process_group("gloo")
        # Each process chose a folder of its own.
        places = [{name: getattr(self, name) for name in ("save_dir", "wdir", "last", "best", "csv")}]
        distributed.broadcast_object_list(places)
        self.__dict__.update(places[0])

    def _setup_train(self) -> None:
        wrap = nn.parallel.DistributedDataParallel.__init__

        def wrap_anywhere(wrapper: Any, module: nn.Module, device_ids: Any, **settings: Any) -> None:
            wrap(wrapper, module, None if self._on_cpus else device_ids, **settings)

        with patch.object(nn.parallel.DistributedDataParallel, "__init__", wrap_anywhere):
            super()._setup_train()

    def final_eval(self) -> None:
        """Stock validates the best checkpoint once more, which under DDP it can do only on a GPU."""
        if not self._on_cpus:
            super().final_eval()
        elif RANK == 0:
            for checkpoint in filter(Path.exists, (self.last, self.best)):
                strip_optimizer(checkpoint)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> WGMGModel:
        model = WGMGModel(cfg, self.data["channels"], self.data["nc"], verbose and RANK == -1)
        model = self.set_model_names_for_load(model)
        if weights:
            model.load(weights)
        first = model.model[0]
        brings_backbone = weights and isinstance(weights.model[0], Backbone) and weights.model[0].name == first.name
        if isinstance(first, Backbone) and first.name and self.args.pretrained is not False and not brings_backbone:
            first.load_pretrained()
            LOGGER.info(f"The backbone starts from the pretrained {first.name}")
        if self.device.type == "cpu":
            use_all_cores()
            model.to(memory_format=torch.channels_last)
        return model

    def set_model_attributes(self) -> None:
        super().set_model_attributes()
        self._recipe = load_recipe(read_variant(self.model.yaml).recipe)
        if self._recipe.model_fields_set:
            self.model.yaml[MARKER]["recipe"] = self._recipe.model_dump()

    def _setup_scheduler(self) -> None:
        recipe = self._recipe
        # `WGMG.train` passes the steps as epochs, whose length is known only now.
        if recipe.steps and self.epochs == recipe.steps:
            self.epochs = self.args.epochs = math.ceil(recipe.steps / len(self.train_loader))
        super()._setup_scheduler()
        if recipe.decay_at:
            self.lf = lambda epoch: recipe.decay_by ** sum(epoch >= share * self.epochs for share in recipe.decay_at)
            self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self.lf)

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        return super().preprocess_batch(self._recipe.augmented(batch, self._random))

    def get_validator(self) -> WGMGValidator:
        return WGMGValidator(self.test_loader, self.save_dir, copy(self.args), self.callbacks)

    def validate(self) -> Any:
        result = super().validate()
        self.ema.ema.yaml[MARKER]["learned"]["count_scatter"] = self.validator.count_scatter
        return result

    def build_dataset(self, img_path: str, mode: str = "train", batch: int = 1) -> WGMGDataset:
        model = unwrap_model(self.model)
        dataset = WGMGDataset.build(self.args, img_path, self.data, mode, batch, max(int(model.stride.max()), 32))
        if mode == "train":  # Saved with every checkpoint, so that inference can resample photos and know its crop.
            model.yaml[MARKER]["learned"] = _sizes(dataset) | {"looks": learn_looks(_some_pictures(dataset))}
        return dataset


def _sizes(dataset: WGMGDataset) -> dict[str, float | None]:
    """The median diameter in pixels at which the network sees the objects, and the frame's side if that decides."""
    diameters = []
    for label in dataset.labels[:: max(1, len(dataset.labels) // 200)]:
        height, width = label["shape"]
        whole = [polygon.T.astype(float) for polygon in label["segments"] if polygon.min() > 0 and polygon.max() < 1]
        areas = np.array([abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in whole]) * height * width
        diameters.append(2 * np.sqrt(areas / np.pi) / max(height, width))
    if not sum(map(len, diameters)):
        return {}
    size = round(float(np.median(np.concatenate(diameters))) * dataset.imgsz, 2)
    return {"object_size": size, "frame_side": dataset.imgsz if sizes_vary(diameters) else None}


def _some_pictures(dataset: WGMGDataset) -> Iterator[tuple[np.ndarray, Instances]]:
    for index in np.random.default_rng(0).permutation(len(dataset.labels))[:40]:
        label = dataset.labels[index]
        with suppress(PhotoError):  # a format that only Ultralytics reads
            image = read_image(Path(label["im_file"]), dataset.imgsz)
            whole = [ring * image.shape[1::-1] for ring in label["segments"] if ring.min() > 0 and ring.max() < 1]
            rings = whole[:: 1 + len(whole) // 12]
            yield image, Instances.from_patches(image.shape, [rasterise([ring], image.shape) for ring in rings])
