"""Images as cameras and tools write them, and the cache."""

import os
import struct
import subprocess
import sys
import zlib
from unittest import mock

import cv2
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, picture
from PIL import Image, ImageOps, PngImagePlugin

from ccgan_tf.config.intake import ORDINARY, Intake
from ccgan_tf.data import decoding, loading, preprocessing, reading, tones
from ccgan_tf.data.loading import load_files


def read(path, intake=ORDINARY):
    """The file as training reads it, which is as `predict` does."""
    [trained_on] = load_files([str(path)], 32, intake).images
    [(_, predicted)] = reading.Reading([str(path)], 32, intake, "")
    assert np.array_equal(trained_on, predicted.pixels)
    return trained_on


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
    assert gap(decoding.read_upright(str(path), ORDINARY), upright) < 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("form", ['tiff:Orientation="6"', "<tiff:Orientation>6</tiff:Orientation>"])
@pytest.mark.parametrize("exif_says", [None, 1])
def test_every_command_takes_the_orientation_from_xmp_unless_exif_has_one(
    tmp_path, image, suffix, form, exif_says
):
    xmp, exif, text = f"<x:xmpmeta {form} </x:xmpmeta>", Image.Exif(), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    exif.update({0x0112: exif_says} if exif_says else {0x010F: "camera"})
    image.save(
        path := tmp_path / f"a.{suffix}", xmp=xmp.encode(), pnginfo=text, exif=exif, quality=95
    )
    upright = image if exif_says else image.transpose(Image.Transpose.ROTATE_270)
    assert gap(read(path), upright.reduce(2)) < 3
    assert gap(decoding.read_upright(str(path), ORDINARY), upright) < 3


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
        ("RGB", "a.jp2", {}),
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
    images, _, faults = load_files(list(map(str, paths)) * 10, 32, None)
    results = [faults.get(n) or next(iter(images[n : n + 1])) for n in range(80)]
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
    before, decoded = load_files(paths, 32, None).images, []
    monkeypatch.setattr(
        loading, "Reading", lambda p, *rest: decoded.extend(p) or reading.Reading(p, *rest)
    )
    status = os.stat(paths[1])
    Image.new("RGB", (32, 32), "white").save(paths[1])
    os.utime(paths[1], ns=(status.st_atime_ns, status.st_mtime_ns))
    after = load_files(paths, 32, None).images
    assert decoded == paths[1:]
    assert [image.max() for image in after] == [0, 255]
    assert [image.max() for image in before] == [0, 0]  # A run in progress keeps its pictures.


def test_a_picture_has_one_identity_at_any_size_and_in_any_lossless_format(tmp_path, rng):
    large, small = picture(0, rng, 600, 800), picture(1, rng)
    large.save(tmp_path / "large.jpg")
    for name in "a.png", "a.bmp", "a.tiff":
        small.save(tmp_path / name)
    small.putpixel((9, 9), (0, 0, 0))
    small.save(tmp_path / "flawed.png")
    paths, found = sorted(map(str, tmp_path.iterdir())), []
    for side in 32, 64, 224:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(tmp_path / f"cache{side}"))
            found.append(load_files(paths, side, None).images.identities().tolist())
    assert found[0] == found[1] == found[2]
    assert [found[0].index(identity) for identity in found[0]] == [0, 0, 0, 3, 4]


@pytest.mark.parametrize("side", [32, 64])
def test_many_files_in_parallel_give_what_a_few_give(tmp_path, rng, monkeypatch, side):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(0, rng, 200, 300).save(tmp_path / "a.jpg", exif=exif)
    picture(1, rng).save(tmp_path / "b.png")
    picture(1, rng).convert("LA").save(tmp_path / "c.png")
    picture(2, rng).save(tmp_path / "d.bmp")
    paths, found = sorted(map(str, tmp_path.iterdir())), []
    for few in 0, 9:
        monkeypatch.setattr(reading, "_FEW", few)
        found.append([each for _, each in reading.Reading(paths, side, ORDINARY, "", True)])
    np.testing.assert_equal(*found)
    assert found[0][0].picture[1:3] == (300, 200)


def with_gaps(values, filler):
    values = np.float32(values)
    values[0, 0] = filler
    return values


@pytest.mark.parametrize(
    ("suffix", "channels", "encode"),
    [
        ("png", 1, lambda x: np.uint16(x * 255)),
        ("png", 1, lambda x: np.uint16(x * 1023)),
        ("png", 3, lambda x: np.uint16(x * 4095)),
        ("tif", 3, lambda x: np.uint16(x * 4095)),
        ("tif", 1, lambda x: np.uint16(30_000 + x * 900)),
        ("tif", 1, lambda x: np.int16(x * 3000 - 1000)),
        ("tif", 1, lambda x: np.uint16(with_gaps(x * 2000, 65535))),
        ("tif", 1, lambda x: np.float32(2 * x - 1)),
        ("tif", 3, lambda x: np.float32(x / 50)),
        ("tif", 1, lambda x: with_gaps(3000 * x, np.nan)),
        ("tif", 1, lambda x: with_gaps(x, -9999)),
    ],
)
def test_one_range_is_fitted_to_a_set_of_deep_files(tmp_path, rng, suffix, channels, encode):
    """The second image is darker than the first, and must stay so."""
    truths = np.float32([[[[1]]], [[[0.4]]]]) * rng.random((2, 8, 8, channels))
    truths[0, 2, 2], truths[0, 3, 3] = 0, 1
    truths = truths.repeat(4, 1).repeat(4, 2)
    paths = [str(tmp_path / f"{n}.{suffix}") for n in range(2)]
    for path, truth in zip(paths, truths, strict=True):
        lossless = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if suffix == "tif" else []
        cv2.imwrite(path, encode(truth[..., ::-1]), lossless)
    images, intake, faults = load_files(paths, 32, None)
    assert not faults
    for path, image, truth in zip(paths, images, truths, strict=True):
        assert gap(image, 255 * truth) < 1.5
        assert np.array_equal(read(path, intake), image)
        assert gap(tones.to_rgb(decoding.read_upright(path, intake), intake), image) < 0.01


@pytest.mark.parametrize(("inks", "ground"), [([0], 255), ([255], 0), ([0, 255], 128)])
@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_drawings_get_a_ground_that_shows_them(tmp_path, inks, ground, suffix):
    paths, want = [], []
    for n, ink in enumerate(inks * 2):
        pixels = np.full((32, 32, 4), [ink, ink, ink, 0], np.uint8)
        pixels[4 * n : 4 * n + 4, :, 3] = 255
        Image.fromarray(pixels).save(path := tmp_path / f"{n}.{suffix}")
        paths.append(str(path))
        want.append(np.where(pixels[..., 3:], ink, ground).repeat(3, 2))
    images = load_files(paths, 32, None).images
    assert np.array_equal(list(images), want)
    assert len(set(images.identities())) == len(paths)


def test_every_colour_and_opacity_lies_over_white_as_in_pillow(tmp_path):
    colour, alpha = np.uint8(np.indices((256, 256)))
    image = Image.fromarray(np.dstack([colour, colour, colour, alpha]))
    want = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]
    image.save(tmp_path / "a.png")
    assert np.array_equal(tones.to_rgb(np.asarray(image), ORDINARY), want)
    assert np.array_equal(
        preprocessing.decode(tf.io.read_file(str(tmp_path / "a.png")), 256, Intake()), want
    )


LIMITED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
from ccgan_tf.data.loading import load_files
images, _, faults = load_files(sys.argv[1:], 32, None)
print(faults or [image.mean() for image in images])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
def test_120_megapixels_are_read_within_4_gib(tmp_path):
    image = Image.new("RGB", (12_000, 10_000), (7, 7, 7))
    image.save(tmp_path / "a.png", compress_level=1)
    image.save(tmp_path / "a.tif", compression="packbits")
    command = [sys.executable, "-c", LIMITED, *tmp_path.iterdir()]
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"MALLOC_ARENA_MAX": "4"},
    )
    assert done.stdout.count("7.0") == 2, done.stdout + done.stderr


def test_running_out_of_memory_is_the_reason_given(tmp_path, image, monkeypatch):
    image.save(tmp_path / "a.bmp")
    monkeypatch.setattr(decoding, "pixels_of", mock.Mock(side_effect=MemoryError))
    assert (
        "too large for the free memory" in load_files([str(tmp_path / "a.bmp")], 32, None).faults[0]
    )
