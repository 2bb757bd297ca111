"""Wall time and peak memory of every command, on a usual input and on one ten times as large.

python benchmarks/commands.py [NAME...]
"""

import os
import random
import shlex
import sys
import tempfile
import time
from pathlib import Path

from rig import Rig

from forlac_core.files import to_yaml

RECORD = "run sim speed:=0 law:=fixed dither:=0.3"
STUDIES = ("second-order", "wing-rock", "q-learning")
# Each line may use what an earlier one wrote. {n} is the size, and the folder is the current one.
ROWS = (
    ("help", "--help", ()),
    ("evaluate, seconds", "evaluate --duration {n}", (20, 200)),
    ("evaluate, seeds", "evaluate --seeds {n}", (5, 50)),
    ("evaluate, events", "evaluate --events events-{n}.yaml", (200, 2000)),
    ("run, seconds", RECORD + " duration:={n} record:=bag-{n}", (90, 900)),
    ("plot, seconds", "plot bag-{n}", (90, 900)),
    ("identify --bag, seconds", "identify --bag bag-{n} --out model-{n}", (90, 900)),
    ("identify, seconds", "identify --duration {n} --out simulated-{n}", (100, 1000)),
    ("train, steps", "train --steps {n} --out policy-{n}", (10_000, 100_000)),
    ("train, joints", "train --robot legs-{n}.yaml --steps 6000 --out legs-{n}", (6, 60)),
    ("identify, joints", "identify --robot legs-{n}.yaml --duration 100 --updates 2000", (6, 60)),
    ("evaluate, joints", "evaluate --robot legs-{n}.yaml", (6, 60)),
    ("run, joints", "run sim robot:=legs-{n}.yaml speed:=0 duration:=10", (6, 60)),
    ("animate, seconds", "animate --duration {n} --out film-{n}.gif", (8, 80)),
    *((f"reproduce {study}", f"reproduce {study} --out studies", ()) for study in STUDIES),
)


def write_events(count):
    rng = random.Random(count)
    kinds = ("damping", "stiffness", "motor")
    lines = (
        f"  - {{at: {rng.uniform(0, 20):.3f}, kind: {rng.choice(kinds)}, "
        f"scale: {rng.uniform(0.9, 1.1):.3f}, joints: [bthigh, fshin], over: 0.5}}\n"
        for _ in range(count)
    )
    Path(f"events-{count}.yaml").write_text("events:\n" + "".join(lines))


def write_robot(count):
    """A rail with a row of swinging legs."""
    legs = "".join(
        f'<body pos="{0.3 * k} 0 0"><joint name="leg{k}" axis="0 1 0" damping="1" stiffness="20" '
        'armature="0.1"/><geom type="capsule" fromto="0 0 0 0 0 -0.3" size="0.03"/></body>'
        for k in range(count)
    )
    Path(f"legs-{count}.xml").write_text(
        '<mujoco><worldbody><body name="torso" pos="0 0 1"><joint type="slide" axis="1 0 0"/>'
        f'<geom size="0.1"/>{legs}</body></worldbody></mujoco>'
    )
    profile = {
        "model": f"legs-{count}",
        "joints": {f"leg{k}": {"effort": 10, "range": [-3, 3]} for k in range(count)},
        "rates": {"controller": 500, "policy": 50},
        "observation": ["joint_position", "joint_velocity"],
        "body": {"mjcf": f"legs-{count}.xml", "period": 0.002},
    }
    Path(f"legs-{count}.yaml").write_bytes(to_yaml(profile))


def measure(rig, line):
    start = time.monotonic()
    process = rig.forlac(*shlex.split(line))
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, process.output
    return f"{time.monotonic() - start:.2f} s, {usage.ru_maxrss / 1000:.0f} MB"


def main():
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        os.chdir(folder)
        for scale in (1, 10):
            write_events(200 * scale)
            write_robot(6 * scale)
        for name, line, sizes in ROWS:
            if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
                cells = [f"{n or ''} {measure(rig, line.format(n=n))}" for n in sizes or [0]]
                print(f"{name}: {' | '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
