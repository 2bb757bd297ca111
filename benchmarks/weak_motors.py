"""A robot's speed and falls under each law, healthy and with the shipped events file `weak`.

python benchmarks/weak_motors.py hopper [--model DIR] [--seeds 20]
"""

import argparse
import itertools

import numpy as np
from tables import table

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_sim.events import load_events

FROM, END = 7, 17  # s over which the speed counts; the motors weaken at 5 s
LAWS = {
    "`fixed`": {"law": "fixed"},
    "`kalman`, `learned`": {"reference_model": "learned"},
    "`kalman`, `body`": {"reference_model": "body"},
}
EVENTS = {"healthy": "none", "at 75%": "weak"}


def run(loop, seed, events):
    """The mean speed, and whether the robot fell."""
    loop.start(seed, events)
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
    for motors, law in itertools.product(EVENTS, LAWS):
        loop = ClosedLoop(profile, model, LAWS[law])
        events = load_events(EVENTS[motors], profile.names)
        speeds, fell = np.transpose([run(loop, seed, events) for seed in range(given.seeds)])
        speed = f"{speeds.mean():z.2f} ± {speeds.std():.2f}"
        rows.append([motors, law, speed, f"{fell.sum():.0f} of {given.seeds}"])
    print(table(["Motors", "Law", "Speed [m/s]", "Falls"], rows))


if __name__ == "__main__":
    main()
