import numpy as np
import pytest

from tests.drawing import disc_grid, ellipse
from wgmg_yolo.core.instances import NO_PATCH, Instances, Patch
from wgmg_yolo.core.overlap import overlaps, survivors

GOOD = {
    "frame": (10, 10),
    "boxes": np.array([[1, 1, 4, 3]]),
    "masks": [np.ones((2, 3), bool)],
    "scores": np.array([0.5]),
    "classes": np.array([0]),
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"masks": [np.ones((10, 10), bool)]}, "shape of its box"),  # a full frame
        ({"masks": [np.ones((2, 3), np.uint8)]}, "boolean"),
        ({"frame": (10, 3)}, "outside the frame"),
        ({"scores": np.array([np.nan])}, "between 0 and 1"),
        ({"classes": np.array([0, 1])}, "1 masks need"),
        ({"boxes": np.array([[1.0, 1, 4, 3]])}, "integers"),
    ],
)
def test_inconsistent_fields_are_refused(change, message):
    assert len(Instances(**GOOD)) == 1
    with pytest.raises(ValueError, match=message):
        Instances(**GOOD | change)


def test_fields_stay_together():
    patches = [ellipse(10, 10, 8), NO_PATCH, ellipse(30, 10, 12)]
    objects = Instances.from_patches((20, 40), patches, [0.1, 0.2, 0.3], [1, 2, 3])
    assert objects.classes.tolist() == [1, 3]
    large = objects[objects.areas > 80]
    assert (large.classes.tolist(), large.boxes.tolist()) == ([3], [[24, 4, 36, 16]])
    assert large.scores == pytest.approx([0.3])


def test_label_image_round_trip_beyond_255_objects():
    discs, _ = disc_grid((300, 300), 20, 20, 9)
    again = Instances.from_label_image(discs.label_image())
    assert (again.boxes == discs.boxes).all()
    assert (again.areas == discs.areas).all()


def test_overlaps_equal_those_of_full_frames():
    random = np.random.default_rng(0)
    patches = [Patch(*random.integers(0, 30, 2), random.random((9, 7)) > 0.4).tight() for _ in range(40)]
    objects = Instances.from_patches((40, 40), patches)
    frames = objects.full_frames().reshape(40, -1).astype(int)
    pairs = overlaps(objects)
    shared = np.zeros((40, 40), int)
    shared[pairs.first, pairs.second] = pairs.shared
    assert (shared == np.triu(frames @ frames.T, 1)).all()


def test_a_suppressed_item_suppresses_nothing():
    assert survivors(np.array([3, 2, 1]), np.array([0, 1]), np.array([1, 2])).tolist() == [0, 0, 2]
