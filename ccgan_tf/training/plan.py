"""What is said and checked before the first step."""

import psutil

from ccgan_tf import console, devices
from ccgan_tf.config import Config
from ccgan_tf.data.assembly import HOLDOUT
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.errors import UserError
from ccgan_tf.recipes import MOST_STEPS
from ccgan_tf.training.methods import METHODS
from ccgan_tf.training.pacing import step_work

LOWER = "lower --batch_size, --width or --image_size"
# A forward pass at the paper's width costs 0.3 MFLOP a pixel; a laptop does some 3e11 a second.
_LONG_ON_A_CPU = 12 * 3600 * 3e11 / (0.3e6 / 64**2)


def announce(config: Config, dataset: Dataset, place: str) -> None:
    c, cluster, method = config, devices.cluster(), METHODS[config.method]
    scored = dataset.held_out
    held_out = (
        f"{len(scored):,} held out ({scored.name})" if scored else "none held out, so no score"
    )
    pool = f"{len(dataset.unlabeled):,} unlabeled" + ("" if c.uses_unlabeled else " (not used)")
    sizes = f"{c.image_size} px" + (f", hole {c.hole_size}" if method.inpaints else "")
    sizes += f", low resolution {c.lowres}" if c.lowres else ""
    steps = f"{c.steps:,}"
    if c.time_limit:
        steps = f"as many as fit in {c.time_limit}" + (
            f", up to {steps}" if c.steps < MOST_STEPS else ""
        )
    steps += f", then up to {c.finetune_steps:,} of fine-tuning" if c.finetune_steps else ""
    kind = "multi-label classes" if dataset.multi_label else "classes"
    labeled = f"{len(dataset.labeled):,} labeled in {len(dataset.classes)} {kind}"
    lines = {
        "Run": place,
        "Devices": f"{cluster.describe()}; {devices.arithmetic(c.precision).dtype}",
        "Images": f"{labeled}, {pool}, {held_out}",
        "Method": f"{c.method}; {sizes}; width {c.width}; batch {c.batch_size}",
        "Steps": steps,
    }
    console.say("\n".join(f"{name:8} {text}" for name, text in lines.items()))
    if scored and scored.name == HOLDOUT:
        console.say(
            f"There is no val or test split, so {c.holdout:.0%} of each class's labels are set "
            "aside for the score. --holdout=0 trains on all of them."
        )
    if not (cluster.gpus or c.time_limit) and c.steps * step_work(c) * c.width**2 > _LONG_ON_A_CPU:
        console.warn(
            "this schedule takes days to weeks on a CPU. For a shorter run, give --time_limit=30m "
            "or fewer --steps, with --width=16 --batch_size=32."
        )


def check_memory(config: Config) -> None:
    """A CPU that runs out of memory is killed without a word, so a hopeless run is refused."""
    needed, total = 12 * step_work(config) * config.width, psutil.virtual_memory().total
    cluster = devices.cluster()
    if not cluster.gpus and needed / max(cluster.workers, 1) > total:
        raise UserError(
            f"Out of memory: a step needs about {needed / 2**30:.0f} GiB, and this machine has "
            f"{total / 2**30:.0f}: {LOWER}."
        )
