"""Options as dataclass fields: one declaration gives a keyword, a flag, help and a check."""

import dataclasses
import difflib
import math
import numbers
import os
import re
import typing
from collections.abc import Collection, Iterable
from typing import Any

from ccgan_tf.base.errors import UserError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def option(
    default: Any,
    help: str,
    *,
    choices: Collection[str] = (),
    low: float = -math.inf,
    high: float = math.inf,
) -> Any:
    metadata = {"help": help, "choices": choices, "low": low, "high": high}
    return dataclasses.field(default=default, metadata=metadata)


def option_type(field: dataclasses.Field[Any]) -> type:
    """str, int, float or bool, whether or not the option may be None."""
    return typing.cast(type, (typing.get_args(field.type) or [field.type])[0])


def check_names(cls: Any, names: Iterable[str]) -> None:
    known = [field.name for field in dataclasses.fields(cls)]
    for name in names:
        if name not in known:
            raise UserError(f"There is no option --{name}. {suggestion(name, known, '--')}")


def suggestion(word: str, known: Collection[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {prefix}{close[0]}?" if close else "See --help."


class Checked:
    """The base of a dataclass of options."""

    def __post_init__(self) -> None:
        _check_values(self)


def _check_values(options: Any) -> None:
    """Checks each field, and turns paths and NumPy numbers into plain types."""
    for field in dataclasses.fields(options):
        value, kind, rules = getattr(options, field.name), option_type(field), field.metadata
        if value is None and field.default is None:
            continue
        accepted: Any = {
            str: (str, os.PathLike, numbers.Real),
            int: numbers.Integral,
            float: numbers.Real,
            bool: bool,
        }[kind]
        flag = f"--{field.name}={value}"
        if not isinstance(value, accepted):
            raise UserError(f"{flag} is not of type {kind.__name__}.")
        if rules["choices"] and str(value) not in rules["choices"]:
            raise UserError(f"{flag} is not one of: {', '.join(rules['choices'])}.")
        if kind in (int, float) and not (
            rules["low"] <= value <= rules["high"] and value < math.inf
        ):
            upper = f" and at most {rules['high']}" if rules["high"] < math.inf else ""
            raise UserError(f"{flag} is out of range: use at least {rules['low']}{upper}.")
        # Shells leave the tilde in --out=~/grid.png as it is.
        value = os.path.expanduser(str(value)) if kind is str else kind(value)
        object.__setattr__(options, field.name, value)


def parse_duration(text: str, flag: str) -> float:
    """Seconds in "90s", "15m", "1h30m" or "2d"."""
    part = r"(\d+(?:\.\d+)?)\s*([smhd])(?:ec|in)?\s*"
    valid = re.fullmatch(f"(?:{part})+", text.lower())
    seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(part, text.lower()))
    if not valid or not seconds:
        raise UserError(f"--{flag}={text} is not a duration with a unit: write 90s, 15m or 1h30m.")
    return seconds
