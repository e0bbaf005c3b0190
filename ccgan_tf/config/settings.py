"""What a run's `config.json` holds, in every released format."""

import dataclasses
from typing import Any

from ccgan_tf.config.fields import Options
from ccgan_tf.config.intake import Intake
from ccgan_tf.config.options import STAGE_STEPS, Config

FORMAT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Settings:
    """All that is decided before a run's first step.

    In the file, each option is at the top level, with the other fields beside them.

    Attributes:
        requested: The options that the user gave.
        data: `Dataset.fingerprint` of what is trained on.
    """

    config: Config
    requested: Options
    classes: list[str]
    multi_label: bool
    labeled_images: int
    pool_images: int
    data: dict[str, str]
    intake: Intake

    def to_json(self) -> dict[str, Any]:
        values = dataclasses.asdict(self)
        return {"format_version": FORMAT_VERSION, **values.pop("config"), **values}

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Settings":
        values = dict(values)
        if values.pop("format_version") == 1:
            del values["planned"]
            values["intake"] = {"version": 1}
        values["intake"] = Intake(**values["intake"])
        own = {field.name: values.pop(field.name) for field in dataclasses.fields(Settings)[1:]}
        return Settings(Config(**values), **own)


def fitted_steps_of_version_1(values: dict[str, Any]) -> dict[str, int]:
    """Version 1 had no `progress.json`: it named the stages whose options it had rewritten."""
    return {stage: values[STAGE_STEPS[stage]] for stage in values.get("planned", ())}
