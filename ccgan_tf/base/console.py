"""Text for the terminal. Notes and progress bars go to standard error."""

import io
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text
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


def listing(heading: str, items: Sequence[str], examples: int = 5) -> str:
    """One item a line. A long list is cut to its first few, and a count of the rest."""
    if len(items) > examples + 1:
        items = [*items[:examples], f"and {len(items) - examples:,} more"]
    return "\n  ".join([heading, *items])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def table(rows: Iterable[Sequence[str]], right: Collection[int] = (), width: int = 10_000) -> str:
    """Plain text in columns, of which those numbered in `right` are aligned right."""
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*map(Text, row))  # As `Text`, brackets in a name are no markup.
    for number, column in enumerate(grid.columns):
        column.justify = "right" if number in right else "left"
    text = io.StringIO()
    Console(file=text, width=width, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
