"""What a process that joins the graph costs a stack on the wall clock, and how long it waits.

python benchmarks/newcomers.py --calls 100

All runs in a network namespace, since one kind of client multicasts. That needs root and iproute2.
"""

import argparse
import subprocess
import sys
import tempfile
import time

import numpy as np
from hosts import two_hosts
from tables import header, row

# A client with Fast DDS's own settings, as `ros2 param set` has.
PLAIN = (
    "-c",
    "from forlac_core.ros.client import set_parameter; set_parameter('controller', 'dither', '0')",
)
CLIENTS = {  # the command, and the discovery range in its environment
    "rclpy, range LOCALHOST": (PLAIN, "LOCALHOST"),
    "rclpy, range SUBNET": (PLAIN, "SUBNET"),
    "forlac set": (("-m", "forlac_cli", "set", "controller", "dither", "0"), "SUBNET"),
}
STALL = 0.1  # s: the shipped `safety.timeout`


def measure(folder, client, reach, calls):
    from rig import UNMODIFIED, Rig, wait_for
    from sensor_msgs.msg import JointState

    from forlac_core.signals.messages import stamp_of

    with Rig(folder) as rig:
        references, counts = rig.collect(JointState, "joint_references"), rig.lateness()
        stack = rig.forlac("run", "sim", "lockstep:=false")
        stack.wait_for_output("active", 120)
        first = len(counts) + 2
        wait_for(lambda: counts[first])
        references.clear()
        environment = UNMODIFIED | {"ROS_AUTOMATIC_DISCOVERY_RANGE": reach}
        durations, failures, rng = [], 0, np.random.default_rng(0)
        for _ in range(calls):
            time.sleep(rng.uniform(0, 0.25))  # out of phase with DDS's timers
            start = time.monotonic()
            failures += rig.spawn(sys.executable, *client, environment=environment).wait(60) != 0
            durations.append(time.monotonic() - start)
        time.sleep(1)
        gaps = np.diff([stamp_of(message) for message in references[:]]) / 1e9
        states, late = np.diff(counts[first:], axis=0).T
        stalls = (gaps > STALL).sum() + (late > STALL * states).sum()
        stops = stack.output.count("To go on,")
        return calls, failures, stalls, stops, f"{np.median(durations):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100)
    parser.add_argument("--client", choices=CLIENTS, help=argparse.SUPPRESS)  # in the namespace
    given = parser.parse_args()
    if given.client:
        with tempfile.TemporaryDirectory() as folder:
            print(row(given.client, *measure(folder, *CLIENTS[given.client], given.calls)))
        return
    titles = "Client", "Calls", "Failed calls", "Stalls", "Safety stops", "Median call [s]"
    print(header(*titles), flush=True)
    with two_hosts() as (host, _):
        for name in CLIENTS:
            command = [sys.executable, __file__, f"--calls={given.calls}", f"--client={name}"]
            subprocess.run([*host.prefix, *command], check=True)


if __name__ == "__main__":
    main()
