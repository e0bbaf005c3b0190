"""Interruptions, refusals, and damage."""

import errno
import json
import shutil
import signal
import subprocess
import time
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    TINY,
    assert_same_arrays,
    contents,
    final_arrays,
    flags,
    script,
    write_classes,
    write_stl10,
)
from tensorflow.python.eager import context

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.base import devices
from ccgan_tf.base.errors import Interrupted
from ccgan_tf.commands.train import command as driver
from ccgan_tf.commands.train import finish as completion
from ccgan_tf.run import Checkpoint, Run
from ccgan_tf.training import health
from ccgan_tf.training.loop import Stage
from ccgan_tf.training.pacing import Pacer, allowance

DEFAULT = TINY | {"steps": 60}  # The settings of the `trained` fixture.


def rows(run):
    return [(row["stage"], row["step"]) for row in Run(run).metrics()]


def at_step(monkeypatch, stage, step, action):
    """Calls `action` once, when the stage has just computed this step."""
    original, pending = Stage.on_train_batch_end, [action]

    def hooked(self, batch, logs):
        if pending and (self.name, self.step + 1) == (stage, step):
            pending.pop()(self)
        original(self, batch, logs)

    monkeypatch.setattr(Stage, "on_train_batch_end", hooked)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def test_a_killed_run_resumes_to_identical_weights(trained, photos, tmp_path):
    run = tmp_path / "run"
    options = DEFAULT | {"dataset": photos, "run_dir": run}
    with subprocess.Popen(
        script("train.py", *flags(options), "--checkpoint_every=0.05s")
    ) as process:
        while not Run(run).has_checkpoint("train"):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(UserError, match="Another process is training"):
                ccgan_tf.train(**options)
            assert ccgan_tf.evaluate(run)["runs"][0]["checkpoint"] != "train step 60"
            assert ccgan_tf.inpaint(run, out=tmp_path / "grid.png", count=1)["grid"].exists()
        finally:
            process.kill()
    with (run / "metrics.jsonl").open("a") as file:  # As if it had gone on, and died in mid-line.
        file.write('{"stage": "train", "step": 58}\n{"stage": "tr')
    ccgan_tf.train(**options)
    assert_same_arrays(final_arrays(run), final_arrays(trained))
    assert rows(run) == rows(trained)


def test_large_graphs_sum_in_a_fixed_order():
    def accumulates_on_arrival():
        def total(x):
            return tf.reduce_sum(
                tf.add_n([tf.fill([10**8], f(x)) for f in (tf.sin, tf.cos, tf.exp)])
            )

        with context.collect_graphs(optimized=True) as graphs:
            tf.function(total, autograph=False)(tf.constant(1.0))
        return any(node.op == "AssignAdd" for graph in graphs for node in graph.node)

    assert accumulates_on_arrival()
    with devices.ordered_sums():
        assert not accumulates_on_arrival()


def test_folds_resume_in_fine_tuning_and_in_the_export(tmp_path, monkeypatch):
    write_stl10(tmp_path)
    monkeypatch.setattr(driver, "FOLDS", ("0", "1"))
    monkeypatch.setattr("ccgan_tf.run.FOLDS", ("0", "1"))
    options = TINY | {
        "dataset": "stl10",
        "data_dir": tmp_path,
        "method": "supervised",
        "finetune_steps": 4,
    }
    ccgan_tf.train(fold=1, run_dir=tmp_path / "straight", **options)

    options |= {"fold": "all", "run_dir": tmp_path / "all"}
    with monkeypatch.context() as patch:
        patch.setattr(completion, "export", mock.Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            ccgan_tf.train(**options)
    at_step(monkeypatch, "finetune", 1, lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(Interrupted, match="saved at finetune step 1"):
        ccgan_tf.train(**options)
    (tmp_path / "all/notes.txt").touch()
    result = ccgan_tf.train(run_dir=tmp_path / "all")
    assert [run["fold"] for run in result["runs"]] == [0, 1]
    assert_same_arrays(
        *(final_arrays(tmp_path / run, "finetune") for run in ("all/fold-1", "straight"))
    )
    assert rows(tmp_path / "all/fold-1") == rows(tmp_path / "straight")
    assert "mean of 2 folds" in (tmp_path / "all/report.html").read_text()

    ccgan_tf.train(**options | {"fold": 1, "steps": 6, "run_dir": tmp_path / "straight"})
    assert rows(tmp_path / "straight")[:4] == [
        ("train", 2),
        ("train", 4),
        ("train", 6),
        ("finetune", 2),
    ]


def test_a_time_limit_plans_the_steps_and_a_resumed_run_keeps_them(photos, tmp_path, monkeypatch):
    options = {
        "dataset": photos,
        "run_dir": tmp_path,
        "time_limit": "1h",
        "method": "supervised",
        "width": 4,
    }
    monkeypatch.setattr(Pacer, "propose", lambda self, step, steps, now: 9 if step == 3 else None)
    at_step(monkeypatch, "train", 5, lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(Interrupted):
        ccgan_tf.train(**options)
    monkeypatch.setattr(Pacer, "propose", lambda *_: 7)
    assert ccgan_tf.train(**options)["runs"][0]["checkpoint"] == "train step 9"
    assert ccgan_tf.train(**options | {"steps": 11})["runs"][0]["checkpoint"] == "train step 11"


def test_slow_reading_is_shared_by_all_folds_and_never_takes_all_the_time():
    assert allowance("100s", elapsed=20, runs=10, runs_left=10) == 8
    assert allowance("100s", elapsed=20, runs=10, runs_left=1) == 10
    assert allowance("100s", elapsed=500, runs=1, runs_left=1) == 50


@pytest.mark.parametrize("slowdown", [1, 2])
def test_the_pacer_ends_near_the_deadline_even_if_the_machine_slows(slowdown):
    pacer, now, step, steps = (
        Pacer(now=0, deadline=600, closing_steps=100, later_steps=300),
        5.0,
        0,
        10**7,
    )
    while step < steps:
        step, now = step + 1, now + 0.1 * (slowdown if now > 200 else 1)
        steps = pacer.propose(step, steps, now) or steps
    assert 520 < now + 400 * 0.1 * slowdown < 605


def test_the_pacer_makes_up_for_a_stall_while_it_finds_the_speed():
    pacer, now, step, steps = Pacer(0, 600, closing_steps=0, later_steps=0), 60.0, 0, 10**7
    while step < steps:
        step, now = step + 1, now + (15 if step == 20 else 0.1)
        steps = pacer.propose(step, steps, now) or steps
    assert 480 < now < 600


def test_a_run_whose_time_is_gone_takes_the_fewest_steps():
    pacer, steps = Pacer(now=100, deadline=60, closing_steps=5, later_steps=0), 10**7
    for step in range(1, 11):
        steps = pacer.propose(step, steps, 100 + step) or steps
    assert steps == 10


def test_a_finished_run_is_left_as_it_is(copy, photos, capsys):
    before = contents(copy)
    assert ccgan_tf.train(dataset=photos, run_dir=copy, **DEFAULT)["mean"] > 0.8
    assert contents(copy) == before
    assert "is finished" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 8, "seed": 1}, "--seed is 0 there and 1 here; --width is 4 there and 8 here"),
        ({"batch_size": None}, "--batch_size is 8 there and 16 here"),
        ({"steps": 50}, "--steps is 60 there and 50 here"),
        ({"fold": "all"}, "is not a set of folds"),
    ],
)
def test_other_settings_are_refused(copy, photos, change, message):
    before = contents(copy)
    with pytest.raises(UserError, match=message):
        ccgan_tf.train(dataset=photos, run_dir=copy, **DEFAULT | change)
    assert contents(copy) == before


def test_moved_data_is_accepted_and_changed_data_is_not(copy, photos, tmp_path):
    moved = shutil.copytree(photos, tmp_path / "moved")
    assert ccgan_tf.train(dataset=moved, run_dir=copy, **DEFAULT)["mean"] > 0.8
    write_classes(moved / "unlabeled", {"new": 1}, seed=7)
    with pytest.raises(UserError, match=r"data has changed.*: unlabeled images \(24, .*; 25, "):
        ccgan_tf.train(dataset=moved, run_dir=copy, **DEFAULT)


def test_a_folder_with_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(UserError, match="in use"):
        ccgan_tf.train(dataset="demo", run_dir=tmp_path)
    assert list(contents(tmp_path)) == [tmp_path / "config.json"]


def test_a_full_disk_or_a_damaged_checkpoint_leaves_the_previous_one(copy, monkeypatch, capsys):
    def fill_disk(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    run = Run(copy)
    later = Checkpoint("train", 70, final_arrays(copy))
    before = contents(copy)
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_disk)
        with pytest.raises(UserError, match="No space left"):
            run.save_checkpoint(later)
    assert contents(copy) == before

    run.save_checkpoint(later)
    newest = copy / "checkpoints/train-00000070.npz"
    whole = newest.read_bytes()
    at = whole.index(later.arrays["classifier/block6_conv/kernel"].tobytes())
    for damaged in b"", whole[:9000], whole[:at] + b"\1\2\3\4" + whole[at + 4 :]:
        newest.write_bytes(damaged)
        assert run.checkpoint("train").step == 60
        assert "train-00000070.npz is damaged" in capsys.readouterr().err


def test_pickled_code_in_a_checkpoint_is_not_run(copy, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(copy / "checkpoints/train-00000099.npz", **{"classifier/x": np.array([Payload()])})
    assert ccgan_tf.evaluate(copy)["runs"][0]["checkpoint"] == "train step 60"
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_is_refused(copy):
    (copy / "config.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match=r"format version 2.*upgrade"):
        ccgan_tf.evaluate(copy)


def test_divergence_stops_the_run_with_the_last_good_checkpoint(
    photos, tmp_path, monkeypatch, capsys
):
    def poison(stage):
        stage.network.discriminator.class_head.bias.assign([np.nan] * 3)

    monkeypatch.setattr(health, "diagnose", lambda rows: ["The generator has collapsed"])
    at_step(monkeypatch, "train", 3, poison)
    options = TINY | {"method": "supervised", "checkpoint_every": "0.0001s"}
    with pytest.raises(UserError, match="diverged at train step 3: a weight is not finite"):
        ccgan_tf.train(dataset=photos, run_dir=tmp_path, **options)
    assert Run(tmp_path).checkpoint("train").step == 2
    assert "at step 2: The generator has collapsed" in capsys.readouterr().err

    at_step(monkeypatch, "train", 3, poison)
    with pytest.raises(
        UserError, match="diverged at train step 4: the classification value is nan"
    ):
        ccgan_tf.train(dataset=photos, run_dir=tmp_path, **options | {"checkpoint_every": "1h"})
    assert all(np.isfinite(array).all() for array in final_arrays(tmp_path).values())


def test_running_out_of_memory_names_the_flags_to_lower(photos, tmp_path, monkeypatch):
    def exhaust(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    with pytest.raises(UserError, match=r"Out of memory: a step needs.*--batch_size"):
        ccgan_tf.train(dataset=photos, run_dir=tmp_path, batch_size=10**7)
    monkeypatch.setattr(ccgan_tf.CCGAN, "fit", exhaust)
    with pytest.raises(UserError, match=r"Out of memory: .*lower --batch_size, --width"):
        ccgan_tf.train(dataset=photos, run_dir=tmp_path, **TINY)
