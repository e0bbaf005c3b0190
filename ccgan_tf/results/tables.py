"""A summary as text for the terminal."""

from collections.abc import Sequence
from typing import Any

from ccgan_tf.results.summary import gain, percent, protocol

PUBLISHED_NOTE = (
    "Published figures are from Denton et al. (2016), with the full recipe on the official test "
    "split. They were not measured here."
)


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """Pads columns; `align` has one of < and > for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)
        ).rstrip()
        for row in rows
    )


def render(summary: dict[str, Any]) -> str:
    heading = f"{summary['metric']} %"
    parts, published = [], any(group["published"] for group in summary["groups"])
    for group in summary["groups"]:
        runs = [run for run in summary["runs"] if run["run"] in group["runs"]]
        parts += _group(group, runs, heading)
    if len(summary["groups"]) > 1:
        rows = [["method", "runs", heading, "published"]]
        rows += [
            [g["title"], str(len(g["runs"])), mean_and_deviation(g), percent(g["published"])]
            for g in summary["groups"]
        ]
        parts.append(table(rows, "<>>>") if published else table([row[:3] for row in rows], "<>>"))
    if published:
        parts.append(PUBLISHED_NOTE)
    return "\n\n".join(parts)


def mean_and_deviation(group: dict[str, Any]) -> str:
    return percent(group["mean"]) + (
        f" ± {percent(group['std'])}" if len(group["runs"]) > 1 else ""
    )


def _group(group: dict[str, Any], runs: list[dict[str, Any]], heading: str) -> list[str]:
    parts = ["\n".join([group["title"], *dict.fromkeys(map(protocol, runs))])]
    if group["mean"] is None:
        return parts
    rows = [["class", "images", heading.replace("mAP", "AP")]]
    for name, score in group["classes"].items():
        rows.append(
            [name, str(runs[0].get("classes", {}).get(name, {}).get("images", "")), percent(score)]
        )
    parts.append(table(rows, "<>>"))
    rows = [["fold", heading, "95% interval", "checkpoint", "run"]]
    for run in runs:
        interval = " to ".join(map(percent, run.get("interval", ())))
        rows.append(
            [str(run["fold"]), percent(run["score"]), interval, run["checkpoint"], run["run"]]
        )
    lines = [table(rows, "<><<<")]
    if len(runs) > 1:
        lines.append(f"Mean and sample deviation of {len(runs)} runs: {mean_and_deviation(group)}")
    lines += filter(None, [gain(runs)])
    if group["missing_folds"]:
        lines.append(f"Missing folds: {', '.join(map(str, group['missing_folds']))}")
    if group["published"]:
        lines.append(f"Published: {percent(group['published'])}")
    return [*parts, "\n".join(lines)]
