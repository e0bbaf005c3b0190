"""The header and the cells of a CSV file or a workbook."""

import csv
import dataclasses
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

import chardet
import python_calamine

from ccgan_tf.base.errors import UserError
from ccgan_tf.data import names
from ccgan_tf.data.entries import name_key

# Among all the encodings that chardet knows, a short file fits too many.
_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"
_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"
_HEADER_WITHIN = 200  # Rows.


@dataclasses.dataclass(frozen=True)
class Sheet:
    file: Path
    header: list[str]
    rows: dict[int, list[str]]  # By the number that a spreadsheet shows; as wide as the header.
    delimiter: str | None

    def column(self, index: int) -> list[str]:
        return [cells[index] for cells in self.rows.values()]


def read_sheet(file: Path) -> Sheet:
    try:
        return _from_workbook(file) if file.suffix.lower() in _WORKBOOKS else _from_text(file)
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror or error}. Check it.") from error
    except (UnicodeDecodeError, python_calamine.CalamineError) as error:
        raise UserError(f'Cannot read {file} ({error}): save it as "CSV UTF-8".') from error


def _from_text(file: Path) -> Sheet:
    data = file.read_bytes()
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    text = data.decode(found["encoding"] or "utf-8")
    starts = {d: list(itertools.islice(_records(file, text, d), _HEADER_WITHIN)) for d in ",;\t"}
    delimiter = max(starts, key=lambda delimiter: _find_header(starts[delimiter])[0])
    return _under_header(file, list(_records(file, text, delimiter)), delimiter)


def _records(file: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    for number in itertools.count(1):
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise UserError(f"{file}, row {number}: {error}. Close its quotes.") from error
        if cells is None:
            return
        yield [cell.strip() for cell in cells]


def _from_workbook(file: Path) -> Sheet:
    merges = file.suffix.lower() != ".ods"
    with python_calamine.CalamineWorkbook.from_path(file) as book:
        sheets = {
            about.name: _cells(book.get_sheet_by_name(about.name, load_merged_cells=merges), merges)
            for about in book.sheets_metadata
            if about.visible == python_calamine.SheetVisibleEnum.Visible
            and about.typ == python_calamine.SheetTypeEnum.WorkSheet
        }
    sureness = {name: min(_find_header(rows)[0][0], 2) for name, rows in sheets.items()}
    best = [name for name in sheets if 0 < sureness[name] == max(sureness.values())]
    if len(best) > 1:
        raise UserError(
            f"{file} has labels on the sheets {', '.join(best)}: join them in one, with a split "
            "column if they are splits, or hide those that are not meant."
        )
    return _under_header(file, sheets[best[0]] if best else next(iter(sheets.values()), []), None)


def _cells(sheet: python_calamine.CalamineSheet, knows_merges: bool) -> list[list[str]]:
    """The cells as text. One that is merged over several rows counts for each."""
    rows = [
        [str(int(v) if isinstance(v, float) and v.is_integer() else v).strip() for v in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    for (top, left), (bottom, _) in (knows_merges and sheet.merged_cell_ranges) or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _find_header(rows: list[list[str]]) -> tuple[tuple[int, int], int]:
    """How much the likeliest row looks like a header (0 for not at all), and its index."""
    rows = rows[:_HEADER_WITHIN]
    has_image = (any(map(names.has_image_suffix, cells)) for cells in rows)
    first_image = next(itertools.compress(itertools.count(), has_image), len(rows))

    def likeness(index: int) -> tuple[int, int]:
        cells = rows[index]
        keys = {name_key(cell) for cell in cells}
        paths = any(names.is_usual(f"{kind} column", c) for kind in ("path", "id") for c in cells)
        labels = any(names.is_usual("label column", cell) for cell in cells)
        if {"path", "label"} <= keys:
            return 3, 0
        if paths and labels:
            return 2, 0
        tops_images = index + 1 == first_image < len(rows)
        if index < first_image and len(cells) > 1 and (paths or labels or tops_images):
            return 1, len(keys - {""})
        return 0, 0

    return max(
        ((likeness(n), n) for n in range(len(rows))), key=lambda x: x[0], default=((0, 0), 0)
    )


def _under_header(file: Path, rows: list[list[str]], delimiter: str | None) -> Sheet:
    (sureness, _), index = _find_header(rows)
    if not sureness:
        start = (delimiter or ",").join(next(filter(any, rows), []))[:60]
        raise UserError(
            f"{file} has no header row with columns called path and label (it starts with "
            f"{start!r}): rename the columns, or add that row."
        )
    header, body = rows[index], {}
    if delimiter and any("\n" in cell and delimiter in cell.partition("\n")[2] for cell in header):
        raise UserError(f"{file}, row {index + 1}, runs over several lines: close its quotes.")
    for number, cells in enumerate(rows[index + 1 :], index + 2):
        if any(cells[len(header) :]):
            raise UserError(
                f"{file}, row {number}, has more cells than the header: "
                "quote a path that holds the separator, and write several labels as a|b."
            )
        if any(cells):
            body[number] = (cells + [""] * len(header))[: len(header)]
    return Sheet(file, header, body, delimiter)
