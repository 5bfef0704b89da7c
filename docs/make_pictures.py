"""Draw the pictures of the docs again. It needs the `plot` extra."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastroc as fr
from fastroc import plot

HERE = Path(__file__).parent


def save(name, *painters):
    """Paint pictures side by side."""
    figure = Figure(figsize=(5.2 * len(painters), 4.5), layout="constrained")
    for ax, paint in zip(
        figure.subplots(1, len(painters), squeeze=False)[0], painters, strict=True
    ):
        paint(ax)
    figure.savefig(HERE / name, dpi=90)


if __name__ == "__main__":
    models = fr.evaluate(
        "label", ["new_model", "old_model"], data=HERE.parent / "data/synthetic_fraud.parquet"
    )
    save(
        "overview.png",
        lambda ax: plot.roc(models, ax, hull=True, cost_fn=20),
        lambda ax: plot.pr(models, ax),
    )
    save(
        "crossing.png",
        lambda ax: plot.roc(models, ax, hull=True, log_fpr=True),
        lambda ax: plot.cost(models, ax),
    )
    scores = np.arange(4000) / 1000
    stairs = fr.curve(scores.astype(int) % 2, scores)
    save(
        "mixture.png",
        lambda ax: plot.roc(stairs, ax, hull=True, point=stairs.hull().mixture(fpr=0.25)),
    )
