import shutil

from helpers import assert_same_arrays, contents, final_arrays

import ccgan_tf
from ccgan_tf.results import tables
from ccgan_tf.run import Run


def test_a_baseline_is_added_to_a_finished_run_and_follows_its_length(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    result = ccgan_tf.train(run_dir=run, baseline=True)
    assert_same_arrays(final_arrays(trained), final_arrays(run))
    baseline, found = Run(run).baseline, result["runs"][0]["baseline"]
    assert not baseline.settings.config.uses_unlabeled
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
