"""How fast Half-Cheetah policies run after a fault: flat out, or told to hold 6 m/s.

python benchmarks/running.py flat-out cheetah-aware cheetah-blind:fixed cheetah-randomised:fixed
python benchmarks/running.py held cheetah-aware cheetah-blind:fixed

Each model runs on the profile of its name, unless --robot gives one.
"""

import argparse
import itertools

import numpy as np
from recovery import HUNGRY, SUITE
from tables import header, row
from trials import Trial, open_loop, run, spread

from forlac_sim.events import Event

FLAT_OUT, HELD = (16, 0, 0), (6, 0, 0)
AT, RUN_UP, SECONDS = 4, 6, 6  # s: the fault, and the span over which speed is measured
BEYOND = [("damping", 2.5), ("payload", 2.5), ("ground_friction", 0.5)]
JOINTS = ("bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot")


def events(*faults):
    return tuple(Event.of(kind, amount, AT, *joints) for kind, amount, *joints in faults)


def flat_out(loops, runs):
    """The faults that slow a robot."""
    faults = [fault for fault in SUITE if fault in HUNGRY] + BEYOND
    faults += [("motor", 0, [joint]) for joint in JOINTS]
    print(header("Speed, m/s", *loops))
    means = []
    for case in [(), *map(events, faults)]:
        results = [
            run(loop, [Trial(FLAT_OUT, case)] * runs, RUN_UP, SECONDS) for loop in loops.values()
        ]
        means.append([result.velocity[:, 0].mean() for result in results])
        print(row(case[0] if case else "healthy", *map(cell, results)), flush=True)
    print(row("**mean**", *(f"{mean:.2f}" for mean in np.mean(means, 0))))


def cell(result):
    falls = result.fell.sum()
    return spread(result.velocity[:, 0]) + (f" ({falls} fell)" if falls else "")


def held(loops, runs):
    """A row's runs are shared out among its cases."""
    pairs = [pair for pair in itertools.combinations(SUITE, 2) if pair[0][0] != pair[1][0]]
    groups = {
        "healthy": [()],
        "one fault": [events(fault) for fault in SUITE],
        "two, of which one at most needs more torque": [
            events(*pair) for pair in pairs if not set(pair) <= HUNGRY
        ],
        "two that both need more torque": [events(*pair) for pair in pairs if set(pair) <= HUNGRY],
    }
    print(header("Faults", "Model", "Falls", "Speed, m/s", "Worst case, % off", "Cases within 3%"))
    for (group, cases), (name, loop) in itertools.product(groups.items(), loops.items()):
        repeats = -(-runs // len(cases))
        trials = [Trial(HELD, case) for case in cases] * repeats
        velocity, error, fell = run(loop, trials, RUN_UP, SECONDS)
        off = 100 * np.abs(error[:, 0].reshape(repeats, -1).mean(0)) / HELD[0]
        cells = f"{fell.sum()} of {len(fell)}", spread(velocity[:, 0]), f"{off.max():.1f}"
        print(row(group, name, *cells, f"{np.sum(off <= 3)} of {len(off)}"), flush=True)


def main():
    tables = {"flat-out": flat_out, "held": held}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("models", nargs="+", metavar="MODEL[:LAW]")
    parser.add_argument("--robot")
    parser.add_argument("--runs", type=int, default=50, help="for each row")
    given = parser.parse_args()
    loops = {
        f"`{entry}`": open_loop(given.robot or entry.partition(":")[0], entry)
        for entry in given.models
    }
    tables[given.table](loops, given.runs)


if __name__ == "__main__":
    main()
