"""`yolo predict` with no cap on objects, no time limit, and masks computed inside their boxes."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor
from ultralytics.engine.results import Results
from ultralytics.models.yolo.segment import SegmentationPredictor
from ultralytics.utils import ops

from wgmg_yolo.core.overlap import overlaps, survivors
from wgmg_yolo.decode.detections import draw_masks, pick
from wgmg_yolo.decode.masks import Grid
from wgmg_yolo.tiling.reconstruct import SAME_OBJECT
from wgmg_yolo.yolo.head import split_outputs
from wgmg_yolo.yolo.threads import use_all_cores


class WGMGPredictor(SegmentationPredictor):
    """Each result also has `head_count`, the count head's estimate."""

    def setup_model(self, *args: Any, **kwargs: Any) -> None:
        super().setup_model(*args, **kwargs)
        use_all_cores()

    def postprocess(self, preds: Any, img: Tensor, orig_imgs: Any) -> list[Results]:
        if not isinstance(orig_imgs, list):
            orig_imgs = ops.convert_torch2numpy_batch(orig_imgs)[..., ::-1]
        shape = img.shape[2], img.shape[3]
        return [self._result(shape, *one) for one in zip(orig_imgs, self.batch[0], *split_outputs(preds), strict=True)]

    def _result(
        self, seen: tuple[int, int], photo: np.ndarray, path: str, output: np.ndarray, protos: np.ndarray, count: Any
    ) -> Results:
        found = pick(output, len(self.model.names), self.args.conf, self.args.iou)
        if self.args.classes is not None:
            found = found.taken(np.isin(found.classes, self.args.classes))
        frame, grid = seen, Grid(0, 0, 1, 1)
        if self.args.retina_masks:
            frame = photo.shape[:2]
            gain = min(np.divide(seen, frame))
            inner = np.round(np.multiply(frame, gain))
            (top, left), (step_y, step_x) = (seen - inner) // 2, frame / inner
            grid = Grid(-left * step_x, -top * step_y, step_x, step_y)
        objects, drawn = draw_masks(found, protos, seen[0], grid, (0, 0, frame[1], frame[0]), frame)
        pairs = overlaps(objects, least=SAME_OBJECT)
        kept = np.unique(survivors(objects.scores, pairs.first, pairs.second))[: self.args.max_det]
        found = found.taken(drawn).taken(kept)

        boxes = ops.scale_boxes(seen, torch.tensor(found.boxes), photo.shape)
        rows = torch.column_stack([boxes, torch.tensor(found.scores), torch.tensor(found.classes)])
        frames = torch.from_numpy(objects[kept].full_frames()).to(self.device) if len(kept) else None
        result = Results(photo, path, self.model.names, boxes=rows.to(self.device), masks=frames)
        result.head_count = None if count is None else float(count)
        return result
