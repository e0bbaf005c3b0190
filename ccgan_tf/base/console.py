"""Notes and progress bars. All of it goes to standard error; results go to standard output."""

import sys
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm


def say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


def warn(text: str) -> None:
    say(f"Warning: {text}")


def progress(title: str, total: int | None, **options: Any) -> "tqdm[Any]":
    """A bar that redraws often in a terminal and seldom in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(
        desc=title, total=total, mininterval=interval, miniters=1, dynamic_ncols=True, **options
    )


def listing(heading: str, items: Sequence[str]) -> str:
    return "\n  ".join([heading, *items])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
