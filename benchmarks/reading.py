"""Rows about reading and classifying files. The files are synthetic, with the detail of photos."""

import io
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.processes import apart, watch_training
from benchmarks.training import Row


def _photo(rng: np.random.Generator, size: tuple[int, int]) -> bytes:
    """Detail at three scales; twelve megapixels come to about 2 MB."""
    pixels = np.full((size[1], size[0], 3), 128, np.float32)
    for shrink, strength in (max(size) // 6, 90), (12, 30), (2, 6):
        noise = rng.integers(0, 256, (size[1] // shrink + 1, size[0] // shrink + 1, 3), np.uint8)
        pixels += strength * (np.asarray(Image.fromarray(noise).resize(size), np.float32) / 128 - 1)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
        data := io.BytesIO(), "JPEG", quality=90
    )
    return data.getvalue()


def _write(folder: Path, count: int, size: tuple[int, int], distinct: int) -> Path:
    """Two class folders. Files beyond `distinct`, an even number, are links to earlier ones."""
    rng = np.random.default_rng(count)
    paths = [folder / "ab"[n % 2] / f"{n}.jpg" for n in range(count)]
    for n, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if n < distinct:
            path.write_bytes(_photo(rng, size))
        else:
            os.link(paths[n % distinct], path)
    return folder


def _load(folder: Path, size: int) -> float:
    from ccgan_tf.config import recipes
    from ccgan_tf.data import sources

    start = time.perf_counter()
    sources.load(recipes.apply({"dataset": str(folder), "image_size": size})).fingerprint()
    return time.perf_counter() - start


def _keras_load(folder: Path) -> float:
    import keras

    start = time.perf_counter()
    for _ in keras.utils.image_dataset_from_directory(folder, image_size=(64, 64), verbose=False):
        pass
    return time.perf_counter() - start


def photos(scratch: Path) -> Iterator[Row]:
    folder = _write(scratch / "photos", 2000, (4000, 3000), distinct=4)
    (ours, _), (theirs, _) = apart(_load, folder, 64), apart(_keras_load, folder)
    yield (
        "First reading of 2,000 twelve-megapixel JPEGs",
        f"{ours:.1f} s",
        f"`image_dataset_from_directory` {theirs:.1f} s",
        f"{theirs / ours:.2f}x",
    )


def many(scratch: Path) -> Iterator[Row]:
    root, done = scratch / "many", 0
    for count in 20_000, 50_000, 200_000:
        _write(scratch / "more", count - done, (32, 32), distinct=count)
        for label in "ab":
            (root / label).mkdir(parents=True, exist_ok=True)
            (scratch / "more" / label).rename(root / label / str(count))
        done = count
        memory = watch_training(100, dataset=root).peak_gib
        seconds, _ = apart(_load, root, 32)
        yield (
            f"{count:,} images: peak memory of a first run; a second start",
            f"{memory:.2f} GiB; {seconds:.1f} s",
            "",
            "",
        )


def _train(run: Path, size: int, width: int) -> float:
    import ccgan_tf

    data = _write(run.with_name(f"{run.name}-data"), 20, (size, size), distinct=20)
    options = {"image_size": size, "width": width, "batch_size": 8, "steps": 1}
    result = ccgan_tf.train(dataset=data, run_dir=run, method="supervised", trunk="vgg", **options)
    return result["mean"] or 0.0


def _command(name: str, run: Path, folder: Path) -> float:
    import ccgan_tf.commands.evaluate
    import ccgan_tf.commands.predict

    start = time.perf_counter()
    if name == "predict":
        ccgan_tf.predict(run, folder)
    else:
        ccgan_tf.evaluate(run, dataset=folder)
    return time.perf_counter() - start


def _stock(name: str, run: Path, folder: Path) -> float:
    """`model.predict` of the same classifier; or the SavedModel. Both are fed by tf.data."""
    import keras
    import tensorflow as tf

    start = time.perf_counter()
    files = tf.data.Dataset.from_tensor_slices(list(map(str, folder.glob("*/*"))))
    if name == "saved_model":
        serve = tf.saved_model.load(run / "saved_model").signatures["serving_default"]
        for batch in files.map(tf.io.read_file).batch(64).prefetch(2):
            serve(batch)
    else:
        model = keras.saving.load_model(run / "classifier.keras")

        def read(path: tf.Tensor) -> tf.Tensor:
            return tf.image.resize(
                tf.io.decode_jpeg(tf.io.read_file(path), 3), model.input_shape[1:3], antialias=True
            )

        model.predict(files.map(read, tf.data.AUTOTUNE).batch(64).prefetch(2), verbose=0)
    return time.perf_counter() - start


def inference(scratch: Path) -> Iterator[Row]:
    folder = _write(scratch / "new", 5000, (160, 120), distinct=5000)
    for size, width in (64, 64), (32, 16):
        apart(_train, run := scratch / f"run{width}", size, width)
        theirs, _ = apart(_stock, "keras", run, folder)
        for title, function, name in (
            ("`predict`", _command, "predict"),
            ("`evaluate`, first time", _command, "evaluate"),
            ("`evaluate`, cached", _command, "evaluate"),
            ("SavedModel", _stock, "saved_model"),
        ):
            ours, _ = apart(function, name, run, folder)
            yield (
                f"{title}, 5,000 images, {size} px, width {width}",
                f"{ours:.1f} s",
                f"`model.predict` {theirs:.1f} s",
                f"{theirs / ours:.2f}x",
            )
