"""A training run's metrics, as CSV and as a picture."""

import csv
import io
from pathlib import Path

from matplotlib.figure import Figure

from forlac_core.arrays import Array
from forlac_core.files import write_atomic
from forlac_lab.figures.pictures import write_picture
from forlac_policy.sac.recipe import EPISODE_COLUMNS

METRICS, CURVE = "metrics.csv", "learning-curve.png"


def write_curves(folder: Path, episodes: Array, evaluations: Array) -> None:
    evaluated = dict(evaluations.tolist())
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow([*EPISODE_COLUMNS, "evaluation"])
    for step, *values in episodes.tolist():
        evaluation = f"{evaluated[step]:.6g}" if step in evaluated else ""
        writer.writerow([int(step), *(f"{value:.6g}" for value in values), evaluation])
    write_atomic(folder / METRICS, table.getvalue().encode())

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(episodes[:, 0], episodes[:, 2], ".", markersize=2, alpha=0.4, label="training")
    axes.plot(list(evaluated), list(evaluated.values()), "o-", markersize=3, label="evaluation")
    axes.set(xlabel="steps", ylabel="return of an episode")
    axes.legend(loc="lower right")
    write_picture(figure, folder / CURVE)
