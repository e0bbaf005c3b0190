"""Label files, as people and spreadsheets save them."""

import unicodedata

import pytest
from helpers import load, sizes, write_classes
from hypothesis import given
from hypothesis import strategies as st

from ccgan_tf import UserError
from ccgan_tf.data.entries import tidy
from ccgan_tf.data.readers import table
from ccgan_tf.data.readers.labels import labels_in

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


@pytest.mark.parametrize(
    "more", ["photos/0.jpg,dog\n", "photos/0.jpg, dog | café\n", 'photos/0.jpg,"dog, café"\n']
)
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
        (CLEAN.replace("label", "kind"), "no label column, only path, kind"),
        (CLEAN.replace("path,label\n", ""), "no header row"),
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


@given(st.lists(st.text("=+-@|a1 é", min_size=1).map(tidy).filter(bool), min_size=1, max_size=3))
def test_label_cells_are_never_formulas_and_read_back(labels):
    cell = table.label_cell(labels)
    assert cell[0] not in "=+-@"
    assert labels_in(cell) == labels
