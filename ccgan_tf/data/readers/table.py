"""Reads paths and labels as spreadsheets save them, and writes cells that they show as text."""

import csv
import functools
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.data.entries import SPLIT_NAMES, Entry, name_key, tidy

_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_COLUMNS = ("path", "label", "split")


def path_cell(path: str) -> str:
    return f"./{path}" if path.lstrip(" ").startswith(_FORMULA) else path


def label_cell(labels: Iterable[str]) -> str:
    text = "|".join(label.replace("|", r"\|") for label in labels)
    return f"'{text}" if text.startswith(_FORMULA) else text


def _labels(cell: str) -> list[str]:
    cell = cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell
    names = (tidy(part.replace(r"\|", "|")) for part in re.split(r"(?<!\\)\|", cell))
    return [name for name in names if name]


def list_table(file: Path) -> list[Entry]:
    """One entry an image, with the labels of all its rows."""
    entries: dict[str, Entry] = {}
    faults, locate = [], _locator(file.parent.resolve())
    for number, row in _rows(file):
        path = locate(row["path"])
        written = name_key(row.get("split", "")) or "train"
        split = SPLIT_NAMES.get(written, "").replace("unlabeled", "train")
        if path is None:
            cause = f"there is no image {row['path']}" if row["path"] else "the path is empty"
            faults.append(f"row {number}: {cause}")
        elif not split:
            faults.append(
                f"row {number}: the split {written!r} is not train, val, test or unlabeled"
            )
        elif (earlier := entries.get(path, Entry(path, (), split))).split != split:
            faults.append(f"row {number}: {row['path']} is in both {earlier.split} and {split}")
        else:
            entries[path] = Entry(path, (*earlier.labels, *_labels(row["label"])), split)
    if faults:
        heading = f"{file} has rows to correct or remove (paths are relative to the file):"
        raise UserError(console.listing(heading, faults))
    labels = {name_key(label) for entry in entries.values() for label in entry.labels}
    for label in sorted(labels):
        parts = [name_key(part) for part in re.split("[,;]", label)]
        if len(parts) > 1 and labels.issuperset(parts):
            raise UserError(
                f"{file} has the label {label!r}: for several, write {'|'.join(parts)}."
            )
    return [entries[path] for path in sorted(entries)]


def _rows(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the header, numbered as a spreadsheet shows them."""
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f'{file} is not UTF-8 text: save it as "CSV UTF-8".') from error
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = enumerate([[cell.strip() for cell in row] for row in reader], 1)
        except csv.Error as error:
            raise UserError(
                f"{file}, line {reader.line_num}: {error}. Check its quotes."
            ) from error
        for _, cells in rows:
            header = [name_key(cell) for cell in cells]
            if "path" in header and "label" in header:
                yield from _under_header(file, header, rows)
                return
    start = text.lstrip().partition("\n")[0][:60]
    raise UserError(
        f"{file} has no header row with columns called path and label (it starts with {start!r}): "
        "rename the columns, or add that row."
    )


def _under_header(
    file: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, dict[str, str]]]:
    for name in _COLUMNS:
        if header.count(name) > 1:
            raise UserError(f"{file} has two columns called {name}: rename one.")
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise UserError(
                f"{file}, row {number}, has more cells than the header: "
                "quote a path that holds the separator, and write several labels as a|b."
            )
        row = dict(zip(header, cells + [""] * len(header), strict=False))
        if "\n" in row["path"] + row["label"]:
            raise UserError(f"{file}, row {number}, runs over several lines: close its quotes.")
        repeats_header = name_key(row["path"]) == "path" and name_key(row["label"]) == "label"
        if (row["path"] or row["label"]) and not repeats_header:
            yield number, row


def _locator(base: Path) -> Callable[[str], str | None]:
    """Finds files as Windows and macOS do: with either slash, in any case and form of accents."""

    @functools.cache
    def children(folder: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in os.listdir(folder or ".") if os.path.isdir(folder or ".") else []:
            found.setdefault(name_key(name), []).append(os.path.join(folder, name))
        return found

    def find(path: str) -> str | None:
        folder, name = os.path.split(path)
        if not name or os.path.exists(path):
            return path
        parent = find(folder)
        matches = [] if parent is None else children(parent).get(name_key(name), [])
        return matches[0] if len(matches) == 1 else None

    def locate(written: str) -> str | None:
        path = find(os.path.normpath(os.path.join(base, written.replace("\\", "/"))))
        return path if path and os.path.isfile(path) else None

    return locate
