"""What a folder or a CSV file says about one image, and the names used in it."""

import collections
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ccgan_tf.base.errors import UserError


class Entry(NamedTuple):
    path: str
    labels: tuple[str, ...] = ()
    split: str = "train"


def tidy(name: str) -> str:
    """One form for accents and spaces, however the name was typed."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def name_key(name: str) -> str:
    """Names with the same key are the same name."""
    return tidy(name).casefold()


def class_key(name: str) -> str:
    """The same for classes, where pandas' 1.0 is 1."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name_key(name))


def class_names(labels: Iterable[str]) -> list[str]:
    """The distinct classes in alphabetical order, each in its most common spelling."""
    counts = collections.Counter(labels)
    rarest_first = sorted(counts, key=lambda name: (counts[name], name))
    spelling = {class_key(name): tidy(name) for name in rarest_first}
    for name in spelling.values():
        if any(unicodedata.category(letter) in ("Cs", "Cc") for letter in name):
            raise UserError(f"The class name {name!r} is not plain text: rename it.")
    return [spelling[key] for key in sorted(spelling)]
