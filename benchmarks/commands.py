"""Processor time and peak memory of the commands, on one input and on one ten times as large.

python benchmarks/commands.py [WORD...]    # only the rows whose name has one of the words

The time is that of the command and of all the processes that it starts.
"""

import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from made_bags import topics_of, trot, write_bag
from rig import Rig
from tables import header, row

from forlac_core.files import to_yaml
from forlac_core.model import load_robot
from forlac_core.profile import load_profile
from forlac_core.resources import shipped
from forlac_lab.compiling import compile_for
from forlac_sim.plant import Plant

# A small process in between, for a child's peak memory starts at that of its parent.
METER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"\\n{used.ru_utime + used.ru_stime:.1f} {used.ru_maxrss / 1000:,.0f}")
sys.exit(status)
"""


def write_events(count):
    rng = random.Random(count)
    kinds = ("damping", "stiffness", "motor")
    lines = (
        f"  - {{at: {rng.uniform(0, 5):.3f}, kind: {rng.choice(kinds)}, "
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
        "joints": {f"leg{k}": {"effort": 10, "range": [-3, 3]} for k in range(count)},
        "rates": {"controller": 500},
        "body": {"mjcf": f"legs-{count}.xml", "period": 0.002},
    }
    Path(f"legs-{count}.yaml").write_bytes(to_yaml(profile))


def write_policy(name, joints, hidden):
    """A description and a network of two layers, for the robot of `write_robot`."""
    rng, make = np.random.default_rng(0), onnx.helper
    weights = [
        onnx.numpy_helper.from_array(rng.normal(0, 0.01, shape).astype(np.float32), layer)
        for layer, shape in (("first", (joints, hidden)), ("second", (hidden, joints)))
    ]
    nodes = [make.make_node("MatMul", ["in", "first"], ["hidden"])]
    nodes += [make.make_node("MatMul", ["hidden", "second"], ["out"])]
    ends = [[make.make_tensor_value_info(end, 1, [1, joints])] for end in ("in", "out")]
    graph = make.make_graph(nodes, name, *ends, weights)
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 17)])
    onnx.save(model, f"{name}.onnx")
    action = {
        "joints": [f"leg{k}" for k in range(joints)],
        "pose": 0.3,
        "scale": 1,
        "kp": 9,
        "kd": 0,
    }
    description = {"period": 0.02, "action": action, "observation": ["joint_position"]}
    Path(f"{name}.yaml").write_bytes(to_yaml(description | {"weights": f"{name}.onnx"}))


def robot_and_policy(joints):
    write_robot(joints)
    write_policy(f"policy-{joints}", joints, 64)


def compiled(joints):
    compile_for(*load_robot(f"legs-{joints}.yaml", f"model-{joints}"))


def heavy_policy(megabytes):
    write_robot(6)
    write_policy(f"heavy-{megabytes}", 6, megabytes * 10**6 // 48)


def bag(seconds):
    if not Path(f"trot-{seconds}").exists():
        write_bag(f"trot-{seconds}", topics_of(trot(Plant(load_profile("go2")), seconds)))


def copy_bags(count):
    bag(12)
    for k in range(count):
        shutil.copytree("trot-12", f"days-{count}/{k}")


class Job(NamedTuple):
    name: str  # the command, and what `size` counts
    line: str  # {n} is the size, and {list} and {days} are that many values and bags
    size: int | None = None  # the smaller one; None if the command has no size
    prepare: Callable[[int], None] = lambda _: None  # writes its input to the current folder


GO2, LEGS = "--robot go2 --command 0.5,0,0", "--robot legs-{n}.yaml"
JOBS = (
    Job("`--help`", "--help"),
    Job("`compile`, for a Go2 with an empty cache", "compile --robot go2"),
    Job("`import`, a Go2 with the check", "import {go2} --robot go2 --out imported"),
    Job(
        "`import`, MB of weights",
        "import heavy-{n}.yaml --robot legs-6.yaml --no-check --out heavy-{n}",
        5,
        heavy_policy,
    ),
    Job(
        "`import`, joints",
        f"import policy-{{n}}.yaml {LEGS} --no-check --out model-{{n}}",
        6,
        robot_and_policy,
    ),
    Job("`evaluate`, joints", f"evaluate {LEGS} --model model-{{n}} --duration 5", 6, compiled),
    Job("`evaluate`, seconds of a Go2", f"evaluate {GO2} --duration {{n}}", 10),
    Job("`evaluate`, seeds", "evaluate --duration 5 --seeds {n} --jobs 1", 5),
    Job("`evaluate`, swept values", "evaluate --duration 5 --jobs 1 dither:={list}", 3),
    Job("`evaluate`, events", "evaluate --duration 5 --events events-{n}.yaml", 200, write_events),
    Job("`diagnose`, seconds", "diagnose trot-{n} --robot go2", 12, bag),
    Job("`diagnose`, bags", "diagnose {days} --robot go2", 1, copy_bags),
    Job("`plot`, seconds", "plot trot-{n}", 12, bag),
    Job("`run`, recorded seconds", "run sim speed:=0 duration:={n} record:=run-{n}", 2),
    Job("`check`, seconds", "check --duration {n}", 1),
    Job("`animate`, seconds", "animate --duration {n} --out film-{n}.gif", 1),
    Job("`identify`, seconds", "identify --duration {n} --updates 2000 --out fit-{n}", 70),
    Job("`train`, steps of a Go2", "train --robot go2-quick --steps {n} --out go2-{n}", 2000),
)


def measure(rig, job, size):
    job.prepare(size)
    line = job.line.format(
        n=size,
        list=",".join(f"{k / 1000:.3f}" for k in range(size or 0)),
        days=" ".join(f"days-{size}/{k}" for k in range(size or 0)),
        go2=shlex.quote(str(shipped("models", "go2", "manifest.yaml"))),
    )
    command, environment = shlex.split(line), rig.environment
    if command[0] == "compile":
        environment = environment | {"NUMBA_CACHE_DIR": "empty-cache"}
    driver = rig.start("simulator") if command[0] == "check" else None
    if driver:
        rig.get("simulator", "seed")
    command = [sys.executable, "-c", METER, sys.executable, "-m", "forlac_cli", *command]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if driver:
        driver.terminate()
    assert done.returncode == 0 or driver, done.stderr  # a busy machine may fail a driver's check
    return done.stdout.split()[-2:]


def main():
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    titles = "Command", "Size", "Time [s]", "Time at 10× [s]", "Memory [MB]", "Memory at 10× [MB]"
    print(header(*titles))
    with tempfile.TemporaryDirectory() as folder, Rig(folder) as rig:
        os.chdir(folder)
        for robot in ("cheetah", "go2"):
            compile_for(*load_robot(robot))
        for job in JOBS:
            if sys.argv[1:] and not any(word in job.name for word in sys.argv[1:]):
                continue
            time, memory = measure(rig, job, job.size)
            longer, more = measure(rig, job, 10 * job.size) if job.size else ("", "")
            print(row(job.name, job.size or "", time, longer, memory, more), flush=True)


if __name__ == "__main__":
    main()
