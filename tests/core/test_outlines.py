import numpy as np
import pytest
import shapely

from tests.drawing import disc_grid, ellipse
from wgmg_yolo.core.instances import Patch
from wgmg_yolo.core.outlines import as_one_ring, rasterise, rasterise_labels, trace


@pytest.mark.parametrize("seed", range(30))
def test_any_mask_survives_tracing_with_its_holes_and_parts(seed):
    random = np.random.default_rng(seed)
    patch = Patch(3, 5, random.random((12, 15)) > random.uniform(0.2, 0.8)).tight()
    again = rasterise([as_one_ring(trace(patch))], (30, 30))
    assert again.box == patch.box
    assert (again.mask == patch.mask).all()


def test_an_outline_encloses_exactly_the_pixels():
    berry = ellipse(40, 40, 50, 22, 30)
    assert shapely.Polygon(trace(berry)[0]).area == berry.mask.sum()


def test_a_pixel_belongs_where_its_centre_lies():
    triangle = np.array([[-4.2, 1.3], [26.7, 7.9], [9.1, 24.4]])
    y, x = np.indices((20, 22)) + 0.5
    expected = shapely.contains_xy(shapely.Polygon(triangle), x, y)
    assert (rasterise([triangle], (20, 22)).within((0, 0, 22, 20)) == expected).all()


def test_many_polygons_at_once():
    discs, _ = disc_grid((300, 300), 20, 20, 9)
    assert (rasterise_labels([trace(disc)[0] for disc in discs], discs.frame) == discs.label_image()).all()
