import numpy as np
import pytest
import tensorflow as tf
from helpers import TINY, at_step, final_arrays

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.run import Run
from ccgan_tf.training import health


def rows(run):
    return [(row.stage, row.step) for row in Run(run).metrics()]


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
