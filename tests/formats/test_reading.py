import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from tests.drawing import paint
from tests.labelling import certh_folder, coco_folder, discs, edit_json
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import write_jpeg
from wgmg_yolo.core.instances import NO_PATCH, Instances, Patch
from wgmg_yolo.formats import labels
from wgmg_yolo.formats.coco import to_annotations
from wgmg_yolo.formats.reader import find_dataset, read_dataset
from wgmg_yolo.formats.rle import decode_rles, encode_rles
from wgmg_yolo.formats.yolo import write_data_yaml, write_sample

RANDOM = np.random.default_rng(0)
SQUARE = [[10, 10], [20, 10], [20, 20], [10, 20]]


def only(source):
    (entry,) = read_dataset(source).entries
    return entry.load().objects


def labelme(path, shapes, **page):
    page = {"shapes": shapes, "imagePath": "..\\photos\\a.jpg", "imageHeight": 100, "imageWidth": 100} | page
    path.write_text(json.dumps(page))


def as_base64(image):
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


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
    counts, _, again = encode_rles(Instances.from_patches(frame, [patch, Patch(1, 1, np.ones((2, 2), bool)), patch]))
    assert counts == again == coco_mask.encode(full)["counts"].decode()
    first, empty, last = decode_rles([counts, [full.size], counts], frame)
    assert empty is NO_PATCH
    assert first.box == last.box == patch.tight().box
    assert (last.within((0, 0, frame[1], frame[0])) == full).all()


def test_coco_polygons_run_lengths_and_skips(tmp_path):
    square = [np.ravel(SQUARE).tolist()]
    packed = to_annotations(Instances.from_patches((30, 30), [Patch(3, 4, np.ones((5, 6), bool))]))[0]["segmentation"]
    masks = [square, {"size": [30, 30], "counts": [35, 4, 861]}, packed, [], square, square]
    annotations = [{"image_id": 7, "category_id": 5, "segmentation": mask} for mask in masks]
    annotations[4]["iscrowd"], annotations[5]["image_id"] = 1, 8
    images = [{"id": 7, "file_name": "a.jpg", "width": 30, "height": 30}]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 5, "name": "seed"}]}
    (tmp_path / "c.json").write_text(json.dumps(content), encoding="utf-8-sig")
    dataset = read_dataset(tmp_path / "c.json")
    marks = dataset.entries[0].load()
    assert (dataset.names, marks.objects.areas.tolist(), marks.crowds.areas.tolist()) == (["seed"], [100, 4, 30], [100])
    assert sorted(note.split(":")[0] for note in dataset.notes.elements()) == [
        "crowd regions",
        "objects of an image that is not listed",
        "objects with no outline or no pixels",
    ]


def test_labelme_circles_groups_masks_and_skips(tmp_path):
    shapes = [
        {"label": "berry", "shape_type": "circle", "points": [[60, 60], [80, 60]]},
        {"label": "stale", "shape_type": "polygon", "points": SQUARE, "group_id": 0},
        {"label": "Stale ", "shape_type": "Rectangle ", "points": [[35, 15], [30, 10]], "group_id": 0},
        {"label": "berry", "shape_type": "mask", "points": [[2, 3], [5, 6]], "mask": as_base64(np.eye(4, dtype=bool))},
        {"label": "stem", "shape_type": "linestrip", "points": SQUARE},
    ]
    labelme(tmp_path / "a.json", shapes, imageData=as_base64(np.zeros((100, 100), np.uint8)))
    dataset = read_dataset(tmp_path)
    assert only(tmp_path).areas == pytest.approx([1257, 125, 4], rel=0.01)
    assert dataset.names == ["berry", "stale"]
    assert dataset.notes == {"shapes of the type linestrip, which have no area: skipped": 1}
    assert Image.open(dataset.entries[0].photo).size == (100, 100)


def test_a_labelme_file_follows_its_renamed_photo_and_unlabelled_photos_are_tallied(tmp_path):
    labelme(tmp_path / "new.json", [{"label": "berry", "points": SQUARE}])
    for name in ("new.JPG", "a.jpg"):
        write_jpeg(tmp_path / name, np.zeros((100, 100, 3), np.uint8))
    dataset = read_dataset(tmp_path)
    assert [entry.name for entry in dataset.entries] == ["new.JPG"]
    assert dataset.notes == {"photos with no label file: skipped": 1}


def test_certh_looks_a_recurring_name_up_in_its_own_split(tmp_path):
    frames = {"train": (120, 160), "valid": (130, 160), "test": (140, 160)}
    certh_folder(tmp_path, {split: {"a.jpg": discs(1, 3, frame)} for split, frame in frames.items()})
    dataset = read_dataset(tmp_path)
    assert (dataset.form, dataset.names) == ("certh", ["Immature", "Semi Mature", "Mature"])
    assert {entry.split: entry.photo.parent.name for entry in dataset.entries} == {
        "train": "train_set",
        "val": "valid_set",
        "test": "test_set",
    }
    assert read_dataset(tmp_path / "annotations/mimc_test_images.json").entries[0].photo.parent.name == "test_set"


def test_wgisd_as_published(tmp_path):
    objects = discs(1)
    write_jpeg(tmp_path / "data/CDY_1.jpg", paint(objects))
    np.savez_compressed(tmp_path / "data/CDY_1.npz", objects.full_frames().transpose(1, 2, 0))
    (tmp_path / "train_masked.txt").write_text("CDY_1\n")
    (tmp_path / "test_masked.txt").write_text("CDY_2\n")
    assert (only(tmp_path).label_image() == objects.label_image()).all()
    assert read_dataset(tmp_path).notes == {"listed photos with no masks: skipped": 1}


@pytest.mark.parametrize(
    "description",
    [
        "train: images/train\nnames: [berry]\ndownload: raise SystemExit",
        "path: /a/folder/that/is/gone\ntrain: [images/train]\nval: images/train\nnames: {0: berry}",
        "train: ../images/train\ntest: ../images/absent\nnc: 1",
        "train: list.txt\nnames: [berry]",
        None,
    ],
)
def test_yolo_descriptions_as_people_write_them(tmp_path, description):
    objects = discs(1)
    write_sample(tmp_path, "train", "a", paint(objects), objects)
    (tmp_path / "list.txt").write_text("./images/train/a.jpg\r\n")
    if description:
        (tmp_path / "set.yml").write_text(description)
    assert (only(tmp_path).label_image() == objects.label_image()).all()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_on_the_stored_pixels_are_turned_upright(tmp_path, orientation):
    objects = discs(3)
    coco_folder(tmp_path, {"a.jpg": objects}, images=None)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(paint(objects)).save(tmp_path / "a.jpg", quality=100, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")).convert("L")) < 160
    assert (only(tmp_path).union() == upright).all()


def test_a_large_dataset_decodes_its_masks_again_and_tallies_them_once(tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "_HELD_BYTES", 1)
    edit_json(coco_folder(tmp_path, {"a.jpg": discs(1)}), lambda coco: coco["annotations"][0].update(iscrowd=1))
    dataset = read_dataset(tmp_path)
    assert dataset.entries[0].load() is not dataset.entries[0].load()
    assert (len(dataset.entries[0].load().objects), dataset.notes.total()) == (11, 1)


def test_other_json_and_yaml_beside_photos_are_not_labels(tmp_path):
    write_jpeg(tmp_path / "a.jpg", paint(discs(1)))
    (tmp_path / "a.jpg.json").write_text('{"title": "a.jpg"}')
    (tmp_path / "rig.yaml").write_text("lamp: 5000")
    assert find_dataset(tmp_path) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "not pairs"),
        ({"segmentation": [[1, 2, 3, 4, 5, 1e12]]}, "far outside"),
        ({"segmentation": {"size": [120, 160], "counts": [5, 5]}}, "do not fill"),
        ({"segmentation": {"size": [160, 120], "counts": [19200]}}, "has the size"),
        ({"segmentation": {"size": [120, 160]}}, "'counts' is missing"),
        ({"category_id": 9}, "category 9"),
        ({"score": 87}, "between 0 and 1"),
    ],
)
def test_a_broken_coco_object_is_named(tmp_path, change, message):
    edit_json(coco_folder(tmp_path, {"a.jpg": discs(1)}), lambda coco: coco["annotations"][4].update(change))
    with pytest.raises(UsageError, match=rf"truth\.json, annotation 5 of image 1: .*{message}"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("line", ["3 .1 .1 .2 .1 .2 .2", "0 10 10 20 10 20 20", "0 .1 .1", "berry .1 .1 .2 .1 .2 .2"])
def test_a_broken_yolo_object_is_named(tmp_path, line):
    write_sample(tmp_path, "train", "a", paint(discs(1)), discs(1)[:1])
    with (tmp_path / "labels/train/a.txt").open("a") as file:
        file.write(line)
    with pytest.raises(UsageError, match=r"a\.txt, object 2"):
        read_dataset(write_data_yaml(tmp_path, ["berry"], "train"))


def test_broken_labelme_files_and_resized_photos_are_named(tmp_path):
    labelme(tmp_path / "a.json", [{"label": "berry", "points": SQUARE}, {"label": "berry"}])
    with pytest.raises(UsageError, match=r"a\.json, shape 2: 'points' is missing"):
        read_dataset(tmp_path)
    (tmp_path / "a.json").write_text('{"shapes": [')
    with pytest.raises(UsageError, match=r"a\.json is not valid JSON"):
        read_dataset(tmp_path)
    labelme(tmp_path / "a.json", [])
    write_jpeg(tmp_path / "a.jpg", np.zeros((50, 50, 3), np.uint8))
    with pytest.raises(UsageError, match=r"are for 100 x 100 px, but .*a\.jpg has 50 x 50"):
        read_dataset(tmp_path)
