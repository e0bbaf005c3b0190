"""What is said of a job before its first step."""

import textwrap

from ccgan_tf.base import console, devices
from ccgan_tf.base.cluster import this_cluster
from ccgan_tf.commands.train.job import Job
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import MOST_STEPS
from ccgan_tf.data.holdout import HOLDOUT


def announce(job: Job) -> None:
    c, dataset, scored = job.run.fitted_config(), job.dataset, job.dataset.held_out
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
    if job.seconds and "train" not in job.run.fitted_steps:
        steps = "as many as fit the time limit" + (
            f", up to {steps}" if c.steps < MOST_STEPS else ""
        )
    steps += f", then up to {c.finetune_steps:,} of fine-tuning" if c.finetune_steps else ""
    steps += f"; {'Muon' if c.muon else 'Adam'} at {c.learning_rate:g}"
    steps += ", decaying" if c.decay else ""
    lines = {
        "Run": str(job.run.path),
        "Devices": f"{this_cluster().describe()}; {devices.arithmetic(c.precision).dtype}",
        "Images": f"{len(dataset.labeled):,} labeled, {pool}, {held_out}",
        "Classes": textwrap.shorten(classes, 200, placeholder=" ..."),
        "Network": f"{c.backbone or c.trunk + ' trunk'}; {sizes}; width {c.width}",
        "Method": f"{c.method}; a step takes {c.batch_size} labeled images{unlabeled}",
        "Steps": steps,
    }
    console.say(console.table(lines.items()))
    lone = [repr(name) for name, count in counts.items() if count == 1]
    if lone and c.labels_per_class != 1:
        console.warn(
            f"only one image has each of these labels; correct any typos: {', '.join(lone)}."
        )
    if scored and scored.name == HOLDOUT:
        console.say(
            f"There is no val or test split, so about {c.holdout:.0%} of the labels are set "
            "aside for the score. --holdout=0 trains on all of them."
        )
