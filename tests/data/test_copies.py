import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from ccgan_tf.data import copies, neighbours


def photo(seed, size=(160, 120)):
    """Coloured noise at several scales, as in a photograph."""
    rng, pixels = np.random.default_rng(seed), 128.0
    for cells in 3, 6, 12, 24:
        layer = rng.normal(128, 40, (cells, cells, 1)) + rng.normal(0, 15, (cells, cells, 3))
        pixels = pixels + (np.asarray(image(layer).resize(size), float) - 128) * cells**-0.3
    return image(pixels)


def image(pixels):
    return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))


def saved(picture, quality=75, format="JPEG"):
    picture.save(file := io.BytesIO(), format, quality=quality)
    return Image.open(file).convert("RGB")


def cropped(picture, left, top, right, bottom):
    width, height = picture.size
    return picture.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def frames(count, seed=0, noise=3, flaws=0.0, light=0.0, jitter=0, quality=None):
    rng, scene = np.random.default_rng(seed), np.asarray(photo(seed, (104, 80)), float)
    taken = []
    for _ in range(count):
        y, x = 4 + rng.integers(-jitter, jitter + 1, 2)
        pixels = scene[y : y + 72, x : x + 96] * (1 + rng.uniform(-light, light))
        if rng.random() < flaws:
            y, x = rng.integers(0, (64, 88))
            pixels[y : y + 8, x : x + 8] = 255, 255, 0
        frame = image(pixels + rng.normal(0, noise, pixels.shape))
        taken.append(saved(frame, quality) if quality else frame)
    return taken


def letter(text, shift=0, colour="black"):
    page = Image.new("RGB", (64, 64), "white")
    ImageDraw.Draw(page).text((32 + shift, 30), text, colour, ImageFont.load_default(48), "mm")
    return page


def grouped(pictures):
    """Each picture's group, named by its first member."""
    side = (copies.SIDE, copies.SIDE)
    pixels = np.array([p.resize(side, Image.Resampling.BILINEAR) for p in pictures])
    shapes = np.array([p.size[::-1] for p in pictures]).reshape(-1, 2)
    numbers = copies.groups(pixels.__getitem__, shapes).tolist()
    return [numbers.index(number) for number in numbers]


def assert_all_single(pictures):
    assert grouped(pictures) == list(range(len(pictures)))


EDITS = {
    "poor_jpeg": lambda p: saved(p, 30),
    "good_jpeg": lambda p: saved(p, 95),
    "webp": lambda p: saved(p, 60, "WEBP"),
    "quarter": lambda p: saved(p.reduce(4)),
    "square": lambda p: p.resize((224, 224)),
    "one_side_cropped": lambda p: cropped(p, 0.1, 0, 0, 0),
    "all_sides_cropped": lambda p: cropped(p, 0.1, 0.1, 0.1, 0.1),
    "cropped_and_resized_back": lambda p: cropped(p, 0.05, 0.05, 0.05, 0).resize(p.size),
    "cropped_small_jpeg": lambda p: saved(cropped(p, 0.02, 0.08, 0.06, 0).resize((64, 64)), 60),
    "darker": lambda p: ImageEnhance.Brightness(p).enhance(0.9),
    "less_contrast": lambda p: ImageEnhance.Contrast(p).enhance(0.9),
}


@pytest.fixture(scope="module")
def photos():
    return [photo(seed) for seed in range(30)]


@pytest.mark.parametrize("edit", EDITS)
def test_a_copy_joins_its_original(photos, edit):
    assert grouped(photos + [EDITS[edit](p) for p in photos]) == [*range(30)] * 2
    assert grouped([photos[0], EDITS[edit](photos[0])]) == [0, 0]


def test_many_copies_make_one_group(photos):
    many = [edit(p) for edit in EDITS.values() for p in (photos[0], photos[0].resize((200, 150)))]
    assert grouped(photos + many) == [*range(30)] + [0] * len(many)


def test_tiny_originals_and_their_copies():
    tiny = [photo(seed, (32, 32)) for seed in range(20)]
    assert grouped(tiny + [saved(p, 50) for p in tiny]) == [*range(20)] * 2


@pytest.mark.parametrize("quality", [None, 70])
@pytest.mark.parametrize(
    "camera",
    [{"noise": 0.5}, {"noise": 20}, {"flaws": 0.8}, {"light": 0.1}, {"jitter": 2}],
    ids=str,
)
def test_frames_of_fixed_cameras_stay_single(camera, quality):
    fewest = copies.MOST_OF_ONE_SHAPE + 1
    assert_all_single(
        frames(fewest, 0, quality=quality, **camera) + frames(60, 1, quality=quality, **camera)
    )


def test_frames_cut_to_many_shapes_stay_single():
    rng = np.random.default_rng(0)
    assert_all_single([cropped(frame, *rng.uniform(0, 0.05, 4)) for frame in frames(80)])


def test_a_few_frames_are_told_apart_only_by_a_flaw_or_a_shift():
    assert grouped(frames(3)) == [0, 0, 0]
    assert_all_single(frames(4, flaws=1))
    assert_all_single([photo(0).crop((x, 0, x + 150, 120)) for x in (0, 3)])


def test_a_copy_of_one_frame_is_known_by_its_noise():
    taken = frames(60, noise=8)
    assert grouped([*taken, saved(taken[7], 95), taken[9].resize((224, 224))]) == [*range(60), 7, 9]


def test_mirror_images_and_other_colours_stay_single(photos):
    tinted = [image(np.asarray(p) + np.array([30, -15, 0])) for p in photos]
    assert_all_single(photos + tinted + [ImageOps.mirror(p) for p in photos])


def test_letters_stay_single_but_keep_their_copies():
    letters = [letter(text, shift) for text in "bdpq" for shift in (0, 2, 4)]
    letters.append(letter("b", colour=(40, 40, 40)))
    assert grouped([*letters, saved(letters[3]), letters[6].resize((96, 96))]) == [*range(13), 3, 6]


def test_smooth_and_flat_pictures_stay_single():
    rng = np.random.default_rng(0)
    smooth = [image(rng.uniform(0, 150, (5, 5, 3))).resize((52, 40)) for _ in range(200)]
    flat = [Image.new("RGB", (40 + n, 40), "grey") for n in range(3)]
    assert_all_single(smooth + flat + [image(rng.normal(9, 1, (64, 64, 3))) for _ in range(3)])
    assert_all_single([flat[0]] * 1100)


def test_neither_order_nor_unrelated_pictures_change_the_groups(photos):
    pictures = photos + [edit(photos[n]) for n, edit in enumerate(EDITS.values())] + frames(20, 99)
    expected = np.array(grouped(pictures))
    pictures += [photo(seed, (32, 32)) for seed in range(100, 1200)]
    order = np.random.default_rng(0).permutation(len(pictures))
    found = np.array(grouped([pictures[row] for row in order]))[np.argsort(order)][: len(expected)]
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)


def test_no_picture_or_one(photos):
    assert grouped([]) == []
    assert grouped(photos[:1]) == [0]


@pytest.mark.parametrize(("count", "least_found"), [(5, 1), (300, 0.995), (3000, 0.97)])
def test_nearest_agrees_with_a_full_search(count, least_found):
    points = np.random.default_rng(0).normal(size=(count, 6)).astype(np.float32)
    rows, distances = neighbours.nearest(points, 8, trees=6)
    exact = np.linalg.norm(points[:100, None] - points, axis=2)
    assert (rows[:100] == np.argsort(exact)[:, 1:9]).mean() >= least_found
    np.testing.assert_allclose(distances[:100], np.take_along_axis(exact, rows[:100], 1), rtol=1e-3)


def test_joined_follows_chains():
    group = neighbours.joined(np.arange(7), np.array([5, 3, 1, 6]), np.array([3, 1, 4, 2]))
    assert group.tolist() == [0, 1, 2, 1, 1, 1, 2]
