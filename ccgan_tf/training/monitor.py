"""What a running stage shows: the progress bar, metrics, TensorBoard, samples and warnings."""

import time
from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from PIL import Image

from ccgan_tf.base import console, files
from ccgan_tf.inference.inpainter import Inpaintings
from ccgan_tf.run import LogRow, Run
from ccgan_tf.training import health

_BAR = "{desc} {n_fmt}/{total_fmt} {bar} {elapsed}, {remaining} left{postfix}"
_SHOWN = {
    "classification": "class",
    "consistency": "consistency",
    "real_fake": "D",
    "non_saturating": "G",
    "feature_matching": "G",
    "fill_error": "error",
}


class Monitor:
    def __init__(self, run: Run, stage: str, step: int, steps: int | None, batch_size: int) -> None:
        self._run, self._stage, self._batch_size = run, stage, batch_size
        self._bar = console.progress(
            stage, steps, initial=step, bar_format="{desc}: compiling the step", smoothing=0.05
        )
        self._writer = tf.summary.create_file_writer(str(run.tensorboard / stage))
        self._rows: list[LogRow] = [row for row in run.metrics() if row.stage == stage]
        self._findings: set[str] = set()
        self._logs: list[Mapping[str, float]] = []
        self._ends: list[float] = []  # When the last row's step ended, and each one since.
        self._began = time.perf_counter()

    def step(self, step: int, steps: int | None, logs: Mapping[str, float], write: bool) -> None:
        """Takes one step's logs. With `write`, records their mean since the last row."""
        self._logs.append(logs)
        self._ends.append(time.perf_counter())
        # The first step includes tracing, so it counts only when it is alone.
        ends = self._ends if len(self._ends) > 1 else [self._began, *self._ends]
        speed = self._batch_size * (len(ends) - 1) / (ends[-1] - ends[0])
        losses = [f"{short} {logs[name]:.2f}" for name, short in _SHOWN.items() if name in logs]
        self._bar.total = steps
        self._bar.bar_format = _BAR if steps else "{desc} {n_fmt}, finding the speed{postfix}"
        self._bar.set_postfix_str(", ".join([f"{speed:.0f} images/s", *losses]), refresh=False)
        self._bar.update()
        if write:
            means = {name: float(np.mean([each[name] for each in self._logs])) for name in logs}
            self._write(step, {"images_per_second": speed, **means})
            self._logs, self._ends = [], self._ends[-1:]

    def _write(self, step: int, values: dict[str, float]) -> None:
        row = LogRow(self._stage, step, values)
        self._run.append_metrics(row)
        with self._writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)
        self._rows.append(row)
        for finding in set(health.diagnose(self._rows)) - self._findings:
            console.warn(f"at step {step}: {finding}")
            self._findings.add(finding)

    def show(self, step: int, result: Inpaintings, fills_holes: bool) -> None:
        """Saves a picture of what the generator does now."""
        rows = [result.original, result.masked, result.inpainted]
        if not fills_holes and result.generated is not None:
            rows = [result.generated]
        picture = np.vstack([np.hstack(list(row)) for row in rows])
        with files.replacing(self._run.sample(self._stage, step)) as partial:
            Image.fromarray(picture).save(partial)
        with self._writer.as_default(step):
            tf.summary.image("samples", picture[None])
        self._writer.flush()

    def close(self) -> None:
        self._bar.close()
        self._writer.close()
