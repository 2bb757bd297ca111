"""A robot's speed and falls under each law, healthy and with all its motors at 75%.

python benchmarks/weak_motors.py hopper [--model DIR] [--seeds 20]
"""

import argparse
import itertools

import numpy as np
from recovery import rough
from tables import table

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_sim.events import Event

FROM, END = 7, 17  # s over which the speed counts
LAWS = {
    "`fixed`": {"law": "fixed"},
    "`kalman`, `learned`": {"reference_model": "learned"},
    "`kalman`, `body`": {"reference_model": "body"},
}
# For a seed: when the motors weaken in s, if at all, and the sensors' imperfections.
CASES = {
    "healthy": lambda seed: (None, None),
    "at 75%": lambda seed: (5.0, None),
    "at 75% from the start": lambda seed: (0.0, None),
    "at 75%, with noise and delay": lambda seed: (4.3 + 0.07 * (seed % 10), rough(seed)),
}


def run(loop, seed, at, sensors):
    """The mean speed, and whether the robot fell."""
    loop.start(seed, [] if at is None else [Event.of("motor", 0.75, at)], sensors)
    loop.run(FROM)
    return loop.run(END - FROM), loop.fell


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robot")
    parser.add_argument("--model")
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    profile, model = load_robot(given.robot, given.model)
    rows = []
    for motors, law in itertools.product(CASES, LAWS):
        loop = ClosedLoop(profile, model, LAWS[law])
        runs = [run(loop, seed, *CASES[motors](seed)) for seed in range(given.seeds)]
        speeds, fell = np.transpose(runs)
        speed = f"{speeds.mean():z.2f} ± {speeds.std():.2f}"
        rows.append([motors, law, speed, f"{fell.sum():.0f} of {given.seeds}"])
    print(table(["Motors", "Law", "Speed [m/s]", "Falls"], rows))


if __name__ == "__main__":
    main()
