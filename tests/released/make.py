"""Packs small runs of the installed release, with their data and answers, for `test_released.py`.

usage: python tests/released/make.py tests/released/version-N.tar.xz

Run it with the release that wrote format version N first on the path. It uses public names only.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import ccgan_tf

# isort: split
import keras
import numpy as np
from PIL import Image

SMALL = {"image_size": 32, "width": 1, "batch_size": 4, "steps": 12, "log_every": 4}
RUNS = {
    "own": {"dataset": "photos", "baseline": True},
    "timed": {"dataset": "photos", "method": "supervised", "time_limit": "1s", "steps": None},
    "paper": {"dataset": "stl10", "data_dir": ".", "lowres": 8, "finetune_steps": 2},
    "backbone": {"dataset": "photos", "backbone": "net.keras"},
}
rng = np.random.default_rng(0)


def blocks(label, height, width):
    coarse = rng.integers(0, 150, (height // 16, width // 16, 3)) + 100 * (np.arange(3) == label)
    return coarse.astype(np.uint8).repeat(16, 0).repeat(16, 1)


def write_data():
    for label, name in enumerate(["a", "b", "c", "unlabeled"]):
        (folder := Path("photos", name)).mkdir(parents=True)
        for n in range(8):
            pixels = blocks(label, *[(48, 64), (96, 48)][n % 2])
            Image.fromarray(pixels).save(folder / f"{n}.{['png', 'jpg', 'bmp'][n % 3]}")
        Image.open(folder / "0.png").save(folder / "saved again.jpg", quality=90)
        Image.fromarray(np.uint16(blocks(label, 48, 48)[..., 0]) * 16).save(folder / "deep.png")
    (stl := Path("stl10_binary")).mkdir()
    for name in "train", "unlabeled", "test":
        labels = np.arange(9, dtype=np.uint8) % 3
        pixels = np.stack([blocks(label, 96, 96) for label in labels])
        pixels.transpose(0, 3, 2, 1).tofile(stl / f"{name}_X.bin")
        (labels + 1).tofile(stl / f"{name}_y.bin")
    (stl / "class_names.txt").write_text("red\ngreen\nblue\n")
    (stl / "fold_indices.txt").write_text("0 1 2 3 4 5\n" * 10)
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Rescaling(1 / 255), keras.layers.Conv2D(4, 4, 4)]
    layers += [keras.layers.BatchNormalization(), keras.layers.ReLU(), keras.layers.Conv2D(6, 3)]
    keras.Sequential([keras.Input((None, None, 3)), *layers]).save("net.keras")


def answers(run):
    """What the run says now, and after four more steps."""

    def probabilities(place):
        return [p.probabilities.tolist() for p in ccgan_tf.predict(place, "photos/a")]

    found = {"evaluation": ccgan_tf.evaluate(run)["runs"][0], "probabilities": probabilities(run)}
    if run != "timed":
        ccgan_tf.inpaint(run, "photos/a/0.png", box="8,8,30,30", out_dir=f"{run}-filled")
    steps = json.loads(Path(run, "config.json").read_text())["steps"] + 4
    longer = shutil.copytree(run, "longer")
    extended = ccgan_tf.train(run_dir=longer, steps=steps)["runs"][0]
    found["extended"] = {
        "steps": steps,
        "evaluation": extended,
        "probabilities": probabilities(longer),
    }
    shutil.rmtree(longer)
    return found


def anonymous(member):
    member.uname, member.gname, member.mtime = "", "", 0
    return member


target = Path(sys.argv[1]).absolute()
with tempfile.TemporaryDirectory() as home:
    os.chdir(home)
    write_data()
    for name, options in RUNS.items():
        ccgan_tf.train(run_dir=name, **SMALL | options)
    Path("answers.json").write_text(json.dumps({name: answers(name) for name in RUNS}))
    for path in [*Path().rglob("tensorboard"), *Path().rglob("saved_model")]:
        shutil.rmtree(path)  # No command reads these, nor the report, and they are large.
    for path in Path().rglob("report.html"):
        path.unlink()
    for path in Path().rglob("*.json"):
        text = path.read_text().replace(os.path.realpath(home), "$HOME")
        path.write_text(text.replace(os.path.expanduser("~"), "~"))
    with tarfile.open(target, "w:xz") as archive:
        archive.add(".", filter=anonymous)
