"""Run directories of every released format open, answer as they did, and can be extended."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import contents
from PIL import Image

import ccgan_tf
from ccgan_tf.run import Run

ARCHIVES = sorted(Path(__file__).parent.glob("version-*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.split(".")[0])
def answers(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(request.param) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path, data = Path(member.name), archive.extractfile(member).read()
            path.parent.mkdir(parents=True, exist_ok=True)
            is_json = path.suffix == ".json"
            path.write_bytes(data.replace(b"$HOME", bytes(tmp_path)) if is_json else data)
    return json.loads(Path("answers.json").read_text())


def assert_answers(run, evaluation, want, tolerance):
    got = [p.probabilities for p in ccgan_tf.predict(run, "photos/a")]
    np.testing.assert_allclose(got, want["probabilities"], atol=tolerance)
    for key in "images", "labels", "split", "checkpoint":
        assert evaluation[key] == want["evaluation"][key]
    checkpoints = [
        e.get("baseline", {}).get("checkpoint") for e in (evaluation, want["evaluation"])
    ]
    assert checkpoints[0] == checkpoints[1]


@pytest.mark.parametrize("run", ["own", "timed", "paper", "backbone"])
def test_a_released_run_answers_as_it_did_and_is_extended_as_it_was(answers, run):
    want, before = answers[run], contents(Path(run))
    [evaluation] = ccgan_tf.evaluate(run)["runs"]
    assert_answers(run, evaluation, want, 1e-5)
    assert evaluation["score"] == want["evaluation"]["score"]
    wrong = [{m["image"] for m in e["mistakes"]} for e in (evaluation, want["evaluation"])]
    assert wrong[0] == wrong[1]
    if run != "timed":
        [filled] = ccgan_tf.inpaint(run, "photos/a/0.png", box="8,8,30,30", out_dir="new")["images"]
        got, stored = (np.asarray(Image.open(p), int) for p in (filled, f"{run}-filled/0.png"))
        assert np.abs(got - stored).max() <= 1
    assert ccgan_tf.train(run_dir=run)["mean"] == want["evaluation"]["score"]
    assert contents(Path(run)) == before

    [extended] = ccgan_tf.train(run_dir=run, steps=want["extended"]["steps"])["runs"]
    assert_answers(run, extended, want["extended"], 2e-3)  # Processors round differently.
    assert Run(Path(run)).report.exists()


def test_a_released_run_that_was_cut_short_keeps_its_fitted_length(answers):
    Run(Path("timed")).reopen()
    [evaluation] = ccgan_tf.train(run_dir="timed")["runs"]
    assert evaluation["checkpoint"] == answers["timed"]["evaluation"]["checkpoint"]
    assert Run(Path("timed")).fitted_steps == {"train": answers["timed"]["extended"]["steps"] - 4}
