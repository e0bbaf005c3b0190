"""From options to jobs: directories, limits and the sharing of time."""

import json
import shutil
import time

import pytest
from helpers import TINY, copy_with, write_stl10

import ccgan_tf
from ccgan_tf.commands.train import limits, plan, schedule
from ccgan_tf.commands.train.request import Request
from ccgan_tf.config import sizing
from ccgan_tf.config.options import Config
from ccgan_tf.run import Run
from ccgan_tf.training.pacing import Allowance


def test_the_default_run_directory_follows_the_settings_but_not_the_length():
    def name(**given):
        return Request.of(given).top.path

    assert name(dataset="demo") == name(dataset="demo", steps=9) != name(dataset="demo", seed=1)
    assert (
        name(dataset="demo", time_limit="3m", width=8).name == "demo-consistency-878bc4"
    )  # As released.


@pytest.mark.parametrize(
    ("options", "warned"), [({}, True), ({"time_limit": "1h"}, False), ({"steps": 300}, False)]
)
def test_the_plan_warns_of_the_papers_schedule_on_a_cpu(capsys, options, warned):
    limits.check_machine(Config(**options), runs=1)
    assert ("weeks on a CPU" in capsys.readouterr().err) == warned


@pytest.fixture
def fold_jobs(tmp_path):
    write_stl10(tmp_path)
    options = {"dataset": "stl10", "data_dir": tmp_path, "fold": "all", "baseline": True}
    return plan.make(
        Request.of(TINY | options | {"time_limit": "200s", "run_dir": tmp_path / "r"})
    )[0]


def test_folds_and_baselines_are_jobs_and_planning_writes_nothing(fold_jobs, tmp_path):
    places = [job.run.path.relative_to(tmp_path / "r").as_posix() for job in fold_jobs]
    assert places[:3] == ["fold-0/baseline", "fold-0", "fold-1/baseline"]
    assert [job.run.settings.config.method for job in fold_jobs] == [
        "supervised",
        "consistency",
    ] * 10
    assert [job.seconds for job in fold_jobs] == [10] * 20
    assert not (tmp_path / "r").exists()


def test_slow_reading_is_shared_by_all_jobs_and_never_takes_all_the_time(fold_jobs, monkeypatch):
    def seconds(job, elapsed):
        monkeypatch.setattr(time, "monotonic", lambda: elapsed)
        return schedule.allowance(fold_jobs[job], fold_jobs, started=0).deadline - elapsed

    assert [seconds(0, 40), seconds(19, 40), seconds(19, 193), seconds(0, 500)] == [8, 10, 7, 5]


def test_later_folds_take_no_more_steps_than_the_first(fold_jobs):
    fold_jobs[1].run.fitted_steps["train"] = 3
    assert schedule.allowance(fold_jobs[5], fold_jobs, time.monotonic()).most_steps == 3


def test_a_run_and_its_baseline_each_fit_their_steps_to_half_of_the_time(
    photos, tmp_path, monkeypatch
):
    """A step of the run takes 200 s here, and one of its baseline 100 s."""
    fits, fit = [], sizing.fit

    class Steady:
        def __init__(self, allowance, config, stage, now):
            seconds = 100 if config.method == "supervised" else 200
            self.steps = round((allowance.deadline - now) / seconds)

        def propose(self, step, steps, now):
            assert step == 1 or json.loads((tmp_path / "config.json").read_text())["steps"] == 99
            return self.steps if step == 1 else None

    monkeypatch.setattr(Allowance, "pacer", lambda *arguments: Steady(*arguments))
    monkeypatch.setattr(sizing, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    options = TINY | {"steps": 99, "baseline": True, "time_limit": "1h"}
    [run] = ccgan_tf.train(dataset=photos, run_dir=tmp_path, **options)["runs"]
    assert (run["checkpoint"], run["baseline"]["checkpoint"]) == ("train step 9", "train step 18")
    assert len(fits) == 1
    assert json.loads((tmp_path / "config.json").read_text())["steps"] == 9
    longer = plan.make(Request.of({"run_dir": tmp_path, "steps": 12})).jobs
    assert [job.run.settings.config.steps for job in longer] == [24, 12]
    assert Run(tmp_path).finished


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "resnet", "trunk": "vgg"}, "takes the place of --trunk"),
        ({"method": "ccgan", "hole_every": 2}, "--hole_every has no meaning"),
        ({"frozen_share": 1}, "without --backbone"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(options, message):
    with pytest.raises(ccgan_tf.UserError, match=message):
        Request.of({"dataset": "demo", **options})


def test_a_baseline_changes_the_default_directory_and_cannot_be_switched_off(copy):
    plain, compared = (Request.of({"dataset": "demo", "baseline": b}) for b in (None, True))
    assert plain.top.path != compared.top.path
    shutil.copytree(copy, copy.parent / "twin")
    (copy.parent / "twin").rename(copy / "baseline")
    with pytest.raises(ccgan_tf.UserError, match="drop --nobaseline"):
        ccgan_tf.train(run_dir=copy, baseline=False)


def test_a_run_keeps_its_recipe_and_a_generator_can_be_added_to_it(trained, tmp_path):
    run = copy_with(trained, tmp_path / "run", fill_steps=0, generator_width=0)
    [job] = plan.make(Request.of({"run_dir": run, "fill_steps": 9, "generator_width": 2})).jobs
    filling = job.run.settings.config.for_filling()
    assert (job.pending, filling.steps, filling.generator_width) == (True, 9, 2)
    assert Request.of({"run_dir": run, "dataset": "stl10"}).config.finetune_steps == 0
