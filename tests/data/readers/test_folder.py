"""Folders: layouts and clutter."""

import shutil

import pytest
from helpers import load, picture, sizes, write_classes

from ccgan_tf import UserError
from ccgan_tf.data.readers.folder import files_and_images_in, find_images, list_folder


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


def read(root, *folders):
    """Puts an image in each folder. Gives "split:class" for each, or None if it is not used."""
    for folder in folders:
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / "0.jpg").touch()
    found = {entry.path: f"{entry.split}:{''.join(entry.labels)}" for entry in list_folder(root)}
    return [found.get(str(root / folder / "0.jpg")) for folder in folders]


@pytest.mark.parametrize("wrapper", ["", "archive/", "archive/pets/"])
@pytest.mark.parametrize(
    ("train", "other", "split"),
    [
        ("train", "valid", "val"),
        ("training_set", "test_set", "test"),
        ("TrainingSet", "Validation Data", "val"),
        ("seg_train/seg_train", "seg_test/seg_test", "test"),
        ("cars-train", "cars-val", "val"),
        ("train2017", "val2017", "val"),
        ("train/images", "test/images", "test"),
        ("trainval", "evaluation", "test"),
        ("train", "dev", "val"),
    ],
)
def test_split_folders_by_their_usual_names(tmp_path, wrapper, train, other, split):
    folders = [f"{wrapper}{parent}/{name}" for parent in (train, other) for name in "ab"]
    assert read(tmp_path, *folders) == ["train:a", "train:b", f"{split}:a", f"{split}:b"]


@pytest.mark.parametrize("name", ["no_label", "Unlabelled images", "not-labeled", "unsup"])
def test_a_pool_by_its_usual_names(tmp_path, name):
    assert read(tmp_path, "a", "b", name) == ["train:a", "train:b", "train:"]


@pytest.mark.parametrize(
    "layout",
    [
        {"pets/a": "train:a", "pets/b/x": "train:b"},
        {"labeled/a": "train:a", "labeled/b": "train:b", "unlabeled": "train:"},
        {"a/x": "train:a"},
        {"seg_train/a": "train:a", "seg_test/a": "test:a", "seg_pred/seg_pred": "train:"},
        {"train/a": "train:a", "train/b": "train:b", "test/unknown": "test:"},
        {"train/a": "train:a", "train/unknown": "train:unknown", "test/unknown": "test:unknown"},
        {"train/bus": "train:bus", "train/train": "train:train", "test/train": "test:train"},
        {"train/a": "train:a", "test/a": "test:a", "train_masks/a": None, "test_masks/a": None},
        {"train/a": "train:a", "test/a": "test:a", "test_v2/a": None},
    ],
)
def test_layouts(tmp_path, layout):
    assert read(tmp_path, *layout) == list(layout.values())


@pytest.mark.parametrize(
    "folders",
    [
        ("bus", "train"),
        ("bus", "train", "train/steam"),
        ("test tube/x", "train station/y"),
        ("test tube", "beaker", "freight train"),
        ("test 1/x", "test 2/x", "control/x"),
        ("none", "NA", "unknown", "-1", "pool", "dev"),
        ("torn_label", "no_label"),
    ],
)
def test_classes_that_look_like_splits_or_pools(tmp_path, folders):
    assert read(tmp_path, *folders) == [f"train:{folder.split('/')[0]}" for folder in folders]


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (("a", "b", "test_set"), "would be read as a class"),
        (("seg_train", "seg_test"), "would be read as a class"),
        (("bus", "train/steam", "train/diesel"), "training split, or a class beside bus"),
        (("train_1/a", "train_2/a", "test/a"), "may both be the train split"),
        (("pets/train/a", "pets/test/a", "figures"), "give --dataset=.*pets"),
        (("my train/a", "my train/b", "new test/a", "new test/b"), "splits or classes"),
    ],
)
def test_ambiguous_layouts_are_refused(tmp_path, folders, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, *folders)


@pytest.mark.parametrize("name", ["loop", "loop.jpg", "a/loop", "a/loop.png", "a/x/loop"])
@pytest.mark.parametrize("target", ["itself", "root", "above"])
def test_links_that_lead_back_are_skipped(tmp_path, name, target):
    root = tmp_path / "data"
    read(tmp_path, "data/a/x", "data/b", "other")
    before = list_folder(root)
    (root / name).symlink_to({"itself": root / name, "root": root, "above": tmp_path}[target])
    assert list_folder(root) == before
    assert files_and_images_in([str(root)]) == [entry.path for entry in before]


@pytest.mark.parametrize("reader", [list_folder, lambda root: list(find_images(str(root)))])
def test_unsupported_formats_are_counted_and_named_and_side_files_are_not(tmp_path, capsys, reader):
    read(tmp_path, "a", "b")
    for name in "notes.txt a/0.xml a/0.json labels.csv a/Thumbs.db LICENSE b/scan.jp2".split():
        (tmp_path / name).write_text("text")
    assert len(reader(tmp_path)) == 3
    assert not capsys.readouterr().err
    for name in ["a/IM0001", "a/clip.mp4", "a/raw.CR2", *(f"b/{n}.dcm" for n in range(20))]:
        (tmp_path / name).write_bytes(bytes(128) + b"DICM")
    assert len(reader(tmp_path)) == 3
    heading, *examples, rest = capsys.readouterr().err.splitlines()
    assert "23 files" in heading
    assert "20 .dcm, 1 without suffix, 1 .mp4, 1 .cr2" in heading
    assert (examples[0], rest) == (f"  {tmp_path}/a/IM0001", "  and 18 more")


@pytest.mark.parametrize(
    ("folders", "classes", "counts"),
    [
        ("cat/train cat/test dog/train dog/test", "cat dog", (4, 0, 4)),
        ("train/labeled/cat train/labeled/dog train/unlabeled test/cat", "cat dog", (4, 2, 2)),
        ("cat dog unlabeled_pool train_unlabeled needs_label", "cat dog", (4, 6, 0)),
        ("sorted unsorted mixed", "mixed sorted unsorted", (6, 0, 0)),
    ],
)
def test_further_layouts(tmp_path, folders, classes, counts):
    dataset = load(write_classes(tmp_path, dict.fromkeys(folders.split(), 2)), holdout=0)
    assert (dataset.classes, sizes(dataset)) == (classes.split(), counts)
