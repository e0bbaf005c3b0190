"""Reads the logged metrics for the ways in which a generator or its critic fails silently."""

import statistics
from collections.abc import Sequence

from ccgan_tf.run import LogRow

WINDOW = 10  # Rows of metrics. A fault counts only if it lasts this long.
FIRST_STEP = 500  # A new generator is always poor.


def diagnose(rows: Sequence[LogRow]) -> list[str]:
    """What is wrong at the end of one stage's rows, and what to try."""
    if len(rows) < WINDOW or rows[-1].step < FIRST_STEP:
        return []
    recent = {
        name: statistics.median(row.values[name] for row in rows[-WINDOW:])
        for name in rows[-1].values
    }
    if "fill_error" in recent and recent["fill_error"] >= recent["smooth_fill_error"]:
        return ["The generator fills holes no better than a blur does. Try another --seed."]
    if "fake_score" not in recent:
        return []
    findings = []
    if recent["real_score"] > 0.97 and recent["fake_score"] < 0.03:
        findings.append(
            "The discriminator has won outright: it tells nearly every fake from real images, so "
            "it may be judging artefacts and not objects. Try a higher --generator_rate or, if the "
            "method fills holes, a higher --reconstruction_weight or a smaller --hole_size."
        )
    if not any(_gap(rows[n : n + WINDOW]) > 0.05 for n in range(0, len(rows), WINDOW)):
        findings.append(
            "The critic has never left chance: it scores fakes as it does real images, so it "
            "teaches the generator little. Try a greater --width or a lower --generator_rate."
        )
    if recent["variety"] < 0.1:
        findings.append(
            "The generator has collapsed: it gives nearly the same output for every input. If it "
            "does not recover, try a lower --generator_rate, another --seed or, if the method "
            "fills holes, a higher --reconstruction_weight."
        )
    return findings


def _gap(rows: Sequence[LogRow]) -> float:
    return statistics.fmean(row.values["real_score"] - row.values["fake_score"] for row in rows)
