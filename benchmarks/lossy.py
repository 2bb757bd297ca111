"""A driver and the stack in two network namespaces that lose 5% of the packets each way.

Needs root, iproute2 and nftables.
"""

import re
import sys
import tempfile

import numpy as np
from hosts import LINK, two_hosts
from rig import Rig
from tables import table

LOSS = (
    "table inet loss { chain in { type filter hook input priority 0; "
    f"iifname {LINK} numgen random mod 100 < 5 counter drop; }}; }}"
)
FAULTS = {  # the simulator's parameter, its faulty value and its healthy one
    "motors ×0.75": ("fault.motor", 0.75, 1),
    "damping ×1.5": ("fault.damping", 1.5, 1),
    "8 N·m of dry friction": ("fault.dry_friction", 8, 0),
}


def trial(rig, hosts):
    driver, stack = (host.prefix for host in hosts)
    forlac = [sys.executable, "-m", "forlac_cli"]
    robot = rig.spawn(*driver, *rig.command("simulator", network="subnet"))
    nodes = rig.spawn(*stack, *forlac, "run", "hardware", "network:=subnet")
    nodes.wait_for_output("disarmed")
    while rig.spawn(*stack, *forlac, "call", "controller/enable", "true").wait(30):
        assert robot.output.count("m/s") < 40, nodes.output

    def speed(wait, seconds):
        done = robot.output.count(" m/s") + wait + seconds
        robot.wait_for_output(f"{done:5.1f} s")
        return np.mean([float(v) for v in re.findall(r"(\S+) m/s", robot.output)[-seconds:]])

    def set_fault(parameter, value):
        assert not rig.spawn(*driver, *forlac, "set", "simulator", parameter, value).wait(30)

    rows = [["Speed when healthy [m/s]", f"{speed(8, 10):.2f}"]]
    for name, (parameter, faulty, healthy) in FAULTS.items():
        set_fault(parameter, faulty)
        rows.append([f"Speed with {name} [m/s]", f"{speed(2, 10):.2f}"])
        set_fault(parameter, healthy)
    rows.append(["Safety stops", nodes.output.count("To go on, call")])
    for side, host in zip(("driver", "controller"), hosts, strict=True):
        counter = re.search(r"packets (\d+)", host.run("nft", "list", "ruleset"))
        rows.append([f"Packets dropped on the way to the {side}", f"{int(counter[1]):,}"])
    print(table(["Quantity", "Measured"], rows))


def main():
    with two_hosts() as hosts, tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        for host in hosts:
            host.run("nft", LOSS)
        trial(rig, hosts)


if __name__ == "__main__":
    main()
