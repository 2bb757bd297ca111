"""Small policies and configs as other trainers write them, for the tests of `forlac import`."""

import functools

import numpy as np
from onnx import helper
from small_policies import build

from forlac_core.files import to_yaml
from forlac_core.policies.pipeline import Pipeline
from forlac_core.profile import load_profile
from forlac_core.signals.torso import Torso
from forlac_lab.importing.reading import read_policy

PARTS = "hip", "thigh", "calf"
SDK = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in PARTS]
BY_LEG = [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]  # legged_gym's order, as motor indices
BY_PART = [3, 0, 9, 6, 4, 1, 10, 7, 5, 2, 11, 8]  # Isaac Lab's; not its own inverse
RAMP = np.arange(1.0, 13.0)
robot = functools.cache(load_profile)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_yaml(content) if isinstance(content, dict) else content)
    return path


def linear(observations, actions=12, metadata=None):
    weights = np.random.default_rng(0).normal(0, 0.1, (observations, actions))
    shapes = {"obs": ["batch", observations]}, {"actions": ["batch", actions]}
    model = build([("MatMul", ["obs", "w"], "actions")], *shapes, {"w": weights})
    helper.set_model_props(model, metadata or {})
    return model.SerializeToString()


def read(config, name="go2", weights=None, **pairs):
    """In a key, `__` stands for a dot."""
    answers = {key.replace("__", "."): str(value) for key, value in pairs.items()}
    return read_policy(config, robot(name), weights, answers)


class Probe:
    """A model's pipeline on a level robot whose joint j stands at j/10 and moves at j."""

    def __init__(self, model, name="go2"):
        profile = robot(name).with_policy(model.description)
        self.pipeline = Pipeline(model.description, profile.names)
        self.velocity = np.arange(float(len(profile.names)))
        self.position = self.velocity / 10
        k0, effort = profile.k0, profile.column("effort")
        self.kp, self.kd, self.limit = (
            k0.reference * effort,
            -k0.velocity * effort,
            k0.share * effort,
        )
        self.act = self.pipeline.act

    def see(self, spin=(0, 0, 0), command=(0, 0, 0)):
        torso = Torso()._replace(wx=spin[0], wy=spin[1], wz=spin[2])
        return self.pipeline.observe(torso, self.position, self.velocity, np.array(command, float))


def rl_sar(folder, size=45, **changes):
    base = {"dt": 0.005, "decimation": 4, "joint_names": SDK, "torque_limits": [20.0] * 12}
    settings = {
        "model_name": "policy.onnx",
        "observations": ["commands", "ang_vel", "gravity_vec", "dof_pos", "dof_vel", "actions"],
        "observations_history": [],
        "clip_obs": 100.0,
        "clip_actions_lower": [-2] * 12,
        "clip_actions_upper": [3] * 12,
        "rl_kp": (10 * RAMP).tolist(),
        "rl_kd": (RAMP / 10).tolist(),
        "action_scale": (RAMP / 100).tolist(),
        "wheel_indices": [],
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.0,
        "dof_vel_scale": 0.05,
        "commands_scale": [2.0, 2.0, 0.25],
        "default_dof_pos": (-RAMP / 50).tolist(),
        "joint_mapping": BY_PART,
    }
    write(folder / "go2" / "base.yaml", {"go2": base})
    write(folder / "go2" / "mine" / "policy.onnx", linear(size))
    return write(folder / "go2" / "mine" / "config.yaml", {"go2/mine": settings | changes})


def trot():
    """A description and a network that trot a Go2 at about its command, with no feedback.

    Each foot swings as far as the command needs in half a period, and lifts on its way forward.
    """
    period, leg = 0.3, 0.31  # s; m from a hip to its foot
    stride, swing, lift = np.zeros((3, 5, 12))  # from the command, and the phase's sine and cosine
    for i, (x, y) in enumerate([(0.19, -0.14), (0.19, 0.14), (-0.19, -0.14), (-0.19, 0.14)]):
        hip, thigh, calf, side = 3 * i, 3 * i + 1, 3 * i + 2, np.sign(x * y)
        stride[:3, hip], stride[:3, thigh] = (0, 1, x), (-1, 0, y)
        swing[4, [hip, thigh]] = -side * period / 4 / leg
        lift[3, [thigh, calf]] = side
    stride[:3] *= [[1.2], [1], [2]]  # the feet slip
    nodes = [
        ("MatMul", ["obs", "stride"], "reach"),
        ("MatMul", ["obs", "swing"], "swung"),
        ("Mul", ["reach", "swung"], "steps"),
        ("MatMul", ["obs", "lift"], "wave"),
        ("Relu", ["wave"], "up"),
        ("Mul", ["up", "fold"], "folded"),
        ("Add", ["steps", "folded"], "actions"),
    ]
    constants = {"stride": stride, "swing": swing, "lift": lift, "fold": [0, 0.2, -0.4] * 4}
    description = {
        "period": 0.02,
        "action": {"joints": SDK, "pose": [0, 0.75, -1.2] * 4, "kp": 100, "kd": 2, "scale": 1},
        "observation": ["command", {"term": "gait_phase", "period": period}],
        "command": {"forward": [-0.3, 0.5], "turning": [-0.6, 0.6]},
    }
    return description, build(nodes, {"obs": [1, 5]}, {"actions": [1, 12]}, constants)
