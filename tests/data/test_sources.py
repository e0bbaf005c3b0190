"""From a source to a `Dataset`: held-out images, copies and folds."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, copy_with, load, resolve, sizes, write_classes
from PIL import Image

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


def test_class_folders_give_a_seeded_holdout_with_some_of_each_class(tmp_path):
    write_classes(tmp_path, {"bus": 20, "train": 5, "rare": 1, "unlabeled": 3})
    dataset = load(tmp_path)
    assert dataset.classes == ["bus", "rare", "train"]
    bus, rare, train = np.bincount(dataset.held_out.labels)
    assert (1 <= bus <= 10, rare, 1 <= train <= 3) == (True, 0, True)
    assert sizes(dataset) == (26 - bus - train, 3, bus + train)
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
    labeled, unlabeled, held_out = sizes(dataset)
    assert (labeled + held_out, unlabeled) == (20, 0)
    assert not np.isin(dataset.held_out.images.digests(), dataset.pool.digests()).any()


def held_out_names(data, **options):
    return {Path(name).relative_to(data) for name in load(data, **options).held_out.images.names()}


def test_the_holdout_depends_neither_on_the_size_nor_on_other_photos(tmp_path):
    write_classes(tmp_path, {"a": 40, "b": 40})
    before = held_out_names(tmp_path)
    assert held_out_names(tmp_path, image_size=96) == before
    write_classes(tmp_path / "a/later", {"x": 30}, seed=1)
    assert {name for name in held_out_names(tmp_path) if "later" not in name.parts} == before


def scene(rng):
    """Detail at two scales, as a photo has."""
    coarse, fine = (
        np.asarray(Image.fromarray(rng.integers(0, 128, (n, n, 3), np.uint8)).resize((160, 120)))
        for n in (4, 14)
    )
    return Image.fromarray(coarse + fine)


def write_with_copies(folder, others, rng):
    """Picture n is n.jpg, and its copies n.WAY.jpg or n.WAY.png."""
    for name in "ab":
        for place in folder, others:
            (place / name).mkdir(parents=True, exist_ok=True)
        for n in range(12):
            scene(rng).save(folder / name / f"{name}{n}.jpg", quality=95)
            with Image.open(folder / name / f"{name}{n}.jpg") as image:
                image.save(others / name / f"{name}{n}.lossless.png")
                image.resize((100, 75)).save(others / name / f"{name}{n}.small.jpg", quality=70)
                image.crop((4, 2, 156, 116)).save(others / name / f"{name}{n}.cropped.jpg")


def pictures(images):
    return {Path(name).name.split(".")[0] for name in images.names()}


def test_near_copies_stay_on_one_side_of_the_holdout_and_out_of_the_pool(tmp_path, rng):
    write_with_copies(tmp_path / "data", tmp_path / "data", rng)
    for path in (tmp_path / "data").glob("*/*.small.jpg"):
        (tmp_path / "pool").mkdir(exist_ok=True)
        path.rename(tmp_path / "pool" / path.name)
    dataset = load(tmp_path / "data", unlabeled=tmp_path / "pool")
    held_out, pool = pictures(dataset.held_out.images), pictures(dataset.pool)
    assert len(dataset.unlabeled) == len(pool) < 24
    assert (len(held_out | pool), held_out & pool) == (24, set())


def test_near_copies_of_test_images_are_neither_trained_on_nor_scored_later(tmp_path, rng):
    write_with_copies(tmp_path / "data/test", tmp_path / "data/train", rng)
    write_classes(tmp_path / "data/train", {"a": 4, "b": 4})
    assert sizes(load(tmp_path / "data")) == (8, 0, 24)

    options = TINY | {"method": "supervised", "holdout": 0}
    ccgan_tf.train(dataset=tmp_path / "data/test", run_dir=tmp_path / "run", **options)
    [scored] = ccgan_tf.evaluate(tmp_path / "run", dataset=tmp_path / "data/train")["runs"]
    assert scored["images"] == 8

    # Copies among the scored images add nothing to the certainty.
    write_with_copies(tmp_path / "new", tmp_path / "new", rng)
    [scored] = ccgan_tf.evaluate(tmp_path / "run", dataset=tmp_path / "new")["runs"]
    assert scored["images"] == 72
    assert np.diff(scored["interval"]) > 0.3


def test_a_run_is_not_scored_on_its_own_photos_after_they_were_saved_again(copy, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    for path in data.glob("*/*"):
        Image.open(path).resize((104, 80)).save(path)
    run = copy_with(copy, tmp_path / "run", dataset=str(data))
    assert ccgan_tf.evaluate(run)["runs"][0]["images"] < 0.6 * len(load(data).held_out)


def test_a_lossless_copy_of_a_large_jpeg_of_odd_size_is_not_trained_on(tmp_path, rng):
    write_classes(tmp_path / "train", {"a": 2, "b": 2})
    (tmp_path / "test/a").mkdir(parents=True)
    for n, size in enumerate([(500, 333), (771, 513), (1500, 1025), (257, 257)] * 2):
        scene(rng).resize(size).save(path := tmp_path / f"test/a/{n}.jpg")
        Image.open(path).save(tmp_path / f"train/a/copy {n}.png")
    assert sizes(load(tmp_path)) == (4, 0, 8)


def test_one_test_row_with_two_labels_does_not_change_the_task(tmp_path, capsys):
    paths = sorted(write_classes(tmp_path, {"a": 4, "b": 4}).glob("*/*"))
    rows = [f"{p},{p.parent.name},{'test' if p.stem in '01' else 'train'}" for p in paths]
    rows[0] = f"{paths[0]},a|b,test"
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,split", *rows]))
    dataset = load(tmp_path / "labels.csv")
    assert (dataset.multi_label, sizes(dataset)) == (False, (4, 0, 3))
    assert str(paths[0]) in capsys.readouterr().err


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
    assert len(first.pool) + len(first.held_out) == 69
    assert first.labeled.images.names() != second.labeled.images.names()
    assert first.held_out.images.names() == second.held_out.images.names()


def test_a_copy_of_the_same_size_does_not_move_its_original(tmp_path, rng):
    write_with_copies(tmp_path / "data", tmp_path / "unused", rng)
    before = held_out_names(tmp_path / "data", holdout=0.4)
    for path in list(tmp_path.glob("data/*/*")):
        Image.open(path).save(path.with_stem(f"{path.stem} (1)"), quality=75)
    after = held_out_names(tmp_path / "data", holdout=0.4)
    assert (len(after), after > before) == (2 * len(before), True)


def test_a_lossless_copy_of_one_frame_among_many_is_not_trained_on(tmp_path, rng):
    bench = np.asarray(scene(rng).resize((400, 300)), float)
    for n in range(24):
        path = tmp_path / ("test" if n < 4 else "train") / "ab"[n % 2] / f"{n}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8((bench + rng.normal(0, 3, bench.shape)).clip(0, 255))).save(path)
    for path in tmp_path.glob("test/*/*"):
        Image.open(path).save(tmp_path / "train" / path.parent.name / f"{path.stem}.png")
    assert sizes(load(tmp_path)) == (20, 0, 4)


def test_resized_copies_of_float_images_are_not_trained_on(tmp_path, rng):
    write_classes(tmp_path / "train", {"a": 2, "b": 2})
    (tmp_path / "test/a").mkdir(parents=True)
    for n in range(6):
        image = Image.fromarray(np.float32(np.asarray(scene(rng))[..., 0] / 100 - 0.7).clip(0, 1))
        image.save(tmp_path / f"test/a/{n}.tif")
        image.resize((120, 90), Image.Resampling.LANCZOS).save(tmp_path / f"train/a/{n}.tif")
    assert sizes(load(tmp_path)) == (4, 0, 6)


def test_val_loses_its_copies_of_test_images(tmp_path):
    for split, seed in ("train", 0), ("val", 1), ("test", 2):
        write_classes(tmp_path / split, {"a": 2, "b": 2}, seed)
    shutil.copy(tmp_path / "test/a/0.jpg", tmp_path / "val/a/twin.jpg")
    assert sizes(load(tmp_path, eval_split="val")) == sizes(load(tmp_path)) == (4, 0, 4)
