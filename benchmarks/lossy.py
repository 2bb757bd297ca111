"""A driver and the stack in two network namespaces that lose 5% of the packets each way.

Needs root, iproute2 and nftables.
"""

import os
import re
import subprocess
import sys
import tempfile

import numpy as np
from rig import Rig

SPACES = [f"forlac-{side}-{os.getpid()}" for side in ("driver", "stack")]
LOSS = "table inet loss { chain in { type filter hook input priority 0; iifname link0 numgen random mod 100 < 5 counter drop; }; }"  # noqa: E501


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def connect():
    for space in SPACES:
        ip("netns", "add", space)
    ip(
        "link",
        "add",
        "link0",
        "netns",
        SPACES[0],
        "type",
        "veth",
        "peer",
        "link0",
        "netns",
        SPACES[1],
    )
    for host, space in enumerate(SPACES, 1):
        ip("-n", space, "address", "add", f"10.77.0.{host}/24", "dev", "link0")
        for device in ("lo", "link0"):
            ip("-n", space, "link", "set", device, "up")
        ip("-n", space, "route", "add", "224.0.0.0/4", "dev", "link0")
        ip("netns", "exec", space, "nft", LOSS)


def trial(rig):
    # Shared memory would carry the messages past the lossy link.
    settings = ["env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "FASTDDS_BUILTIN_TRANSPORTS=UDPv4"]
    driver, stack = (["ip", "netns", "exec", space, *settings] for space in SPACES)
    forlac = [sys.executable, "-m", "forlac_cli"]
    robot = rig.spawn(*driver, *rig.command("simulator"))
    nodes = rig.spawn(*stack, *forlac, "run", "hardware")
    nodes.wait_for_output("disarmed")
    while rig.spawn(*stack, *forlac, "call", "controller/enable", "true").wait(30):
        assert robot.output.count("m/s") < 40, nodes.output

    def speed(wait, seconds):
        done = robot.output.count(" m/s") + wait + seconds
        robot.wait_for_output(f"{done:5.1f} s")
        return np.mean([float(v) for v in re.findall(r"(\S+) m/s", robot.output)[-seconds:]])

    print(f"healthy: {speed(8, 10):.2f} m/s")
    for name, value, nominal in (("motor", 0.75, 1), ("damping", 1.5, 1), ("dry_friction", 8, 0)):
        assert not rig.spawn(*driver, *forlac, "set", "simulator", f"fault.{name}", value).wait(30)
        print(f"{name} {value}: {speed(2, 10):.2f} m/s")
        assert not rig.spawn(*driver, *forlac, "set", "simulator", f"fault.{name}", nominal).wait(
            30
        )
    print(f"safety stops: {nodes.output.count('To go on, call')}")
    for space in SPACES:
        counter = re.search(r"packets (\d+)", ip("netns", "exec", space, "nft", "list", "ruleset"))
        print(f"packets dropped on the way to the {space.split('-')[1]}: {counter[1]}")


def main():
    try:
        connect()
        with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
            trial(rig)
    finally:
        for space in SPACES:
            subprocess.run(["ip", "netns", "delete", space], check=False)


if __name__ == "__main__":
    main()
