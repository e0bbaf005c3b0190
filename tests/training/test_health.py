import shutil

import ccgan_tf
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


def test_the_report_repeats_health_findings(trained, tmp_path):
    run = Run(shutil.copytree(trained, tmp_path / "run"))
    for row in rows_with(0.99, 0.01, 0.8):
        run.append_metrics(row)
    assert "won outright" in ccgan_tf.report(run.path, out=tmp_path / "page.html").read_text()
