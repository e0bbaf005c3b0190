"""Fits a stage's number of steps to a deadline, from the speed that it shows."""

from ccgan_tf.base import console
from ccgan_tf.config.fields import parse_duration
from ccgan_tf.config.methods import METHODS
from ccgan_tf.config.options import Config

FINETUNE_SHARE = 0.15  # Of the time limit, at most.
PROBE_SHARE, LONGEST_PROBE = 0.03, 20.0  # How long the speed is watched before the plan is made.
MARGIN = 0.96
FEWEST_STEPS = 10
HELD_SHARE = 0.3  # Of the steps, after which a decaying learning rate begins to fall.
LONGEST_TRACING = 20.0  # Anything longer was a stall, which will not recur at the end.


def step_work(config: Config) -> float:
    """The cost of a step, in forward passes of one pixel through the trunk."""
    method = METHODS[config.method]
    adversarial = {None: 0, "patch": 2}.get(method.critic, 4 + 4 * len(method.fakes))
    unlabeled = adversarial / config.hole_every + 4 * bool(config.consistency_weight)
    passes = 3 + config.pool_ratio * unlabeled
    return passes * config.batch_size * config.image_size**2


def allowance(time_limit: str, elapsed: float, runs: int, runs_left: int) -> float:
    """The seconds for the next of several runs: an even share of what is left, within bounds."""
    limit = parse_duration(time_limit, "time_limit")
    share, least = (limit - elapsed) / runs_left, limit / runs / 2
    if share < least:
        console.warn(f"much of --time_limit={time_limit} is gone already, so it will be exceeded.")
    return min(max(share, least), limit / runs)


class Pacer:
    """Proposes a number of steps once the speed is known, and another if the speed changes.

    The number rises only while the learning rate has yet to fall.

    Args:
        now: When the stage begins. All times are seconds on one clock.
        deadline: When everything must be over.
        closing_steps: The cost of scoring the run, in steps of this stage.
        later_steps: The same for a later stage, which gets at most its share of the time.
    """

    def __init__(
        self, now: float, deadline: float, closing_steps: float, later_steps: float
    ) -> None:
        self._began, self._deadline = now, deadline
        self._closing_steps, self._later_steps = closing_steps, later_steps
        self._probe = min(PROBE_SHARE * (deadline - now), LONGEST_PROBE)
        self._looks: list[tuple[int, float]] = []  # The first one follows tracing.
        self._most = 0

    def propose(self, step: int, steps: int, now: float) -> int | None:
        """The new length of a stage that has done `step` of `steps`, if it is time for one."""
        if self._looks and now < self._looks[-1][1] + self._probe:
            return None
        self._looks.append((step, now))
        if len(self._looks) == 1:
            self._most = steps
            return None
        pace, recent = ((now - t) / (step - n) for n, t in (self._looks[0], self._looks[-2]))
        slower = max(pace, recent)
        later = min(self._later_steps * slower, FINETUNE_SHARE * (self._deadline - self._began))
        # Export and the report are mostly tracing too, so they take about as long as that did.
        tracing = min(max(self._looks[0][1] - self._began - pace, 0), LONGEST_TRACING)
        tracing *= 1.5 if later else 1
        left = self._deadline - now - self._closing_steps * slower - later - tracing - 3
        fitting = min(self._most, max(step + int(MARGIN * left / pace), step + 1, FEWEST_STEPS))
        if fitting > 1.03 * steps and step < HELD_SHARE * steps:
            return fitting
        return min(fitting, steps) if len(self._looks) == 2 or step + left / pace < steps else None
