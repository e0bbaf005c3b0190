"""Folders: layouts and clutter."""

import shutil

import pytest
from helpers import load, picture, resolve, sizes, write_classes

from ccgan_tf import UserError
from ccgan_tf.data import sources


def test_split_folders(tmp_path):
    for seed, (split, count) in enumerate({"Train": 4, "validation": 2, "test": 3}.items()):
        write_classes(tmp_path / split, {"a": count, "b": count}, seed)
    write_classes(tmp_path / "unlabeled/deep", {"er": 5}, seed=9)
    assert sizes(load(tmp_path)) == (8, 5, 6)
    assert sizes(load(tmp_path, eval_split="val")) == (8, 5, 4)
    assert sizes(load(tmp_path, unlabeled=tmp_path)) == (8, 5, 6)
    with pytest.raises(UserError, match="not held out"):
        load(tmp_path, eval_split="train")
    write_classes(tmp_path / "test", {"c": 1}, seed=10)
    with pytest.raises(UserError, match="no training image has: c"):
        load(tmp_path)


def test_clutter_is_ignored_and_images_with_odd_names_are_not(tmp_path, rng, trained):
    write_classes(tmp_path, {"a": 2, "b": 2, ".hidden": 2, "__MACOSX": 1})
    for name in ".DS_Store", "a/._0.jpg", "a/Thumbs.db", "b/notes.txt":
        (tmp_path / name).write_bytes(b"junk")
    picture(2, rng).save(tmp_path / "a/IMG_0001", "JPEG")
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    shutil.copytree(trained, tmp_path / "runs/mine")
    dataset = load(tmp_path, holdout=0)
    assert (dataset.classes, sizes(dataset)) == (["a", "b"], (5, 0, 0))


def test_a_pool_inside_the_data_set_is_no_class(tmp_path):
    write_classes(tmp_path, {"a": 2, "b": 2, "more": 3})
    assert sizes(load(tmp_path, unlabeled=tmp_path / "more", holdout=0)) == (4, 3, 0)
    config = resolve({"dataset": tmp_path, "unlabeled": tmp_path / "more"})
    assert sources.reload(config).classes == ["a", "b"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train test", "would be read as a class"),
        ("a b val", "would be read as a class"),
        ("a_b a_b_", None),
        ("a b\udce9", "not plain text"),
    ],
)
def test_ambiguous_folders_get_a_message(tmp_path, names, message):
    write_classes(tmp_path, {name.replace("_", " "): 2 for name in names.split()})
    with pytest.raises(UserError, match=message or "differ only in case or spaces"):
        load(tmp_path)
