"""Folders and CSV files: layouts, spreadsheets' habits, held-out images and copies."""

import shutil
import unicodedata

import numpy as np
import pytest
from helpers import TINY, picture, write_classes
from hypothesis import given
from hypothesis import strategies as st

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.commands.evaluate import own_data
from ccgan_tf.config import recipes
from ccgan_tf.data import sources
from ccgan_tf.data.batches import Batches
from ccgan_tf.data.entries import tidy
from ccgan_tf.data.readers import table


def load(source, **options):
    config = recipes.resolve({"dataset": source, "image_size": 32} | options)
    return sources.for_fold(sources.load(config), config)


def sizes(dataset):
    return len(dataset.labeled), len(dataset.unlabeled), len(dataset.held_out or ())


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
    config = recipes.resolve({"dataset": tmp_path, "unlabeled": tmp_path / "more"})
    assert own_data(config).classes == ["a", "b"]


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


def test_a_50_5_1_imbalance_gives_balanced_batches_and_a_classifier_of_all_classes(tmp_path):
    write_classes(tmp_path / "data/train", {"a": 100, "b": 10, "c": 2})
    write_classes(tmp_path / "data/test", {"a": 10, "b": 10, "c": 10}, seed=1)
    batch = Batches(load(tmp_path / "data"), 114, 0, True, False).at(0)
    assert np.bincount(batch["labels"]).tolist() == [38, 38, 38]
    options = TINY | {"steps": 200, "batch_size": 16}
    result = ccgan_tf.train(dataset=tmp_path / "data", run_dir=tmp_path / "run", **options)
    assert min(result["groups"][0]["classes"].values()) >= 0.5


CLEAN = "path,label\nphotos/0.jpg,café\nphotos/1.png,dog\nphotos/é.png,dog\nphotos/2.jpg,\n"


@pytest.fixture
def sheet(tmp_path):
    write_classes(tmp_path, {"photos": 4})
    (tmp_path / "photos/3.png").rename(tmp_path / "photos/é.png")

    def write(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return tmp_path / "labels.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("path,label", " PATH , Label").replace(",", " , "),
        CLEAN.replace("\n", "\n\n,\n"),
        "My labels, as of May\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("photos/0.jpg", '"./PHOTOS/0.JPG"'),
        CLEAN + "photos/1.png,Dog\nphotos/0.jpg,\n",
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_a_csv_file_as_spreadsheets_save_it(sheet, tmp_path, text):
    dataset = load(sheet(text), holdout=0)
    assert dataset.classes == ["café", "dog"]
    assert dataset.labeled.labels.tolist() == [0, 1, 1]
    assert dataset.unlabeled.names() == [str(tmp_path / "photos/2.jpg")]


@pytest.mark.parametrize("more", ["photos/0.jpg,dog\n", "photos/0.jpg, dog | café\n"])
def test_several_labels_make_the_task_multi_label(sheet, more):
    assert load(sheet(CLEAN + more), holdout=0).labeled.labels.tolist() == [[1, 1], [0, 1], [0, 1]]


def test_the_split_column(sheet):
    text = "path,label,split\nphotos/0.jpg,a,\nphotos/1.png,b,Train\n"
    text += "photos/2.jpg,a, TEST\nphotos/é.png,,test"
    assert sizes(load(sheet(text))) == (2, 0, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + CLEAN + "photos/9.jpg,dog\n", r"row 8: there is no image photos/9\.jpg"),
        (CLEAN + "photos/2.jpg,dog,cat\n", "row 6, has more cells"),
        (CLEAN.replace("café", '"café'), "row 2, runs over several lines"),
        (CLEAN + 'photos/2.jpg,"dog, café"\n', r"for several, write dog\|café"),
        (CLEAN.replace("label", "kind"), "no header row"),
        (CLEAN.replace("label", "label,label"), "two columns called label"),
        ("path,label,split\nphotos/0.jpg,a,tset\n", "row 2: the split 'tset'"),
        ("path,label,split\nphotos/0.jpg,a,train\nphotos/0.jpg,a,val\n", "row 3: .* both"),
        (CLEAN.replace("café", "dog"), "labels for 1 class"),
        ("path,label\n", "holds no images"),
    ],
)
def test_an_ambiguous_csv_file_gets_a_message(sheet, text, message):
    with pytest.raises(UserError, match=message):
        load(sheet(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_not_guessed(sheet, encoding):
    with pytest.raises(UserError, match="CSV UTF-8"):
        load(sheet(CLEAN, encoding))


@given(st.lists(st.text("=+-@|a1 é", min_size=1).map(tidy).filter(bool), min_size=1, max_size=3))
def test_label_cells_are_never_formulas_and_read_back(labels):
    cell = table.label_cell(labels)
    assert cell[0] not in "=+-@"
    assert table._labels(cell) == labels
