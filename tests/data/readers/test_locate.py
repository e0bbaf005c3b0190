"""Which image a row means."""

import os

import pytest

from ccgan_tf import UserError
from ccgan_tf.data.readers.table import list_table


@pytest.fixture
def read(tmp_path):
    """Takes files and rows with spaces between them. Gives the files in the order of the labels."""
    root = tmp_path / "project"

    def read(files, rows, name="labels.csv", header="path,label"):
        for file in [*files.split(), name]:
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).write_text(file)
        lines = [row if "," in row else f"{row},c{n}" for n, row in enumerate(rows.split())]
        (root / name).write_text("\n".join([header, *lines]))
        entries = sorted(list_table(root / name), key=lambda entry: entry.labels)
        return " ".join(os.path.relpath(entry.path, root) for entry in entries)

    return read


@pytest.mark.parametrize(
    ("rows", "meant", "others"),
    [
        ("a b", "a.jpg b.PNG", "a.xml"),
        ("a b", "images/a.jpg images/b.png", "images/a.txt"),
        ("a.jpg b.jpg", "x/a.jpg y/z/b.jpg", "x/a.jpg.png.txt"),
        ("x/a x/b", "data/x/a.jpg data/x/b.jpg", "data/y/a.jpg"),
        ("007 7 1.0 1", "i/007.jpg i/7.jpg i/1.0.jpg i/1.jpg", ""),
        ("7 8.0", "i/007.jpg i/8.jpg", ""),
        ("1.jpg,cat 1.jpg,dog", "cat/1.jpg dog/1.jpg", ""),
        ("1 2 3", "all/1.jpg all/2.jpg all/3.jpg", "samples/1.jpg"),
        ("a.jpg b.jpg", "a.jpg b.jpg", "old/a.jpg old/b.jpg"),
        ("/gone/pets/x/1.jpg /gone/pets/y/1.jpg", "pets/x/1.jpg pets/y/1.jpg", ""),
        (r"C:\Users\me\i\a.jpg C:\Users\me\i\b.jpg", "i/a.jpg i/b.jpg", ""),
        ("/data/upload/1/0a1b2c3d-a.jpg /data/upload/1/9f8e7d6c-b.jpg", "i/a.jpg i/b.jpg", ""),
        ("/data/local-files/?d=i/%C3%A9.jpg", "i/é.jpg", ""),
    ],
)
def test_names_and_ids(read, rows, meant, others):
    assert read(f"{meant} {others}", rows) == meant


def test_the_split_or_the_files_name_chooses_the_folder(read):
    files = "train_images/1.jpg train_images/2.jpg test_images/1.jpg test_images/2.jpg"
    assert read(files, "1 2", "train.csv") == "train_images/1.jpg train_images/2.jpg"
    found = read(files, "1,a,train 1,b,test 2,c,val", header="id,label,split")
    assert found == "train_images/1.jpg test_images/1.jpg train_images/2.jpg"


@pytest.mark.parametrize("rows", ["images/a.jpg images/b.jpg", "a b"])
def test_a_label_file_in_a_folder_of_its_own(read, rows):
    assert read("images/a.jpg images/b.jpg", rows, "meta/x.csv") == "images/a.jpg images/b.jpg"


@pytest.mark.parametrize(
    ("files", "rows", "message"),
    [
        ("i/a.jpg i/a.png i/b.jpg", "a b", r"row 2: a may be .*a\.jpg or .*a\.png"),
        ("a.jpg a.png", "a", "row 2: a may be"),
        ("images/a.png masks/a.png", "a", "row 2: a may be"),
        ("i/1.png i/2.png m/1.png m/2.png m/3.png", "1 2 3", "row 4: there is no image 3"),
        ("train/1.jpg test/1.jpg test/2.jpg", "1 2", "row 3: there is no image 2"),
        ("a.jpg b.jpg old/c.jpg", "a.jpg b.jpg c.jpg", "row 4: there is no image"),
        ("test/1.jpg test/2.jpg", "1 2", "2 rows"),
        ("i/7.jpg", "007", "no image 007"),
        ("i/007.jpg", "007 7", "row 3: there is no image 7"),
        ("i/a.jpg", "/data/upload/1/0a1b2c3d-a.jpg /data/upload/1/9f8e7d6c-a.jpg", "2 rows"),
        ("i/a.png", "a.jpg", "no image a.jpg"),
        ("may/1.jpg", "/gone/june/1.jpg", "no image"),
        ("", " ".join(map(str, range(100))), r"100 rows(.*\n){6}  and 95 more$"),
    ],
)
def test_no_row_gets_another_image(read, files, rows, message):
    with pytest.raises(UserError, match=message):
        read(files, rows, "train.csv")


def test_a_link_to_itself_is_no_image(read, tmp_path):
    read("a.jpg", "a.jpg")
    (tmp_path / "project/b.jpg").symlink_to("b.jpg")
    with pytest.raises(UserError, match=r"no image b\.jpg"):
        read("a.jpg", "a.jpg b.jpg b.jpg/c.jpg")


PREDICTED = "path,label,confidence"


@pytest.mark.parametrize("name", ["p.csv", "out/p.csv", "runs/mine/p.csv"])
def test_predictions_start_where_predict_ran(read, name):
    assert read("new/a.jpg b.jpg", "new/a.jpg ./b.jpg", name, PREDICTED) == "new/a.jpg b.jpg"


def test_predictions_outside_that_folder_are_read_from_it(read, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="folder in which predict ran"):
        read("work/a.jpg out/old/a.jpg", "a.jpg", "out/p.csv", PREDICTED)
    monkeypatch.chdir(tmp_path / "project/work")
    assert read("", "a.jpg", "out/p.csv", PREDICTED) == "work/a.jpg"


def test_predictions_that_fit_two_folders_are_refused(read):
    with pytest.raises(UserError, match=r"may be .*out/new/a\.jpg or .*project/new/a\.jpg"):
        read("new/a.jpg out/new/a.jpg", "new/a.jpg", "out/p.csv", PREDICTED)
