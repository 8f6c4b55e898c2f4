"""Photos and tables as people have them, and our tables in other programs."""

import os
import struct
import unicodedata

import cv2
import numpy as np
import polars
import pytest
from PIL import Image

import wgmg_yolo
from tests.drawing import RedThings, disc_grid, paint
from tests.running import rows, run
from wgmg_yolo.core.images import read_image, to_linear, to_srgb, write_jpeg
from wgmg_yolo.core.sources import find_photos

PICTURE = paint(disc_grid((120, 200), 3, 2, 30)[0])
# Each primary's XYZ under D50, as an ICC profile holds them.
P3 = np.array([[0.5151, 0.2412, -0.0010], [0.2920, 0.6922, 0.0419], [0.1571, 0.0666, 0.7841]])
SRGB = np.array([[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]])
IN_P3 = to_srgb(to_linear(PICTURE) @ SRGB @ np.linalg.inv(P3)).round().astype(np.uint8)


def display_p3_profile():
    def numbers(*values):
        return struct.pack(f">{len(values)}i", *(round(65536 * value) for value in values))

    curve = b"para" + struct.pack(">4xH2x", 3) + numbers(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    tags = {b"desc": b"desc" + struct.pack(">4xI12s80x", 11, b"Display P3")}
    tags |= {name: b"XYZ \0\0\0\0" + numbers(*xyz) for name, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), P3, strict=True)}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve)
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table, body = table + name + struct.pack(">II", start + len(body), len(content)), body + content
    header = struct.pack(">I4xI", start + len(body), 2 << 24) + b"mntrRGB XYZ " + bytes(12) + b"acsp" + bytes(28)
    return (header + numbers(0.9642, 1, 0.8249)).ljust(128, b"\0") + table + body


def test_the_same_berries_in_every_form_give_the_same_count_and_colour(tmp_path):
    image, p3, profile = Image.fromarray(PICTURE), Image.fromarray(IN_P3), display_p3_profile()
    for name in ("a.png", "a.bmp", "a.tif", "a.jpg", "a.webp", "a.heic"):
        image.save(tmp_path / name, **{"quality": 95} if name[2] in "jwh" else {})
    for name in ("16.png", "16.tif"):
        cv2.imwrite(tmp_path / name, PICTURE[..., ::-1].astype(np.uint16) * 257)
    for name, mode in {"rgba.png": "RGBA", "cmyk.tif": "CMYK", "cmyk.jpg": "CMYK"}.items():
        image.convert(mode).save(tmp_path / name)
    Image.fromarray(np.dstack([PICTURE * (red := PICTURE[..., 1:2] < 99), 255 * red.astype(np.uint8)])).save(
        tmp_path / "cut-out.png"
    )
    for name in ("p3.png", "p3.jpg", "p3.heic"):
        p3.save(tmp_path / name, icc_profile=profile, quality=95)
    p3.quantize(2).save(tmp_path / "p3-palette.png", icc_profile=profile)
    p3.save(tmp_path / "p3-code.heic", quality=95, color_primaries=12, transfer_characteristics=13)
    photos = wgmg_yolo.inspect([PICTURE, PICTURE.astype(np.uint16) * 257, tmp_path], model=RedThings()).photos
    colours = {one.image: [np.mean(one.traits[f"lab_{axis}"]) for axis in "lab"] for one in photos}
    assert ([(one.count, one.status) for one in photos], colours["array-0"][1] > 50) == ([(6, "ok")] * 19, True)
    assert colours == dict.fromkeys(colours, pytest.approx(colours["array-0"], abs=1.5))
    assert np.abs(IN_P3.astype(int) - PICTURE).max() > 12  # so the profiles mattered


@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "L"), ("a.png", "LA"), ("a.tif", "L"), ("a.png", "P")])
def test_grey_photos(tmp_path, name, mode):
    Image.fromarray(PICTURE[..., 1]).convert(mode).save(tmp_path / name)
    assert np.abs(read_image(tmp_path / name).astype(int) - PICTURE[..., 1:2]).mean() < 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic"])
def test_every_orientation_in_every_format(tmp_path, suffix):
    upright = PICTURE.copy()
    upright[:40, :30] = 0
    turns = Image.Transpose
    stored = [None, turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM]
    stored += [turns.TRANSPOSE, turns.ROTATE_90, turns.TRANSVERSE, turns.ROTATE_270]
    for orientation, turn in enumerate(stored, 1):
        image, exif = Image.fromarray(upright), Image.Exif()
        exif[274] = orientation
        (image if turn is None else image.transpose(turn)).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
        assert np.abs(read_image(tmp_path / f"a.{suffix}").astype(int) - upright).mean() < 4, orientation


def test_an_untidy_folder_gives_each_photo_a_result_or_a_named_error(tmp_path):
    source = tmp_path / "fotos på bordet"
    good = ["IMG.HEIC", "IMG.JPG", "a.jpg", "a.png", "blåbær/søndag.jpg", "枸杞 1.jpg", "عنب.webp"]
    litter = [
        "._a.jpg",
        ".trashed-1-a.jpg",
        "__MACOSX/b.jpg",
        "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg",
        "$RECYCLE.BIN/c.jpg",
    ]
    for number, name in enumerate([*good, *litter, "cut.jpg"], 1):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(paint(disc_grid((60, 520), number, 1, 30)[0])).save(source / name)
    (source / "cut.jpg").write_bytes((source / "cut.jpg").read_bytes()[:1500])
    (source / "Thumbs.db").write_bytes(b"\0")
    Image.fromarray(PICTURE).save(source / "pages.tif", save_all=True, append_images=[Image.fromarray(PICTURE)])
    before = {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}
    result = wgmg_yolo.inspect(source, tmp_path / "run", model=RedThings())
    table = {row["image"]: row["count"] or row["note"] for row in rows(result.folder / "images.csv")}
    assert "truncated" in table.pop("cut.jpg")
    assert "several pictures" in table.pop("pages.tif")
    assert table == {name: str(number) for number, name in enumerate(good, 1)}
    assert len({path.read_bytes() for path in (result.folder / "overlays").rglob("*.jpg")}) == len(good)
    assert before == {path: path.read_bytes() for path in source.rglob("*") if path.is_file()}


def test_patterns_are_expanded_as_a_shell_would(tmp_path):
    for name in ("lot [1]/a.jpg", "lot [1]/deep/b.jpg", "lot [1]/c.png", "lot [1]/__MACOSX/d.jpg"):
        write_jpeg(tmp_path / name, PICTURE)
    names = [[photo.name for photo in find_photos(tmp_path / "lot [1]" / end)[0]] for end in ("*.jpg", "**/*.jpg", "")]
    assert names == [["a.jpg"], ["a.jpg", "b.jpg"], ["a.jpg", "c.png", "deep/b.jpg"]]
    with pytest.raises(wgmg_yolo.WgmgError, match=r"\*.tif does not exist"):
        find_photos(tmp_path / "*.tif")


def test_tables_keep_names_and_headings_as_text_and_can_be_read_back(tmp_path):
    names = ["=1+1.jpg", unicodedata.normalize("NFD", "blåbær, 枸杞.jpg")]  # The second is as macOS may store it.
    for name in names:
        write_jpeg(tmp_path / "photos" / name, PICTURE, comment=ascii(name))
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("Prøver, mandag\n\nImage;Lot;=who\n'=1+1.jpg;A;@me\nblåbær, 枸杞.jpg;B;-x\n", encoding="utf-16")
    path = (
        wgmg_yolo.inspect(tmp_path / "photos", tmp_path / "run", model=RedThings(), samples=sheet).folder / "images.csv"
    )
    assert path.read_bytes().startswith(b"\xef\xbb\xbfimage,")
    table = polars.read_csv(path)
    assert table.select("image", "count", "lot", "'=who").rows() == [
        ("'=1+1.jpg", 6, "A", "'@me"),
        (names[1], 6, "B", "'-x"),
    ]


def test_a_name_that_the_terminal_cannot_show_or_that_is_no_text(disc_model, tmp_path):
    for name in ("枸杞.jpg", os.fsdecode(b"bl\xe5.jpg")):
        write_jpeg(tmp_path / "photos" / name, paint(disc_grid((200, 300), 8, 5, 18)[0]))
    command = "wgmg", "inspect", "photos/*.jpg", "--out", "运行", "--model", disc_model
    for _ in range(2):
        assert "80 objects in 2 of 2" in run(*command, cwd=tmp_path, PYTHONIOENCODING="cp1252")
    assert wgmg_yolo.audit(tmp_path / "运行").result is None  # It reads its own list of those names back.
