"""What a process that joins the graph costs a stack on the wall clock, and how long it waits.

python benchmarks/newcomers.py --calls 50
"""

import argparse
import sys
import tempfile
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rig import Rig, wait_for
from sensor_msgs.msg import JointState

# A client with Fast DDS's own settings, as `ros2 param set` has.
PLAIN = (
    "from forlac_core.ros.client import set_parameter; set_parameter('controller', 'dither', '0')"
)
CLIENTS = {
    "forlac set": ("-m", "forlac_cli", "set", "controller", "dither", "0"),
    "a plain rclpy client": ("-c", PLAIN),
}
STALL = 0.1  # s


def measure(folder, client, calls, environment):
    """For each call: its duration in s, and whether the loop stalled."""
    with Rig(folder) as rig:
        rig.environment |= environment
        references = rig.collect(JointState, "joint_references")
        late, rng = [], np.random.default_rng(0)

        def count(message):
            if message.status[0].name == "simulator: robot":
                late.append(int(message.status[0].values[-1].value))

        rig.node.create_subscription(DiagnosticArray, "/diagnostics", count, 10)
        rig.forlac("run", "sim", "lockstep:=false", "safety.timeout:=1").wait_for_output("5.0 s")
        for _ in range(calls):
            time.sleep(rng.uniform(0, 1))  # out of phase with DDS's timers
            before, start = late[-1], time.monotonic()
            references.clear()
            assert rig.spawn(sys.executable, *client).wait(30) == 0
            duration, reports = time.monotonic() - start, len(late)
            wait_for(lambda reports=reports: len(late) > reports)
            stamps = [m.header.stamp.sec + m.header.stamp.nanosec / 1e9 for m in references[:]]
            yield duration, (late[-1] - before) / 500 > STALL or np.diff(stamps).max() > STALL


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50)
    calls = parser.parse_args().calls
    rows = [(f"forlac's settings, {name}", client, {}) for name, client in CLIENTS.items()]
    default = {"FASTDDS_BUILTIN_TRANSPORTS": "DEFAULT"}  # any setting of the user's turns ours off
    rows.append(("Fast DDS's own settings everywhere", ("-c", PLAIN), default))
    with tempfile.TemporaryDirectory() as folder:
        for name, client, environment in rows:
            seconds, stalls = np.array(list(measure(folder, client, calls, environment))).T
            print(
                f"{name}: median {np.median(seconds):.2f} s, worst {seconds.max():.2f} s; "
                f"{stalls.sum():.0f} of {calls} calls stalled the loop",
                flush=True,
            )


if __name__ == "__main__":
    main()
