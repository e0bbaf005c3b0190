"""Holes in full-size photos: the window that the generator sees, and pasting its fill back."""

import contextlib
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ccgan_tf.base.errors import UserError
from ccgan_tf.config.intake import ORDINARY, Intake
from ccgan_tf.data import decoding, tones

Box = tuple[int, int, int, int]  # left, top, right, bottom


class Photo(NamedTuple):
    """An upright image [H, W, C] in its file's type, and what it takes to show and save it."""

    pixels: np.ndarray
    intake: Intake = ORDINARY
    colour_profile: bytes | None = None

    @staticmethod
    def read(path: str, intake: Intake) -> "Photo":
        pixels, profile = decoding.read_upright(path, intake), None
        with contextlib.suppress(decoding.UnreadableError), decoding.opened(path) as image:
            profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
        return Photo(pixels, intake, profile)

    def rgb(self) -> np.ndarray:
        return tones.to_rgb(self.pixels, self.intake)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]


class HoledPhoto(NamedTuple):
    """A photo, its hole (mode "L", 255 inside), and the window around that hole."""

    photo: Photo
    hole: Image.Image
    window: Box

    def view(self, size: int) -> np.ndarray:
        """The window as uint8 [size, size, 3]."""
        left, top, right, bottom = self.window
        window = tones.to_rgb(self.photo.pixels[top:bottom, left:right], self.photo.intake)
        return np.asarray(Image.fromarray(window).resize((size, size), Image.Resampling.BILINEAR))

    def keep(self, size: int) -> np.ndarray:
        """bool [size, size, 1]: the pixels of the view that no pixel of the hole has reached."""
        hole = (
            self.hole.crop(self.window).convert("F").resize((size, size), Image.Resampling.BILINEAR)
        )
        return np.asarray(np.asarray(hole) == 0)[..., None]

    def pasted(self, inpainted: np.ndarray) -> np.ndarray:
        """The photo as uint8 RGB, with the in-painted view enlarged over its window."""
        (left, top, right, bottom), rgb = self.window, self.photo.rgb().copy()
        size = right - left, bottom - top
        rgb[top:bottom, left:right] = Image.fromarray(inpainted).resize(
            size, Image.Resampling.BICUBIC
        )
        return rgb

    def save(self, filled: np.ndarray, path: Path) -> None:
        """Writes a lossless copy in which only the hole has changed, to that of `filled`."""
        (pixels, intake, profile), box = self.photo, self.hole.getbbox()
        assert box
        fill = Image.fromarray(filled[box[1] : box[3], box[0] : box[2]])
        is_grey = pixels.dtype.kind != "f" and pixels.shape[2] == 1
        if is_grey and 0 <= pixels.min() <= pixels.max() < 2**16:
            low, high = tones.value_range(pixels, intake)  # Deep grey stays so.
            values = low + np.asarray(fill.convert("L")) * ((high - low) / 255)
            fill = Image.fromarray(values.round().clip(0, 65535).astype(np.uint16))
            image = Image.fromarray(pixels[..., 0].astype(np.uint16))
        else:
            image = Image.fromarray(pixels if pixels.dtype == np.uint8 else self.photo.rgb())
        image.paste(fill.convert(image.mode), box, self.hole.crop(box).convert("1"))
        image.save(path, icc_profile=profile, compress_level=1, compress_type=zlib.Z_RLE)


def with_drawn_hole(photo: Photo, keep: np.ndarray) -> HoledPhoto:
    """Enlarges a mask of the model's size over the image's central square."""
    side = min(photo.size)
    left, top = ((length - side) // 2 for length in photo.size)
    hole = Image.new("L", photo.size)
    small = Image.fromarray(np.where(keep[..., 0], 0, 255).astype(np.uint8))
    hole.paste(small.resize((side, side), Image.Resampling.NEAREST), (left, top))
    if hole.getbbox() is None:
        raise UserError("The image is too small for this kind of hole: choose another --mask.")
    return HoledPhoto(photo, hole, (left, top, left + side, top + side))


def with_hole(photo: Photo, hole: Image.Image, size: int, hole_size: int) -> HoledPhoto:
    """Chooses a window in which the hole is as large as those in training, if the image allows."""
    if abs(hole.width * photo.size[1] / (hole.height * photo.size[0]) - 1) > 0.05:
        sizes = ("{}x{}".format(*each.size) for each in (hole, photo))
        raise UserError(
            "The mask is {} and the upright image {}: give it that shape.".format(*sizes)
        )
    hole = hole.resize(photo.size, Image.Resampling.NEAREST)
    bounds = hole.getbbox()
    if bounds is None:
        raise UserError("The mask has no hole at the size of the image: paint the hole in white.")
    start, stop = np.array(bounds[:2]), np.array(bounds[2:])
    side = min(max(max(stop - start) * size // hole_size, size), min(photo.size))
    # A hole longer than the image's shorter side gets an oblong window, which is squeezed.
    sides = np.where(stop - start > side, photo.size, side)
    corner = np.clip((start + stop - sides) // 2, 0, photo.size - sides)
    left, top, right, bottom = np.concatenate([corner, corner + sides]).tolist()
    return HoledPhoto(photo, hole, (left, top, right, bottom))


def read_mask(path: str) -> Image.Image:
    """White is the hole."""
    pixels = decoding.read_upright(path, ORDINARY)
    own = tones.measure(pixels)
    if own.kind == tones.Kind.TRANSPARENT:
        raise UserError(
            f"{path} has transparent pixels, which may or may not mean the hole: "
            "save it as opaque, white in the hole and black elsewhere."
        )
    grey = Image.fromarray(tones.to_rgb(pixels, tones.fit(np.array([own])))).convert("L")
    hole = grey.point([255 * (level > 127) for level in range(256)])
    if hole.getextrema() != (0, 255):
        raise UserError(f"{path} must be white in the hole and black elsewhere, and have both.")
    return hole


def box_mask(text: str, size: tuple[int, int]) -> Image.Image:
    try:
        left, top, right, bottom = map(int, text.split(","))
    except ValueError as error:
        raise UserError(
            f"--box={text} is not four whole numbers: write left,top,right,bottom."
        ) from error
    if not (0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]):
        raise UserError(
            f"--box={text} (left,top,right,bottom) is empty or not inside the image, "
            f"which is {size[0]}x{size[1]}."
        )
    hole = Image.new("L", size)
    hole.paste(255, (left, top, right, bottom))
    return hole
