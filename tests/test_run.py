"""The run directory: full disks, damage, and strangers' files."""

import errno
import json

import numpy as np
import pytest
from helpers import contents, final_arrays

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.run import Checkpoint, Run


def test_a_full_disk_or_a_damaged_checkpoint_leaves_the_previous_one(copy, monkeypatch, capsys):
    def fill_disk(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    run = Run(copy)
    later = Checkpoint("train", 70, final_arrays(copy))
    before = contents(copy)
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_disk)
        with pytest.raises(UserError, match="No space left"):
            run.save_checkpoint(later)
    assert contents(copy) == before

    run.save_checkpoint(later)
    newest = copy / "checkpoints/train-00000070.npz"
    whole = newest.read_bytes()
    at = whole.index(later.arrays["classifier/block6_conv/kernel"].tobytes())
    for damaged in b"", whole[:9000], whole[:at] + b"\1\2\3\4" + whole[at + 4 :]:
        newest.write_bytes(damaged)
        assert run.checkpoint("train").step == 60
        assert "train-00000070.npz is damaged" in capsys.readouterr().err


def test_pickled_code_in_a_checkpoint_is_not_run(copy, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    np.savez(copy / "checkpoints/train-00000099.npz", **{"classifier/x": np.array([Payload()])})
    assert ccgan_tf.evaluate(copy)["runs"][0]["checkpoint"] == "train step 60"
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_is_refused(copy):
    (copy / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match=r"format version 99.*upgrade"):
        ccgan_tf.evaluate(copy)
