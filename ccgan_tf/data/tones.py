"""Deep, float and transparent images: measuring their tones, and fitting one `Intake` to a set."""

import enum
from typing import NamedTuple

import numpy as np

from ccgan_tf.config.intake import Intake, Range

_MEASURED_PIXELS = 1 << 20
_FAINT = 56  # What is nearer than this to the ground cannot be made out.


class Kind(enum.IntEnum):
    """What a file's 8-bit picture depends on."""

    ORDINARY = 0
    INTEGERS = 1
    FLOATS = 2
    TRANSPARENT = 3


class Tones(NamedTuple):
    """A file's kind, and its darkest and lightest values without the outliers."""

    kind: Kind = Kind.ORDINARY
    low: float = 0.0
    high: float = 0.0


def measure(pixels: np.ndarray) -> Tones:
    """`pixels` is [H, W, C] of any type, with alpha last if C is 2 or 4."""
    stride = int(np.sqrt(pixels.shape[0] * pixels.shape[1] / _MEASURED_PIXELS)) + 1
    colour, alpha = _split(pixels[::stride, ::stride])
    if pixels.dtype != np.uint8:
        values = _without_no_data(colour[np.isfinite(colour)].astype(float))
        outliers = values.size // 1000 and 1 + values.size // 10_000  # Hot and dead pixels.
        ends = [outliers, values.size - 1 - outliers]
        low, high = np.partition(values, ends)[ends].tolist() if values.size else (0, 0)
        return Tones(Kind.FLOATS if pixels.dtype.kind == "f" else Kind.INTEGERS, low, high)
    if alpha is None or pixels[..., -1].min() == 255:
        return Tones()
    drawn = colour[alpha[..., 0] >= alpha.max() / 2]
    return Tones(Kind.TRANSPARENT, np.percentile(drawn.max(1), 2), np.percentile(drawn.min(1), 98))


def _without_no_data(values: np.ndarray) -> np.ndarray:
    """Maps and scans mark what is outside their area by one value, far from all the others."""
    if not values.size:
        return values
    least, greatest = values.min(), values.max()
    inner = values[(values > least) & (values < greatest)]
    if len(np.unique(inner[:: len(inner) // 1000 + 1])) < 16:
        return values
    reach = 3 * np.ptp(inner)
    return np.asarray(values[(values > inner.min() - reach) & (values < inner.max() + reach)])


def fit(tones: np.ndarray) -> Intake:
    """For a set whose files have these tones, [N, 3], all of which it treats alike."""
    integers, floats, drawings = (tones[tones[:, 0] == kind, 1:] for kind in list(Kind)[1:])
    integer_range = _range(integers)
    if integer_range and integer_range[0] >= 0 and 0.75 < np.diff(integer_range) / 65535 <= 1:
        integer_range = None  # They use their 16 bits.

    near = {ground: np.abs(drawings - ground) < _FAINT for ground in (255, 0, 128)}
    hidden = {255: near[255][:, 1].sum(), 0: near[0][:, 0].sum(), 128: near[128].all(1).sum()}
    return Intake(integer_range, _range(floats), ground=min(hidden, key=hidden.__getitem__))


def fit_coarsely(tones: Tones) -> Intake:
    """For one file. A range is widened to a power of 4, so that a camera's frames share theirs."""
    kind, low, high = tones
    if kind != Kind.TRANSPARENT and high > low:
        # A resized copy overshoots a little, and must not get the next power.
        unit = 4 ** np.ceil(np.log2((high - low) / 1.4) / 2)
        low, high = np.floor(low / unit + 0.2) * unit, np.ceil(high / unit - 0.2) * unit
    return fit(np.array([[kind, low, high]]))


def _range(ends: np.ndarray) -> Range | None:
    """What all but a few odd files lie within."""
    if not len(ends):
        return None
    spans = ends[:, 1] - ends[:, 0]
    if usual := np.percentile(spans, 90, method="lower"):
        ends = ends[spans <= 4 * usual]  # Such as a 16-bit file among 12-bit ones.
    low = float(np.percentile(ends[:, 0], 2, method="nearest"))
    high = float(np.percentile(ends[:, 1], 98, method="nearest"))
    return (low, high) if high > low else None


def to_rgb(pixels: np.ndarray, intake: Intake) -> np.ndarray:
    """[H, W, C] of any type -> uint8 [H, W, 3]. `preprocessing` does the same to a PNG file."""
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return pixels
    low, high = value_range(pixels, intake)
    rgb = np.empty((*pixels.shape[:2], 3), np.uint8)
    rows = max(_MEASURED_PIXELS // pixels.shape[1], 1)
    for top in range(0, len(pixels), rows):  # In strips, to bound the memory.
        colour, alpha = _split(pixels[top : top + rows])
        with np.errstate(over="ignore"):
            x = np.nan_to_num((colour.astype(np.float32) - low) * (255 / (high - low)))
        x = np.floor(x.clip(0, 255) + 0.5)
        if alpha is not None:
            opacity = alpha / np.float32(
                1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max
            )
            x = np.floor(intake.ground + (x - intake.ground) * opacity + 0.5)
        rgb[top : top + rows] = x
    return rgb


def value_range(pixels: np.ndarray, intake: Intake) -> Range:
    if pixels.dtype.kind == "f":
        return intake.float_range or (
            0,
            float(np.max(pixels, initial=1, where=np.isfinite(pixels))),
        )
    return (0, 255) if pixels.dtype == np.uint8 else intake.integer_range or (0, 65535)


def _split(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    return (pixels, None) if pixels.shape[2] % 2 else (pixels[..., :-1], pixels[..., -1:])
