import csv

import numpy as np
import pytest
from helpers import resolve, sizes

import ccgan_tf
from ccgan_tf import UserError
from ccgan_tf.commands.suggest import pick_varied
from ccgan_tf.data import sources
from ccgan_tf.run import Run


def test_picks_are_uncertain_and_varied():
    features = np.array([[1.0, 0], [1, 0.01], [0, 1], [-1, -1]])
    assert pick_varied(features, np.array([1.0, 0.99, 0.6, 0.01]), 2) == [0, 2]


def test_suggestions_can_be_filled_in_and_trained_on(trained, tmp_path):
    out = tmp_path / "next/to_label.csv"
    suggested = ccgan_tf.suggest(trained, out=out, count=5)
    assert len(set(suggested)) == 5
    with out.open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    for row in rows[1:6]:
        assert row[1] == ""
        row[1] = "plain"
    with out.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    dataset = sources.load(resolve({"dataset": out, "image_size": 32}))
    assert dataset.classes == Run(trained).settings.classes
    held_out = Run(trained).evaluation()["images"]
    assert sizes(dataset) == (50 - held_out, 19, held_out)
    assert set(suggested) <= set(dataset.labeled.images.names())
    with pytest.raises(UserError, match="has been edited"):
        ccgan_tf.suggest(trained, out=out)
