"""A robot steered by cmd_vel, through ROS on the wall clock: falls, safety stops and lateness.

python benchmarks/steered.py MODEL --robot g1 --minutes 10

Every five seconds brings a new command from the model's ranges; one in five is to stand. A fall or
a safety stop ends the run with its log, since a stopped controller would look punctual.
"""

import argparse
import itertools
import tempfile
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rig import Rig, wait_for
from tables import table

from forlac_core.model import load_robot
from forlac_core.signals.messages import read_odometry

RUN_UP, HOLD, SETTLE = 5.0, 5.0, 1.5  # s
PERIOD = 0.1  # s between messages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--robot", default="g1")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    _, model = load_robot(given.robot, given.model)
    rng, holds = np.random.default_rng(given.seed), round(60 * given.minutes / HOLD)
    commands = rng.uniform(*model.description.command.ranges.T, (holds, 3))
    commands[rng.random(holds) < 0.2] = 0

    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        places, counts, made = [], [], []

        def count(message):
            if message.status[0].name == "simulator: robot":
                counts.append([float(pair.value) for pair in message.status[0].values])

        def steer(command, seconds):
            message, end = Twist(), time.monotonic() + seconds
            message.linear.x, message.linear.y, message.angular.z = command.tolist()
            while (left := end - time.monotonic()) > 0:
                publisher.publish(message)
                time.sleep(min(PERIOD, left))
            log = launcher.output
            assert launcher.poll() is None, log
            assert "has fallen" not in log, f"a fall:\n{log}"
            assert "To go on," not in log, f"a safety stop:\n{log}"

        # The simulator's odom is the truth here; the nodes of a robot with only an IMU ignore it.
        rig.node.create_subscription(
            Odometry, "odom", lambda m: places.append(read_odometry(m)), 10
        )
        rig.node.create_subscription(DiagnosticArray, "/diagnostics", count, 10)
        publisher = rig.node.create_publisher(Twist, "cmd_vel", 1)
        pairs = f"robot:={given.robot}", f"model:={given.model}", f"seed:={given.seed}"
        launcher = rig.forlac("run", "sim", "lockstep:=false", *pairs)
        launcher.wait_for_output("active")
        steer(np.zeros(3), RUN_UP)
        first = wait_for(lambda: counts[-1])
        for command in commands:
            steer(command, SETTLE)
            places.clear()
            steer(command, HOLD - SETTLE)
            stamps, torsos = zip(*list(places), strict=True)
            travel = np.sum([b.travel_since(a) for a, b in itertools.pairwise(torsos)], axis=0)
            made.append(travel / ((stamps[-1] - stamps[0]) / 1e9))
        _, states, late = np.subtract(counts[-1], first)

    errors = np.sqrt(np.mean((made - commands) ** 2, axis=0))
    rows = {
        "Forward error, rms [m/s]": f"{errors[0]:.2f}",
        "Sideways error, rms [m/s]": f"{errors[1]:.2f}",
        "Turning error, rms [rad/s]": f"{errors[2]:.2f}",
        "Commands later than one period": f"{late / states:.2%}",
    }
    print(table(["Quantity", "Measured"], rows.items()))


if __name__ == "__main__":
    main()
