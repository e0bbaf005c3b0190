"""Imports TensorFlow when a command needs it, and explains its failures in one line."""

import contextlib
import os
import sys
from collections.abc import Iterator

from ccgan_tf.base.errors import UserError

LOWER = "lower --batch_size, --width or --image_size"


def cores() -> int:
    """The processors that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextlib.contextmanager
def tensorflow(small_ops: bool = False) -> Iterator[None]:
    """Surrounds a command's work. `small_ops` says that its operations take about a millisecond."""
    if "tensorflow" not in sys.modules:
        if small_ops and cores() == 2:
            # Two small operations side by side end sooner than each divided between both cores.
            os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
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
            raise UserError(f"Out of memory: stop other jobs, or {LOWER} in a new run.") from error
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
