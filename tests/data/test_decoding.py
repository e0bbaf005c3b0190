"""Images as cameras and tools write them, and the cache."""

import os
import struct
import zlib

import numpy as np
import pytest
from helpers import picture
from PIL import Image, ImageOps

from ccgan_tf.data import decoding
from ccgan_tf.data.cache import cached_files


def read(path):
    [result] = decoding.read_images([str(path)], 32)
    return result


def gap(left, right):
    return np.abs(np.asarray(left, float) - np.asarray(right, float)).mean()


@pytest.fixture
def image(rng):
    return picture(0, rng, 64, 96)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, image, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F], exif.endian = orientation, "camera", "<>"[orientation % 2]
    image.save(path := tmp_path / f"a.{suffix}", exif=exif, quality=95)
    image.info["exif"] = exif.tobytes()
    upright = ImageOps.exif_transpose(image)
    assert gap(read(path), upright.reduce(2)) < 3


@pytest.mark.parametrize("block", [b"", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff"])
def test_damaged_exif_data_is_ignored(tmp_path, image, block):
    image.save(tmp_path / "plain.jpg")
    image.save(tmp_path / "odd.jpg", exif=b"Exif\0\0" + block)
    assert np.array_equal(read(tmp_path / "odd.jpg"), read(tmp_path / "plain.jpg"))


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("RGB", "é 写真.JPG", {"progressive": True}),
        ("RGB", "really_png.jpg", {"format": "PNG"}),
        ("RGB", "really_webp.png", {"format": "WEBP", "quality": 95}),
        ("RGB", "a.heic", {"quality": 95}),
        ("RGB", "a.bmp", {}),
        ("CMYK", "a.jpg", {"quality": 95}),
        ("CMYK", "a.tiff", {}),
        ("L", "a.jpg", {}),
        ("L", "a.png", {}),
        ("P", "a.png", {}),
        ("P", "a.gif", {}),
    ],
)
def test_formats_and_modes(tmp_path, image, mode, name, options):
    converted = image.convert(mode)
    converted.save(tmp_path / name, **options)
    assert gap(read(tmp_path / name), converted.convert("RGB").reduce(2)) < 4


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_a_small_palette_is_opaque(tmp_path, image, bits):
    few = image.resize((48, 32)).quantize(2**bits)
    few.save(tmp_path / "a.png", bits=bits)
    assert gap(read(tmp_path / "a.png"), few.convert("RGB")) == 0


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_16_bit_grey_is_scaled_and_not_clipped(tmp_path, suffix):
    Image.fromarray(np.full((32, 32), 100 * 257, np.uint16)).save(tmp_path / f"a.{suffix}")
    assert (read(tmp_path / f"a.{suffix}") == 100).all()


@pytest.mark.parametrize(
    ("mode", "colour", "name", "options", "want"),
    [
        ("RGBA", (0, 0, 0, 51), "a.png", {}, 204),
        ("LA", (0, 51), "a.png", {}, 204),
        ("RGBA", (0, 0, 0, 51), "a.webp", {"lossless": True}, 204),
        ("P", 0, "a.png", {"transparency": 0}, 255),
        ("RGB", (9, 9, 9), "a.png", {"transparency": (9, 9, 9)}, 255),
        ("L", 9, "a.png", {"transparency": 9}, 255),
    ],
)
def test_transparent_pixels_lie_over_white(tmp_path, mode, colour, name, options, want):
    Image.new(mode, (32, 32), colour).save(tmp_path / name, **options)
    assert (read(tmp_path / name) == want).all()


@pytest.mark.parametrize(
    ("size", "shape"), [((1, 1), (32, 32)), ((900, 3), (32, 48)), ((900, 1200), (43, 32))]
)
def test_any_shape_is_read(tmp_path, size, shape):
    Image.new("RGB", size, "white").save(tmp_path / "a.jpg")
    assert np.array_equal(read(tmp_path / "a.jpg"), np.full((*shape, 3), 255))


def test_bad_files_are_explained_in_their_places(tmp_path, rng):
    noise = Image.fromarray(rng.integers(0, 256, (64, 64, 3), np.uint8))
    names = [
        "good.jpg",
        "cut.jpg",
        "good.bmp",
        "cut.png",
        "empty.jpg",
        "text.png",
        "huge.png",
        "gone.png",
    ]
    paths = [tmp_path / name for name in names]
    for path in paths[:4]:
        noise.save(path)
    for path in paths[1], paths[3]:
        path.write_bytes(path.read_bytes()[:2000])
    paths[4].touch()
    paths[5].write_text("hello")
    header = b"IHDR" + struct.pack(">IIBBBBB", 20000, 20000, 8, 2, 0, 0, 0)
    png = paths[3].read_bytes()
    paths[6].write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    results = list(decoding.read_images(list(map(str, paths)) * 10, 32))
    wanted = [
        None,
        "truncated",
        None,
        "truncated",
        "empty",
        "not an image",
        "250 megapixels",
        "No such",
    ]
    for result, name, reason in zip(results, names * 10, wanted * 10, strict=True):
        if reason:
            assert name in str(result)
            assert reason in str(result)
        else:
            assert result.shape == (32, 32, 3)


def test_the_cache_decodes_once_and_notices_a_changed_file(tmp_path, monkeypatch):
    paths = [str(tmp_path / name) for name in ("a.bmp", "b.bmp")]
    for path in paths:
        Image.new("RGB", (32, 32), "black").save(path)
    before, _ = cached_files(paths, 32)
    decoded, read_images = [], decoding.read_images
    monkeypatch.setattr(
        decoding, "read_images", lambda p, side: decoded.extend(p) or read_images(p, side)
    )
    status = os.stat(paths[1])
    Image.new("RGB", (32, 32), "white").save(paths[1])
    os.utime(paths[1], ns=(status.st_atime_ns, status.st_mtime_ns))
    after, _ = cached_files(paths, 32)
    assert decoded == paths[1:]
    assert [image.max() for image in after] == [0, 255]
    assert [image.max() for image in before] == [0, 0]  # A run in progress keeps its pictures.
