"""The round trip from state to command, beside an empty rclpy node; start-up; lock-step speed.

python benchmarks/latency.py --runs 2
"""

import argparse
import collections
import gc
import sys
import tempfile
import time

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rig import Rig, wait_for
from sensor_msgs.msg import JointState
from tables import table

from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_core.ros.messages import JointWriter
from forlac_core.signals.joints import REFERENCE, STATE
from forlac_core.signals.messages import stamp_of
from forlac_lab.loop import ClosedLoop

SAMPLES, WARM_UP = 5000, 500


def empty_node():
    """As the tutorials write one."""

    def answer(state):
        command = JointState(header=state.header, name=state.name, effort=[0.0] * len(state.name))
        publisher.publish(command)

    rclpy.init()
    node = rclpy.create_node("empty")
    publisher = node.create_publisher(JointState, "empty/joint_commands", 10)
    node.create_subscription(JointState, "empty/joint_states", answer, 10)
    rclpy.spin(node)


class Pinger:
    """Sends recorded states. Both nodes get the same.

    An answer is timed by when DDS received it, so this process's own executor is not measured.
    """

    def __init__(self, node, prefix):
        self.states = node.create_publisher(JointState, f"{prefix}/joint_states", 1)
        self.references = node.create_publisher(JointState, f"{prefix}/joint_references", 1)
        node.create_subscription(JointState, f"{prefix}/joint_commands", self.take, 100)
        self.sent, self.answered = {}, {}

    def ping(self, stamp, message):
        self.sent[stamp] = time.time_ns()
        self.states.publish(message)

    def take(self, message, info):
        self.answered.setdefault(stamp_of(message), info["received_timestamp"])

    def times(self):
        """In µs; infinite for a state that got no answer."""
        return [(self.answered.get(stamp, np.inf) - at) / 1e3 for stamp, at in self.sent.items()]


def round_trip(rig, priority):
    """{node: its times in µs}"""
    profile = load_profile("cheetah")
    loop, log = ClosedLoop(profile, load_model(profile)), []
    loop.start(0)
    while len(log) < SAMPLES + WARM_UP:
        loop.step(log)
    controller = rig.start("controller", start_enabled=True, priority=priority)
    rig.spawn(sys.executable, __file__, "empty")
    node = rclpy.create_node("pinger", context=rig.context, start_parameter_services=False)
    executor = SingleThreadedExecutor(context=rig.context)
    executor.add_node(node)
    name = f"forlac's controller, `priority:={priority}`"
    pingers = {name: Pinger(node, ""), "An empty rclpy node": Pinger(node, "/empty")}
    wait_for(lambda: all(p.states.get_subscription_count() for p in pingers.values()))
    time.sleep(1)
    states, references = JointWriter(profile, STATE), JointWriter(profile, REFERENCE)
    gc.disable()
    due = time.perf_counter()
    for tick, row in enumerate(log):
        stamp = (tick + 1) * 2_000_000
        for pinger in pingers.values():  # in turn, each at 500 Hz
            due = max(due + 0.001, time.perf_counter())
            time.sleep(max(0.0, due - time.perf_counter()))
            pinger.ping(stamp, states.write(stamp, row[1:7], row[7:13]))
            time.sleep(0.0005)
            executor.spin_once(0)
            executor.spin_once(0)
            if tick % 10 == 9 and tick + 1 < len(log):
                pinger.references.publish(references.write(stamp, log[tick + 1][19:]))
    assert "active" in controller.output and "ERROR" not in controller.output, controller.output
    gc.enable()
    return {name: pinger.times()[WARM_UP:-20] for name, pinger in pingers.items()}


def start_and_lockstep(rig):
    began = time.perf_counter()
    launcher = rig.forlac("run", "sim", "speed:=0")
    launcher.wait_for_output("active")  # logged after the first 250 commands
    first = time.perf_counter() - began
    launcher.wait_for_output("  5.0 s")
    began = time.perf_counter()
    launcher.wait_for_output(" 45.0 s")
    factor = 40 / (time.perf_counter() - began)
    memory = {f"Memory of the {node} [MB]": size for node, size in launcher.memory().items()}
    return {"Time until active [s]": first, "Lock-step speed [times real time]": factor, **memory}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2, help="at each priority")
    given = parser.parse_args()
    times, starts = collections.defaultdict(list), []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(given.runs):
            for priority in (50, 0):  # the empty node has none
                with Rig(folder) as rig:
                    for name, found in round_trip(rig, priority).items():
                        times[name] += found
            with Rig(folder) as rig:
                starts.append(start_and_lockstep(rig))

    rows = []
    for name, found in sorted(times.items()):
        figures = np.percentile(found, [50, 99, 100], method="higher")
        rows.append([name, f"{len(found):,}", *(f"{value:,.0f}" for value in figures)])
    print(table(["Node", "Samples", "Median [µs]", "99th percentile [µs]", "Worst [µs]"], rows))
    rows = [[name, f"{np.mean([start[name] for start in starts]):.3g}"] for name in starts[0]]
    print(table(["`forlac run sim speed:=0`", "Mean"], rows))


if __name__ == "__main__":
    empty_node() if sys.argv[1:] == ["empty"] else main()
