"""Reads the logged metrics for the two ways in which a GAN fails without an error."""

import statistics
from collections.abc import Sequence

from ccgan_tf.run import LogRow

WINDOW = 10  # Rows of metrics. A fault counts only if it lasts this long.
FIRST_STEP = 500  # A new generator is always poor.


def diagnose(rows: Sequence[LogRow]) -> list[str]:
    """What is wrong at the end of these rows, and what to try."""
    recent = [row for row in rows if "fake_score" in row.values][-WINDOW:]
    if len(recent) < WINDOW or recent[-1].step < FIRST_STEP:
        return []
    real, fake, variety = (
        statistics.median(row.values[name] for row in recent)
        for name in ("real_score", "fake_score", "variety")
    )
    findings = []
    if real > 0.97 and fake < 0.03:
        findings.append(
            "The discriminator has won outright: it tells nearly every fake from real images, so "
            "it may be judging artefacts and not objects. Try a higher --generator_rate or, if the "
            "method fills holes, a higher --reconstruction_weight or a smaller --hole_size."
        )
    if variety < 0.1:
        findings.append(
            "The generator has collapsed: it gives nearly the same output for every input. If it "
            "does not recover, try a lower --generator_rate, another --seed or, if the method "
            "fills holes, a higher --reconstruction_weight."
        )
    return findings
