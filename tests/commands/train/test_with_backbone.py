"""Runs that start from a pretrained trunk."""

import numpy as np
import tensorflow as tf
from helpers import TINY, assert_same_arrays, final_arrays, residual_net

import ccgan_tf
from ccgan_tf.run import Run


def test_a_run_outlives_its_backbones_file_and_resumes_exactly(photos, tmp_path):
    residual_net().save(file := tmp_path / "net.keras")
    options = TINY | {"dataset": photos, "backbone": file, "decay": False}
    result = ccgan_tf.train(run_dir=tmp_path / "whole", **options)
    assert result["mean"] > 0.85  # After four steps, this is the first head's doing.
    ccgan_tf.train(run_dir=tmp_path / "cut", **options | {"steps": 2})
    file.unlink()
    ccgan_tf.train(run_dir=tmp_path / "cut", steps=4)
    assert_same_arrays(final_arrays(tmp_path / "whole"), final_arrays(tmp_path / "cut"))

    [prediction] = ccgan_tf.predict(tmp_path / "cut", photos / "plain/0.jpg")
    served = tf.saved_model.load(tmp_path / "cut/saved_model").signatures["serving_default"]
    answer = served(image_bytes=tf.constant([(photos / "plain/0.jpg").read_bytes()]))
    np.testing.assert_allclose(answer["probabilities"][0], prediction.probabilities, atol=1e-4)
    assert "from the pretrained" in (tmp_path / "cut/report.html").read_text()


def test_an_earlier_run_gives_its_trunk_and_its_images_are_not_scored(trained, photos, tmp_path):
    options = {"method": "supervised", "frozen_share": 1, "steps": 2, "seed": 1}
    result = ccgan_tf.train(dataset=photos, backbone=trained, run_dir=tmp_path, **options)
    assert Run(tmp_path).settings.config.image_size == 32
    kernel = final_arrays(trained)["classifier/block1_conv/kernel"]
    assert np.array_equal(final_arrays(tmp_path)["classifier/backbone/0"], kernel)
    # Another seed holds out other images, which the earlier run was trained on.
    assert result["runs"][0]["images"] < Run(trained).evaluation()["images"]
