"""From a source to a `Dataset`: held-out images, copies and folds."""

import shutil

import numpy as np
import pytest
from helpers import TINY, load, resolve, sizes, write_classes

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.data import sources
from ccgan_tf.data.readers import demo


@pytest.mark.parametrize(("share", "labeled"), [(0.5, 60), (0.001, 6)])
def test_a_share_of_the_labels_is_kept_with_one_of_each_class(monkeypatch, share, labeled):
    monkeypatch.setattr(demo, "UNLABELED", 5)
    monkeypatch.setattr(demo, "TEST", 5)
    config = resolve({"dataset": "demo", "label_share": share})
    dataset = sources.for_fold(sources.load(config), config)
    assert (len(dataset.labeled), len(dataset.pool)) == (labeled, 125)
    assert len(set(dataset.labeled.labels)) == 6


def test_class_folders_give_a_seeded_stratified_holdout(tmp_path):
    write_classes(tmp_path, {"bus": 20, "train": 5, "rare": 1, "unlabeled": 3})
    dataset = load(tmp_path)
    assert dataset.classes == ["bus", "rare", "train"]
    assert np.bincount(dataset.held_out.labels).tolist() == [4, 0, 1]
    assert sizes(dataset) == (21, 3, 5)
    held_out = dataset.held_out.images.names()
    assert not set(held_out) & set(dataset.pool.names())
    assert load(tmp_path).held_out.images.names() == held_out
    assert load(tmp_path, seed=1).held_out.images.names() != held_out
    assert sizes(load(tmp_path, holdout=0)) == (26, 3, 0)


def test_copies_of_held_out_images_never_enter_the_pool(tmp_path):
    data = write_classes(tmp_path / "data", {"a": 10, "b": 10})
    shutil.copytree(data, tmp_path / "pool")
    shutil.copytree(tmp_path / "pool", data / "unlabeled")
    for n, path in enumerate(sorted((data / "a").iterdir())):
        shutil.copy(path, data / f"a/copy {n}{path.suffix}")
    dataset = load(data, unlabeled=tmp_path / "pool")
    assert sizes(dataset) == (16, 0, 4)
    assert not np.isin(dataset.held_out.images.digests(), dataset.pool.digests()).any()


def test_a_training_copy_of_a_test_image_is_dropped(tmp_path):
    write_classes(tmp_path / "train", {"a": 3, "b": 3})
    write_classes(tmp_path / "test", {"a": 1})
    assert sizes(load(tmp_path)) == (5, 0, 1)


def test_copies_with_conflicting_labels_are_reported(tmp_path, capsys):
    write_classes(tmp_path, {"a": 3, "b": 3})
    shutil.copy(tmp_path / "a/0.jpg", tmp_path / "b/twin.jpg")
    assert sizes(load(tmp_path, holdout=0)) == (5, 1, 0)
    assert f"{tmp_path}/a/0.jpg (a) = {tmp_path}/b/twin.jpg (b)" in capsys.readouterr().err


def test_bad_labeled_files_stop_the_run_and_bad_unlabeled_ones_do_not(tmp_path, capsys):
    data = write_classes(tmp_path / "data", {"a": 3, "b": 3, "unlabeled": 2})
    (data / "unlabeled/empty.jpg").touch()
    assert sizes(load(data, holdout=0)) == (6, 2, 0)
    assert "unlabeled/empty.jpg: empty file" in capsys.readouterr().err
    (data / "a/empty.jpg").touch()
    (data / "b/cut.jpg").write_bytes((data / "b/0.jpg").read_bytes()[:-200])
    with pytest.raises(UserError, match=r"(?s)2 labeled.*a/empty\.jpg.*b/cut\.jpg"):
        ccgan_tf.train(dataset=data, run_dir=tmp_path / "run", **TINY)
    assert not (tmp_path / "run").exists()


def test_labels_per_class_turns_the_rest_into_unlabeled_images(photos):
    first, second = (load(photos, labels_per_class=2, fold=fold) for fold in (0, 1))
    assert np.bincount(first.labeled.labels).tolist() == [2, 2, 2]
    assert sizes(first) == (6, 54, 9)
    assert first.labeled.images.names() != second.labeled.images.names()
    assert first.held_out.images.names() == second.held_out.images.names()
