import numpy as np
import pytest

from ccgan_tf.data import tones


def fitted(*images):
    return tones.fit(np.array([tones.measure(image) for image in images]))


@pytest.mark.parametrize("no_data", [-99999, -32767, 1e20, 65535])
def test_a_mark_for_no_data_is_outside_the_range(rng, no_data):
    image = rng.uniform(0, 4095, (40, 40, 1)).astype(np.float32)
    image[:4] = no_data
    assert fitted(image).float_range == pytest.approx((0, 4095), abs=30)


def test_one_file_of_16_bits_does_not_darken_those_of_12(rng):
    images = [rng.integers(0, top, (30, 30, 1)).astype(np.uint16) for top in [4096] * 20 + [65536]]
    assert fitted(*images).integer_range == pytest.approx((0, 4095), abs=30)


@pytest.mark.parametrize(
    ("inks", "ground"),
    [([(0, 0, 0)], 255), ([(255, 0, 0)], 255), ([(255,) * 3], 0), ([(0, 0, 0), (255,) * 3], 128)],
)
def test_the_ground_hides_no_ink(inks, ground):
    drawing = np.zeros((8, 8, 4), np.uint8)
    drawing[: len(inks)] = [[(*ink, 255)] for ink in inks]
    assert fitted(drawing).ground == ground
