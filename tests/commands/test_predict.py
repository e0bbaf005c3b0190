import csv
import shutil

import pytest

import ccgan_tf
from ccgan_tf import UserError


def test_predict_lists_unreadable_files_and_writes_text_cells(
    trained, photos, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(photos / "=1+1/0.jpg", "=cmd.jpg")
    (tmp_path / "empty.jpg").touch()
    predictions = ccgan_tf.predict(
        trained, "empty.jpg", "=cmd.jpg", photos / "plain", out="out.csv"
    )
    assert len(predictions) == 16
    assert "empty.jpg: empty file" in capsys.readouterr().err
    with open("out.csv", encoding="utf-8-sig") as file:
        header, first, *_ = csv.reader(file)
    assert header == ["path", "label", "confidence"]
    assert first[:2] == ["./=cmd.jpg", "'=1+1"]
    assert float(first[2]) == pytest.approx(predictions[0].probabilities.max(), abs=1e-6)
    with pytest.raises(UserError, match="empty file"):
        ccgan_tf.predict(trained, "empty.jpg")
    assert len(ccgan_tf.predict(trained, "=cmd.jpg", out="out.csv")) == 1
    (tmp_path / "labels.csv").write_text("path,label\n")
    with pytest.raises(UserError, match="--overwrite"):
        ccgan_tf.predict(trained, "=cmd.jpg", out="labels.csv")
