"""Decides which columns of a sheet hold the paths, the labels and the splits."""

import dataclasses

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.data import names
from ccgan_tf.data.entries import name_key, tidy
from ccgan_tf.data.readers.labels import whole_number
from ccgan_tf.data.readers.sheet import Sheet


def is_predictions(sheet: Sheet) -> bool:
    return {"path", "confidence"} <= set(map(name_key, sheet.header))


def is_suggestions(sheet: Sheet) -> bool:
    return {"path", "guess"} <= set(map(name_key, sheet.header))


def path_column(sheet: Sheet) -> int:
    """The column called path, else the one with names of images, else the one with ids."""
    if exact := _called(sheet, "path"):
        return exact[0]
    usual, ids = _usual(sheet, "path column"), _usual(sheet, "id column")
    files = [n for n in range(len(sheet.header)) if _mostly_images(sheet.column(n))]
    image_ids = [n for n in ids if name_key(sheet.header[n]) not in ("id", "name", "no", "number")]
    found = [n for n in files if n in usual + ids] or files or usual or image_ids or ids
    if not found:
        raise _no_column(sheet, "path", "names the images")
    # A file name and a path may stand side by side, for the same images.
    longest = max(found, key=lambda n: sum(map(len, sheet.column(n))))
    for other in found:
        if not all(map(str.endswith, sheet.column(longest), sheet.column(other))):
            raise _several(sheet, found, "path")
    return longest


def label_column(sheet: Sheet, path: int) -> int | None:
    """The column called label, else the one with a usual name. None if there is neither."""
    if exact := _called(sheet, "label") or _usual(sheet, "exact column"):
        return exact[0]
    found = [n for n in _usual(sheet, "label column") if n != path and any(sheet.column(n))]
    others = [n for n, name in enumerate(sheet.header) if name and n != path]
    if not found and len(others) == 1 and not _flag_columns(sheet):
        # The y of a formula, or one question with yes and no for answers, such as has_cactus.
        is_label = name_key(sheet.header[others[0]]) == "y" or _ticks(sheet, others[0])
        return others[0] if is_label else None
    if len(found) < 2:
        return found[0] if found else None
    # Names and numbers may stand side by side, for the same classes.
    columns = [sheet.column(n) for n in found]
    if any(len(set(cells)) != len(set(zip(*columns, strict=True))) for cells in columns):
        raise _several(sheet, found, "label")
    return min(found, key=lambda n: all(cell.isdigit() for cell in sheet.column(n) if cell))


def without_filler(sheet: Sheet, path: int, label: int | None) -> Sheet:
    """Drops repeated headers, and rows with neither a path nor a label."""
    used = [path] if label is None else [path, label]
    header = [name_key(sheet.header[n]) for n in used]
    rows = {
        number: cells
        for number, cells in sheet.rows.items()
        if any(cells[n] for n in used) or (label is None and any(map(_truth, cells)))
        if [name_key(cells[n]) for n in used] != header
    }
    return dataclasses.replace(sheet, rows=rows)


def ticked_classes(sheet: Sheet, path: int) -> tuple[list[list[str]], list[int]]:
    """Each row's classes in a sheet with a column of 0 and 1 for each, and those columns."""
    others = [n for n, name in enumerate(sheet.header) if name and n != path]
    ticks = {n: found for n in others if (found := _ticks(sheet, n))}
    flags = _flag_columns(sheet)
    if not any(n not in flags for n in ticks if sheet.header[n].lower().startswith("is_")):
        ticks = {
            n: found for n, found in ticks.items() if n not in flags
        }  # Unlike is_bus, is_train.
    if len(ticks) < 2:
        raise _no_column(sheet, "label", "has the classes")
    if any(sum(row) != 1 for row in zip(*ticks.values(), strict=True)):
        _check_no_rival(sheet, [n for n in others if n not in ticks and n not in flags])
    headers = [tidy(sheet.header[n]) for n in ticks]
    classes = [name for name in headers if not names.means_unlabeled(name, headers)]
    console.say(f"{sheet.file}: these columns are read as classes: {', '.join(classes)}.")
    rows = [
        [name for name, tick in zip(headers, row, strict=True) if tick and name in classes]
        for row in zip(*ticks.values(), strict=True)
    ]
    return rows, list(ticks)


def _check_no_rival(sheet: Sheet, columns: list[int]) -> None:
    """Columns of yes and no may be mere notes, beside one with a few names that recur."""
    for n in columns:
        names_in = {cell for cell in sheet.column(n) if cell[:1].isalpha()}
        if 1 < len(names_in) <= len(sheet.rows) / 2 and not _holds_splits(sheet, n):
            raise UserError(
                f"{sheet.file} may have its classes in {sheet.header[n]}, or in the columns of 0 "
                "and 1: call that column label, or remove it."
            )


def check_no_row_of_zeros(sheet: Sheet, ticked: list[int], splits: list[str]) -> None:
    """Such a row may show none of the classes, or may not have been looked at."""
    for (number, cells), split in zip(sheet.rows.items(), splits, strict=True):
        is_zero = all(cells[n] and _truth(cells[n]) is False for n in ticked)
        if is_zero and names.split_named(split) != "unlabeled":
            raise UserError(
                f"{sheet.file}, row {number}, has none of the classes. If such images are a class, "
                "add a column for it; if they are unlabeled, empty their cells."
            )


def _ticks(sheet: Sheet, column: int) -> list[bool] | None:
    """The column as yes and no, if it is one of those."""
    cells = sheet.column(column)
    truth = {cell: _truth(cell) for cell in set(cells)}
    if {whole_number(cell) for cell in truth} - {""} == {"-1", "1"}:
        return [cell.startswith("1") for cell in cells]
    odd = [(n, cell) for n, cell in zip(sheet.rows, cells, strict=True) if truth[cell] is None]
    if not odd:
        return [bool(truth[cell]) for cell in cells] if any(cells) else None
    if len(odd) < sum(map(bool, cells)) / 2:
        raise UserError(
            f"{sheet.file}, row {odd[0][0]}, has {odd[0][1]!r} in the column "
            f"{sheet.header[column]}: write 0 or 1, or remove the column if it is no class."
        )
    return None


def _truth(cell: str) -> bool | None:
    cell = whole_number(cell.replace(",", "."))
    if not cell.isalnum():
        return None if cell.strip("-") else False
    if names.is_usual("yes", cell):
        return True
    return False if names.is_usual("no", cell) or cell.casefold() in names.PLACEHOLDERS else None


def split_cells(sheet: Sheet, taken: list[int]) -> list[str]:
    """Each row's split as it is written, from the columns not `taken`. Empty where it has none."""
    if exact := _called(sheet, "split"):
        return sheet.column(exact[0])
    free = [n for n in range(len(sheet.header)) if n not in taken]
    found = {n: sheet.column(n) for n in free if _holds_splits(sheet, n)}
    for n in free:
        _check_not_a_coded_split(sheet, n, has_splits=bool(found))
    if flags := {n: split for n, split in _flag_columns(sheet).items() if n in free}:
        found[min(flags)] = _flagged_splits(sheet, flags)
    found = {n: cells for n, cells in found.items() if len(set(cells)) > 1}
    readings = {tuple(names.split_named(cell or "train") for cell in c) for c in found.values()}
    if len(readings) > 1:
        raise _several(sheet, sorted(found), "split")
    return next(iter(found.values()), [""] * len(sheet.rows))


def _check_not_a_coded_split(sheet: Sheet, column: int, has_splits: bool) -> None:
    header, cells = sheet.header[column], set(sheet.column(column))
    numbered = names.is_usual("split column", header) and cells <= {*"0123"}
    ticked = names.split_named(header) in ("val", "test") and None not in map(_truth, cells)
    if (numbered or ticked) and len(cells) > 1 and not has_splits:
        raise UserError(
            f"{sheet.file} may hold images out by its column {header}. If so, call it split and "
            "write train, val or test in it; if not, rename it."
        )


def _holds_splits(sheet: Sheet, column: int) -> bool:
    """Goes by the cells: a `type` may be train or test, but also train or bus."""
    cells, header = sheet.column(column), sheet.header[column]
    splits = {names.split_named(cell) for cell in set(cells) if cell}
    known = splits - {None}
    if not names.is_usual("split column", header):
        is_likely = splits == known or names.is_usual("split or other column", header)
        return is_likely and "train" in known and len(known) > 1
    starts = {cell[:3].casefold() for cell in cells}
    if len(known) > 1 or ("train" in known and starts & {"tes", "val"}):
        return True
    if splits == known and "" in cells and known - {"train"}:
        return True
    return "train" in known and sum(names.split_named(c) == "train" for c in cells) > len(cells) / 2


def _flag_columns(sheet: Sheet) -> dict[int, str]:
    """The columns of yes and no that are called is_valid or the like, with their splits."""
    splits = {
        n: names.split_named(sheet.header[n].strip()[2:]) for n in _usual(sheet, "flag column")
    }
    return {n: split for n, split in splits.items() if split and _ticks(sheet, n)}


def _flagged_splits(sheet: Sheet, flags: dict[int, str]) -> list[str]:
    rest = "test" if "train" in flags.values() else "train"
    rows = zip(*(_ticks(sheet, n) or [] for n in flags), strict=True)
    return [
        " and ".join(split for split, tick in zip(flags.values(), row, strict=True) if tick) or rest
        for row in rows
    ]


def _called(sheet: Sheet, name: str) -> list[int]:
    found = [n for n, cell in enumerate(sheet.header) if name_key(cell) == name]
    if len(found) > 1:
        raise UserError(f"{sheet.file} has two columns called {name}: rename one.")
    return found


def _usual(sheet: Sheet, kind: str) -> list[int]:
    return [n for n, cell in enumerate(sheet.header) if names.is_usual(kind, cell)]


def _mostly_images(cells: list[str]) -> bool:
    return sum(map(names.has_image_suffix, cells)) > len(cells) / 2


def _no_column(sheet: Sheet, name: str, job: str) -> UserError:
    return UserError(
        f"{sheet.file} has no {name} column, only {', '.join(filter(None, sheet.header))[:200]}: "
        f"call the one that {job} {name}."
    )


def _several(sheet: Sheet, columns: list[int], name: str) -> UserError:
    listed = " and ".join(sheet.header[n] for n in columns)
    return UserError(
        f"{sheet.file} has the columns {listed}, which differ: call the one that is meant {name}."
    )
