import numpy as np
import pytest
from PIL import Image

from tests.drawing import disc_grid, paint
from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.images import image_from_array, read_image
from wgmg_yolo.core.sources import OUTPUT_MARKER, find_photos, picture_names

PICTURE = paint(disc_grid((60, 80), 2, 2, 20)[0])


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGBA"), ("a.tif", "CMYK"), ("a.bmp", "RGB"), ("a.heic", "RGB")])
def test_formats_give_the_same_colours(tmp_path, name, mode):
    Image.fromarray(PICTURE).convert(mode).save(tmp_path / name, **({"quality": 95} if "heic" in name else {}))
    assert np.abs(read_image(tmp_path / name).astype(int) - PICTURE).mean() < 4


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    grey = PICTURE[..., 1]
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert (read_image(tmp_path / "a.png") == grey[..., None]).all()


@pytest.mark.parametrize("array", [PICTURE / 255, PICTURE.transpose(2, 0, 1), PICTURE[:0]])
def test_ambiguous_arrays_are_refused(array):
    with pytest.raises(PhotoError, match="expected a grey, RGB or RGBA array"):
        image_from_array(array)


def test_names_gain_parent_folders_only_where_they_collide(tmp_path):
    touch(tmp_path, "mon/a.jpg", "mon/lot/b.JPG", "tue/a.jpg", "tue/c.png", "d.jpg")
    photos, _ = find_photos([tmp_path / "mon", tmp_path / "tue", tmp_path / "d.jpg", tmp_path / "tue/c.png"])
    assert [photo.name for photo in photos] == ["mon/a.jpg", "lot/b.JPG", "tue/a.jpg", "c.png", "d.jpg"]


def test_litter_is_tallied_and_our_own_output_is_not_entered(tmp_path):
    touch(tmp_path, "a.jpg", "._a.jpg", "notes.txt", f"run/{OUTPUT_MARKER}", "run/overlays/a.jpg")
    (tmp_path / "loop").symlink_to(tmp_path)
    photos, ignored = find_photos(tmp_path)
    assert ([photo.name for photo in photos], ignored) == (["a.jpg"], 2)


def test_sources_with_no_photos_are_a_wrong_call(tmp_path):
    with pytest.raises(UsageError, match="no photos found"):
        find_photos(tmp_path)
    with pytest.raises(UsageError, match="does not exist"):
        find_photos(tmp_path / "absent")


def test_picture_names_never_collide():
    names = picture_names(["a.jpg", "a.png", "A.JPG", "a.png.jpg", "b.v2.heic"])
    assert names["b.v2.heic"] == "b.v2.jpg"
    assert len({name.casefold() for name in names.values()}) == 5


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a") as partial:
        partial.write_text("ne")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
