"""The picture of `forlac evaluate`: each combination's speed over time, and its mean by seed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from forlac_lab.figures.pictures import write_picture
from forlac_lab.loop.sweep import late_means


@matplotlib.rc_context({"text.parse_math": False})  # a name may hold a $
def draw_sweep(results: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Of `sweep.labelled` results."""
    count, seconds = len(results), len(results[0]["speed"][0])
    labels = [_label(result["settings"]) for result in results]
    size = 10 + 0.07 * max(map(len, labels)), max(4, 1 + 0.3 * count)  # inches
    figure = Figure(figsize=size, layout="constrained")
    over_time, means = figure.subplots(1, 2, width_ratios=(3, 2))
    colours = matplotlib.colormaps["tab10" if count <= 10 else "turbo"].resampled(max(count, 10))
    middles = np.arange(seconds) + 0.5
    for row, result in enumerate(results):
        speed, colour = np.array(result["speed"]), colours(row)
        over_time.plot(middles, speed.mean(0), ".-" if seconds < 30 else "-", color=colour)
        over_time.fill_between(middles, speed.min(0), speed.max(0), color=colour, alpha=0.12, lw=0)
        late, fell = late_means(result, "speed"), np.array(result["fell"])
        means.barh(row, late.mean(), color=colour, alpha=0.7)
        for chosen, marker in ((~fell, "."), (fell, "x")):
            means.plot(late[chosen], np.full(chosen.sum(), row), marker, color="black", ms=5)
    over_time.set(xlabel="time [s]", ylabel="speed [m/s]", xlim=(0, seconds))
    over_time.set_title(f"{results[0]['robot']}: the seeds' mean and range")
    means.set(
        xlabel="speed [m/s]", yticks=range(count), yticklabels=labels, ylim=(count - 0.4, -0.6)
    )
    means.set_title(f"from {seconds // 2} s on: a dot for each seed, × if it fell")
    means.yaxis.tick_right()
    write_picture(figure, path)


def _label(settings: Mapping[str, str]) -> str:
    return "  ".join(
        value if name == "law" else f"{name}={value}" for name, value in settings.items()
    )
