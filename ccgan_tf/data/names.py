"""The names that people give to splits, columns, missing labels and files. Readers ask here."""

import functools
import os
import re
from collections.abc import Collection

SPLIT_NAMES = {
    spelling: split
    for split, spellings in {
        "train": "train training",
        "val": "val valid validation",
        "test": "test testing",
        "unlabeled": "unlabeled unlabelled",
    }.items()
    for spelling in spellings.split()
}
SPLITS = "train", "val", "test", "unlabeled"

_FILLER = r"(?:set|data|split|images?|imgs?|photos?|pics?|files?|public|private|final|v?\d)*"
_POOL = rf"{_FILLER}(?:train(?:ing)?|pool|extra|more)?{_FILLER}"
_IMAGE = r"(?:image|img|photo|picture|pic|file)"

# Each pattern matches a whole name, in lower case and without its spaces and punctuation.
_USUAL = {
    # Splits, as folders or cells.
    "train": rf"{_FILLER}(?:train(?:ing)?(?:val)?|trn|labell?ed){_FILLER}",
    "val": rf"{_FILLER}(?:val|valid|validation|validate|dev){_FILLER}",
    "test": rf"{_FILLER}(?:test|testing|tst|eval|evaluation|holdout|heldout){_FILLER}",
    "unlabeled": rf"{_POOL}(?:(?:un|not?|non|without|to|tobe|needs)label(?:s|l?ed|l?ing)?"
    rf"|unsup(?:ervised)?|un(?:annotated|tagged|sorted|classified|categori[sz]ed)){_POOL}",
    "split or class": r"dev|eval|evaluation|holdout|heldout|validate|tst",
    "unlabeled or class": r".*pred(?:ict)?|pool|unknown",
    "image folder": rf"(?:jpeg|all)?{_IMAGE}s",
    # Headers.
    "path column": rf"(?:rel|relative|full)?(?:{_IMAGE}+(?:path|name|url|uri)?|path|url|fname)s?",
    "id column": rf"{_IMAGE}*(?:id|idcode|uuid|name|stem|number|no)s?",
    "label column": rf"{_IMAGE}?(?:true|exact|class|finding)?(?:labels?|class(?:es)?|tags?"
    r"|categor(?:y|ies)|targets?|species|breed|diagnosis|dx|choices?|classification|annotation"
    r"|groundtruth)(?:name|id|index|idx|text)?s?",
    "exact column": r"exactlabel",
    "tags column": rf"{_IMAGE}?tags",
    "plural column": rf"{_IMAGE}?(?:labels|classes|categories|targets|choices)",
    "split column": r"(?:data|image)?(?:split|set|subset|partition|usage)(?:name|type)?",
    "split or other column": r"type|stage|phase|fold|mode|group",
    "flag column": r"is.+",
    # Cells.
    "yes": r"1|true|yes|y|x|wahr|vrai|verdadero",
    "no": r"0|false|no|n|falsch|faux|falso",
}
_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _USUAL.items()}

PLACEHOLDERS = tuple(
    "-1 na n/a n.a. #n/a <na> nan null (null) \\n tbd todo ? ?? ??? - -- \u2013 \u2014".split()
)
IMAGE_SUFFIXES = tuple(
    ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .heic .heif .avif "
    ".jp2 .j2k .j2c .jpc .jpf .jpx".split()
)
SIDE_SUFFIXES = tuple(
    ".txt .md .rst .rtf .doc .docx .odt .html .htm .log .csv .tsv .xls .xlsx .xlsm .ods .parquet "
    ".json .jsonl .xml .xmp .aae .yaml .yml .toml .ini .cfg .names .labels .db .sqlite .cache "
    ".py .pyc .ipynb .r .sh .bat .bib .url .lnk .bak .tmp .lock .md5 .sha256 .dvc "
    ":zone.identifier".split()
)
CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "lost+found")


def words(name: str) -> list[str]:
    """The words of `seg_test`, `Test Set` or `carsTest`, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_usual(kind: str, name: str) -> bool:
    return bool(_PATTERNS[kind].fullmatch("".join(words(name))))


@functools.lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split that the whole name stands for, as `training_set` does and `test tube` does not."""
    return next((split for split in SPLITS if is_usual(split, name)), None)


@functools.lru_cache(maxsize=4096)
def split_mentioned(name: str) -> tuple[str | None, str]:
    """The one split among the name's words, if any, and the other words: ("test", "seg")."""
    splits = {split_named(word) for word in words(name)} - {None}
    rest = " ".join(word for word in words(name) if not split_named(word))
    return split_named(name) or (splits.pop() if len(splits) == 1 else None), rest


def means_unlabeled(name: str, others: Collection[str]) -> bool:
    """`no_label` does, but not beside `torn_label`: then the photos are of labels."""
    if name.strip().casefold() in SPLIT_NAMES:
        return split_named(name) == "unlabeled"
    if len(others) > 2 and name.casefold().removeprefix("un") in map(
        str.casefold, {*others} - {name}
    ):
        return False  # As in sorted, unsorted and mixed.
    return split_named(name) == "unlabeled" and not any(
        "label" in words(other) and split_named(other) != "unlabeled" for other in others
    )


def has_image_suffix(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES
