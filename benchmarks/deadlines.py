"""Whether a loop of 29 joints at 1 kHz keeps its deadlines, alone and while clients join.

python benchmarks/deadlines.py --seconds 12 --runs 3

The simulator, the controller and the policy run as processes. The bar: under 0.1% of the commands
later than a period, and no safety stop.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tables import table

JOINTS, RATE = 29, 1000
RUN_UP = 2  # s
LIMB = '<body pos="{}"><joint name="j{}" axis="0 1 0"/><geom size=".03" pos=".05 0 0" mass=".5"/>'
ROBOT = """<mujoco><default><joint damping="1" armature=".02"/><geom contype="0"/></default>
<worldbody><geom type="plane" size="9 9 .1"/><body name="torso" pos="0 0 .3"><freejoint/>
<geom type="box" size=".6 .6 .3" mass="50" contype="1" conaffinity="0"/>{}</body></worldbody>
</mujoco>"""


def make_robot(folder):
    """A box with five waving limbs, and a policy of usual size with random weights."""
    import torch

    from forlac_core.files import to_yaml
    from forlac_core.model import Model
    from forlac_core.profile import load_profile

    limbs = ""
    for side, joints in enumerate(np.array_split(range(JOINTS), 5)):
        places = [f"0 {side / 5} .4"] + [".1 0 0"] * (len(joints) - 1)
        limbs += "".join(map(LIMB.format, places, joints)) + "</body>" * len(joints)
    (folder / "robot.xml").write_text(ROBOT.format(limbs))
    content = {
        "model": "model",
        "body": {"mjcf": "robot.xml", "period": 1 / RATE},
        "rates": {"controller": RATE, "policy": 50},
        "sensors": ["imu"],
        "joints": {f"j{j}": {"effort": 30, "range": [-3, 3]} for j in range(JOINTS)},
        "observation": ["up", "joint_position", "joint_velocity"],
    }
    (folder / "robot.yaml").write_bytes(to_yaml(content))
    profile, inputs = load_profile(folder / "robot.yaml"), 3 + 2 * JOINTS
    torch.manual_seed(0)
    layers = [torch.nn.Linear(*size) for size in ((inputs, 256), (256, 256), (256, JOINTS))]
    network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2])
    torch.onnx.export(network, torch.zeros(1, inputs), folder / "policy.onnx", dynamo=False)
    model = Model.new(profile, (folder / "policy.onnx").read_bytes(), {})
    model.save(folder / "model")
    return folder / "robot.yaml"


def call():
    """Join, set a parameter and leave, over and over, with Fast DDS's own settings."""
    from forlac_core.errors import ForlacError
    from forlac_core.ros import client

    while True:
        try:
            client.set_parameter("controller", "dither", "0")
            print("answered", flush=True)
        except ForlacError:
            print("lost", flush=True)


def cpu_seconds(process):
    ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(robot, callers, seconds):
    """The cells of one row."""
    from rig import UNMODIFIED, Rig, wait_for

    with Rig(robot.parent) as rig:
        counts = rig.lateness()
        nodes = [
            rig.start("controller", robot=str(robot), start_enabled=True),
            *(rig.start(n, robot=str(robot)) for n in ("policy", "simulator")),
        ]
        nodes[0].wait_for_output("active", 120)
        clients = [
            rig.spawn(sys.executable, __file__, "call", environment=UNMODIFIED)
            for _ in range(callers)
        ]
        first = len(counts) + RUN_UP
        wait_for(lambda: counts[first])
        before, began = np.array([*map(cpu_seconds, nodes)]), time.monotonic()
        time.sleep(seconds)
        load = (np.array([*map(cpu_seconds, nodes)]) - before) / (time.monotonic() - began)
        states, late = np.subtract(counts[-1], counts[first])
        answers = "".join(client.output for client in clients)
        return [
            callers,
            f"{late / states:.2%}",
            nodes[0].output.count("To go on,"),
            answers.count("answered"),
            answers.count("lost"),
            f"{load[0]:.0%}",
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        robot = make_robot(Path(folder))
        rows = [measure(robot, callers, given.seconds) for callers in (0, 2) * given.runs]
    titles = ["Callers", "Commands later than 1 ms", "Safety stops", "Calls answered", "Calls lost"]
    print(table([*titles, "Controller's share of a core"], sorted(rows, key=lambda row: row[0])))


if __name__ == "__main__":
    call() if sys.argv[1:2] == ["call"] else main()
