"""One run directory's part in a `train` command."""

import dataclasses

from ccgan_tf.config.settings import Settings
from ccgan_tf.data.dataset import Dataset
from ccgan_tf.run import Run


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """A run to take to its end. A fold or a baseline is a job like any other.

    Attributes:
        run: The directory, with the settings to go on with.
        stored: The settings that were in the directory, if it existed.
        pending: Whether there is anything to do.
        seconds: Its part of the time limit, if it has steps to fit into one.
        is_baseline: Whether it is the labels-only twin of the next job.
        first_fold: The run that it may take no more steps than, so that the folds compare.
    """

    run: Run
    dataset: Dataset
    stored: Settings | None
    pending: bool
    seconds: float | None
    is_baseline: bool = False
    first_fold: Run | None = None
