import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.instances import Patch
from wgmg_yolo.formats.coco import read_coco
from wgmg_yolo.formats.labelme import read_labelme
from wgmg_yolo.formats.rle import decode_rle, encode_rle

RANDOM = np.random.default_rng(0)
SQUARE = [[10, 10], [20, 10], [20, 20], [10, 20]]


@pytest.mark.parametrize(
    ("patch", "frame"),
    [
        (Patch(0, 0, np.ones((7, 9), bool)), (7, 9)),  # the whole frame
        (Patch(2, 0, RANDOM.random((7, 5)) > 0.3), (7, 9)),  # runs that go on in the next column
        (Patch(6, 4, np.ones((3, 3), bool)), (7, 9)),  # the last pixel
        (Patch(2900, 1500, RANDOM.random((40, 30)) > 0.5), (3000, 4000)),
    ],
)
def test_run_lengths_equal_pycocotools(patch, frame):
    full = np.asfortranarray(patch.within((0, 0, frame[1], frame[0])), np.uint8)
    rle = encode_rle(patch, frame)
    assert rle["counts"] == coco_mask.encode(full)["counts"].decode()
    assert (decode_rle(rle).within((0, 0, frame[1], frame[0])) == full).all()


def test_coco_polygons_run_lengths_and_skips(tmp_path):
    masks = [[np.ravel(SQUARE).tolist()], {"size": [30, 30], "counts": [35, 4, 861]}, [], [np.ravel(SQUARE).tolist()]]
    annotations = [{"image_id": 7, "category_id": 5, "segmentation": mask} for mask in masks]
    annotations[3]["iscrowd"] = 1
    images = [{"id": 7, "file_name": "a.jpg", "width": 30, "height": 30}]
    dataset = {"images": images, "annotations": annotations, "categories": [{"id": 5, "name": "seed"}]}
    (tmp_path / "c.json").write_text(json.dumps(dataset), encoding="utf-8-sig")
    labels = read_coco(tmp_path / "c.json")
    assert labels.photos["a.jpg"].boxes.tolist() == [[10, 10, 20, 20], [1, 5, 2, 9]]
    assert (labels.names, labels.skipped) == (["seed"], {"crowd region": 1, "no pixels": 1})


def test_labelme_circles_groups_and_skips(tmp_path):
    shapes = [
        {"label": "berry", "shape_type": "circle", "points": [[60, 60], [80, 60]]},
        {"label": "stale", "shape_type": "polygon", "points": SQUARE, "group_id": 0},
        {"label": "stale", "shape_type": "rectangle", "points": [[35, 15], [30, 10]], "group_id": 0},
        {"label": "stem", "shape_type": "linestrip", "points": SQUARE},
    ]
    page = {"shapes": shapes, "imagePath": "..\\photos\\a.jpg", "imageHeight": 100, "imageWidth": 100}
    (tmp_path / "a.json").write_text(json.dumps(page))
    labels = read_labelme(tmp_path)
    assert labels.photos["a.jpg"].areas == pytest.approx([1257, 125], rel=0.01)
    assert (labels.names, labels.skipped) == (["berry", "stale"], {"linestrip": 1})


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "broken.json").write_text("{}")
    for read, source in ((read_coco, tmp_path / "broken.json"), (read_labelme, tmp_path)):
        with pytest.raises(UsageError, match=r"broken\.json"):
            read(source)
