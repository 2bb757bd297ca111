"""The yardstick of public_policies.py: each trainer's policy under a bare PD loop in MuJoCo.

Nothing here comes from forlac. Each class reads its own repository's files, and runs the original
weights on exact samples. It has `joints`, `kp`, `kd`, `limit` and `period`, and a `targets` that
gets those joints' positions and velocities.
"""

import re
import warnings

import mujoco
import numpy as np
import onnxruntime
import torch
from ruamel.yaml import YAML


def load(path):
    return YAML(typ="safe").load(re.sub(r"!!python/\S+", "", path.read_text()))


def network(path):
    if path.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options)
        return lambda x: session.run(None, {"obs": np.float32(x)[None]})[0][0]
    with warnings.catch_warnings(action="ignore"):
        module = torch.jit._serialization.load(path, map_location="cpu").eval()
    return torch.no_grad()(lambda x: module(torch.tensor(np.float32(x)[None]))[0].numpy())


def hinges(model):
    """In the file's order, which for the G1 and the Go1 is that of Unitree's motors."""
    return [model.joint(j).name for j in range(model.njnt) if model.jnt_type[j] != 0]


def rotation(data):
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, data.qpos[3:7])
    return matrix.reshape(3, 3)


def down(data):
    return -rotation(data)[2]


G1_MOTORS = [88, 139, 88, 139, 35, 35] * 2 + [88, 35, 35] + ([25] * 5 + [5, 5]) * 2  # N·m


class RlSar:
    def __init__(self, config, weights, model):
        (base,) = load(config.parents[1] / "base.yaml").values()
        (self.settings,) = (s,) = load(config).values()
        self.joints = [base["joint_names"][motor] for motor in s["joint_mapping"]]
        self.kp, self.kd, self.limit = s["rl_kp"], s["rl_kd"], s["torque_limits"]
        self.period = base["dt"] * base["decimation"]
        self.network, self.action = network(weights), np.zeros(len(self.joints))
        self.wanted = s["observations_history"] or [0]
        self.past = [np.zeros(s["num_observations"])] * len(self.wanted)

    def targets(self, data, q, qd, command, time):
        s = self.settings
        parts = {
            "ang_vel": data.qvel[3:6] * s["ang_vel_scale"],
            "gravity_vec": down(data),
            "commands": np.multiply(command, s["commands_scale"]),
            "dof_pos": (q - s["default_dof_pos"]) * s["dof_pos_scale"],
            "dof_vel": qd * s["dof_vel_scale"],
            "actions": self.action,
        }
        frame = np.concatenate([parts[name] for name in s["observations"]])
        self.past = [frame.clip(-s["clip_obs"], s["clip_obs"]), *self.past[:-1]]
        action = self.network(np.concatenate([self.past[age] for age in self.wanted]))
        self.action = action.clip(s["clip_actions_lower"], s["clip_actions_upper"])
        return s["default_dof_pos"] + self.action * s["action_scale"]


class RlLab:
    def __init__(self, config, weights, model):
        self.settings = s = load(config)
        motors = s["joint_ids_map"]
        self.joints = [hinges(model)[motor] for motor in motors]
        self.kp, self.kd = np.take(s["stiffness"], motors), np.take(s["damping"], motors)
        self.limit, self.period = np.take(G1_MOTORS, motors), s["step_dt"]
        self.network, self.action, self.past = network(weights), np.zeros(len(motors)), {}

    def targets(self, data, q, qd, command, time):
        s = self.settings
        parts = {
            "base_ang_vel": data.qvel[3:6],
            "projected_gravity": down(data),
            "velocity_commands": command,
            "joint_pos_rel": q - s["default_joint_pos"],
            "joint_vel_rel": qd,
            "last_action": self.action,
        }
        for name, term in s["observations"].items():
            value = np.multiply(parts[name], term["scale"])
            self.past[name] = [*self.past.get(name, [value] * term["history_length"])[1:], value]
        self.action = self.network(np.concatenate([np.ravel(x) for x in self.past.values()]))
        term = s["actions"]["JointPositionAction"]
        return term["offset"] + self.action * term["scale"]


class RlGym:
    """Its own body has only legs. The rest is held as on the robot, but for the waist's kd."""

    def __init__(self, config, weights, model):
        self.settings = s = load(config)
        real = load(config.parents[2] / "deploy_real/configs" / config.name)
        self.joints, self.limit, self.upper = hinges(model), G1_MOTORS, real["arm_waist_target"]
        self.kp = s["kps"] + real["arm_waist_kps"]
        self.kd = s["kds"] + [10] * 3 + real["arm_waist_kds"][3:]
        self.period = s["simulation_dt"] * s["control_decimation"]
        self.network, self.action = network(weights), np.zeros(12)

    def targets(self, data, q, qd, command, time):
        s, angle = self.settings, 2 * np.pi * time / 0.8
        parts = [
            data.qvel[3:6] * s["ang_vel_scale"],
            down(data),
            np.multiply(command, s["cmd_scale"]),
            (q[:12] - s["default_angles"]) * s["dof_pos_scale"],
            qd[:12] * s["dof_vel_scale"],
            self.action,
            [np.sin(angle), np.cos(angle)],
        ]
        self.action = self.network(np.concatenate(parts))
        return np.append(s["default_angles"] + self.action * s["action_scale"], self.upper)


class Playground:
    """Its MJCF's position servos, written out. The joints' own damping is the kd."""

    kp, kd, limit, period = 35, 0, [23.7, 23.7, 35.55] * 4, 0.02

    def __init__(self, config, weights, model):
        self.joints, self.home = hinges(model), model.key("home").qpos[7:]
        self.sensor, self.range = model.site("imu").pos, model.jnt_range[1:].T
        self.network, self.action = network(weights), np.zeros(12)

    def targets(self, data, q, qd, command, time):
        spin = data.qvel[3:6]
        speed = rotation(data).T @ data.qvel[:3] + np.cross(spin, self.sensor)
        parts = [speed, spin, down(data), q - self.home, qd, self.action, command]
        self.action = self.network(np.concatenate(parts))
        return (self.home + 0.5 * self.action).clip(*self.range)


def walk(model, data, policy, command, run_up, seconds):
    """The mean speed along the heading after the run-up, and whether the robot fell."""
    angles = np.array([model.joint(name).qposadr[0] for name in policy.joints])
    dofs = np.array([model.joint(name).dofadr[0] for name in policy.joints])
    kp, kd, limit = map(np.array, (policy.kp, policy.kd, policy.limit))
    qpos, qvel, distance, fell = data.qpos, data.qvel, 0.0, False
    for step in range(round((run_up + seconds) / policy.period)):
        time, before = step * policy.period, qpos[:2].copy()
        target = policy.targets(data, qpos[angles], qvel[dofs], command, time)
        for _ in range(round(policy.period / model.opt.timestep)):
            torque = kp * (target - qpos[angles]) - kd * qvel[dofs]
            data.qfrc_applied[dofs] = torque.clip(-limit, limit)
            mujoco.mj_step(model, data)
        nose = rotation(data)[:2, 0]
        if time >= run_up:
            distance += (qpos[:2] - before) @ nose / np.linalg.norm(nose)
        fell = fell or down(data)[2] > -np.cos(1.0)
    return distance / seconds, fell
