"""Encodings, workbooks and quotes."""

import pytest
import xlsxwriter

from ccgan_tf import UserError
from ccgan_tf.data.readers.sheet import read_sheet
from ccgan_tf.data.readers.table import list_table


@pytest.mark.parametrize(
    ("encoding", "mark"),
    [("cp1252", "")]
    + [(e, m) for e in ("utf-8", "utf-16-le", "utf-16-be") for m in ("", "\ufeff")],
)
@pytest.mark.parametrize("name", ["épervier", "œuf", "Größe", "ÄÖÜß", "¿niño?", "5€", "à"])
def test_short_files_in_excels_encodings(tmp_path, encoding, mark, name):
    (tmp_path / "x.csv").write_bytes(f"{mark}path;label\r\na.jpg;{name}\r\n".encode(encoding))
    assert read_sheet(tmp_path / "x.csv").rows == {2: ["a.jpg", name]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_first_accent_far_into_the_file(tmp_path, encoding):
    text = "path,label\n" + "images/00001.jpg,dog\n" * 20_000 + "a.jpg,héron\n"
    (tmp_path / "x.csv").write_bytes(text.encode(encoding))
    assert read_sheet(tmp_path / "x.csv").column(1)[-1] == "héron"


def test_a_workbook(tmp_path):
    for name in "007.jpg", "8.jpg", "9.jpg":
        (tmp_path / name).touch()
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        book.add_worksheet("Notes").write_row("A1", ["Name", "Ann"])
        sheet = book.add_worksheet()
        sheet.write("B1", "My labels")
        sheet.write_column("B3", ["ID", 7, 8, "9.jpg"])
        sheet.write_column("C3", ["Class", 1])
        sheet.merge_range("C5:C6", "héron", book.add_format())
    assert list(read_sheet(tmp_path / "x.xlsx").rows) == [4, 5, 6]
    assert [e.labels for e in list_table(tmp_path / "x.xlsx")] == [("1",), ("héron",), ("héron",)]


def test_two_sheets_of_labels_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        for name in "May", "June":
            book.add_worksheet(name).write_row("A1", ["path", "label"])
    with pytest.raises(UserError, match="sheets May, June"):
        read_sheet(tmp_path / "x.xlsx")


@pytest.mark.parametrize("name", ["x.xlsx", "x.csv"])
@pytest.mark.parametrize("data", [b"", b"PK\3\4" + bytes(range(256))])
def test_a_file_that_is_no_table_gets_a_message(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=name):
        read_sheet(tmp_path / name)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    for name in "abc":
        (tmp_path / f"images/{name}.jpg").touch()

    def read(text):
        (tmp_path / "x.csv").write_text(text)
        return list_table(tmp_path / "x.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        'path,label,notes\na.jpg,x,"5 inch\nb.jpg,y,\nc.jpg,y,about 7"\n',
        'path,label,notes\na.jpg,x,"5 inch\nb.jpg,y\n',
        'id,label,notes\na,x,"5 inch\nb,y,\nc,y,\n',
        'notes,path,label\n"5 inch,a.jpg,x\n7",b.jpg,y\n',
        'path,label,notes\na.jpg,x,"5 inch\n' + "b.jpg,y,\n" * 20_000,
        'Title\npath,label,"notes\na.jpg,x,\n',
    ],
    ids=range(6),
)
def test_an_open_quote_names_its_row(read, text):
    with pytest.raises(UserError, match=r"row 2\b.*lose its quotes"):
        read(text)


def test_a_note_may_have_several_lines(read):
    text = 'path,label,notes\na.jpg,x,"dark,\nsoft, small, like\nb.jpg"\nb.jpg,y,7"\n'
    assert [entry.labels for entry in read(text)] == [("x",), ("y",)]
