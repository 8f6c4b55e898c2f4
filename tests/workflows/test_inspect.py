import json

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image
from pycocotools.coco import COCO

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, ellipse, paint
from tests.running import rows
from wgmg_yolo.core.cores import core_count
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import read_image, rescale, write_jpeg
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.core.outlines import rasterise_labels
from wgmg_yolo.measure.shape import measure_shapes
from wgmg_yolo.metrics.matching import match_masks, tally_masks


@pytest.fixture
def photos(tmp_path):
    """Three photos of 2, 4 and 6 discs."""
    for number in (1, 2, 3):
        write_jpeg(tmp_path / "photos" / f"{number}.jpg", paint(disc_grid((120, 200), number, 2, 30)[0]))
    return tmp_path / "photos"


def test_the_files_of_a_run_agree(photos, tmp_path):
    (photos / "notes.txt").touch()
    run = wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings())
    assert [tuple(row.values())[:5] for row in rows(run.folder / "images.csv")] == [
        (f"{number}.jpg", "ok", "", str(2 * number), "0") for number in (1, 2, 3)
    ]
    coco, table = COCO(run.folder / "instances.json"), rows(run.folder / "objects.csv")
    assert len(table) == run.count == 12
    for row, annotation in zip(table, coco.dataset["annotations"], strict=True):
        y, x = np.nonzero(coco.annToMask(annotation))
        assert (row["image"], int(row["id"])) == (
            coco.imgs[annotation["image_id"]]["file_name"],
            annotation["object_id"],
        )
        assert (row["label"], int(row["area_px"]), annotation["score"]) == ("berry", len(x), 1)
        assert (float(row["x"]), float(row["y"])) == pytest.approx((x.mean() + 0.5, y.mean() + 0.5), abs=0.01)
        assert float(row["length_px"]) == pytest.approx(30, abs=1)
    description = json.loads((run.folder / "run.json").read_bytes())
    assert (description["format_version"], description["segmenter"]["model"], description["ignored_files"]) == (
        1,
        "red things",
        1,
    )


def test_unreadable_photos_get_their_cause_and_the_rest_still_run(photos, tmp_path):
    (photos / "0-cut.jpg").write_bytes((photos / "3.jpg").read_bytes()[:1500])
    (photos / "0-empty.png").touch()
    (photos / "0-text.jpg").write_text("not a photo")
    (photos / "0-gone.jpg").symlink_to(photos / "nowhere")
    table = rows(wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings()).folder / "images.csv")
    for row, cause in zip(table, ["truncated", "empty", "No such file", "not a readable image"], strict=False):
        assert (row["status"], row["count"]) == ("error", "")
        assert cause in row["note"]
    assert [row["count"] for row in table[4:]] == ["2", "4", "6"]


def test_all_eight_exif_orientations_agree_in_labels_pictures_and_tables(tmp_path):
    truth = Instances.from_patches((120, 200), [ellipse(40, 30, 50, 20, 20), ellipse(150, 90, 24)])
    moves = Image.Transpose
    stored = [None, moves.FLIP_LEFT_RIGHT, moves.ROTATE_180, moves.FLIP_TOP_BOTTOM]
    stored += [moves.TRANSPOSE, moves.ROTATE_90, moves.TRANSVERSE, moves.ROTATE_270]
    (tmp_path / "photos").mkdir()
    for orientation, move in enumerate(stored, 1):
        exif, image = Image.Exif(), Image.fromarray(paint(truth))
        exif[0x0112] = orientation
        image = image if move is None else image.transpose(move)
        image.save(tmp_path / f"photos/{orientation}.jpg", exif=exif, quality=98, subsampling=0)
    wgmg_yolo.inspect(tmp_path / "photos", tmp_path / "run", model=RedThings())
    wgmg_yolo.label(tmp_path / "photos", tmp_path / "set", model=RedThings())
    centres = [float(row[axis]) for row in rows(tmp_path / "run/objects.csv") for axis in "xy"]
    assert centres == pytest.approx([40, 30, 150, 90] * 8, abs=0.2)
    for number in range(1, 9):
        for pattern in (f"run/overlays/{number}.jpg", f"set/images/*/{number}.jpg"):
            picture = read_image(next(tmp_path.glob(pattern)))[:120]
            assert tally_masks(truth, RedThings().segment(picture).objects, iou=0.7).recall == 1
        lines = next(tmp_path.glob(f"set/labels/*/{number}.txt")).read_text().splitlines()
        polygons = [np.array(line.split()[1:], float).reshape(-1, 2) * (200, 120) for line in lines]
        assert (rasterise_labels(polygons, truth.frame) != truth.label_image()).sum() < 10


@pytest.mark.parametrize("job", [wgmg_yolo.inspect, wgmg_yolo.label])
def test_a_run_stopped_after_two_photos_does_only_the_third(photos, tmp_path, job):
    with pytest.raises(KeyboardInterrupt):
        job(photos, tmp_path / "out", model=RedThings(stop_after=2))
    assert not {"images.csv", "data.yaml"} & {path.name for path in (tmp_path / "out").iterdir()}
    again = RedThings()
    assert (job(photos, tmp_path / "out", model=again).count, again.calls) == (12, 1)


def test_a_rerun_follows_changed_photos_and_settings_and_keeps_earlier_results(photos, tmp_path):
    def rerun(setting):
        segmenter = RedThings(setting)
        return wgmg_yolo.inspect(photos, tmp_path / "run", model=segmenter).count, segmenter.calls

    assert [rerun(0), rerun(1), rerun(0)] == [(12, 3), (12, 3), (12, 0)]
    (photos / "3.jpg").unlink()
    write_jpeg(photos / "1.jpg", paint(disc_grid((120, 200), 1, 1, 30)[0]))
    write_jpeg(tmp_path / "run/overlays/mine.jpg", np.zeros((9, 9, 3), np.uint8))
    assert rerun(0) == (5, 1)
    assert sorted(path.name for path in (tmp_path / "run/overlays").iterdir()) == ["1.jpg", "2.jpg", "mine.jpg"]


def test_a_folder_with_other_work_or_another_writer_is_refused(photos, tmp_path):
    with pytest.raises(UsageError, match="already holds other files"):
        wgmg_yolo.inspect(photos, photos, model=RedThings())
    wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings())
    with pytest.raises(UsageError, match="output of `wgmg inspect`"):
        wgmg_yolo.label(photos, tmp_path / "run", model=RedThings())
    with FileLock(tmp_path / "run/.wgmg.lock"), pytest.raises(UsageError, match="another run"):
        wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings())


def test_names_stay_text(photos, tmp_path):
    (photos / "1.jpg").rename(photos / "=1+1,枸杞 blåbær.jpg")
    run = wgmg_yolo.inspect(photos, tmp_path / "run", model=RedThings())
    assert rows(run.folder / "images.csv")[-1]["image"] == "'=1+1,枸杞 blåbær.jpg"


def test_labels_that_a_person_corrected_are_never_replaced(photos, tmp_path):
    wgmg_yolo.label(photos, tmp_path / "set", model=RedThings())
    assert len(rows(tmp_path / "set/review/sample.csv")) == 12
    assert len(list((tmp_path / "set/images/val").iterdir())) == 1
    corrected = next((tmp_path / "set/labels/train").iterdir())
    corrected.write_text("")
    with pytest.raises(UsageError, match="was changed after labelling"):
        wgmg_yolo.label(photos, tmp_path / "set", model=RedThings())
    assert corrected.read_text() == ""


@pytest.fixture(scope="module")
def model(disc_model):
    return wgmg_yolo.load_segmenter(disc_model)


def test_a_trained_model_measures_known_discs_across_tiles(model):
    discs, centres = disc_grid((667, 1001), 36, 24, 19)
    found = wgmg_yolo.inspect(paint(discs), model=model).photos[0].objects
    true, ours, _ = match_masks(discs, found)
    assert len(true) == len(found) == 864
    shapes = measure_shapes(found[ours])
    assert np.column_stack([shapes.x, shapes.y]) == pytest.approx(centres[true], abs=0.5)
    assert found.areas.mean() == pytest.approx(discs.areas.mean(), rel=0.02)


@pytest.mark.parametrize("zoom", [0.55, 2.7, 7])
def test_a_trained_model_adapts_to_another_camera(model, zoom):
    discs, _ = disc_grid((200, 300), 8, 5, 18)
    result = model.segment(rescale(paint(discs), zoom))
    assert (len(result.objects), result.doubts) == (40, [])
    assert result.details["object_size"] == pytest.approx(18 * zoom, rel=0.25)


@pytest.mark.parametrize("frame", [(500, 700), (3, 5)])
def test_a_trained_model_finds_nothing_on_an_empty_tray(model, frame):
    assert wgmg_yolo.inspect(paint(Instances.empty(frame)), model=model).count == 0


def test_a_much_larger_object_size_is_found_without_running_every_tile(disc_model, monkeypatch):
    model, sizes = wgmg_yolo.load_segmenter(disc_model), []
    each = model._network.each
    noting = lambda calls, most: each((sizes.append(call[0].size) or call for call in calls), most)  # noqa: E731
    monkeypatch.setattr(model._network, "each", noting)
    truth = disc_grid((3600, 4800), 12, 9, 290)[0]
    assert tally_masks(truth, model.segment(paint(truth)).objects).f1 == 1
    assert sum(sizes) < (0.25 + 0.05 * core_count()) * 3600 * 4800 * 3
