"""The fault suite, over and over, through ROS on the wall clock: speed, falls, lateness, memory.

python benchmarks/soak.py --minutes 10 --rate 1000

A safety stop ends the run with its log: a stopped controller would look punctual.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from recovery import AT, END, START, SUITE
from rig import Rig, wait_for
from tables import table

from forlac_core.files import to_yaml
from forlac_core.signals.messages import read_odometry
from forlac_sim.events import NOMINAL, Event

RUN_UP = 5  # s before the first cycle


def run(folder, seconds, *arguments):
    """The robot's place at each whole second, the simulator's counts, memory, and the log."""
    with Rig(folder) as rig:
        places, counts, memory = {}, [], []

        def locate(message):
            stamp, torso = read_odometry(message)
            places.setdefault(stamp // 10**9, torso.x)

        def count(message):
            if message.status[0].name == "simulator: robot":
                counts.append([float(pair.value) for pair in message.status[0].values])

        rig.node.create_subscription(Odometry, "odom", locate, 10)
        rig.node.create_subscription(DiagnosticArray, "/diagnostics", count, 10)
        launcher = rig.forlac("run", "sim", "lockstep:=false", *arguments)
        wait_for(lambda: RUN_UP in places)
        end = time.monotonic() + 1.5 * seconds
        while max(list(places)) < seconds:
            assert launcher.poll() is None and time.monotonic() < end, launcher.output
            assert "To go on, call" not in launcher.output, f"a safety stop:\n{launcher.output}"
            memory.append(launcher.memory())
            time.sleep(1)
        return places, np.array([c for c in counts if c[0] >= RUN_UP]), memory, launcher.output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=500)
    given = parser.parse_args()
    rate, seconds = f"rate:={given.rate}", RUN_UP + round(60 * given.minutes) + 1
    starts = range(RUN_UP, seconds - END + 1, END)
    events = []
    for cycle, start in enumerate(starts):
        kind, amount = SUITE[cycle % len(SUITE)]
        events += [Event.of(kind, amount, start + AT), Event.of(kind, NOMINAL[kind], start + END)]

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.yaml")
        path.write_bytes(to_yaml({"events": [e.model_dump(exclude_none=True) for e in events]}))
        places, *_ = run(folder, 30, rate, "law:=fixed")
        healthy = (places[30] - places[10]) / 20
        places, counts, memory, log = run(folder, seconds, rate, f"events:={path}")

    kept = (
        np.array([(places[s + END] - places[s + START]) / (END - START) for s in starts]) / healthy
    )
    _, states, late = counts[-1] - counts[0]
    early, final = memory[min(30, len(memory) - 1)], memory[-1]
    rows = {
        "Faults played": len(kept),
        "Share of the healthy speed, mean": f"{kept.mean():.2f}",
        "Share of the healthy speed, lowest": f"{kept.min():.2f}",
        "Falls": log.count("s  the robot has fallen"),
        "Commands later than one period": f"{late / states:.2%}",
        "Largest growth of a node's memory after 30 s [MB]": max(
            final[n] - early[n] for n in final
        ),
    }
    print(table(["Quantity", "Measured"], rows.items()))


if __name__ == "__main__":
    main()
