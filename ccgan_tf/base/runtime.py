"""Imports TensorFlow when a command needs it, and explains its failures in one line."""

import contextlib
import os
import sys
from collections.abc import Iterator

from ccgan_tf.base.errors import ADVICE_TO_SHRINK, UserError


def cores() -> int:
    """The processors that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def tune_for_small_operations() -> None:
    """For operations of about a millisecond. It must precede TensorFlow's first operation."""
    if cores() == 2:  # Two side by side end sooner than each divided between both cores.
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


@contextlib.contextmanager
def tensorflow() -> Iterator[None]:
    """Surrounds a command's work."""
    if "tensorflow" not in sys.modules:
        _import_quietly()
    from tensorflow import errors

    again = "then run the same command again"
    lost = (
        errors.UnavailableError,
        errors.AbortedError,
        errors.CancelledError,
        errors.DeadlineExceededError,
    )
    try:
        yield
    except (errors.OpError, MemoryError) as error:
        if "No space left" in str(error) or "quota" in str(error):
            raise UserError(
                f"The disk is full. Checkpoints are intact: free some space, {again}."
            ) from error
        if isinstance(error, errors.ResourceExhaustedError | MemoryError):
            raise UserError(
                f"Out of memory: stop other jobs, or {ADVICE_TO_SHRINK} in a new run."
            ) from error
        if isinstance(error, lost) and os.environ.get("TF_CONFIG"):
            raise UserError(
                f"Lost another worker ({type(error).__name__}). Stop all workers, {again} on each."
            ) from error
        raise


def _import_quietly() -> None:
    """TensorFlow's libraries print notices before any log level applies."""
    with open(os.dup(2), "wb") as stderr, open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), 2)
        try:
            import tensorflow as tf
        finally:
            os.dup2(stderr.fileno(), 2)
    tf.get_logger().setLevel("ERROR")
