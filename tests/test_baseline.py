"""`--baseline`, and the recipes that it compares."""

import shutil

import numpy as np
import pytest
from helpers import TINY, assert_same_arrays, contents, final_arrays

import ccgan_tf
from ccgan_tf.config import recipes
from ccgan_tf.data import sources
from ccgan_tf.data.readers import demo
from ccgan_tf.results import metrics, tables
from ccgan_tf.run import Run


def test_a_baseline_is_added_to_a_finished_run_and_follows_its_length(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    result = ccgan_tf.train(run_dir=run, baseline=True)
    assert_same_arrays(final_arrays(trained), final_arrays(run))
    baseline, found = Run(run).baseline, result["runs"][0]["baseline"]
    assert not baseline.settings().config.uses_unlabeled
    assert found["score"] == baseline.evaluation()["score"]
    assert found["gain"] == result["mean"] - found["score"]
    assert found["gain_interval"][0] < found["gain"] < found["gain_interval"][1]
    for text in tables.render(result), (run / "report.html").read_text():
        assert f"The unlabeled images gave {100 * found['gain']:+.2f} points" in text

    before = contents(run)
    ccgan_tf.train(run_dir=run, baseline=True)
    assert contents(run) == before
    longer = ccgan_tf.train(run_dir=run, steps=62)
    assert longer["runs"][0]["baseline"]["checkpoint"] == "train step 62"


def test_the_run_and_its_baseline_share_the_time_limit(photos, tmp_path, monkeypatch):
    given = []
    monkeypatch.setattr(
        "ccgan_tf.commands.train.finish._complete",
        lambda run, dataset, deadline: given.append((run.path, deadline)),
    )
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    with pytest.raises(FileNotFoundError):  # Nothing was trained, so there is no score to return.
        ccgan_tf.train(dataset=photos, run_dir=tmp_path, baseline=True, time_limit="1h", **TINY)
    assert given == [(tmp_path / "baseline", 1800), (tmp_path, 1800)]


def test_the_baseline_is_the_labels_only_recipe():
    for given in {"dataset": "photos", "time_limit": "30m"}, {"dataset": "stl10"}:
        got = recipes.baseline(recipes.resolve(given).changed(steps=100_000), given)
        want = recipes.resolve(given | {"method": "supervised"})
        unread = {n: getattr(want, n) for n in ("generator_rate", "hole_every", "unlabeled_ratio")}
        assert got.changed(**unread) == want


def test_the_paired_interval_covers_the_true_gain_and_is_narrower_than_two_apart(rng):
    outcomes = rng.choice(4, (400, 300), p=[0.6, 0.12, 0.04, 0.24])  # Both, first, second, neither.
    low, high = np.transpose([metrics.paired_interval(o < 2, o % 2 == 0) for o in outcomes])
    assert 0.92 < ((low < 0.08) & (high > 0.08)).mean() < 0.98
    assert (high - low).mean() < np.diff(metrics.wilson_interval(216, 300))


def test_the_interval_of_a_gain_in_map_is_paired(rng):
    labels = rng.integers(2, size=(200, 3))
    scores = labels + rng.normal(size=labels.shape)
    assert metrics.map_interval(scores, labels, 2 * scores) == (0, 0)
    assert metrics.map_interval(scores + labels, labels, scores)[0] > 0


@pytest.mark.parametrize(
    ("given", "facts", "want"),
    [
        ({"time_limit": "1m"}, {}, (32, 32, 16)),
        ({"time_limit": "30m"}, {}, (64, 64, 24)),
        ({"time_limit": "30m"}, {"image_side": 40}, (32, 32, 24)),
        ({"time_limit": "30m"}, {"cores": 8}, (64, 64, 32)),
        ({"time_limit": "30m"}, {"gpu": True}, (96, 96, 64)),
        ({"dataset": "stl10", "recipe": "tuned"}, {}, (64, 96, 16)),
        ({"dataset": "stl10", "backbone": "net"}, {}, (160, 96, 16)),
        ({"backbone": "net"}, {"image_side": 32}, (128, 32, 16)),
        ({"backbone": "net"}, {"image_side": 900, "backbone_side": 224}, (224, 224, 16)),
    ],
)
def test_the_sizes_follow_the_images_the_devices_and_the_time(given, facts, want):
    c = recipes.resolve({"dataset": "photos"} | given, recipes.Facts(**facts))
    assert (c.image_size, c.load_size, c.width) == want
    assert c.method == "ccgan_patch"


@pytest.mark.parametrize(("share", "labeled"), [(0.5, 60), (0.001, 6)])
def test_a_share_of_the_labels_is_kept_with_one_of_each_class(monkeypatch, share, labeled):
    monkeypatch.setattr(demo, "UNLABELED", 5)
    monkeypatch.setattr(demo, "TEST", 5)
    config = recipes.resolve({"dataset": "demo", "label_share": share})
    dataset = sources.for_fold(sources.load(config), config)
    assert (len(dataset.labeled), len(dataset.pool)) == (labeled, 125)
    assert len(set(dataset.labeled.labels)) == 6
