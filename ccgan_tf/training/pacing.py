"""Fits a stage's number of steps to a deadline, from the speed that it shows."""

import dataclasses

from ccgan_tf.config import Config
from ccgan_tf.training.methods import METHODS

FINETUNE_SHARE = 0.15  # Of the time limit, at most.
PROBE_SHARE, LONGEST_PROBE = 0.03, 20.0  # How long the speed is watched before the plan is made.
MARGIN = 0.96


def step_work(config: Config) -> float:
    """The cost of a step, in forward passes of one pixel through the trunk."""
    method = METHODS[config.method]
    passes = 3 + bool(method.generator) + 4 * bool(config.consistency_weight)
    if method.critic == "patch":
        passes += 1
    elif method.critic:
        passes += 3 + 4 * len(method.fakes)
    return passes * config.batch_size * config.image_size**2


@dataclasses.dataclass
class Pacer:
    """Proposes a number of steps once the speed is known, and a lower one if the machine slows.

    Attributes:
        deadline: When everything must be over, on the clock that `propose` is given.
        closing_steps: The cost of what follows the stage, in steps of this stage.
        later_steps: The same for a later stage, which gets at most its share of the time.
    """

    deadline: float
    closing_steps: float
    later_steps: float = 0.0
    _began: float | None = None
    _first: tuple[int, float] | None = None
    _next_look: float = 0.0
    _planned: bool = False

    def begin(self, now: float) -> None:
        self._began = now

    def propose(self, step: int, steps: int, now: float) -> int | None:
        """The new length of a stage that has done `step` of `steps`, if it is time for one."""
        assert self._began is not None
        if self._first is None:  # The first step includes tracing, so the clock starts after it.
            self._first, self._next_look = (step, now), now + self._probe()
            return None
        if now < self._next_look:
            return None
        self._next_look = now + self._probe()
        pace = (now - self._first[1]) / (step - self._first[0])
        # Export and the report are mostly tracing too, so they take about as long as that did.
        tracing = max(self._first[1] - self._began - pace, 0)
        later = min(self.later_steps * pace, FINETUNE_SHARE * (self.deadline - self._began))
        left = (
            self.deadline
            - now
            - self.closing_steps * pace
            - later
            - 3
            - (1.5 if later else 1) * tracing
        )
        if self._planned and step + left / pace >= steps:
            return None
        self._planned = True
        return min(steps, step + max(int(MARGIN * left / pace), 1))

    def _probe(self) -> float:
        assert self._began is not None
        return min(PROBE_SHARE * (self.deadline - self._began), LONGEST_PROBE)
