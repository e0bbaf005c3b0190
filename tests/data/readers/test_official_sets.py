"""STL-10, VOC 2007 and tensorflow-datasets: layouts, folds, and downloads from a local server."""

import functools
import http.server
import shutil
import tarfile
import threading

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import TINY, assert_same_arrays, final_arrays, load, picture, write_stl10, write_voc

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.data.batches import Batches
from ccgan_tf.data.readers import download
from ccgan_tf.results.tables import render
from ccgan_tf.run import Run

official_archive = download.official_archive


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Stands in for the official hosts, and serves what a test packs."""
    (served := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    local = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
    infos = {}

    def address(builder, filename):
        unknown = tfds.download.checksums.UrlInfo(
            size=tfds.core.utils.Size(1), checksum="0" * 64, filename=filename
        )
        return f"http://127.0.0.1:{local.server_port}/{filename}", infos.get(filename, unknown)

    def pack(folder, filename):
        with tarfile.open(served / filename, "w:gz" if filename.endswith("gz") else "w") as tar:
            tar.add(folder, folder.name)
        infos[filename] = tfds.download.checksums.compute_url_info(served / filename)
        return served / filename

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "official_archive", address)
    local.pack = pack
    yield local
    local.shutdown()
    local.server_close()


@pytest.fixture
def stl10_archive(tmp_path, server):
    write_stl10(tmp_path / "source")
    return server.pack(tmp_path / "source/stl10_binary", "stl10_binary.tar.gz")


@pytest.mark.parametrize(
    ("builder", "filename", "size"),
    [
        ("stl10", "stl10_binary.tar.gz", 2640397119),
        ("voc", "VOCtrainval_06-Nov-2007.tar", 460032000),
        ("voc", "VOCtest_06-Nov-2007.tar", 451020800),
    ],
)
def test_tensorflow_datasets_knows_the_official_archives(builder, filename, size):
    url, info = official_archive(builder, filename)
    assert url.endswith(filename)
    assert info.size == size


def test_stl10_is_downloaded_once(tmp_path, stl10_archive):
    assert len(load("stl10", data_dir=tmp_path / "data").held_out) == 12
    stl10_archive.unlink()
    shutil.rmtree(tmp_path / "data/downloads")
    assert len(load("stl10", data_dir=tmp_path / "data").labeled) == 12


def test_voc_is_downloaded(tmp_path, server):
    write_voc(tmp_path / "source")
    server.pack(tmp_path / "source/VOCdevkit", "VOCtrainval_06-Nov-2007.tar")
    assert len(load("voc2007", data_dir=tmp_path / "data").labeled) == 24


def test_an_archive_placed_by_hand_is_used(tmp_path, stl10_archive):
    (data := tmp_path / "data").mkdir()
    shutil.move(stl10_archive, data)
    assert len(load("stl10", data_dir=data).unlabeled) == 16


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_wrong_checksum_is_refused(tmp_path, stl10_archive, by_hand):
    stl10_archive.write_bytes(stl10_archive.read_bytes()[:-100])
    data = stl10_archive.parent if by_hand else tmp_path / "data"
    checksum = download.official_archive("stl10", stl10_archive.name)[1].checksum
    with pytest.raises(UserError, match=f"wrong checksum.*SHA-256 {checksum}.*put it at {data}"):
        load("stl10", data_dir=data)
    assert not (data / "stl10_binary").exists()


@pytest.mark.parametrize("offline", [False, True])
def test_a_failed_download_says_which_file_to_put_where(tmp_path, server, offline, monkeypatch):
    if offline:
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # Between retries.
        server.shutdown()
        server.server_close()
    name = "stl10_binary.tar.gz"
    remedy = rf"{name} \(SHA-256 {'0' * 64}\) elsewhere and put it at {tmp_path}/data/{name}"
    with pytest.raises(UserError, match=remedy):
        ccgan_tf.train(dataset="stl10", data_dir=tmp_path / "data", run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_unpacking_needs_no_extraction_filter_and_skips_links(tmp_path, server, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    (folder := tmp_path / "set").mkdir()
    (folder / "last").write_text("whole")
    (folder / "link").symlink_to(tmp_path)
    server.pack(folder, "set.tar")
    download.unpack("set", "set.tar", tmp_path / "data", "set/last")
    assert {p.name: p.read_text() for p in (tmp_path / "data/set").iterdir()} == {"last": "whole"}


@pytest.mark.parametrize("name", ["../outside", "{}/outside"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, name):
    with tarfile.open(tmp_path / "set.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo(name.format(tmp_path)))
    with pytest.raises(UserError, match="outside its folder"):
        download._extract_files(tmp_path / "set.tar", tmp_path / "data")
    assert not (tmp_path / "outside").exists()


def test_stl10_is_mapped_upright_and_split_by_the_official_fold(tmp_path):
    arrays = write_stl10(tmp_path)
    dataset = load("stl10", data_dir=tmp_path, fold=4)
    assert np.array_equal(list(dataset.labeled.images), arrays["train"][4:16])
    assert dataset.labeled.labels.tolist() == [n % 3 for n in range(4, 16)]
    assert np.array_equal(list(dataset.pool), [*arrays["train"][4:16], *arrays["unlabeled"]])
    assert isinstance(dataset.unlabeled.stores[0].pixels, np.memmap)


def test_a_cut_stl10_file_is_named(tmp_path):
    write_stl10(tmp_path)
    (tmp_path / "stl10_binary/unlabeled_X.bin").write_bytes(b"123")
    with pytest.raises(UserError, match=r"unlabeled_X\.bin ends inside an image"):
        load("stl10", data_dir=tmp_path)


def test_labels_outside_the_fold_change_nothing_and_unlabeled_images_do(tmp_path):
    def trained(name):
        options = TINY | {"method": "ccgan", "finetune_steps": 0}
        ccgan_tf.train(dataset="stl10", data_dir=tmp_path, run_dir=tmp_path / name, **options)
        return final_arrays(tmp_path / name)

    write_stl10(tmp_path)
    root, first = tmp_path / "stl10_binary", trained("first")
    for name, start in ("train", 12), ("test", 0):
        labels = np.fromfile(root / f"{name}_y.bin", np.uint8)
        labels[start:] = labels[start:] % 3 + 1
        labels.tofile(root / f"{name}_y.bin")
    assert_same_arrays(first, trained("scrambled"))
    (~np.fromfile(root / "unlabeled_X.bin", np.uint8)).tofile(root / "unlabeled_X.bin")
    for name in "test_X.bin", "test_y.bin":  # A missing test split does not stop training either.
        (root / name).unlink()
    kernel = "classifier/block1_conv/kernel"
    assert (first[kernel] != trained("inverted")[kernel]).any()
    assert Run(tmp_path / "inverted").evaluation()["score"] is None
    assert "no score" in (tmp_path / "inverted/report.html").read_text()


def test_voc_keeps_difficult_objects_apart_and_trains_without_its_test_split(tmp_path, capsys):
    write_voc(tmp_path)
    dataset = load("voc2007", data_dir=tmp_path)
    assert dataset.labeled.labels[:2, :4].tolist() == [[1, 0, -1, 0], [0, 1, 0, 0]]
    assert dataset.held_out is None
    assert "VOCtest_06-Nov-2007.tar" in capsys.readouterr().err
    with pytest.raises(UserError, match="shares images"):
        load("voc2007", data_dir=tmp_path, eval_split="val")
    with pytest.raises(UserError, match="assumes one class"):
        ccgan_tf.train(
            dataset="voc2007", data_dir=tmp_path, method="kplus1", run_dir=tmp_path / "r"
        )


def test_voc_trains_and_is_scored_over_ten_crops(tmp_path):
    write_voc(tmp_path)
    options = TINY | {"lowres": 8, "train_split": "train", "eval_split": "val"}
    result = ccgan_tf.train(
        dataset="voc2007", data_dir=tmp_path, run_dir=tmp_path / "run", **options
    )
    again = ccgan_tf.evaluate(tmp_path / "run")
    assert (again["metric"], again["mean"]) == ("mAP", result["mean"])
    assert "12 val images of voc2007; the mean of 10 random crops" in render(again)
    ccgan_tf.inpaint(tmp_path / "run", out=tmp_path / "grid.pdf", count=2)
    assert (tmp_path / "grid.pdf").read_bytes().startswith(b"%PDF")


class TinyColours(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "photo": tfds.features.Image(),
            "kind": tfds.features.ClassLabel(names=list("rgb")),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, manager):
        counts = {"train": 9, "validation": 6, "unlabelled": 5}
        return {name: self._generate_examples(name, count) for name, count in counts.items()}

    def _generate_examples(self, name, count):
        rng = np.random.default_rng(count)
        for n in range(count):
            label = -1 if name == "unlabelled" else n % 3
            yield n, {"photo": np.asarray(picture(n, rng)), "kind": label}


def test_a_set_of_tensorflow_datasets_keeps_images_with_their_labels(tmp_path):
    for _ in "decoded", "cached":
        dataset = load("tfds:tiny_colours", data_dir=tmp_path, image_size=32)
        assert (len(dataset.labeled), len(dataset.unlabeled), len(dataset.held_out)) == (9, 5, 6)
        batch = Batches(dataset, 9, 0, False, False).at(0)
        brightest = batch["labeled"].mean((1, 2)).argmax(1)
        assert ["rgb"[n] for n in brightest] == [dataset.classes[n] for n in batch["labels"]]
