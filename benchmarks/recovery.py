"""How much speed each law keeps after a fault: a table and a figure.

python benchmarks/recovery.py --picture docs/images/recovery.png
"""

import argparse
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from tables import table

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_lab.studies.intervals import interval
from forlac_lab.workers import Workers
from forlac_sim.events import NOMINAL, Event
from forlac_sim.imperfections import Imperfections

SUITE = [
    ("damping", 0.5),
    ("damping", 0.25),
    ("damping", 1.5),
    ("motor", 0.75),
    ("motor", 1.3),
    ("stiffness", 0.6),
    ("dry_friction", 8.0),
]
HUNGRY = {SUITE[i] for i in (2, 3, 5, 6)}  # these draw on the torque reserve
AT, START, END = 5, 7, 17  # s: the event, and the span over which speed is kept
SOME = (["bthigh", "fshin"], ["bthigh", "bshin", "bfoot"], ["bshin", "fthigh", "ffoot"])
TUNING_SEEDS = range(1000, 1003)
LISTED = "suite", "beyond"  # their cases get rows of their own
IN_FULL = *LISTED, "noise and delay"  # in other groups, the seeds take the cases in turn
FIXED = {"reference_model": "none"}


class Runs(NamedTuple):
    speeds: np.ndarray  # (seeds, seconds)
    falls: int

    @property
    def kept(self):
        return self.speeds[:, START:].mean(1)


def cases():
    """{group: the events of each of its cases}"""
    pairs = [
        ([Event.of(*one, AT), Event.of(*other, AT)], {one, other} <= HUNGRY)
        for one, other in itertools.combinations(SUITE, 2)
        if one[0] != other[0]
    ]
    return {
        "no fault": [[]],
        "suite": [[Event.of(*fault, AT)] for fault in SUITE],
        "noise and delay": [[Event.of(*fault, AT)] for fault in SUITE],
        "on some joints": [[Event.of(*f, AT, SOME[i % 3])] for i, f in enumerate(SUITE)],
        "as a ramp over 5 s": [[Event.of(*fault, AT, over=5)] for fault in SUITE],
        "undone at 10 s": [[Event.of(k, x, AT), Event.of(k, NOMINAL[k], 10)] for k, x in SUITE],
        "two at once": [events for events, hungry in pairs if not hungry],
        "two that both need more torque": [events for events, hungry in pairs if hungry],
        "beyond": [
            [Event.of("damping", 2.5, AT)],
            [Event.of("motor", 0, AT, ["bthigh"])],
            [Event.of("motor", 0, AT, ["fshin"])],
            [Event.of("payload", 2.5, AT)],
            [Event.of("ground_friction", 0.5, AT)],
        ],
    }


def rough(seed):
    delay = np.random.default_rng(seed).uniform(0, 0.004)
    return Imperfections(position_noise=0.002, velocity_noise=0.1, encoder_bits=12, delay=delay)


def run_group(robot, settings, group, seeds):
    """`Runs` for each case, or for the whole group if the seeds take its cases in turn."""
    loop, members = ClosedLoop(*load_robot(robot, None), settings), cases()[group]
    results = []
    for some in [[events] for events in members] if group in IN_FULL else [members]:
        speeds, falls = [], 0
        for seed, events in zip(seeds, itertools.cycle(some)):
            loop.start(seed, events, rough(seed) if group == "noise and delay" else None)
            places = [loop.torso.x]
            for _ in range(END):
                loop.run(1.0)
                places.append(loop.torso.x)
            speeds.append(np.diff(places))
            falls += loop.fell
        results.append(Runs(np.array(speeds), falls))
    return results


def gradient(gamma):
    return {**FIXED, "law": "gradient", "gradient.gamma.velocity": gamma}


def best_gamma(workers):
    """On seeds apart from the reported ones."""
    gammas = [10.0**power for power in range(-9, -2)]
    tasks = [("cheetah", gradient(gamma), "suite", TUNING_SEEDS) for gamma in gammas]
    speeds = [np.mean([runs.kept for runs in some]) for some in workers.map(run_group, tasks)]
    return gammas[np.argmax(speeds)]


def share(some, healthy):
    middle, low, high = interval(np.mean([runs.kept for runs in some], 0) / healthy, np.mean)
    doubt = (high - low) / 2
    return f"{middle:.2f} ± {doubt:.2f}" if doubt >= 0.005 else f"{middle:.2f}"


def tables(results, laws, healthy):
    speeds, falls = [], []
    for group, members in cases().items():
        by_law = [results[law, group] for law in laws]
        speeds.append([f"**{group}**", *(share(some, healthy) for some in by_law)])
        for index, (event, *_) in enumerate(members if group in LISTED else ()):
            speeds.append([event, *(share([some[index]], healthy) for some in by_law)])
        count = sum(len(runs.speeds) for runs in by_law[0])
        falls.append([group, count, *(sum(runs.falls for runs in some) for some in by_law)])
    return table(["Speed kept", *laws], speeds), table(["Falls", "Runs", *laws], falls)


def draw(results, laws, healthy, path):
    shown = [("suite", index) for index in range(len(SUITE))] + [("beyond", 0)]
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    grid, seconds = figure.subplots(2, 4, sharex=True, sharey=True), np.arange(END) + 0.5
    for axes, (group, index) in zip(grid.flat, shown, strict=True):
        for law in laws:
            middle, low, high = interval(results[law, group][index].speeds, np.mean)
            width = 2.2 if "kalman" in law else 1.2
            (line,) = axes.plot(seconds, middle, label=law.replace("`", ""), linewidth=width)
            axes.fill_between(seconds, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
        axes.axvline(AT, color="grey", linewidth=0.8)
        axes.axhline(healthy, color="grey", linewidth=0.8, linestyle=":")
        title = str(cases()[group][index][0]) + " (past the reserve)" * (group == "beyond")
        axes.set_title(title, fontsize=10)
    figure.supxlabel("time [s]")
    figure.supylabel("speed [m/s], mean and 95% interval")
    handles = grid[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=len(laws))
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    workers = Workers(given.jobs)
    gamma = best_gamma(workers)
    laws = {
        "`fixed`": ("cheetah", FIXED),
        "`gradient`, Γ 1e-07": ("cheetah", gradient(1e-7)),
        f"`gradient`, best Γ {gamma:g}": ("cheetah", gradient(gamma)),
        "`kalman`, `learned`": ("cheetah", {}),
        "`kalman`, `body`": ("cheetah", {"reference_model": "body"}),
        "randomised policy": ("cheetah-randomised", FIXED),
    }
    keys = list(itertools.product(laws, cases()))
    tasks = [(*laws[law], group, range(given.seeds)) for law, group in keys]
    results = dict(zip(keys, workers.map(run_group, tasks), strict=True))
    healthy = results["`fixed`", "no fault"][0].kept.mean()
    print(f"The healthy robot under `fixed` runs at {healthy:.2f} m/s.\n")
    print(*tables(results, laws, healthy), sep="\n")
    if given.picture:
        draw(results, laws, healthy, given.picture)


if __name__ == "__main__":
    main()
