"""Reading, resampling and writing pictures. In memory a picture is upright (H, W, 3) uint8 sRGB."""

from __future__ import annotations

import base64
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError

from wgmg_yolo.core.errors import PhotoError, UsageError
from wgmg_yolo.core.files import atomic
from wgmg_yolo.core.limits import MOST_PIXELS

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif"})
PADDING = (114, 114, 114)
"""The grey with which Ultralytics fills around a picture. A network learns it as neither object nor background."""

_P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]])  # in linear light
_TOO_LARGE = f"it is over the limit of {MOST_PIXELS // 10**6} megapixels"

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit is below what phones take.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, 2 * MOST_PIXELS)
# Pillow's own: importing Ultralytics replaces it with a version that installs a package when a file fails to open.
_open = getattr(sys.modules.get("ultralytics.utils.patches"), "_image_open", Image.open)


def read_image(path: Path, at_least: int | None = None) -> np.ndarray:
    """With `at_least` (px a side), a JPEG may come back reduced, which is much quicker."""
    with _opened(path) as image:
        _check_single(image)
        image.decodermaxblock = 2**24  # In small blocks, it would keep waiting for other threads.
        if at_least:
            image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        return _as_srgb(image)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    """For a dataset's photos and masks, without which the job cannot go on."""
    try:
        yield
    except PhotoError as error:
        raise UsageError(f"{path}: {error}") from error


def read_or_refuse(path: Path, at_least: int | None = None) -> np.ndarray:
    with _refusing(path):
        return read_image(path, at_least)


def read_values(path: Path) -> np.ndarray:
    """A mask as upright (H, W, 3) uint8, with its values as they are stored. What is transparent is black."""
    with _refusing(path), _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16 bits, of which a mask uses the lowest or all
            return np.dstack([np.asarray(image).clip(0, 255).astype(np.uint8)] * 3)
        colours = np.asarray(image.convert("RGBA"))
        return colours[..., :3] * (colours[..., 3:] > 127)


def read_shape(path: Path) -> tuple[tuple[int, int], int]:
    """The upright height and width, and the EXIF orientation, from the file's header."""
    with _refusing(path), _opened(path) as image:
        # The base method, because PNG's own decodes every pixel. A TIFF reports its upright size already.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        turned = orientation in {5, 6, 7, 8} and image.format != "TIFF"
        return image.size if turned else image.size[::-1], orientation if orientation in range(1, 9) else 1


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with _open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise PhotoError(_TOO_LARGE)
            yield image
    except Image.DecompressionBombError:
        raise PhotoError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise PhotoError("the file is empty" if not path.stat().st_size else "not a readable image file") from None
    except (OSError, ValueError, SyntaxError, EOFError, ImageCms.PyCMSError) as error:
        raise PhotoError(f"cannot read the photo: {getattr(error, 'strerror', None) or error}") from error


def _check_single(image: Image.Image) -> None:
    """A scanner's further pages would go uncounted. Previews, and a phone's depth and gain maps, are no pages."""
    if image.format in {"TIFF", "PNG", "WEBP"} and getattr(image, "is_animated", False):
        sizes = [page.size for page in islice(ImageSequence.Iterator(image), 3)]
        if any(width * height > sizes[0][0] * sizes[0][1] / 2 for width, height in sizes[1:]):
            raise PhotoError("the file holds several pictures; save each as a file of its own")
        image.seek(0)


def _as_srgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I;16"):
        return image_from_array(np.asarray(image).astype(np.uint16))
    if image.mode in {"I", "F"}:
        raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    profile, primaries = image.info.get("icc_profile"), image.info.get("nclx_profile", {}).get("color_primaries")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    elif image.mode not in {"RGB", "CMYK", "L"}:
        image = image.convert("RGB")
    if profile:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        fits = source.profile.xcolor_space.strip() == {"L": "GRAY"}.get(image.mode, image.mode)
        if fits and "sRGB" not in ImageCms.getProfileDescription(source):
            image = ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return _from_display_p3(pixels) if primaries == 12 and not profile else pixels  # A HEIC may give only H.273's code.


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """From sRGB values of 0 to 255."""
    value = np.asarray(srgb) / 255
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return 255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _from_display_p3(pixels: np.ndarray) -> np.ndarray:
    linear = cv2.LUT(pixels, (65535 * to_linear(np.arange(256))).round().astype(np.uint16))
    return to_srgb(np.linspace(0, 1, 65536)).round().astype(np.uint8)[cv2.transform(linear, _P3_TO_SRGB)]


def image_from_array(array: np.ndarray) -> np.ndarray:
    """A caller's grey, RGB or RGBA array of 8 or 16 bits as a picture."""
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in {3, 4})
    if not shaped or not array.size or array.dtype not in (np.uint8, np.uint16):
        raise PhotoError(f"expected a grey, RGB or RGBA array of uint8 or uint16, not {array.dtype} {array.shape}")
    if array.shape[0] * array.shape[1] > MOST_PIXELS:
        raise PhotoError(_TOO_LARGE)
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    return np.ascontiguousarray(array) if array.shape[2:] == (3,) else _as_srgb(Image.fromarray(array))


def resample(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Training and inference both use this, so a network sees one kind of picture."""
    if image.shape[:2] == (height, width):
        return image
    if width > image.shape[1]:
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_CUBIC)
    # Down to half size, bilinear still reads every pixel, and it is several times faster than area averaging.
    method = cv2.INTER_LINEAR if 2 * width > image.shape[1] else cv2.INTER_AREA
    return cv2.resize(image, (width, height), interpolation=method)


def rescale(image: np.ndarray, scale: float) -> np.ndarray:
    return resample(image, max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale)))


def write_jpeg(path: Path, image: np.ndarray, quality: int = 95, comment: str = "") -> None:
    """Through memory, because Pillow's own writer leaves a short file and no error when the disk fills."""
    content, note = jpeg_bytes(image, quality, sharp_colours=True), comment.encode()
    header = 4 + int.from_bytes(content[4:6])  # The JFIF segment must come first.
    segment = b"\xff\xfe" + (2 + len(note)).to_bytes(2) + note if note else b""
    with atomic(path) as partial:
        partial.write_bytes(content[:header] + segment + content[header:])


def write_png(path: Path, values: np.ndarray) -> None:
    with atomic(path) as partial:
        Image.fromarray(values).save(partial, "PNG")


def jpeg_bytes(image: np.ndarray, quality: int, sharp_colours: bool = False) -> bytes:
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444 if sharp_colours else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings)[1].tobytes()


def jpeg_address(image: np.ndarray) -> str:
    """A `data:` address, for a page that needs no other file."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_bytes(image, 80)).decode()


def photo_suffix(path: Path) -> str:
    """The suffix that a file's content calls for. It is refused if it is no photo, or has too many pixels."""
    with _opened(path) as image:
        suffix = {"JPEG": ".jpg", "MPO": ".jpg"}.get(str(image.format), f".{str(image.format).lower()}")
    if suffix not in PHOTO_SUFFIXES:
        raise PhotoError(f"{suffix[1:].upper()} is not a format for photos")
    return suffix


def jpeg_comment(path: Path) -> str:
    """Empty when the file has none, or is missing or unreadable."""
    try:
        with _open(path) as image:
            return image.info.get("comment", b"").decode("latin-1")
    except OSError:
        return ""
