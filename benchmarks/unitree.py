"""The whole stack through the Unitree driver, with the stand-in for a robot.

python benchmarks/unitree.py latency --robot g1 --model DIR [--sdk unitree_sdk2_python]
python benchmarks/unitree.py deaths
python benchmarks/unitree.py soak --minutes 30

The SDK listens on every interface, so give `--sdk` only inside a network namespace.
"""

import argparse
import contextlib
import gc
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cyclonedds.idl.types import uint8
from geometry_msgs.msg import Twist, Vector3
from rig import Rig, wait_for
from stand_in import StandIn
from std_srvs.srv import SetBool, Trigger
from tables import header, row, table

from forlac_core.model import fold_model
from forlac_core.profile import load_profile
from forlac_sim.events import NOMINAL, Event
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant

PRIORITY = 50  # the nodes' own
CYCLE, FAULT_AT = 20, 5  # s: each fault of the soak, and when in its cycle it begins


def raise_priority(pid):
    for thread in Path(f"/proc/{pid}/task").iterdir():
        policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
        os.sched_setscheduler(int(thread.name), policy, os.sched_param(PRIORITY))


@contextlib.contextmanager
def simulated(rig, given, events=(), **options):
    profile = fold_model(load_profile(given.robot), given.model)
    plant = Plant(profile, lying=profile.can_lie)
    plant.start(np.random.default_rng(given.seed), events)
    plant.imperfections = Imperfections(position_noise=2e-4, velocity_noise=0.03)
    gc.collect()
    gc.freeze()
    with StandIn(plant, rig.domain, **options) as robot:
        raise_priority(os.getpid())
        yield robot


class Walk:
    """`forlac run hardware`, steered through `cmd_vel`."""

    def __init__(self, rig, given, *arguments):
        self.rig, self.command = rig, (0.5, 0.0, 0.0)
        self.launcher = rig.forlac(
            *("run", "hardware", "driver:=unitree", f"unitree_domain:={rig.domain}"),
            *(f"robot:={given.robot}", f"model:={given.model}", *arguments),
        )
        self._publisher = rig.node.create_publisher(Twist, "cmd_vel", 1)
        rig.node.create_timer(0.1, self._steer)
        self.launcher.wait_for_output("disarmed", 200)

    def _steer(self):
        x, y, z = map(float, self.command)
        self._publisher.publish(Twist(linear=Vector3(x=x, y=y), angular=Vector3(z=z)))

    def enable(self):
        def is_active():
            time.sleep(0.2)
            return self.rig.call(SetBool, "/controller/enable", data=True).message == "active"

        wait_for(is_active, 60)


def answer_times(robot, seconds):
    """In µs, from just before a state is written until its command wakes the stand-in."""
    time.sleep(2)
    robot.heard.clear()
    time.sleep(seconds)
    heard = list(robot.heard)
    assert all(command.drives for command in heard)
    return [1e6 * command.after for command in heard]


def latency(folder, given):
    times = {"forlac's driver and controller": [], "A plain Python loop on the SDK": []}
    ours, theirs = times.values()
    for _ in range(given.rounds):
        with Rig(folder) as rig:
            walk = Walk(rig, given)
            with simulated(rig, given, patience=0.04) as robot:
                walk.enable()
                ours += answer_times(robot, given.seconds)
        if given.sdk:
            with Rig(folder) as rig, simulated(rig, given, patience=0.04, byte=uint8) as robot:
                script = Path(__file__).with_name("sdk_loop.py")
                loop = rig.spawn(sys.executable, script, given.sdk, given.robot, rig.domain)
                wait_for(lambda: robot.driven)
                raise_priority(loop.pid)
                theirs += answer_times(robot, given.seconds)
    rows = [
        [name, f"{len(found):,}", *(f"{x:,.0f}" for x in np.percentile(found, [50, 99, 100]))]
        for name, found in times.items()
        if found
    ]
    print(table(["Loop", "Samples", "Median [µs]", "99th percentile [µs]", "Worst [µs]"], rows))


def until_damped(robot, pid, how):
    """In ms from the signal; None if the robot is still driven half a second later."""
    robot.heard.clear()
    began = time.monotonic()
    os.kill(pid, how)
    time.sleep(0.5)
    heard = list(robot.heard)
    if heard[-1].drives:
        return None
    first = next(index for index, command in enumerate(heard) if command.damps)
    assert all(command.damps for command in heard[first:])
    return round(1e3 * (heard[first].at - began))


def longest(times):
    if None not in times:
        return f"{max(times)} ms"
    return f"keeps walking in {times.count(None)} of {len(times)}"


def deaths(folder, given):
    rng = np.random.default_rng(given.seed)
    print(header("Process", "Frozen with SIGSTOP", "Killed with SIGKILL"))
    for victim in given.victims:
        found = {"SIGSTOP": [], "SIGKILL": []}
        for attempt in range(given.rounds):
            with Rig(folder) as rig:
                walk = Walk(rig, given, f"record:={folder}/{victim}-{attempt}")
                with simulated(rig, given) as robot:
                    pid = (walk.launcher.children() | {"launcher": walk.launcher.pid})[victim]
                    for how in (signal.SIGSTOP, signal.SIGKILL):
                        walk.enable()
                        time.sleep(1.5 + rng.random() / 10)
                        assert robot.driven and robot.torso.vx > 0.1, walk.launcher.output
                        found[how.name].append(until_damped(robot, pid, how))
                        if how == signal.SIGSTOP:
                            os.kill(pid, signal.SIGCONT)
                            time.sleep(1)
        print(row(victim, *map(longest, found.values())), flush=True)


def faults_in_turn(names, seconds):
    legs = [names[at : at + 3] for at in range(0, len(names), 3)]
    for cycle, start in enumerate(range(CYCLE, seconds - CYCLE + 1, CYCLE)):
        leg = legs[cycle % len(legs)]
        kind, amount, joints = [
            ("motor", 0.5, leg),
            ("dry_friction", 1.5, None),
            ("motor", 0.7, None),
            ("payload", 4.0, None),
            ("motor", 0.5, leg[2:]),
        ][cycle % 5]
        where = {"joints": joints} if joints else {}
        yield Event.of(kind, amount, start + FAULT_AT, **where)
        yield Event.of(kind, NOMINAL[kind], start + CYCLE, **where)


def soak(folder, given):
    seconds, rng = round(60 * given.minutes), np.random.default_rng(given.seed)
    events = list(faults_in_turn(load_profile(given.robot).names, seconds))
    with Rig(folder) as rig:
        walk = Walk(rig, given)
        with simulated(rig, given, events=events) as robot:
            walk.enable()
            launcher, memory, errors, tilts = walk.launcher, [], [], []
            began, stops, falls = robot.plant.time, 0, 0
            while (elapsed := robot.plant.time - began) < seconds:
                walk.command = rng.uniform((-0.5, -0.3, -0.8), (1.0, 0.3, 0.8))
                torsos = [time.sleep(0.1) or robot.torso for _ in range(50)]
                if not robot.driven:
                    stops += 1
                    print(f"a stop at {elapsed:.0f} s; pauses: {robot.pauses}", file=sys.stderr)
                    walk.enable()
                    continue
                falls += any(map(robot.plant.profile.safety.fallen, torsos))
                reached = np.mean([(torso.vx, torso.vy, torso.wz) for torso in torsos[20:]], 0)
                errors.append(np.abs(reached - walk.command))
                tilts.append(max(torso.tilt for torso in torsos))
                memory.append(launcher.memory())
            assert rig.call(Trigger, "/controller/lie_down").success
            launcher.wait_for_output("lying down")
    print(launcher.output, f"The stand-in's own pauses (s, ms): {robot.pauses}", file=sys.stderr)
    error, early, final = np.mean(errors, 0), memory[:12][-1], memory[-1]
    rows = {
        "Faults played": len(events) // 2,
        "Falls": falls,
        "Safety stops": stops,
        "Commands that the robot refused": robot.refused,
        "Largest tilt [rad]": f"{max(tilts):.2f}",
        "Forward error, mean [m/s]": f"{error[0]:.2f}",
        "Sideways error, mean [m/s]": f"{error[1]:.2f}",
        "Turning error, mean [rad/s]": f"{error[2]:.2f}",
        "Largest growth of a node's memory after 60 s [MB]": max(
            final[n] - early[n] for n in final
        ),
    }
    print(table(["Quantity", "Measured"], rows.items()))


def main():
    trials = {trial.__name__: trial for trial in (latency, deaths, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--robot", default="go2")
    parser.add_argument("--model", default="")
    parser.add_argument("--sdk", help="a clone of unitree_sdk2_python")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10, help="of a round of latency")
    parser.add_argument("--minutes", type=float, default=30, help="of the soak")
    victims = ["controller", "policy", "recorder", "launcher"]
    parser.add_argument("--victims", nargs="+", default=victims)
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the rig ends its processes
    with tempfile.TemporaryDirectory() as folder:
        trials[given.trial](folder, given)


if __name__ == "__main__":
    main()
