"""Every measurement runs in a process of its own, so that none inherits memory or warm caches."""

import concurrent.futures
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ccgan_tf.run import LogRow, Run

TRAIN = Path(__file__).parent.parent / "train.py"
_GIB = 2**30 if sys.platform == "darwin" else 2**20  # In the unit of `ru_maxrss`.


def _child(function: Callable[..., float], *arguments: Any) -> tuple[float, float]:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _GIB


def apart(function: Callable[..., float], *arguments: Any) -> tuple[float, float]:
    """The function's result, and the peak memory in GiB of the new process that ran it."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_child, function, *arguments).result()


class Training(NamedTuple):
    rows: list[LogRow]
    first_row_seconds: float
    peak_gib: float


def watch_training(rows: int, **options: Any) -> Training:
    """Runs `train.py` until it has logged this many rows."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--{name}={value}" for name, value in {"log_every": 1, **options}.items()]
        run, start, first = Run(Path(folder, "run")), time.perf_counter(), 0.0
        with Path(folder, "log").open("w+") as log:
            process = subprocess.Popen(
                [sys.executable, TRAIN, f"--run_dir={run.path}", *flags], stderr=log
            )
            while len(logged := run.metrics()) < rows or not first:
                if process.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text())
                first = first or bool(logged) * (time.perf_counter() - start)
                time.sleep(0.5 if first else 0.05)
            process.kill()
        return Training(logged[:rows], first, os.wait4(process.pid, 0)[2].ru_maxrss / _GIB)
