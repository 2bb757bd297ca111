"""How well Go2 policies follow commands, healthy or with one joint dead or locked.

python benchmarks/walking.py healthy go2 go2-blind:fixed
python benchmarks/walking.py failures go2 go2-blind:fixed
"""

import argparse
import sys

import numpy as np
from tables import header, row
from trials import Trial, open_loop, run, spread

from forlac_sim.events import Event

COMMANDS = [(0, 0, 0), (0.5, 0, 0), (1.5, 0, 0), (-1, 0, 0), (0, 0.5, 0), (0, -0.5, 0)]
COMMANDS += [(0, 0, 1), (0, 0, -1), (1, 0.3, 0.5), (-0.5, -0.3, 0.5)]
LIMPING = (0.5, 0, 0)
FAILURES = {"a motor dead": ("motor", 0), "a joint locked": ("locked", 1)}
RUN_UP, SECONDS = 2.0, 20.0


def follow(loop, runs):
    """`runs` for each command, cut to the model's own ranges."""
    trials = [Trial(loop.policy.commands.cut(command)) for command in COMMANDS]
    return run(loop, trials * runs, RUN_UP, SECONDS)


def healthy(loops, runs):
    worst = (f"Worst {axis}" for axis in ("forward, m/s", "sideways, m/s", "turning, rad/s"))
    print(header("Model", "Falls", "Mean error, m/s", *worst, "Drift when told to stand, m/s"))
    for name, loop in loops.items():
        _, error, fell = follow(loop, runs)
        planar = np.linalg.norm(error[:, :2], axis=1)
        figures = planar.mean(), *np.abs(error).max(0), planar[:: len(COMMANDS)].max()
        print(row(name, f"{fell.sum()} of {len(fell)}", *(f"{x:.3f}" for x in figures)), flush=True)


def failures(loops, runs):
    """The failure comes in the half second before the run-up ends, so at any point of a stride."""
    titles = "Speed, m/s", "With the worst joint, m/s", "Error, m/s", "Veering, rad/s"
    print(header("Failure", "Model", "Falls", *titles))
    for failure, (kind, amount) in FAILURES.items():
        for name, loop in loops.items():
            joints, rng = loop.profile.names, np.random.default_rng(0)
            trials = [
                Trial(LIMPING, (Event.of(kind, amount, RUN_UP - rng.uniform(0, 0.5), [joint]),))
                for joint in joints * runs
            ]
            velocity, error, fell = run(loop, trials, RUN_UP, SECONDS)
            speeds, falls = velocity[:, 0].reshape(runs, -1).mean(0), fell.reshape(runs, -1).sum(0)
            print(f"by joint: {speeds.round(2)} m/s, falls {falls}", file=sys.stderr)
            cells = spread(velocity[:, 0]), f"{speeds.min():.2f}"
            cells += spread(np.linalg.norm(error[:, :2], axis=1), 3), spread(np.abs(error[:, 2]))
            print(row(failure, name, f"{fell.sum()} of {len(fell)}", *cells), flush=True)


def main():
    tables = {"healthy": healthy, "failures": failures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("models", nargs="+", metavar="MODEL[:LAW]")
    parser.add_argument("--runs", type=int, default=5, help="for each command, or each joint")
    given = parser.parse_args()
    loops = {f"`{entry}`": open_loop("go2", entry) for entry in given.models}
    tables[given.table](loops, given.runs)


if __name__ == "__main__":
    main()
