"""The run directory: the only code that knows the names of its files.

All that is read back is JSON, plain arrays, or a backbone in Keras's safe mode, so opening a run
executes nothing from it.
"""

import contextlib
import dataclasses
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from ccgan_tf.base import console, files
from ccgan_tf.base.errors import UserError
from ccgan_tf.config.options import FOLDS, STAGE_STEPS, Config

FORMAT_VERSION = 1
STAGES = tuple(STAGE_STEPS)
_CONFIG, _LOCK = "config.json", ".lock"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What `config.json` holds: each option at the top level, and these fields beside them.

    Attributes:
        requested: The options that the user gave.
        data: `Dataset.fingerprint` of what is trained on.
        planned: The stages whose steps have been fitted to the time limit.
    """

    config: Config
    requested: dict[str, Any]
    classes: list[str]
    multi_label: bool
    labeled_images: int
    pool_images: int
    data: dict[str, str]
    planned: list[str] = dataclasses.field(default_factory=list)


class Checkpoint(NamedTuple):
    stage: str
    step: int
    arrays: dict[str, np.ndarray]


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved_model = path / "saved_model"
        self.keras_model = path / "classifier.keras"
        self.report = path / "report.html"
        self.tensorboard = path / "tensorboard"
        self._evaluation = path / "evaluation.json"
        self._metrics = path / "metrics.jsonl"
        self._checkpoints = path / "checkpoints"
        self._trained_on = self._checkpoints / "trained_on.npy"
        self.backbone = self._checkpoints / "backbone.keras"
        self._finished = path / "finished"

    @staticmethod
    def exists(path: Path) -> bool:
        return os.path.isfile(path / _CONFIG) and os.path.isdir(path / "checkpoints")

    @staticmethod
    def find(path: str | Path) -> list["Run"]:
        """The run at `path`, or its folds."""
        path = Path(path).expanduser()
        runs = [run for run in (Run(path), *Run(path).folds()) if Run.exists(run.path)]
        if not runs:
            raise UserError(f"{path} is not a run directory: give the --run_dir of a training run.")
        return runs

    @staticmethod
    def one(path: str | Path) -> "Run":
        """The run at `path`, or its first fold."""
        run, *others = Run.find(path)
        if others:
            console.say(f"Using {run.path}; name another fold's folder to use that one.")
        return run

    def folds(self) -> list["Run"]:
        return [Run(self.path / f"fold-{fold}") for fold in FOLDS]

    @property
    def baseline(self) -> "Run":
        """The same run on the labels alone."""
        return Run(self.path / "baseline")

    def sample(self, step: int) -> Path:
        return self.path / "samples" / f"step-{step:08d}.png"

    def check_unused(self, for_folds: bool) -> None:
        """Refuses a place that holds anything but what a start that was cut short leaves."""
        ours = [self._checkpoints]
        if for_folds:
            ours = [fold.path for fold in self.folds()]
        found = [*self.path.glob("[!.]*"), *self._checkpoints.glob("*.npz")]
        if self.path.is_file() or any(path not in ours for path in found):
            what = "a set of folds" if for_folds else "a single run"
            raise UserError(f"{self.path} is in use and is not {what}: choose another --run_dir.")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other trainers out. The system releases the lock if the process dies."""
        lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout as error:
            raise UserError(
                f"Another process is training in {self.path}: wait, or choose another --run_dir."
            ) from error
        except OSError as error:
            raise files.write_error(self.path, error) from error
        try:
            yield
        finally:
            lock.release()

    def create(self, settings: Settings, digests: np.ndarray) -> None:
        with files.replacing(self._trained_on) as partial:
            np.save(partial, digests)
        self.write_settings(settings)

    def trained_on(self) -> np.ndarray:
        """The hashes of the images that were trained on, with or without their labels."""
        return np.asarray(np.load(self._trained_on))

    def write_settings(self, settings: Settings) -> None:
        values = dataclasses.asdict(settings)
        files.write_json(
            self.path / _CONFIG,
            {"format_version": FORMAT_VERSION, **values.pop("config"), **values},
        )

    def settings(self) -> Settings:
        file = self.path / _CONFIG
        try:
            values = json.loads(file.read_bytes())
            if (version := values.pop("format_version")) == FORMAT_VERSION:
                own = {f.name: values.pop(f.name) for f in dataclasses.fields(Settings)[1:]}
                return Settings(Config(**values), **own)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{file} is damaged ({error!r}): restore it from a copy.") from error
        raise UserError(
            f"{self.path} has format version {version}, and this release reads "
            f"version {FORMAT_VERSION}: upgrade ccgan_tf."
        )

    @property
    def finished(self) -> bool:
        return self._finished.exists()

    def mark_finished(self, finished: bool) -> None:
        if finished:
            files.write_text(self._finished, "")
        else:
            files.remove(self._finished)

    def evaluation(self) -> dict[str, Any]:
        try:
            return {**json.loads(self._evaluation.read_bytes()), "run": str(self.path)}
        except (ValueError, TypeError) as error:
            raise UserError(
                f"{self._evaluation} is damaged: delete {self._finished}, then run the training "
                "command again to redo the score."
            ) from error

    def write_evaluation(self, evaluation: Mapping[str, Any]) -> None:
        files.write_json(self._evaluation, evaluation)

    def metrics(self) -> list[dict[str, Any]]:
        """The logged rows, without any that is still being written or was damaged."""
        rows = []
        for line in self._metrics.read_bytes().splitlines() if self._metrics.exists() else []:
            with contextlib.suppress(ValueError):
                rows.append(json.loads(line))
        return rows

    def append_metrics(self, row: Mapping[str, Any]) -> None:
        try:
            with self._metrics.open("a") as file:
                file.write(json.dumps(row) + "\n")
        except OSError as error:
            raise files.write_error(self._metrics, error) from error

    def rewind(self, stage: str, step: int) -> None:
        """Forgets what came after this step, which is about to be done again or carried further."""
        point = STAGES.index(stage), step
        for later in STAGES[point[0] :]:
            for number, file in self._saved(later):
                if (STAGES.index(later), number) > point:
                    file.unlink()
        rows = [row for row in self.metrics() if (STAGES.index(row["stage"]), row["step"]) <= point]
        files.write_text(self._metrics, "".join(json.dumps(row) + "\n" for row in rows))

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Keeps the stage's previous checkpoint too, in case this one is damaged later."""
        name = f"{checkpoint.stage}-{checkpoint.step:08d}.npz"
        for stale in self._checkpoints.glob(files.PARTIAL + "*"):
            stale.unlink()
        with files.replacing(self._checkpoints / name) as partial:
            np.savez(partial, allow_pickle=False, **checkpoint.arrays)
        for _, file in self._saved(checkpoint.stage)[2:]:
            file.unlink()

    def has_checkpoint(self, stage: str) -> bool:
        return bool(self._saved(stage))

    def checkpoint(self, stage: str, prefix: str = "") -> Checkpoint | None:
        """The stage's newest whole checkpoint, with the arrays whose names start with `prefix`."""
        for step, file in self._saved(stage):
            try:
                with file.open("rb") as handle, np.load(handle, allow_pickle=False) as archive:
                    arrays = {name: archive[name] for name in archive if name.startswith(prefix)}
                return Checkpoint(stage, step, arrays)
            except (
                OSError,
                ValueError,
                EOFError,
                NotImplementedError,
                zipfile.BadZipFile,
            ) as error:
                console.warn(f"{file} is damaged ({error}); looking for an earlier checkpoint.")
        return None

    def _saved(self, stage: str) -> list[tuple[int, Path]]:
        """The stage's checkpoints, newest first."""
        found = self._checkpoints.glob(f"{stage}-{'[0-9]' * 8}.npz")
        return sorted(((int(file.stem[-8:]), file) for file in found), reverse=True)
