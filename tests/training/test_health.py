import shutil

import numpy as np
import pytest

import ccgan_tf
from ccgan_tf.model import terms
from ccgan_tf.run import LogRow, Run
from ccgan_tf.training import health


def rows_with(real, fake, variety):
    values = {"real_score": real, "fake_score": fake, "variety": variety}
    return [LogRow("train", 500 + n, values) for n in range(health.WINDOW)]


def test_health_findings():
    assert health.diagnose(rows_with(0.7, 0.3, 0.8)) == []
    assert health.diagnose(rows_with(0.7, 0.3, 0.8) + rows_with(1, 0, 0)[:2]) == []
    assert ["won outright" in f for f in health.diagnose(rows_with(0.99, 0.01, 0.8))] == [True]
    assert ["collapsed" in f for f in health.diagnose(rows_with(0.7, 0.3, 0.02))] == [True]


def test_a_critic_that_never_leaves_chance_is_noticed_and_one_that_returns_to_it_is_not():
    stuck = rows_with(0.51, 0.49, 0.8)
    assert ["never left chance" in f for f in health.diagnose(3 * stuck)] == [True]
    assert health.diagnose(stuck + rows_with(0.7, 0.3, 0.8) + stuck) == []


def test_a_generator_that_is_no_better_than_a_blur_is_noticed():
    for error, findings in (0.1, 0), (0.3, 1):
        row = LogRow("fill", 600, {"fill_error": error, "smooth_fill_error": 0.2})
        assert len(health.diagnose([row] * health.WINDOW)) == findings


def test_variety_is_measured_inside_the_hole(rng):
    real, masks = np.float32(rng.normal(size=(8, 8, 8, 3))), np.ones((8, 8, 8, 1), np.float32)
    masks[:, :4, :4] = 0
    for generated, want in (masks * real, 0), (masks + (1 - masks) * real, 1):
        images = {"real": real, "generated": generated, "inpainted": generated}
        record = terms.Forward(None, False, ("inpainted",), [], images, masks=masks)
        assert float(terms.variety(record)) == pytest.approx(want, abs=1e-3)


def test_the_report_repeats_health_findings(trained, tmp_path):
    run = Run(shutil.copytree(trained, tmp_path / "run"))
    (run.path / "metrics.jsonl").unlink()
    for row in rows_with(0.99, 0.01, 0.8):
        run.append_metrics(row)
    assert "won outright" in ccgan_tf.report(run.path, out=tmp_path / "page.html").read_text()
