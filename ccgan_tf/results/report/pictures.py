"""The report's pictures, as data addresses that a page can embed."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ccgan_tf.run import LogRow

_PANELS = {
    "Classifier's losses": ("classification", "consistency"),
    "Accuracy on the labeled batches": ("train_accuracy",),
    "Adversarial and generator losses": (
        "real_fake",
        "non_saturating",
        "feature_matching",
        "reconstruction",
    ),
    "Judged to be real": ("real_score", "fake_score"),
    "Error inside the hole": ("fill_error", "smooth_fill_error"),
}
_MOST_POINTS = 300


def _address(data: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def of_pixels(pixels: np.ndarray) -> str:
    Image.fromarray(pixels).save(data := io.BytesIO(), "PNG")
    return _address(data, "png")


def of_figure(figure: Figure) -> str:
    figure.savefig(data := io.BytesIO(), format="png", dpi=160)
    return _address(data, "png")


def curves(runs: Sequence[Sequence[LogRow]]) -> Figure:
    """Each run's metrics against the step. Fine-tuning follows training, after a dotted line."""
    logged = {name for rows in runs for row in rows for name in row.values}
    panels = {title: [n for n in names if n in logged] for title, names in _PANELS.items()}
    panels = {title: names for title, names in panels.items() if names}
    down = max((len(panels) + 1) // 2, 1)
    figure = Figure((10, 2.9 * down))
    figure.subplots_adjust(0.06, 0.17 / down, 0.99, 1 - 0.1 / down, 0.15, 0.42)
    for index, (title, names) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, 2, index, xlabel="step")
        axes.set_title(title, size=11, loc="left")
        axes.spines[["top", "right"]].set_visible(False)
        for rows in runs:
            end = max((row.step for row in rows if row.stage == "train"), default=0)
            for colour, name in enumerate(names):
                points = np.array(
                    [
                        (end + row.step if row.stage == "finetune" else row.step, row.values[name])
                        for row in rows
                        if name in row.values
                    ]
                )
                if len(points):
                    pieces = np.array_split(points, min(len(points), _MOST_POINTS))
                    x, y = np.transpose([piece.mean(0) for piece in pieces])
                    label = name.replace("_", " ") if rows is runs[0] else None
                    marker = "." if len(x) < 10 else ""
                    axes.plot(
                        x,
                        y,
                        f"C{colour}",
                        marker=marker,
                        linewidth=1,
                        alpha=len(runs) ** -0.3,
                        label=label,
                    )
            if any(row.stage == "finetune" and names[0] in row.values for row in rows):
                axes.axvline(end, color="grey", linestyle=":", linewidth=1)
        if names[0].endswith(("_score", "_accuracy")):
            axes.set_ylim(0, 1.02)
        axes.legend(edgecolor="none", framealpha=0.85, fontsize=9)
    return figure
