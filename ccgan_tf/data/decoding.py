"""One image file of any format, at its full size, and what is wrong with a file that gives none."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pillow_heif
import tensorflow as tf
from PIL import ExifTags, Image

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.intake import Intake
from ccgan_tf.data import orientation, preprocessing

pillow_heif.register_heif_opener()
# Pillow refuses twice this many pixels from the header alone, and only warns below that.
Image.MAX_IMAGE_PIXELS = preprocessing.PIXEL_LIMIT // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
_STRIP_PIXELS = 1 << 22


class UnreadableError(UserError):
    """A file that gives no image. The message is "path: reason"."""


@contextlib.contextmanager
def explained(path: str) -> Iterator[None]:
    """Turns any failure inside into an `UnreadableError`."""
    try:
        yield
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        limit = preprocessing.PIXEL_LIMIT // 10**6
        raise UnreadableError(f"{path}: larger than the limit of {limit} megapixels") from error
    except Image.UnidentifiedImageError as error:
        reason = "not an image in a supported format" if os.path.getsize(path) else "empty file"
        raise UnreadableError(f"{path}: {reason}") from error
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        raise UnreadableError(f"{path}: too large for the free memory; shrink it") from error
    except Exception as error:  # Decoders raise many types for damaged files.
        raise UnreadableError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@contextlib.contextmanager
def opened(path: str) -> Iterator[Image.Image]:
    """Opens an image without decoding it."""
    with explained(path), Image.open(path, formats=FORMATS) as image:
        yield image


def read_upright(path: str, intake: Intake) -> np.ndarray:
    """The first frame as [H, W, C] in the file's own type, with alpha last if C is 2 or 4."""
    with explained(path):
        try:
            image = Image.open(path, formats=FORMATS)
        except Image.UnidentifiedImageError:  # Pillow knows no colour TIFF of floats.
            if path.lower().endswith((".tif", ".tiff")) and (pixels := _deep_colour(path)).size:
                return pixels
            raise
        with contextlib.closing(image):
            if (
                intake.version > 1
                and _has_deep_colour(image)
                and (pixels := _deep_colour(path)).size
            ):
                is_turned = image.format == "TIFF"
            else:
                pixels, is_turned = pixels_of(image), False
            return pixels if is_turned else _turned(pixels, _orientation(image, path, intake))


def pixels_of(image: Image.Image) -> np.ndarray:
    """[H, W, C], copied in strips: at once, Pillow would hold two more copies."""
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image.load()

    def strip(top: int, bottom: int) -> np.ndarray:
        part = image.crop((0, top, image.width, min(bottom, image.height)))
        is_deep = image.mode.startswith(("I", "F"))
        return np.atleast_3d(np.asarray(part if is_deep else part.convert(mode)))

    first, rows = strip(0, 1), max(_STRIP_PIXELS // image.width, 1)
    pixels = np.empty((image.height, *first.shape[1:]), first.dtype.newbyteorder("="))
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = strip(top, top + rows)
    return pixels


def _has_deep_colour(image: Image.Image) -> bool:
    """Whether it has 16 bits in each of several channels, of which Pillow keeps 8."""
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return False
    return any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))


def _deep_colour(path: str) -> np.ndarray:
    """RGB or RGBA through OpenCV, which turns a TIFF upright; empty if it cannot read the file."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(preprocessing.PIXEL_LIMIT))
    import cv2

    data = np.fromfile(path, np.uint8)
    found = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if found is None:
        return np.zeros(0)
    pixels = np.atleast_3d(found)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.shape[2] > 2 else pixels


def _orientation(image: Image.Image, path: str, intake: Intake) -> int:
    if image.format in ("JPEG", "MPO", "PNG"):  # By the rule of the SavedModel.
        data = tf.constant(Path(path).read_bytes())
        return int(orientation.read(data, tf.constant(image.format != "PNG"), intake))
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def _turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if 5 <= orientation <= 8 else pixels
    flips = {2: [1], 3: [0, 1], 4: [0], 6: [1], 7: [0, 1], 8: [0]}.get(orientation, [])
    return np.flip(pixels, tuple(flips))


def typical_side(paths: Sequence[str]) -> int | None:
    """The median shorter side of a few of the files."""
    sides = []
    for path in paths[:: max(1, len(paths) // 32)]:
        with contextlib.suppress(UnreadableError), opened(path) as image:
            sides.append(min(image.size))
    return int(np.median(sides)) if sides else None
