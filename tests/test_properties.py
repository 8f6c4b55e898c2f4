"""What must hold for any scene. Each seed draws another, and a failure names its seed."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from scipy import ndimage
from skimage.measure import regionprops

import wgmg_yolo
from tests.drawing import ellipse, seen_in_tiles
from tests.labelling import coco_folder
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.decode.masks import draw_windows, tidy
from wgmg_yolo.formats.reader import read_dataset
from wgmg_yolo.formats.rle import decode_rles, encode_rles
from wgmg_yolo.measure.colour import skin_colours
from wgmg_yolo.measure.shape import measure_forms, measure_shapes
from wgmg_yolo.tiling.plan import plan_tiles
from wgmg_yolo.tiling.reconstruct import reconstruct


@pytest.fixture(params=range(25))
def random(request):
    return np.random.default_rng(request.param)


def touching_ellipses(random):
    frame, size = tuple(random.integers(150, 400, 2).tolist()), random.uniform(14, 50)
    taken, patches = np.zeros(frame, bool), []
    for x, y in random.random((300, 2)) * frame[::-1]:
        length = size * random.uniform(0.8, 1.8)
        patch = ellipse(x, y, length, length / random.uniform(1, 2.5), random.uniform(0, 180)).clipped(
            (0, 0, *frame[::-1])
        )
        if patch.mask.sum() > 30 and not (taken[patch.window] & patch.mask).any():
            taken[patch.window] |= patch.mask
            patches.append(patch)
    return Instances.from_patches(
        frame, patches, random.uniform(0.5, 1, len(patches)), random.integers(2, size=len(patches))
    )


def ragged(random):
    """With holes, parts, single pixels, and masks that span the frame."""
    frame, patches = random.integers(8, 90, 2), []
    for _ in range(random.integers(1, 12)):
        shape = np.minimum(random.integers(1, 120, 2), frame)
        mask = ndimage.uniform_filter(random.random(shape), random.integers(1, 6)) < random.uniform(0.45, 0.7)
        mask[0, 0] = True
        patches.append(Patch(*random.integers(frame - shape + 1)[::-1].tolist(), mask).tight())
    return Instances.from_patches(frame.tolist(), patches, classes=random.integers(2, size=len(patches)))


def pixels(objects):
    return sorted(
        (one.box, one.mask.tobytes(), kind) for one, kind in zip(objects, objects.classes.tolist(), strict=True)
    )


def test_any_tiling_in_any_order_gives_each_object_once(random):
    objects, side = touching_ellipses(random), int(random.integers(70, 200))
    boxes = plan_tiles(objects.frame, side, int(random.integers(4, side // 2)), even=bool(random.integers(2)))
    tiles = seen_in_tiles(objects, [boxes[index] for index in random.permutation(len(boxes))])
    assert pixels(reconstruct(tiles).objects) == pixels(objects)


def test_run_lengths_are_pycocotools_own_and_come_back(random):
    objects = ragged(random)
    counts = encode_rles(objects)
    assert counts == [coco_mask.encode(np.asfortranarray(frame))["counts"].decode() for frame in objects.full_frames()]
    assert pixels(
        Instances.from_patches(objects.frame, decode_rles(counts, objects.frame), 1, objects.classes)
    ) == pixels(objects)


def test_masks_and_classes_survive_any_chain_of_formats(random, tmp_path):
    objects = ragged(random)
    coco_folder(source := tmp_path / "start", {"a.jpg": objects}, names=("one", "two"))
    for form in random.permutation(["yolo", "labelme", "coco"]):
        wgmg_yolo.convert(source, form, source := tmp_path / form)
        assert pixels(read_dataset(source).entries[0].load().objects) == pixels(objects)


def test_areas_and_centroids_are_scikit_images(random):
    objects = ragged(random)
    shapes, known = measure_shapes(objects), [regionprops(frame)[0] for frame in objects.full_frames()]
    assert shapes.area.tolist() == [one.area for one in known]
    np.testing.assert_allclose(np.column_stack([shapes.y, shapes.x]) - 0.5, [one.centroid for one in known], atol=1e-4)
    assert (shapes.length >= shapes.width - 0.5).all() and (shapes.width > 0).all() and (shapes.perimeter > 0).all()


def test_measures_ignore_the_other_objects_follow_the_scale_and_survive_a_quarter_turn(random):
    objects = touching_ellipses(random) if random.integers(2) else ragged(random)
    image, scale = random.integers(256, size=(*objects.frame, 3), dtype=np.uint8), random.uniform(0.05, 3)

    def table(some):
        return np.column_stack([*measure_shapes(some), *measure_forms(some), skin_colours(image, some)])

    alone = np.vstack([table(objects[[index]]) for index in range(len(objects))])
    np.testing.assert_allclose(table(objects), alone, rtol=1e-4)
    plain, scaled = measure_shapes(objects), measure_shapes(objects, np.tile(scale * np.eye(2), (len(objects), 1, 1)))
    np.testing.assert_allclose([scaled.area / scale, scaled.perimeter], scale * np.array(plain[4:]), rtol=1e-4)
    height, width = objects.frame
    turned = [Patch(one.y, width - one.box[2], np.rot90(one.mask).copy()) for one in objects]
    np.testing.assert_allclose(
        measure_shapes(Instances.from_patches((width, height), turned))[4:], plain[4:], rtol=1e-4
    )
    slender = plain.length > 1.2 * plain.width  # A round object's axes may lie anywhere.
    np.testing.assert_allclose(scaled.length[slender], scale * plain.length[slender], rtol=1e-3)


def test_masks_drawn_together_are_those_of_enlarging_each_whole_map(random):
    maps = [ndimage.gaussian_filter(random.normal(size=random.integers(3, 20, 2)), 1).astype("f4") for _ in range(20)]
    zoom, corners = int(random.integers(1, 7)), random.integers(50, size=(20, 2))
    boxes = np.hstack([corners, corners + [(zoom * one.shape[1], zoom * one.shape[0]) for one in maps]])
    drawn = draw_windows(maps, corners, (zoom, zoom), boxes, (0, 0, 999, 999))
    for logits, (x, y), patch in zip(maps, corners.tolist(), drawn, strict=True):
        whole = tidy(Patch(x, y, ndimage.zoom(logits, zoom, order=1, mode="nearest", grid_mode=True) > 0))
        assert (patch.within((0, 0, 200, 200)) == whole.within((0, 0, 200, 200))).all()
