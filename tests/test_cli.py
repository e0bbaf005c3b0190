"""The scripts, as users run them."""

import dataclasses
import json
import re
import subprocess
import sys

import pytest
from helpers import ROOT, TINY, flags, run_script
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ccgan_tf.config.options import Config


def test_the_three_scripts_end_to_end(tmp_path):
    train = run_script("train.py", "--dataset=demo", "--method=ccgan2", *flags(TINY), cwd=tmp_path)
    assert train.returncode == 0, train.stderr
    assert train.stderr.startswith("Run ")
    assert "images/s" in train.stderr
    [run] = (tmp_path / "runs").iterdir()
    made = "config.json metrics.jsonl tensorboard checkpoints samples saved_model classifier.keras"
    assert {*made.split(), "evaluation.json", "report.html"} <= {
        path.name for path in run.iterdir()
    }
    logged = {"stage", "step", "images_per_second", "classification", "real_fake", "non_saturating"}
    assert logged <= json.loads((run / "metrics.jsonl").read_text().split("\n")[0]).keys()
    events = EventAccumulator(str(run / "tensorboard/train")).Reload()
    assert {"samples", "real_fake"} <= set(events.Tags()["tensors"])

    result = json.loads(run_script("evaluate.py", run, "--json").stdout)
    assert (result["metric"], result["std"], result["runs"][0]["fold"]) == ("accuracy", 0, 0)
    assert f"{100 * result['mean']:.2f}" in train.stdout

    inpaint = run_script("inpaint.py", run, "--out=grid.png", cwd=tmp_path)
    assert "PSNR" in inpaint.stdout
    assert Image.open(tmp_path / "grid.png").width > 2000


def ccgan(*words, cwd):
    """Runs the command in an interpreter that cannot import TensorFlow, which takes seconds."""
    code = f"import sys; sys.modules['tensorflow'] = None; sys.path.insert(0, {str(ROOT)!r}); "
    command = [sys.executable, "-c", code + "import ccgan_tf.__main__", *words]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.mark.parametrize(
    "command", ["train", "evaluate", "inpaint", "predict", "suggest", "report"]
)
def test_help(tmp_path, command):
    result = ccgan(command, "--help", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith(f"Usage: ccgan {command}")


def test_help_shows_a_dozen_flags_in_groups_and_helpfull_all(tmp_path):
    short, full = (ccgan("train", flag, cwd=tmp_path).stdout for flag in ("--help", "--helpfull"))
    few, every = (re.findall(r"^  --(?:\[no])?(\w+)", text, re.M) for text in (short, full))
    assert len(few) == 12
    assert {"dataset", "unlabeled", "time_limit", "backbone", "run_dir"} <= set(few)
    assert re.findall(r"^(\w[\w ]*):$", short, re.M) == ["Data", "The run", "Networks"]
    assert every == [field.name for field in dataclasses.fields(Config)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train", "Give --dataset"),
        ("train photos", "Unexpected argument photos"),
        ("train --dataset=nowhere", "is no file or folder"),
        ("train --dataset=demo --stpes=3", "Did you mean --steps?"),
        ("train --dataset=demo --steps=many", "--steps=many"),
        ("train --dataset=demo --steps=0", "at least 1"),
        ("train --dataset=demo --learning_rate=nan", "out of range"),
        ("train --dataset=demo --method=gan", "not one of: supervised"),
        ("train --dataset=demo --image-size=100", "use 96 or 128"),
        ("train --dataset=demo --hole_size=64", "leaves no context"),
        ("train --dataset=demo --time_limit=15", "with a unit"),
        ("train --dataset=stl10 --lowres=32", "use --lowres=16"),
        ("train --dataset=stl10 --method=ssl_gan --lowres=16", "needs a generator that in-paints"),
        ("train --dataset=stl10 --fold=10", "not one of"),
        ("evaluate", "No run was named"),
        ("evaluate nowhere", "not a run directory"),
        ("inpaint run --out=grid.gif", ".png or .pdf"),
        ("inpaint run --mask=center --box=1,2,3,4", "only one of"),
        ("serve", "no command serve"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(tmp_path, words, message):
    result = ccgan(*words.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
