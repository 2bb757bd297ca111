"""The picture that the Go2's demo ends with."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from forlac_cli.demos.course import Walk, centre_line
from forlac_lab.figures.pictures import write_picture
from forlac_lab.figures.plots import Curve, label, smoothed
from forlac_sim.events import Event

_LAWS = {"fixed": ("fixed gains", "0.45"), "kalman": ("forlac", "C0")}  # legend, colour
_FAULT = "C3"
_VERDICTS = {"healthy": "C2", "faulty": "C1", "suspect": "C3", "unknown": "0.45"}


def draw(
    walks: Mapping[str, Walk],
    falls: Mapping[str, float],
    events: Sequence[Event],
    motors: Curve,
    report: Mapping[str, str],
    out: Path,
) -> None:
    """`falls` holds each law's time of falling, and `motors` the estimates under forlac."""
    figure = Figure(figsize=(13, 8.5), layout="constrained")
    panels = figure.subplot_mosaic(
        [["course", "course"], ["height", "tilt"], ["motors", "report"]],
        height_ratios=[1, 1, 1.3],
    )
    _draw_course(panels["course"], walks, falls, events)
    for law, walk in walks.items():
        time, torso = walk.between(0, falls[law] + 1)
        for name, values in (("height", 100 * torso.z), ("tilt", np.degrees(torso.tilt))):
            panels[name].plot(*smoothed(time, np.c_[values]), color=_LAWS[law][1])
    label(panels["height"], "Height of the torso, mean over 1 s", "cm")
    label(panels["tilt"], "Tilt of the torso, mean over 1 s", "degrees")
    panels["tilt"].set_ylim(0, min(panels["tilt"].get_ylim()[1], 30))
    _draw_motors(panels["motors"], motors, events)
    for name in ("height", "tilt", "motors"):
        panels[name].set(xlabel="time [s]", xlim=(0, motors.time[-1]))
        for event in events:
            panels[name].axvline(event.at, color=_FAULT, linewidth=0.8, alpha=0.6)
    _write_report(panels["report"], report)
    write_picture(figure, out)


def _draw_course(
    axes: Axes, walks: Mapping[str, Walk], falls: Mapping[str, float], events: Sequence[Event]
) -> None:
    x = np.linspace(0, max(torso.x for walk in walks.values() for torso in walk.samples), 200)
    axes.plot(x, centre_line(x), color="0.92", linewidth=16, solid_capstyle="round")
    for law, walk in walks.items():
        (name, colour), (_, torso) = _LAWS[law], walk.between(0, falls[law])
        if math.isfinite(falls[law]):
            name += f", falls at {falls[law]:.1f} s"
            axes.plot(np.take(torso.x, -1), np.take(torso.y, -1), "X", color=colour, markersize=12)
        axes.plot(torso.x, torso.y, color=colour, label=name)
    for event in events:
        place = np.take(walks["kalman"].between(0, event.at)[1].x, -1)
        axes.axvline(place, color=_FAULT, linewidth=0.8, alpha=0.6)
        axes.text(place + 0.08, 1.3, f"{event.at:g} s: {event}", color=_FAULT, size=8, va="top")
    axes.set(xlabel="m", ylim=(-1.4, 1.4), aspect="equal")
    axes.legend(loc="lower left", frameon=False)
    label(axes, "A Go2 is steered along a slalom, seen from above", "m")


def _draw_motors(axes: Axes, motors: Curve, events: Sequence[Event]) -> None:
    struck = [joint for event in events for joint in event.joints or ()]
    for name, values in zip(motors.names, 100 * motors.values[:, :, 0].T, strict=True):
        if name in struck:
            axes.plot(motors.time, values, linewidth=1.2, label=name, zorder=3)
        else:
            axes.plot(motors.time, values, linewidth=0.8, color="0.75")
    for event in events:
        truth = axes.hlines(100 * event.amount, event.at, motors.time[-1], "k", "--", linewidth=0.8)
    truth.set_label("true value")
    axes.legend(loc="lower left", frameon=False, fontsize="small")
    label(axes, "Each motor's strength as forlac estimates it; sound ones in grey", "%")


def _write_report(axes: Axes, report: Mapping[str, str]) -> None:
    axes.set_title("The health report at the end", loc="left", fontsize="medium")
    axes.set(ylim=(len(report), -1), xlim=(0, 1))
    axes.axis("off")
    for row, (name, text) in enumerate(report.items()):
        colour = _VERDICTS[text.partition(":")[0]]
        axes.text(0, row, name, va="center", size=9)
        axes.text(0.22, row, textwrap.shorten(text, 72), va="center", size=9, color=colour)
