"""What is checked and said before the first step."""

import textwrap

import psutil

from ccgan_tf.base import console, devices
from ccgan_tf.base.errors import UserError
from ccgan_tf.base.runtime import LOWER
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import Config
from ccgan_tf.config.recipes import MOST_STEPS
from ccgan_tf.data.assembly import HOLDOUT
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.run import Settings
from ccgan_tf.training.pacing import step_work

# Half a day of work. A pass costs 0.3 MFLOP a pixel at width 64, and a laptop does 3e11 a second.
_LONG_ON_A_CPU = 12 * 3600 * 3e11 / (0.3e6 / 64**2)
_BYTES_A_UNIT = 12  # A low estimate of a step's memory, for each unit of work and of width.


def check_machine(config: Config, runs: int) -> None:
    cluster = devices.cluster()
    cluster.check_batch(config.batch_size)
    if cluster.gpus:
        return
    # A CPU run that exhausts the memory is killed without a word, so a hopeless one is refused.
    needed = _BYTES_A_UNIT * step_work(config) * config.width / max(cluster.workers, 1)
    needed /= 1 if config.trunk == "vgg" else 4
    if needed > (total := psutil.virtual_memory().total):
        raise UserError(
            f"Out of memory: a step needs about {needed / 2**30:.0f} GiB, and this machine has "
            f"{total / 2**30:.0f}: {LOWER}."
        )
    work = runs * config.steps * step_work(config) * config.width**2
    if work > _LONG_ON_A_CPU and not config.time_limit:
        console.warn(
            "no GPU was found, and this schedule takes days to weeks on a CPU. For a shorter run, "
            "give --time_limit=30m or fewer --steps, with --width=16 --batch_size=32."
        )


def announce(settings: Settings, dataset: Dataset) -> None:
    c, scored = settings.config, dataset.held_out
    held_out = (
        f"{len(scored):,} held out ({scored.name})" if scored else "none held out, so no score"
    )
    pool = f"{len(dataset.unlabeled):,} unlabeled" + ("" if c.uses_unlabeled else " (not used)")
    classes = f"{len(dataset.classes)}{', several an image' if dataset.multi_label else ''}: "
    counts = dict(zip(dataset.classes, dataset.counts().tolist(), strict=True))
    classes += ", ".join(f"{name} ({count:,})" for name, count in counts.items())
    sizes = f"{c.image_size} px" + (f", hole {c.hole_size}" if METHODS[c.method].inpaints else "")
    sizes += f", low resolution {c.lowres}" if c.lowres else ""
    unlabeled = f" and {c.pool_ratio * c.batch_size} unlabeled" if c.pool_ratio else ""
    steps = f"{c.steps:,}"
    if c.time_limit and "train" not in settings.planned:
        steps = "as many as fit the time limit" + (
            f", up to {steps}" if c.steps < MOST_STEPS else ""
        )
    steps += f", then up to {c.finetune_steps:,} of fine-tuning" if c.finetune_steps else ""
    steps += f"; {'Muon' if c.muon else 'Adam'} at {c.learning_rate:g}" + ", decaying" * c.decay
    lines = {
        "Run": c.run_dir,
        "Devices": f"{devices.cluster().describe()}; {devices.arithmetic(c.precision).dtype}",
        "Images": f"{len(dataset.labeled):,} labeled, {pool}, {held_out}",
        "Classes": textwrap.shorten(classes, 200, placeholder=" ..."),
        "Network": f"{c.backbone or c.trunk + ' trunk'}; {sizes}; width {c.width}",
        "Method": f"{c.method}; a step takes {c.batch_size} labeled images{unlabeled}",
        "Steps": steps,
    }
    console.say("\n".join(f"{name:8} {text}" for name, text in lines.items()))
    lone = [repr(name) for name, count in counts.items() if count == 1]
    if lone and c.labels_per_class != 1:
        console.warn(
            f"only one image has each of these labels; correct any typos: {', '.join(lone)}."
        )
    if scored and scored.name == HOLDOUT:
        console.say(
            f"There is no val or test split, so {c.holdout:.0%} of each class's labels are set "
            "aside for the score. --holdout=0 trains on all of them."
        )
