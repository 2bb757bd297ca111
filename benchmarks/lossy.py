"""A driver and the stack in two network namespaces that lose 5% of the packets each way.

Needs root, iproute2 and nftables.
"""

import re
import signal
import sys
import tempfile

import numpy as np
from hosts import LINK, two_hosts
from rig import Rig, wait_for
from tables import table

from forlac_core.files import to_yaml
from forlac_sim.events import NOMINAL, Event

SUBNET = "network:=subnet"
LOSS = (
    "table inet loss { chain in { type filter hook input priority 0; "
    f"iifname {LINK} numgen random mod 100 < 5 counter drop; }}; }}"
)
FAULTS = {
    "motors ×0.75": ("motor", 0.75),
    "damping ×1.5": ("damping", 1.5),
    "8 N·m of dry friction": ("dry_friction", 8),
}
# In s. Discovery is slow on a lossy link, so the robot may not be enabled before `ENABLED_BY`.
ENABLED_BY, FIRST_FAULT, LASTS, MEASURED = 35, 50, 12, 10
STARTS = range(FIRST_FAULT, FIRST_FAULT + LASTS * len(FAULTS), LASTS)


def write_events(path):
    events = []
    for (kind, amount), start in zip(FAULTS.values(), STARTS, strict=True):
        events += [Event.of(kind, amount, start), Event.of(kind, NOMINAL[kind], start + LASTS)]
    path.write_bytes(to_yaml({"events": [e.model_dump(exclude_none=True) for e in events]}))
    return str(path)


def trial(rig, hosts):
    driver, stack = (host.prefix for host in hosts)
    forlac, events = [sys.executable, "-m", "forlac_cli"], write_events(rig.folder / "events.yaml")
    robot = rig.spawn(*driver, *rig.command("simulator", network="subnet", events=events))
    nodes = rig.spawn(*stack, *forlac, "run", "hardware", SUBNET)
    nodes.wait_for_output("disarmed")
    while rig.spawn(*stack, *forlac, "call", "controller/enable", "true", SUBNET).wait(30):
        assert robot.output.count("m/s") < ENABLED_BY, nodes.output
    assert robot.output.count("m/s") < ENABLED_BY, "enabled too late for a run-up"

    def speed_before(end):
        """The simulator logs the speed of each second."""
        wait_for(lambda: robot.output.count(" m/s") >= end, 120)
        speeds = re.findall(r"(\S+) m/s", robot.output)[end - MEASURED : end]
        return f"{np.mean([float(speed) for speed in speeds]):.2f}"

    rows = [["Speed when healthy [m/s]", speed_before(FIRST_FAULT)]]
    for name, start in zip(FAULTS, STARTS, strict=True):
        rows.append([f"Speed with {name} [m/s]", speed_before(start + LASTS)])
    rows.append(["Safety stops", nodes.output.count("To go on, call")])
    for side, host in zip(("driver", "controller"), hosts, strict=True):
        counter = re.search(r"packets (\d+)", host.run("nft", "list", "ruleset"))
        rows.append([f"Packets dropped on the way to the {side}", f"{int(counter[1]):,}"])
    print(table(["Quantity", "Measured"], rows))


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the rig ends its processes
    with two_hosts() as hosts, tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        for host in hosts:
            host.run("nft", LOSS)
        trial(rig, hosts)


if __name__ == "__main__":
    main()
