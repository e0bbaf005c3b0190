import shutil

from helpers import copy_with, write_classes

import ccgan_tf
from ccgan_tf.run import Run


def test_new_data_is_matched_by_name_and_unknown_classes_are_named(trained, tmp_path, capsys):
    write_classes(tmp_path, {"zebra": 2, "other": 1, "PLAIN": 5}, seed=3)
    [run] = ccgan_tf.evaluate(trained, dataset=tmp_path)["runs"]
    assert (run["images"], run["classes"]["plain"]) == (5, {"score": 1, "images": 5})
    assert "does not know these classes: other, zebra" in capsys.readouterr().err


def test_images_that_were_trained_on_are_not_scored(trained, photos):
    held_out = Run(trained).evaluation()["images"]
    assert ccgan_tf.evaluate(trained, dataset=photos)["runs"][0]["images"] == held_out < 20


def test_images_of_the_pool_are_not_scored_either(trained, photos, tmp_path):
    write_classes(tmp_path, {"plain": 2}, seed=8)
    shutil.copytree(photos / "unlabeled", tmp_path / "plain/from the pool")
    assert ccgan_tf.evaluate(trained, dataset=tmp_path)["runs"][0]["images"] == 2


def test_a_run_away_from_its_data_shows_its_stored_score(trained, tmp_path, capsys):
    run = copy_with(trained, tmp_path / "run", dataset=str(tmp_path / "gone"))
    assert ccgan_tf.evaluate(run)["mean"] == Run(trained).evaluation()["score"]
    assert "stored" in capsys.readouterr().err
    assert "95% interval" in ccgan_tf.report(run, out=tmp_path / "page.html").read_text()
