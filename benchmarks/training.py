"""Rows about training: the step, the time around it, and the start."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peer_steps import Case, images_per_second
from benchmarks.processes import apart, watch_training

Row = tuple[str, str, str, str]  # What; ours; the peer's; their ratio.
PAPER = Case("ccgan", 64, 64, 100)
SMALL = Case("ccgan", 32, 16, 32)


def _step(case: Case, steps: int, peers: tuple[str, ...] = ("keras",)) -> Iterator[Row]:
    every = max(steps // 10, 1)
    ours = watch_training(2 + steps // every, dataset="demo", log_every=every, **case._asdict())
    speed = statistics.median(row.values["images_per_second"] for row in ours.rows[2:])
    title = f"{case.method}, {case.image_size} px, width {case.width}, batch {case.batch_size}"
    title += f", low resolution {case.lowres}" if case.lowres else ""
    for library in peers:
        theirs, memory = apart(images_per_second, library, case, steps)
        name = {"keras": "Keras", "torch": "PyTorch"}[library]
        yield (
            title,
            f"{speed:.1f}/s, {ours.peak_gib:.1f} GiB",
            f"{name} {theirs:.1f}/s, {memory:.1f} GiB",
            f"{speed / theirs:.2f}x",
        )


def paper(_: Path) -> Iterator[Row]:
    yield from _step(PAPER, 12, ("keras", "torch"))


def large(_: Path) -> Iterator[Row]:
    yield from _step(PAPER._replace(method="ccgan2"), 3)
    yield from _step(Case("ccgan2", 128, 64, 32, lowres=32), 3)


def small(_: Path) -> Iterator[Row]:
    for size, width, batch in (32, 16, 32), (32, 16, 64), (32, 32, 32), (32, 32, 64):
        yield from _step(Case("ccgan", size, width, batch), 50)
    for size, width, batch in (64, 16, 32), (64, 16, 64), (64, 32, 32), (64, 32, 64):
        yield from _step(Case("ccgan", size, width, batch), 10)


def _share_outside_the_step(folder: Path, case: Case, steps: int) -> float:
    """Times a real run, and within it the callbacks and the making of batches."""
    import ccgan_tf
    from ccgan_tf.data.batches import Batches
    from ccgan_tf.training.loop import Stage

    spent, ends = [], []
    after_step, batch_at = Stage.on_train_batch_end, Batches.at

    def timed_after_step(self: Stage, batch: int, logs: dict[str, object] | None = None) -> None:
        start = time.perf_counter()
        after_step(self, batch, logs)
        ends.append(time.perf_counter())
        spent.append(ends[-1] - start)

    def timed_batch_at(self: Batches, *position: int) -> object:
        start, batch = time.thread_time(), batch_at(self, *position)
        spent.append(time.thread_time() - start)  # Counted in full, though it overlaps the step.
        return batch

    Stage.on_train_batch_end, Batches.at = timed_after_step, timed_batch_at  # type: ignore[method-assign,assignment]
    ccgan_tf.train(
        dataset="demo",
        run_dir=folder / "overhead",
        steps=steps,
        fill_steps=0,
        checkpoint_every="30s",
        **case._asdict(),
    )
    return sum(spent) / (ends[-1] - ends[0])


def overhead(folder: Path) -> Iterator[Row]:
    share, _ = apart(_share_outside_the_step, folder, SMALL, 1000)
    yield (
        "Input, logs, samples and checkpoints, at the smallest step",
        f"{share:.1%}",
        "the whole run",
        "",
    )


def start(_: Path) -> Iterator[Row]:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import tensorflow"], capture_output=True, check=True)
    bare = time.perf_counter() - began
    for title, options in ("default recipe", {}), ("paper size", PAPER._asdict()):
        seconds = watch_training(1, dataset="demo", **options).first_row_seconds
        yield (
            f"Start to the end of step 1, {title}",
            f"{seconds:.1f} s",
            f"`import tensorflow` {bare:.1f} s",
            f"+{seconds - bare:.1f} s",
        )
