"""A training recipe: Ultralytics' settings, and the parts of the paper's training that those cannot express."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wgmg_yolo.core.documents import read_yaml
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.files import config_folder
from wgmg_yolo.core.instances import Instances

Share = Annotated[float, Field(ge=0, le=1)]


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    steps: Annotated[int, Field(gt=0)] | None = None
    decay_at: list[Share] = []
    decay_by: Share = 0.1
    crops: list[Annotated[int, Field(ge=64, multiple_of=32)]] = []
    blur: Share = 0
    contrast: Share = 0
    train: dict[str, Any] = {}

    def augmented(self, batch: dict[str, Any], random: np.random.Generator) -> dict[str, Any]:
        """A collated batch of uint8 pictures, cropped, blurred and changed in contrast."""
        if self.crops:
            batch = _cropped(batch, int(random.choice(self.crops)), random)
        if self.blur or self.contrast:
            pictures = [self._varied(picture, random) for picture in batch["img"].permute(0, 2, 3, 1).numpy()]
            batch = batch | {"img": torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)}
        return batch

    def _varied(self, picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if random.random() < self.blur / 2:
            picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 1.5))
        elif random.random() < self.blur / (2 - self.blur):
            reach = random.integers(-3, 4, 2)
            streak = cv2.line(np.zeros((7, 7), np.float32), (3 - reach).tolist(), (3 + reach).tolist(), 1)
            picture = cv2.filter2D(picture, -1, streak / streak.sum())
        gain = 1 + random.uniform(-self.contrast, self.contrast)
        return cv2.addWeighted(picture, gain, picture, 0, (1 - gain) * float(picture.mean()))


def load_recipe(source: str | Recipe) -> Recipe:
    """`none`, a shipped recipe's name, or a file."""
    if isinstance(source, Recipe) or source == "none":
        return source if isinstance(source, Recipe) else Recipe()
    shipped = {path.stem: path for path in (config_folder() / "recipes").glob("*.yaml")}
    try:
        return Recipe.model_validate(read_yaml(shipped.get(source, Path(source).expanduser())))
    except (OSError, ValidationError) as error:
        raise UsageError(f"the recipe {source} is not none, {', '.join(shipped)} or a valid file: {error}") from error


def _cropped(batch: dict[str, Any], side: int, random: np.random.Generator) -> dict[str, Any]:
    height, width = np.minimum(side, batch["img"].shape[2:]).tolist()
    pictures, labels, rows = [], [], []
    for index, (picture, whole) in enumerate(zip(batch["img"], batch["labels"].numpy(), strict=True)):
        y, x = random.integers(np.subtract(whole.shape, (height, width)) + 1)
        classes = batch["cls"][batch["batch_idx"] == index, 0].int().numpy()
        objects = Instances.from_label_image(whole[y : y + height, x : x + width], classes)
        boxes = np.hstack([objects.box_centres, objects.boxes[:, 2:] - objects.boxes[:, :2]]) / ((width, height) * 2)
        rows.append(np.column_stack([np.full(len(objects), index), objects.classes, boxes]))
        pictures.append(picture[:, y : y + height, x : x + width])
        labels.append(objects.label_image())
    table, images = torch.tensor(np.concatenate(rows)).float(), torch.from_numpy(np.stack(labels))
    targets = {
        "batch_idx": table[:, 0],
        "cls": table[:, 1:2],
        "bboxes": table[:, 2:],
        "labels": images,
        "masks": images,
    }
    return batch | targets | {"img": torch.stack(pictures)}
