"""Several replicas, and several machines."""

import json
import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, TINY, final_arrays, flags, random_batch, relative_error

import ccgan_tf
from ccgan_tf import CCGAN, UserError
from ccgan_tf.data.batches import Batches
from ccgan_tf.data.dataset import ArrayStore, Dataset
from ccgan_tf.data.readers import demo
from ccgan_tf.model import state
from ccgan_tf.run import Run


class WithStoredStatistics(CCGAN):
    """Batch statistics differ by design when a batch is divided; stored ones do not."""

    def mode(self, training):
        return super().mode(training)._replace(batch_statistics=False)


def sgd_update(strategy, batch, **options):
    """The change of the weights in one step of plain SGD, which shows the gradients' scale."""
    with strategy.scope():
        model = WithStoredStatistics(3, image_size=32, width=4, min_crop=0.7, **options)
        for variable in model.weights:
            if variable.name == "moving_variance":  # Keeps the activations from vanishing.
                variable.assign(np.full(variable.shape, 0.03))
        model.compile(keras.optimizers.SGD(1.0), keras.optimizers.SGD(1.0))
    before = state.snapshot(model)
    model.fit(tf.data.Dataset.from_tensors(batch), verbose=0, shuffle=False)
    return {name: value - before[name] for name, value in state.snapshot(model).items()}


@pytest.mark.parametrize(
    "options",
    [{"method": "ccgan2", "noise": True}, {"method": "ccgan_kplus1", "consistency_weight": 1}],
    ids=["masks, noise and dropout", "global means"],
)
def test_two_replicas_give_the_gradients_of_one(rng, two_replicas, options):
    batch = random_batch(rng)
    batch["unlabeled"][4:] //= 4  # The replicas' own means would differ.
    one = sgd_update(tf.distribute.get_strategy(), batch, **options)
    two = sgd_update(two_replicas, batch, **options)
    for network in "classifier", "generator":
        names = [name for name in one if name.startswith(network)]
        assert relative_error([two[n] for n in names], [one[n] for n in names]) < 2e-3
    np.testing.assert_allclose(two["class_mean"], one["class_mean"], atol=1e-6)


def test_xla_compiles_the_step_of_each_replica(rng, two_replicas):
    batch, options = random_batch(rng), {"method": "supervised", "precision": "bfloat16"}
    one = sgd_update(tf.distribute.get_strategy(), batch, **options)
    two = sgd_update(two_replicas, batch, **options)
    names = [name for name in one if name.startswith("classifier")]
    assert relative_error([two[n] for n in names], [one[n] for n in names]) < 0.05


def test_a_checkpoint_moves_from_one_replica_to_two_and_back(
    trained, photos, tmp_path, two_replicas, monkeypatch
):
    run = shutil.copytree(trained, tmp_path / "run")
    ccgan_tf.train(dataset=photos, run_dir=run, **TINY | {"steps": 62})
    monkeypatch.undo()
    assert ccgan_tf.base.devices.cluster().replicas == 1
    ccgan_tf.train(dataset=photos, run_dir=run, **TINY | {"steps": 64})
    before, after = final_arrays(trained), final_arrays(run)
    assert after["optimizer/discriminator/iteration/0"] == 64
    kernel = "classifier/block3_conv/kernel"
    assert 0 < relative_error([after[kernel]], [before[kernel]]) < 0.2


def test_a_batch_that_does_not_divide_is_refused(two_replicas, tmp_path):
    with pytest.raises(UserError, match=r"--batch_size=9 does not divide.*use 8"):
        ccgan_tf.train(dataset="demo", batch_size=9, run_dir=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_worker_reads_only_its_share_of_a_batch(monkeypatch):
    split = demo.draw_split("train", 20, 32, seed=0)
    batches = Batches(Dataset(demo.CLASSES, split, split.images, None), 8, 0, True, True)
    whole, reads, read = batches.at(3), [], ArrayStore.read
    monkeypatch.setattr(ArrayStore, "read", lambda self, row: reads.append(row) or read(self, row))
    for name, values in batches.at(3, share=1, shares=2).items():
        assert (values == whole[name][4:]).all()
    assert len(reads) == 8


def has_private_network():
    probe = ["unshare", "--map-root-user", "--net", "ip", "link", "set", "lo", "up"]
    return shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.skipif(
    not has_private_network(),
    reason="workers listen on every interface, and no loopback-only namespace can be made here",
)
def test_two_machines_agree_with_one_and_resume_after_a_kill(photos, tmp_path, two_replicas):
    options = TINY | {"dataset": photos, "method": "ccgan_kplus1", "steps": 40}
    arguments = flags(options | {"run_dir": tmp_path / "two", "checkpoint_every": "0.1s"})
    launcher = [sys.executable, ROOT / "tests/two_workers.py", tmp_path / "two", *arguments]
    inside = ["unshare", "--map-root-user", "--net", *launcher]
    done = subprocess.run(inside, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    survivor, chief, worker = json.loads(done.stdout)
    assert survivor["code"] == 1
    assert "Lost another worker" in survivor["stderr"]
    assert (chief["code"], worker["code"]) == (0, 0), chief["stderr"] + worker["stderr"]
    assert "Resuming train" in chief["stderr"]
    assert "accuracy" in chief["stdout"]
    assert worker["stdout"] == ""
    assert [row["step"] for row in Run(tmp_path / "two").metrics()] == list(range(2, 41, 2))
    assert len(list((tmp_path / "two/tensorboard/train").iterdir())) == 2  # One a start.

    ccgan_tf.train(run_dir=tmp_path / "one", **options)
    one, two = final_arrays(tmp_path / "one"), final_arrays(tmp_path / "two")
    kernels = [name for name in one if name.endswith("/kernel")]
    assert relative_error([two[n] for n in kernels], [one[n] for n in kernels]) < 1e-3
