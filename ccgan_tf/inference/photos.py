"""Holes in full-size photos: the window that the generator sees, and pasting its fill back."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ccgan_tf.base import files
from ccgan_tf.base.errors import UserError
from ccgan_tf.data import decoding

Box = tuple[int, int, int, int]  # left, top, right, bottom


class Photo(NamedTuple):
    """An upright image, its hole (mode "L", 255 inside), and the window around that hole."""

    image: Image.Image
    hole: Image.Image
    window: Box

    def view(self, size: int) -> np.ndarray:
        """The window as uint8 [size, size, 3]."""
        window = decoding.to_rgb(self.image.crop(self.window))
        return np.asarray(window.resize((size, size), Image.Resampling.BILINEAR))

    def keep(self, size: int) -> np.ndarray:
        """bool [size, size, 1]: the pixels of the view that no pixel of the hole has reached."""
        hole = (
            self.hole.crop(self.window).convert("F").resize((size, size), Image.Resampling.BILINEAR)
        )
        return np.asarray(np.asarray(hole) == 0)[..., None]

    def save_filled(self, inpainted: np.ndarray, path: Path) -> None:
        """Writes a lossless copy in which only the hole has changed."""
        hole = self.hole.crop(self.window)
        fill = Image.fromarray(inpainted).resize(hole.size, Image.Resampling.BICUBIC)
        image = self.image
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
        if image.mode.startswith("I"):  # 16-bit grey stays so.
            image = Image.fromarray(np.asarray(image).clip(0, 65535).astype(np.uint16))
            fill = Image.fromarray(np.asarray(fill.convert("L"), np.uint16) * 257)
        else:
            image = image.convert("RGBA") if image.has_transparency_data else decoding.to_rgb(image)
        image.paste(fill.convert(image.mode), self.window, hole.convert("1"))
        with files.replacing(path) as partial:
            image.save(partial, icc_profile=profile, compress_level=1)


def with_drawn_hole(image: Image.Image, keep: np.ndarray) -> Photo:
    """Enlarges a mask of the model's size over the image's central square."""
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    hole = Image.new("L", image.size)
    small = Image.fromarray(np.where(keep[..., 0], 0, 255).astype(np.uint8))
    hole.paste(small.resize((side, side), Image.Resampling.NEAREST), (left, top))
    return Photo(image, hole, (left, top, left + side, top + side))


def with_hole(image: Image.Image, hole: Image.Image, size: int, hole_size: int) -> Photo:
    """Chooses a window in which the hole is as large as those in training, if the image allows."""
    if abs(hole.width * image.height / (hole.height * image.width) - 1) > 0.05:
        sizes = (f"{each.width}x{each.height}" for each in (hole, image))
        raise UserError(
            "The mask is {} and the upright image {}: give it that shape.".format(*sizes)
        )
    hole = hole.resize(image.size, Image.Resampling.NEAREST)
    bounds = hole.getbbox()
    if bounds is None:
        raise UserError("The mask has no hole at the size of the image: paint the hole in white.")
    start, stop = np.array(bounds[:2]), np.array(bounds[2:])
    side = min(max(max(stop - start) * size // hole_size, size), min(image.size))
    # A hole longer than the image's shorter side gets an oblong window, which is squeezed.
    sides = np.where(stop - start > side, image.size, side)
    corner = np.clip((start + stop - sides) // 2, 0, image.size - sides)
    left, top, right, bottom = np.concatenate([corner, corner + sides]).tolist()
    return Photo(image, hole, (left, top, right, bottom))


def read_mask(path: str) -> Image.Image:
    """White is the hole."""
    image = decoding.read_upright(path)
    if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
        raise UserError(
            f"{path} has transparent pixels, which may or may not mean the hole: "
            "save it as opaque, white in the hole and black elsewhere."
        )
    grey = decoding.to_rgb(image).convert("L")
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
