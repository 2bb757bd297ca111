"""A picture of a diagnosis: the estimates over time, and over the bags."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from forlac_lab.diagnosis.judging import Diagnosis
from forlac_lab.diagnosis.report import Report
from forlac_lab.diagnosis.timing import spans
from forlac_lab.figures.pictures import write_picture
from forlac_mrac.estimator.quantities import DAMPING, DRY_FRICTION, MOTOR
from forlac_mrac.verdicts import Verdict

_MOST_BAGS = 3  # that get a column: the last ones
_POINTS = 2000
_GREY = "0.72"


def draw(report: Report, diagnoses: list[Diagnosis], out: Path) -> None:
    """Joints with a finding or a suspicion are in colour, and the others grey."""
    names = report.names
    named = [finding.joint for one in diagnoses for finding in one.findings]
    named += [suspicion.joint for one in diagnoses for suspicion in one.suspicions]
    palette = matplotlib.colormaps["tab20"]([*range(0, 14, 2), 16, 18, *range(1, 14, 2), 17, 19])
    colours = {j: palette[n % len(palette)] for n, j in enumerate(dict.fromkeys(named))}
    found = {finding.quantity for one in diagnoses for finding in one.findings}
    quantities, shown = sorted({MOTOR, DAMPING, DRY_FRICTION} | found), diagnoses[-_MOST_BAGS:]
    rows, columns = len(quantities) + 1, len(shown) + (len(diagnoses) > 1)

    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure(figsize=(5.5 + 3.5 * columns, 1 + 1.9 * rows), layout="constrained")
        grid = figure.subplots(rows, columns, sharex="col", sharey="row", squeeze=False)
        for column, one in zip(grid.T, shown, strict=False):
            for axes, k in zip(column, quantities, strict=False):
                _draw_estimates(axes, one, k, colours)
            _draw_payload(column[-1], one)
            column[0].set_title(one.bag.resolve().name[-40:], loc="left")
            column[-1].set_xlabel("time [s]")
        if len(diagnoses) > 1:
            _draw_trends(list(grid[:, -1]), diagnoses, quantities, colours)
        for axes, k in zip(grid[:, 0], quantities, strict=False):
            axes.set_ylabel(report.heading(k).replace(" [", "\n["))
            # The estimate's first swings, and those that are taken back, set no scale.
            levels = [
                x.change.level.value for d in diagnoses for x in d.findings if x.quantity == k
            ]
            levels += [x for d in diagnoses for x in d.values[np.isfinite(d.seen[:, k]), k]]
            low, high = min(*levels, k == MOTOR, 1.0), max([*levels, k == MOTOR])
            room = 0.15 * (high - low) + (0.5 if k == DRY_FRICTION else 0.12)
            axes.set_ylim(low - room, high + room)
        masses = [0.0, *(load.level.value for one in diagnoses for load in one.payloads)]
        grid[-1, 0].set(ylabel="payload\n[kg]", ylim=(min(masses) - 1.5, max(masses) + 1.5))
        for axes in grid.flat:
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        handles = [Line2D([], [], color=colour) for colour in (*colours.values(), _GREY)]
        labels = [*(names[j] for j in colours), "other joints" if colours else "all joints"]
        figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
        figure.suptitle("Estimates ± 2σ. Dashed: a fault's onset. Shaded: nothing was learned")
        write_picture(figure, out)


def _thinned(one: Diagnosis, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = slice(None, None, len(values) // _POINTS + 1)
    return one.history.time[rows], np.where(one.history.learning, values.T, np.nan).T[rows]


def _draw_estimates(axes: Axes, one: Diagnosis, k: int, colours: dict[int, np.ndarray]) -> None:
    time, values = _thinned(one, one.history.values[:, :, k])
    _, sigmas = _thinned(one, one.history.sigmas[:, :, k])
    axes.plot(time, values, color=_GREY, linewidth=0.7)
    for j, colour in colours.items():
        axes.plot(time, values[:, j], color=colour, linewidth=1.3)
    for j in {finding.joint for finding in one.findings if finding.quantity == k}:
        band = values[:, j] - 2 * sigmas[:, j], values[:, j] + 2 * sigmas[:, j]
        axes.fill_between(time, *band, color=colours[j], alpha=0.18, linewidth=0)
    for j, quantity, change in one.findings:
        if quantity == k:
            axes.axvline(change.since, color=colours[j], linestyle="--", linewidth=1)
    idle = [(time[a], time[b - 1] - time[a]) for a, b in spans(np.isnan(values[:, 0]))]
    axes.broken_barh(idle, (0, 1), transform=axes.get_xaxis_transform(), color="0.93", zorder=0)


def _draw_payload(axes: Axes, one: Diagnosis) -> None:
    time, payload = _thinned(one, one.history.payload)
    mass, sigma = payload.T
    axes.plot(time, mass, color="black", linewidth=1)
    axes.fill_between(time, mass - 2 * sigma, mass + 2 * sigma, color="black", alpha=0.12, lw=0)


def _draw_trends(
    column: Sequence[Axes],
    diagnoses: list[Diagnosis],
    quantities: list[int],
    colours: dict[int, np.ndarray],
) -> None:
    numbers = np.arange(1, len(diagnoses) + 1)
    judged = np.isin([one.verdicts for one in diagnoses], [Verdict.HEALTHY, Verdict.FAULTY])
    for axes, k in zip(column, quantities, strict=False):
        values = np.where(judged, [one.values[:, k] for one in diagnoses], np.nan)
        axes.plot(numbers, values, ".-", color=_GREY, linewidth=0.7)
        for j, colour in colours.items():
            sigmas = np.array([one.sigmas[j, k] for one in diagnoses])
            axes.errorbar(numbers, values[:, j], 2 * sigmas, fmt="o-", color=colour, markersize=4)
    masses = [one.payloads[-1].level.value if one.payloads else np.nan for one in diagnoses]
    column[-1].plot(numbers, masses, "o-", color="black", markersize=4)
    column[0].set_title("At the end of each bag", loc="left")
    column[-1].set(xlabel="bag", xticks=numbers[:: len(numbers) // 12 + 1])
