"""The text of `--help` and `--helpfull`, from the options' declarations."""

import dataclasses
import itertools
import textwrap
from typing import Any

from ccgan_tf.base import console
from ccgan_tf.config import recipes, sizing
from ccgan_tf.config.fields import rules_of, type_of
from ccgan_tf.config.options import Config

_WIDTH = 100
_FIRST_STEPS = """\
  ccgan train --dataset=demo --time_limit=3m
  ccgan train --dataset=photos/ --unlabeled=more_photos/ --time_limit=30m --run_dir=runs/mine"""
_PRESETS = (
    "Defaults are in brackets; where there are two, the first is for stl10 and the second for your "
    "own data, whose sizes also follow the images, the devices and --time_limit. voc2007 differs "
    "from stl10 in its sizes, crops and steps. The paper's methods keep its trunk and optimizer on "
    "any data, and --backbone has defaults of its own: see docs/pretrained.md."
)


def describe(options: Any, full: bool) -> str:
    """What a command does, and its flags. Unless `full`, `train` shows only the common ones."""
    fields = dataclasses.fields(options)
    if options is not Config:
        parts = [_flags(fields, [options])]
    elif full:
        givens = {"dataset": "stl10"}, {"dataset": "photos"}
        defaults = [sizing.fit(recipes.apply(given), given, sizing.Facts()) for given in givens]
        parts = [textwrap.fill(_PRESETS, _WIDTH), _flags(fields, defaults)]
    else:
        common = tuple(field for field in fields if rules_of(field).common)
        more = f"What you leave out is chosen for you. --helpfull has all {len(fields)} flags."
        parts = [_FIRST_STEPS, _flags(common, []), more]
    return "\n\n".join([options.__doc__, *parts])


def _flags(fields: tuple[dataclasses.Field[Any], ...], defaults: list[Any]) -> str:
    rows = []
    for group, members in itertools.groupby(fields, lambda field: rules_of(field).group):
        if group:
            rows += [("", ""), (f"{group}:", "")]
        rows += [_flag(field, defaults) for field in members]
    return console.table(rows, width=_WIDTH).lstrip("\n")


def _flag(field: dataclasses.Field[Any], defaults: list[Any]) -> tuple[str, str]:
    rules = rules_of(field)
    text = rules.help + (f" One of: {', '.join(rules.choices)}." if rules.choices else "")
    if defaults and field.default not in (None, ""):
        values = (getattr(each, field.name) for each in defaults)
        shown = dict.fromkeys(f"{v:g}" if isinstance(v, float) else str(v) for v in values)
        text += f" [{' | '.join(shown)}]"
    return f"  --{'[no]' if type_of(field) is bool else ''}{field.name}", text
