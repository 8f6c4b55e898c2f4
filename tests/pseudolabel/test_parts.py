import cv2
import numpy as np
import pytest
from PIL import Image

from pseudolabel.collage import Collage
from pseudolabel.dataset import LabelledPhoto
from pseudolabel.rims import rim_shift, shifted
from pseudolabel.sampling import varied_first
from pseudolabel.selection import select
from pseudolabel.tiles import OBJECT_SIZE, split_regions, write_tiles
from pseudolabel.view import Candidates
from tests.drawing import RedThings, disc_grid, ellipse, paint
from wgmg_yolo.core.errors import WgmgError
from wgmg_yolo.core.images import read_image
from wgmg_yolo.core.instances import Instances, Patch
from wgmg_yolo.core.outlines import rasterise_labels
from wgmg_yolo.core.segmenter import Segmentation
from wgmg_yolo.core.sources import Photo, find_photos
from wgmg_yolo.measure.condition import at_frame_edge
from wgmg_yolo.measure.shape import measure_forms
from wgmg_yolo.metrics.matching import tally_masks
from wgmg_yolo.synth.tray import render_tray


def labelled(name, objects, unexplained=None):
    nothing = objects[:0]
    everything = Instances.concatenate([objects, unexplained or nothing])
    return LabelledPhoto(
        Photo(name, paint(everything)), len(objects), lambda: Segmentation(objects, nothing, unexplained or nothing)
    )


def test_of_tray_bunch_berries_and_highlights_the_berries_remain():
    centres = [(100 + 40 * x + 20 * (y % 2), 100 + 35 * y) for x, y in np.ndindex(5, 4)]
    berries = [ellipse(x, y, 40) for x, y in centres]
    bunch = Patch(0, 0, Instances.from_patches((400, 400), berries).union()).tight()
    others = [Patch(10, 10, np.ones((380, 380), bool)), bunch, *(ellipse(x - 6, y - 6, 10) for x, y in centres)]
    masks = Instances.from_patches((400, 400), berries + others, [0.9] * 20 + [0.99] * 22)  # SAM is surer of the rest
    traits = np.zeros(42, Candidates.TRAITS)
    traits["stability"], traits["solidity"] = 0.95, measure_forms(masks).solidity
    chosen = select(Candidates(masks, traits, [np.zeros(0)] * 42), area=np.pi * 20**2)
    assert (chosen.masks.boxes == masks.boxes[:20]).all()


def test_unexplained_foreground_is_not_taught_as_background():
    discs, _ = disc_grid((200, 300), 3, 2, 40)
    image, _ = labelled("a", discs[:5], unexplained=discs[5:]).read()
    assert RedThings().segment(image).objects.areas.sum() == discs.areas[:5].sum()


def test_whole_photos_are_held_out_and_a_single_one_is_divided():
    photos = [labelled(str(seed), disc_grid((200, 400), 8, 4, 30, seed)[0]) for seed in range(10)]
    training, held_out = split_regions(photos)
    assert ([region.name for region in held_out], len(training)) == (["8", "9"], 8)
    (left,), (right,) = split_regions(photos[:1])
    assert (left.box[0], left.box[2], right.box[2]) == (0, right.box[0], 400)
    assert 6 <= len(right.read()[1].objects) <= 12
    with pytest.raises(WgmgError, match="fewer than 4 objects"):
        split_regions([labelled("empty", Instances.empty((50, 50)))])


def test_cut_and_composed_tiles_have_labels_that_fit_their_pixels(tmp_path):
    photos = [labelled(str(size), disc_grid((10 * size, 14 * size), 5, 4, size)[0]) for size in (90, 45)]
    _, size = write_tiles(tmp_path, *split_regions(photos), ["disc"], count=40)
    assert size == pytest.approx(90, abs=0.5)
    counts, areas, ious = [], [], []
    for path in sorted(tmp_path.glob("labels/*/*.txt")):
        polygons = [256 * np.array(line.split()[1:], float).reshape(-1, 2) for line in path.read_text().splitlines()]
        labels = rasterise_labels(polygons, (256, 256))
        image = read_image(tmp_path / "images" / path.parent.name / f"{path.stem}.jpg").astype(int)
        red = image[..., 0] > 1.85 * image[..., 1]
        ious.append((red & (labels > 0)).sum() / (red | (labels > 0)).sum())
        counts.append(len(polygons))
        areas += np.bincount(labels.ravel())[1:].tolist()
    assert np.median(ious) > 0.92
    assert max(counts) > 25  # more than the photo holds
    assert 2 * np.sqrt(np.median(areas) / np.pi) == pytest.approx(OBJECT_SIZE, rel=0.1)


def test_the_first_photos_span_colours_and_folders(tmp_path):
    kinds = {"mon/red": (200, 30, 30), "mon/green": (30, 200, 30), "tue/red": (200, 30, 30)}
    for (kind, colour), copies in zip(kinds.items(), (9, 1, 2), strict=True):
        (tmp_path / kind).parent.mkdir(exist_ok=True)
        for copy in range(copies):
            Image.new("RGB", (40, 40), colour).save(tmp_path / f"{kind}-{copy}.png")
    ordered = varied_first(find_photos(tmp_path)[0])
    assert len(set(ordered)) == 12
    assert {photo.name.split("-")[0] for photo in ordered[:3]} == set(kinds)


@pytest.mark.parametrize("drawn", [59.2, 60, 60.9])
def test_outlines_move_onto_the_photos_edges(drawn):
    true, centres = disc_grid((400, 400), 5, 5, 60)
    outlines = Instances.from_patches(true.frame, [ellipse(x, y, drawn) for x, y in centres])
    photo = cv2.GaussianBlur(paint(true), (0, 0), 0.8)
    assert shifted(outlines, rim_shift(photo, outlines)).areas.sum() == pytest.approx(true.areas.sum(), rel=0.006)
    assert rim_shift(np.full_like(photo, 90), outlines) == 0


def test_a_collage_finds_the_objects_at_scattered_places_in_one_frame(sam):
    scene = render_tray(150, (1000, 1100), 32, seed=5)
    inside = scene.truth[~at_frame_edge(scene.truth)]
    wanted = inside[np.argsort(inside.box_centres.sum(1))[:: len(inside) // 5]]
    collage = Collage.of(wanted.union(), 45, 2.0)
    tally = tally_masks(wanted, collage.sweep(sam, scene.image, 32, 45))
    assert (collage.frames, tally.matched, tally.mean_iou > 0.9) == (1, len(wanted), True)
