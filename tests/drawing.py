"""Shapes with exact truth, and a segmenter that finds them by colour, for tests that are not about a network."""

import cv2
import numpy as np

from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.segmenter import Segmentation


def ellipse(x, y, length, width=None, degrees=0.0):
    """The pixels whose centres lie in an ellipse of that full length and width."""
    left, top, side = int(x - length / 2) - 1, int(y - length / 2) - 1, int(length) + 4
    dy, dx = np.indices((side, side)) + 0.5 + np.array([top - y, left - x])[:, None, None]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = (dx * cos + dy * sin) / length, (dy * cos - dx * sin) / (width or length)
    return Patch(left, top, along**2 + across**2 < 0.25).tight()


def disc_grid(frame, columns, rows, diameter, seed=0):
    """Discs near the points of a grid, and their exact centres."""
    pitch = np.array([frame[1] / columns, frame[0] / rows])
    slack = (pitch - diameter - 2).clip(0) / 2
    centres = (np.array(list(np.ndindex(columns, rows))) + 0.5) * pitch
    centres += np.random.default_rng(seed).uniform(-slack, slack, centres.shape)
    return Instances.from_patches(frame, [ellipse(x, y, diameter) for x, y in centres]), centres


def paint(objects, colour=(190, 40, 30), background=(235, 235, 230)):
    return np.where(objects.union()[..., None], colour, background).astype(np.uint8)


def seen_in_tiles(objects, boxes):
    """What a perfect network would report from each tile."""
    return [
        (box, Instances.from_patches(objects.frame, [p.clipped(box) for p in objects], objects.scores, objects.classes))
        for box in boxes
    ]


class RedThings:
    names = ("berry",)

    def __init__(self, setting=0, stop_after=None):
        self.identity = {"model": "red things", "setting": setting}
        self.calls, self.stop_after = 0, stop_after

    def segment(self, image):
        if self.calls == self.stop_after:
            raise KeyboardInterrupt
        self.calls += 1
        red = image[..., 0].astype(int) - image[..., 1] > 75
        return Segmentation.of(Instances.from_label_image(cv2.connectedComponents(red.view(np.uint8))[1]))
