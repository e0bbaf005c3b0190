"""This machine's GPUs, and the arithmetic that suits them or their absence."""

from typing import NamedTuple

import tensorflow as tf


class Arithmetic(NamedTuple):
    winograd: bool
    xla: bool
    dtype: str


def gpus() -> list[tf.config.PhysicalDevice]:
    return list(tf.config.get_visible_devices("GPU"))


def arithmetic(precision: str, xla: bool | None = None) -> Arithmetic:
    """Winograd and oneDNN on a CPU; on a GPU, stock convolutions under XLA, unless `xla` says."""
    if precision == "auto":
        details = map(tf.config.experimental.get_device_details, gpus())
        capable = gpus() and all(d.get("compute_capability", (0,))[0] >= 8 for d in details)
        precision = "bfloat16" if capable else "float32"
    stock = bool(gpus()) or precision == "bfloat16"  # Winograd's rounding needs float32.
    xla = stock if xla is None else xla
    return Arithmetic(winograd=not (stock or xla), xla=xla, dtype=precision)
