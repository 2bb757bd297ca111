"""Public policies under forlac, against plain PD loops written from their own repositories.

python benchmarks/public_policies.py CHECKOUTS [--only go2-rl-sar] [--seeds 20]

CHECKOUTS holds your clones of rl_sar, unitree_rl_lab, unitree_rl_gym and mujoco_playground. This
opens their TorchScript files, which are code.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import plain_loops
from tables import header, row

from forlac_core.files import to_yaml
from forlac_core.profile import load_profile
from forlac_lab.importing.reading import read_policy
from forlac_lab.loop import ClosedLoop
from forlac_sim.plant import Plant
from forlac_sim.terrain import Terrain

COMMAND = (0.5, 0.0, 0.0)
RUN_UP, SECONDS = 4, 16
PLAYGROUND = "mujoco_playground/mujoco_playground"


class Case(NamedTuple):
    robot: str
    config: str
    weights: str
    plain: type
    title: str
    terrain: str = "flat"


def rl_sar(robot, folder, weights, terrain="flat"):
    title = f"{robot.title()}, rl_sar's `{folder}`" + f", {terrain} ground" * (terrain != "flat")
    folder = f"rl_sar/policy/{robot}/{folder}"
    files = f"{folder}/config.yaml", f"{folder}/{weights}"
    return Case(robot, *files, plain_loops.RlSar, title, terrain)


def unitree_deploy(repository):
    folder = f"{repository}/deploy/robots/g1/config/policy/velocity/v0"
    files = f"{folder}/params/deploy.yaml", f"{folder}/exported/policy.onnx"
    return Case("g1", *files, plain_loops.RlLab, f"G1, {repository}")


CASES = {
    "go2-rl-sar": rl_sar("go2", "robot_lab", "policy.pt"),
    "go2-rl-sar-rough": rl_sar("go2", "robot_lab", "policy.pt", "rough"),
    "go2-himloco": rl_sar("go2", "himloco", "himloco.pt"),
    "g1-rl-lab": unitree_deploy("unitree_rl_lab"),
    "g1-rl-gym": Case(
        "g1",
        "unitree_rl_gym/deploy/deploy_mujoco/configs/g1.yaml",
        "unitree_rl_gym/deploy/pre_train/g1/motion.pt",
        plain_loops.RlGym,
        "G1, unitree_rl_gym",
    ),
    "go1-playground": Case(
        "go1",
        "",
        f"{PLAYGROUND}/experimental/sim2sim/onnx/go1_policy.onnx",
        plain_loops.Playground,
        "Go1, MuJoCo Playground",
    ),
}


def go1_files(checkouts, folder):
    """What a user writes for a robot and a trainer that forlac does not know."""
    scene = checkouts / PLAYGROUND / "_src/locomotion/go1/xmls/scene_mjx_feetonly_flat_terrain.xml"
    profile = {
        "body": {"mjcf": str(scene.resolve()), "keyframe": "home", "period": 0.002},
        "rates": {"controller": 500},
        "sensors": ["imu", "odom"],
        "safety": {"max_tilt": 1.0, "min_height": 0.13},
        "task": {"reset": {"position_noise": 0.02}},
    }
    legs, parts = ("FR", "FL", "RR", "RL"), ("hip", "thigh", "calf")
    description = {
        "period": 0.02,
        "action": {
            "joints": [f"{leg}_{part}_joint" for leg in legs for part in parts],
            "pose": [0.1, 0.9, -1.8, -0.1, 0.9, -1.8] * 2,
            "scale": 0.5,
            "target_clip": {
                "low": [-0.863, -0.686, -2.818] * 4,
                "high": [0.863, 4.501, -0.888] * 4,
            },
            "kp": 35,
            "kd": 0,  # the joints of the MJCF have the damping
        },
        "observation": [
            {"term": "linear_velocity", "at": [-0.01592, -0.06659, -0.00617]},
            "angular_velocity",
            "projected_gravity",
            "joint_position",
            "joint_velocity",
            "last_action",
            "command",
        ],
        "command": {"forward": [-1.5, 1.5], "sideways": [-0.8, 0.8], "turning": [-1.2, 1.2]},
    }
    (folder / "go1.yaml").write_bytes(to_yaml(profile))
    (folder / "policy.yaml").write_bytes(to_yaml(description))
    return folder / "go1.yaml", folder / "policy.yaml"


def imported(checkouts, case):
    with tempfile.TemporaryDirectory() as folder:
        robot, config = case.robot, checkouts / case.config
        if robot == "go1":
            robot, config = go1_files(checkouts, Path(folder))
        profile = load_profile(robot)
        return profile, read_policy(config, profile, checkouts / case.weights, {})


def compare(checkouts, case, seeds):
    """Rows of (speed, fell) for the plain loop, `fixed` and `kalman`, from like starts."""
    profile, model = imported(checkouts, case)
    plant = Plant(profile.with_policy(model.description), terrain=Terrain(terrain=case.terrain))
    laws = {"law": "fixed", "reference_model": "none"}, {"law": "kalman"}
    loops = [ClosedLoop(profile, model, settings, plant) for settings in laws]
    plain, ours = [], [[] for _ in loops]
    for seed in seeds:
        plant.start(np.random.default_rng(seed), supported=False)  # lays the ground, and the robot
        policy = case.plain(checkouts / case.config, checkouts / case.weights, plant.model)
        plain.append(plain_loops.walk(plant.model, plant.data, policy, COMMAND, RUN_UP, SECONDS))
        for loop, rows in zip(loops, ours, strict=True):
            loop.start(seed, command=COMMAND)
            loop.run(RUN_UP)
            rows.append((loop.run(SECONDS), loop.fell or not loop.supervisor.armed))
    return np.array([plain, *ours])


def arguments(text, names):
    parser = argparse.ArgumentParser(description=text)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    return parser


def main():
    parser = arguments(__doc__, list(CASES))
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    print(header("Policy", "Plain loop [m/s]", "`fixed` [m/s]", "`kalman` [m/s]", "Falls, in all"))
    for case in map(CASES.get, given.only):
        loops = compare(given.checkouts, case, range(given.seeds))
        speeds = [f"{runs[:, 0].mean():.3f} ± {runs[:, 0].std():.3f}" for runs in loops]
        print(row(case.title, *speeds, f"{loops[..., 1].sum():.0f}"), flush=True)


if __name__ == "__main__":
    main()
