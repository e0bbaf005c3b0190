"""Label cells to class names and back. What one cell means often shows only in the others."""

import ast
import collections
import contextlib
import json
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from ccgan_tf.base import console
from ccgan_tf.base.errors import UserError
from ccgan_tf.data import names
from ccgan_tf.data.entries import name_key, tidy

FORMULA = ("=", "+", "-", "@", "\t", "\r")
_QUOTED = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_COMMA, _SPACE = r"\s*[,;]\s*", " "

Labels = dict[str, list[str]]  # By the text of the cell.


def label_cell(labels: Iterable[str]) -> str:
    text = "|".join(label.replace("|", r"\|") for label in labels)
    return f"'{text}" if text.startswith(FORMULA) else text


def labels_in(cell: str) -> list[str]:
    """The inverse of `label_cell`."""
    cell = cell[1:] if _is_escaped(cell) else cell
    found = (tidy(part.replace(r"\|", "|")) for part in re.split(r"(?<!\\)\|", cell))
    return [name for name in found if name]


def _is_escaped(cell: str) -> bool:
    return cell.startswith("'") and cell[1:].startswith(FORMULA)


class LabelColumn:
    """Reads a column's cells together. `ours` says that this program first wrote them."""

    def __init__(self, file: Path, header: str, ours: bool) -> None:
        self._file, self._header, self._ours = file, header, ours
        self._rows: Mapping[str, int] = {}

    def read(self, rows: Mapping[str, int], folders: Collection[str]) -> Labels:
        """`rows` has the first row of each distinct cell.

        `folders` has the cells that are also the name of their image's folder, and so are classes.
        """
        self._rows = rows
        labels = {cell: labels_in(cell) for cell in rows}
        if names.is_usual("exact column", self._header):
            return labels
        lists = self._lists()
        plain = [cell for cell in rows if cell not in lists and len(labels[cell]) == 1]
        labels |= lists
        marked = any(len(found) > 1 for found in labels.values())
        tags = self._comma_tags(labels, [cell for cell in plain if cell not in folders])
        if not (tags or marked or self._ours):
            tags = self._space_tags(labels, [cell for cell in plain if cell not in folders])
        if tags:
            example = next(iter(tags))
            console.say(f"{self._file}: {example!r} is read as {'|'.join(tags[example])}.")
        labels = _with_whole_numbers(labels | tags)
        sure = {name for c in rows if c in folders or _is_escaped(c) for name in labels[c]}
        missing = self._placeholders(labels, sure)
        if missing:
            console.say(f"{self._file}: read as no label: {', '.join(sorted(missing))}.")
        return {cell: [x for x in found if x not in missing] for cell, found in labels.items()}

    def _lists(self) -> Labels:
        """The cells that are written as a list or as JSON."""
        bare = all(cell[0] == "[" for cell in self._rows if cell and not _looks_missing(cell))
        lists = {}
        for cell in self._rows:
            try:
                found = _parse_list(cell, bare)
            except ValueError as error:
                raise UserError(
                    f"{self._file}, row {self._rows[cell]}: the classes in {cell[:60]!r} are not "
                    "clear. Write their names as a|b."
                ) from error
            if found is not None:
                lists[cell] = [name for name in map(tidy, found) if name]
        vectors = [[re.sub(r"\.0*$", "", x) for x in found] for found in lists.values() if found]
        lengths, values = {len(v) for v in vectors}, {x for v in vectors for x in v}
        if len(vectors) > 1 and len(lengths) == 1 and lengths != {1} and values == {"0", "1"}:
            # One-hot: the classes are the positions.
            return {c: [str(k) for k, x in enumerate(v) if float(x)] for c, v in lists.items()}
        return lists

    def _comma_tags(self, labels: Labels, plain: list[str]) -> Labels:
        """Splits "rust, scab" beside "rust" and "scab", and leaves "Smith, John"."""
        parts = _Parts(labels, plain, _COMMA)
        if not parts.compounds or names.is_usual("tags column", self._header):
            return parts.compounds
        mixes = len(parts.moving) >= len(parts.uses) / 3 and not self._ours
        if not (parts.combinations or mixes):
            return {}
        decimals = all(re.fullmatch(r"-?\d+,\d+", cell) for cell in parts.compounds)
        if names.is_usual("plural column", self._header):
            return parts.compounds
        if parts.combinations and not (parts.isolated or (decimals and parts.incomplete)):
            return parts.compounds
        raise self._one_or_several(next(iter(parts.isolated or parts.compounds)))

    def _space_tags(self, labels: Labels, plain: list[str]) -> Labels:
        """Splits "rust scab" where such words combine freely, and leaves "red fox"."""
        parts = _Parts(labels, plain, _SPACE)
        count = len(parts.compounds)
        if not count:
            return {}
        if names.is_usual("tags column", self._header) and (parts.free or parts.combinations):
            return parts.compounds
        dense = count >= max(3, len(parts.uses))
        mixes = dense and len(parts.free) >= len(parts.uses) / 3
        if len(parts.combinations) < count / 2 and not mixes:
            return {}
        numbers = all(word.isdigit() for word in parts.uses)
        plural = names.is_usual("plural column", self._header) and count > 1
        if numbers or plural or (dense and not parts.incomplete):
            return parts.compounds
        raise self._one_or_several(next(iter(parts.combinations or parts.compounds)))

    def _one_or_several(self, cell: str) -> UserError:
        return UserError(
            f"{self._file}, row {self._rows[cell]}: {cell!r} may be one class or several. For "
            "several, call the column tags or write a|b; for one, call the column exact_label."
        )

    def _placeholders(self, labels: Labels, sure: set[str]) -> set[str]:
        """The names that stand for no label."""
        rows = {name: self._rows[cell] for cell in reversed(labels) for name in labels[cell]}
        classes = [name for name in rows if not _looks_missing(name)]
        missing = set()
        for name in filter(_looks_missing, rows):
            if names.split_named(name) == "unlabeled":
                is_class: bool | None = not names.means_unlabeled(name, classes)
            else:
                is_class = name in sure or _fits_in(name, classes, self._ours)
            if is_class is None:
                raise UserError(
                    f"{self._file}, row {rows[name]}: {name!r} may be a class, or mean no label. "
                    "For no label, empty those cells; for a class, call the column exact_label."
                )
            if not is_class:
                missing.add(name)
        return missing


class _Parts:
    """How the parts of the `plain` cells recur in the column, if `separator` divides them."""

    def __init__(self, labels: Labels, plain: list[str], separator: str) -> None:
        split = {c: [part for part in re.split(separator, labels[c][0]) if part] for c in plain}
        self.compounds = {cell: parts for cell, parts in split.items() if len(parts) > 1}
        keys = {cell: list(map(name_key, parts)) for cell, parts in self.compounds.items()}
        alone = {name_key(x) for cell, found in labels.items() if cell not in keys for x in found}
        distinct = set(map(tuple, keys.values()))
        self.uses = collections.Counter(key for parts in distinct for key in set(parts))
        first, later = {p[0] for p in distinct}, {key for p in distinct for key in p[1:]}
        last, earlier = {p[-1] for p in distinct}, {key for p in distinct for key in p[:-1]}
        # Parts that stand alone or change places, and those that are neither adjective nor noun.
        self.moving = (first & later) | (alone & set(self.uses))
        self.free = earlier & (last | alone)
        # Compounds of which all parts stand alone, of which some do not, and of which none recurs.
        self.combinations = [cell for cell in keys if alone.issuperset(keys[cell])]
        self.incomplete = len(self.combinations) < len(keys)
        self.isolated = [
            cell for cell in keys if all(self.uses[k] == 1 and k not in alone for k in keys[cell])
        ]


def _parse_list(cell: str, bare: bool) -> list[str] | None:
    """The names in a list, or None if the cell is none. `bare` allows `[cat]`, without quotes."""
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return None
    inner = cell[1:-1].strip()
    if re.fullmatch(rf"(?:{_QUOTED}[,\s]*)+", inner):  # NumPy writes no commas.
        return [name[1:-1] for name in re.findall(_QUOTED, inner)]
    if cell[0] == "[" and re.fullmatch(r"[\d.,\s-]*", inner):
        return inner.replace(",", " ").split()
    if cell[0] != "(":
        for parse in json.loads, ast.literal_eval:
            parsed = None
            with contextlib.suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                parsed = parse(cell)
            if parsed is not None:
                return _names_in(parsed)
    return inner.split(",") if cell[0] == "[" and (bare or "," in inner) else None


def _names_in(value: object) -> list[str]:
    """The names in lists, in {"cat": 1, "dog": 0}, and in Label Studio's {"choices": [...]}."""
    if isinstance(value, list | tuple | set):
        return [name for item in value for name in _names_in(item)]
    if not isinstance(value, dict):
        return [] if value is None else [str(value)]
    keys = [key for key in value if names.is_usual("label column", str(key))]
    if len(keys) == 1:
        return _names_in(value[keys[0]])
    if all(tick in (0, 1) for tick in value.values()):
        return [str(name) for name, tick in value.items() if tick]
    raise ValueError(value)


def whole_number(cell: str) -> str:
    """1 for pandas' 1.0 and NumPy's 1.000e+00. Other cells, such as 007 or 1.10, stay the same."""
    if re.fullmatch(r"-?\d(\.\d+)?[eE]\+0\d", cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", cell.replace("\u2212", "-"))


def _with_whole_numbers(labels: Labels) -> Labels:
    """Writes 1.0 as 1, if some number is spelled in two ways. 1.1 and 1.10 stay apart."""
    distinct = {name for found in labels.values() for name in found}
    whole = {name: whole_number(name) for name in distinct}
    if len(set(whole.values())) == len(whole):
        return labels
    return {cell: [whole[name] for name in found] for cell, found in labels.items()}


def _looks_missing(name: str) -> bool:
    is_mark = whole_number(name).casefold() in names.PLACEHOLDERS
    return is_mark or names.split_named(name) == "unlabeled"


def _fits_in(name: str, classes: list[str], ours: bool) -> bool | None:
    """Whether what looks like a placeholder is one of a kind with the classes. None if unclear."""
    if whole_number(name) == "-1":
        spelled = map(whole_number, classes)
        numbers = {float(x) for x in spelled if re.fullmatch(r"[+-]?\d+(\.\d+)?", x)}
        if len(numbers) < len(classes) or not numbers:
            return False
        if numbers == {0, 1}:
            return None  # Three grades, or scikit-learn's mark for no label.
        return len(numbers) == 1 or min(numbers) < 0
    if not name.isalpha():
        return not names.words(name) and not all(map(names.words, classes))  # "-" beside "+".
    codes = [x for x in classes if x.isalpha() and len(x) > 1 and (x.isupper() or len(x) == 2)]
    if len(name) == 2 and codes and all(len(x) <= 2 for x in classes):  # NA beside EU; Na and K.
        return True
    among_codes = len(name) == 2 and any(len(code) <= 5 for code in codes if code.isupper())
    return None if ours or among_codes or name == "Na" else False
