"""Pretrained trunks. Small Keras models stand in for downloaded ones."""

import shutil
import sys
import types

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, assert_same_arrays, final_arrays, random_batch, relative_error
from keras import layers

import ccgan_tf
from ccgan_tf import CCGAN, UserError
from ccgan_tf.config.methods import METHODS
from ccgan_tf.model import state
from ccgan_tf.networks import pretrained
from ccgan_tf.networks.backbone import Backbone
from ccgan_tf.networks.blocks import Mode
from ccgan_tf.run import Run
from ccgan_tf.training import first_head as probe


def residual_net(side=None):
    """Has each kind of layer that `Backbone` treats in its own way, and repeats a name."""
    keras.utils.set_random_seed(0)
    inputs = keras.Input((None, None, 16))
    branch = layers.Conv2D(16, 3, padding="same", use_bias=False, name="conv")(inputs)
    normalized = layers.BatchNormalization(scale=False)(branch)
    block = keras.Model(inputs, layers.add([inputs, branch, normalized]))
    pixels = keras.Input((side, side, 3))
    scaling = layers.Normalization()
    scaling.adapt(np.random.default_rng(0).uniform(0, 255, (4, 8, 8, 3)))
    x = layers.Conv2D(16, 5, 4, name="conv")(scaling(layers.RandomFlip()(pixels)))
    x = block(layers.ReLU()(layers.BatchNormalization()(x)))
    x = layers.BatchNormalization()(layers.Conv2D(12, 1, activation="relu")(x))
    model = keras.Model(pixels, layers.Conv2D(12, 3, 2)(x))
    for variable in model.weights:
        if len(variable.shape) == 1 and variable.shape != (3,):
            variable.assign(np.random.default_rng(0).uniform(0.2, 0.6, variable.shape))
    return model


@pytest.mark.parametrize("winograd", [False, True])
def test_the_folded_pass_equals_the_model_and_so_do_its_gradients(rng, winograd):
    trunk = Backbone(residual_net(), 32, frozen_share=0)
    images = tf.constant(rng.uniform(-1, 1, (3, 32, 32, 3)), tf.float32)

    def results(function):
        with tf.GradientTape() as tape:
            features = function()
            loss = tf.reduce_sum(features**2)
        return [features, *tape.gradient(loss, trunk.trainable_variables)]

    got = results(lambda: trunk.bind(Mode(True, winograd))(images))
    want = results(lambda: trunk.stock((images + 1) * 127.5))
    assert all(relative_error([a], [b]) < 1e-4 for a, b in zip(got, want, strict=True))
    assert relative_error(got[:1], [residual_net()((images + 1) * 127.5, training=False)]) < 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_the_later_layers_and_nothing_else(rng, method):
    source = residual_net()
    model = CCGAN(3, backbone=source, method=method, image_size=32, width=4, frozen_share=0.6)
    model.compile()
    model.train_step({name: tf.constant(value) for name, value in random_batch(rng).items()})
    pairs = zip(source.weights, model.classifier.trunk.weights, strict=True)
    changed = [tuple(new.shape) for old, new in pairs if not np.array_equal(old, new)]
    assert changed == [(1, 1, 16, 12), (12,), (3, 3, 12, 12), (12,)]
    assert len(state.variables(model)) == len(model.weights) - 1 + sum(
        len(optimizer.variables) for optimizer in model.optimizers.values()
    )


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
    assert Run(tmp_path).settings().config.image_size == 32
    kernel = final_arrays(trained)["classifier/block1_conv/kernel"]
    assert np.array_equal(final_arrays(tmp_path)["classifier/backbone/0"], kernel)
    # Another seed holds out other images, which the earlier run was trained on.
    assert result["runs"][0]["images"] < Run(trained).evaluation()["images"]


@pytest.mark.parametrize("keepdims", [False, True])
def test_a_classifier_is_cut_at_its_last_map_and_given_its_own_size(tmp_path, capsys, keepdims):
    head = [layers.Conv2D(7, 1), layers.Flatten()] if keepdims else []
    pooling = layers.GlobalAveragePooling2D(keepdims=keepdims)
    stack = [keras.Sequential([layers.Conv2D(5, 4, 4), pooling, *head]), layers.Dense(2, "softmax")]
    keras.Sequential([keras.Input((40, 40, 3)), *stack]).save(tmp_path / "net.keras")
    trunk = pretrained.load(str(tmp_path / "net.keras"))
    assert trunk(np.zeros((1, 64, 64, 3))).shape == (1, 10, 10, 5)
    assert pretrained.own_side(trunk) == 40
    assert "no Rescaling" in capsys.readouterr().err


def test_a_preset_gets_its_own_scaling(monkeypatch):
    def preset(value):
        return types.SimpleNamespace(from_preset=lambda name: value)

    pixels = keras.Input((None, None, 3))
    hub = types.SimpleNamespace(
        models=types.SimpleNamespace(Backbone=preset(keras.Model(pixels, layers.ReLU()(pixels)))),
        layers=types.SimpleNamespace(
            ImageConverter=preset(types.SimpleNamespace(scale=[1, 2, 3], offset=[0, 0, 1]))
        ),
    )
    monkeypatch.setitem(sys.modules, "keras_hub", hub)
    features = pretrained.load("hf://some/net")(np.ones((1, 1, 1, 3)))
    assert features.numpy().ravel().tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hf://timm/resnet18.a1_in1k", r"pip install .*\[pretrained\]"),
        ("missing.keras", "does not exist"),
        ("junk.keras", "Cannot load"),
        ("code.keras", "Cannot load"),
        ("vectors.keras", r"\[N, H, W, 3\]"),
        ("folder", "not a run directory"),
        ("unfinished", "not finished"),
    ],
)
def test_a_bad_backbone_is_refused_before_anything_is_written(
    trained, tmp_path, monkeypatch, name, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    (tmp_path / "junk.keras").write_text("junk")
    (tmp_path / "folder").mkdir()
    Run(shutil.copytree(trained, tmp_path / "unfinished")).mark_finished(False)
    keras.Sequential([keras.Input((8, 8, 3)), layers.Lambda(lambda x: x)]).save("code.keras")
    keras.Sequential([keras.Input((8,)), layers.Dense(2)]).save("vectors.keras")
    with pytest.raises(UserError, match=message):
        ccgan_tf.train(dataset="demo", backbone=name, run_dir="run")
    assert not (tmp_path / "run").exists()


def test_the_pool_moves_the_first_heads_boundary_into_the_gap(rng):
    """Two long clusters, with labels at their far ends that suggest a boundary across both."""
    side = np.arange(600) % 2
    features = rng.normal(size=(600, 8)) * [0.1, *[0.4] * 7] + 5
    features[:, 0] += 2 * side - 1
    features[:2, 1] = 3.5, 6.5

    def accuracy(rows):
        kernel, bias = probe.fit_head(np.float32(features[:rows]), np.eye(2, dtype="f"), False)
        return ((features @ kernel + bias).argmax(1) == side).mean()

    assert accuracy(2) < 0.97 < 0.99 < accuracy(600)


def test_the_first_head_learns_several_labels_and_skips_ignored_ones(rng):
    features = rng.normal(size=(400, 6)).astype(np.float32)
    truth = features[:, :3] > 0.5
    kernel, bias = probe.fit_head(features, np.where(rng.random((400, 3)) < 0.5, -1, truth), True)
    assert ((features @ kernel + bias > 0) == truth).mean() > 0.95
