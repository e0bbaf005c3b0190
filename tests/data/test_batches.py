import numpy as np
from helpers import TINY, load, write_classes

import ccgan_tf
from ccgan_tf.data.batches import Batches
from ccgan_tf.data.dataset import ArrayStore, Dataset
from ccgan_tf.data.readers import demo


def test_a_50_5_1_imbalance_gives_balanced_batches_and_a_classifier_of_all_classes(tmp_path):
    write_classes(tmp_path / "data/train", {"a": 100, "b": 10, "c": 2})
    write_classes(tmp_path / "data/test", {"a": 10, "b": 10, "c": 10}, seed=1)
    batch = Batches(load(tmp_path / "data"), 114, 0, True, False).at(0)
    assert np.bincount(batch["labels"]).tolist() == [38, 38, 38]
    options = TINY | {"steps": 200, "batch_size": 16}
    result = ccgan_tf.train(dataset=tmp_path / "data", run_dir=tmp_path / "run", **options)
    assert min(result["groups"][0]["classes"].values()) >= 0.5


def test_a_worker_reads_only_its_share_of_a_batch(monkeypatch):
    split = demo.draw_split("train", 20, 32, seed=0)
    batches = Batches(Dataset(demo.CLASSES, split, split.images, None), 8, 0, True, True)
    whole, reads, read = batches.at(3), [], ArrayStore.read
    monkeypatch.setattr(ArrayStore, "read", lambda self, row: reads.append(row) or read(self, row))
    for name, values in batches.at(3, share=1, shares=2).items():
        assert (values == whole[name][4:]).all()
    assert len(reads) == 8
