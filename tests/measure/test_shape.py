import pytest

from tests.drawing import ellipse
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.measure.shape import measure_shapes


def test_an_ellipse_has_the_same_size_at_every_angle():
    shapes = measure_shapes(Instances.from_patches((90, 90), [ellipse(44.3, 45.6, 60, 20, a) for a in range(180)]))
    assert shapes.length == pytest.approx(60, abs=1)
    assert shapes.width == pytest.approx(20, abs=1)
    assert shapes.x == pytest.approx(44.3, abs=0.2)
    assert shapes.y == pytest.approx(45.6, abs=0.2)


def test_a_far_speck_adds_no_length():
    mask = ellipse(40, 20, 60, 20).within((0, 0, 120, 40))
    mask[20, 115] = True
    assert measure_shapes(Instances.from_patches((40, 120), [Patch(0, 0, mask).tight()])).length == pytest.approx(
        60, abs=1
    )
