import numpy as np
import pytest

from tests.drawing import ellipse
from wgmg_yolo.core.assessment import Assessment
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.grading.profile import Size
from wgmg_yolo.grading.sizes import add_sizes
from wgmg_yolo.measure.scale import Scale
from wgmg_yolo.measure.shape import measure_shapes


def test_an_ellipse_has_the_same_size_at_every_angle():
    shapes = measure_shapes(Instances.from_patches((90, 90), [ellipse(44.3, 45.6, 60, 20, a) for a in range(180)]))
    assert shapes.length == pytest.approx(60, rel=0.02)
    assert shapes.width == pytest.approx(20, rel=0.02)
    assert shapes.x == pytest.approx(44.3, abs=0.2)
    assert shapes.y == pytest.approx(45.6, abs=0.2)


def test_a_far_speck_adds_no_length():
    mask = ellipse(40, 20, 60, 20).within((0, 0, 120, 40))
    mask[20, 115] = True
    assert measure_shapes(Instances.from_patches((40, 120), [Patch(0, 0, mask).tight()])).length == pytest.approx(
        60, abs=1
    )


def test_traits_of_known_shapes():
    shapes = measure_shapes(Instances.from_patches((200, 200), [ellipse(50, 50, 80), ellipse(120, 140, 90, 30, 25)]))
    assert shapes.perimeter == pytest.approx([251.3, 200.5], rel=0.015)
    assert shapes.circularity == pytest.approx([1, 0.663], abs=0.025)
    assert shapes.volume == pytest.approx([np.pi / 6 * 80**3, np.pi / 6 * 90 * 30**2], rel=0.02)


def test_cut_hidden_broken_undersized_and_clumped_objects_are_flagged_and_left_out():
    labels = np.zeros((300, 700), int)
    patches = [ellipse(60 + 70 * k, 60, 60, 40) for k in range(8)]  # whole
    patches += [
        ellipse(10, 200, 60, 40).clipped((0, 0, 700, 300)),
        ellipse(100, 200, 60, 40),
        ellipse(130, 205, 60, 40),
    ]
    patches += [
        ellipse(250, 200, 60, 40).clipped((0, 0, 250, 300)),
        ellipse(330, 200, 36, 24),
        ellipse(450, 200, 60, 40),
    ]
    for number, patch in enumerate([*patches, ellipse(470, 233, 60, 40)], 1):
        labels[patch.window][patch.mask] = min(number, len(patches))
    result = Assessment([], [], [])
    add_sizes(result, Instances.from_label_image(labels), Scale.even(0.1, "given"), Size())
    assert result.objects["flag"] == [""] * 8 + ["cut", "hidden", "", "broken", "undersized", "clump"]
    assert (result.shares["broken"], result.shares["undersized"], result.photo["clumps"]) == ((1, 11), (1, 11), 1)
    assert result.photo["length_median_mm"] == pytest.approx(6, abs=0.05)
