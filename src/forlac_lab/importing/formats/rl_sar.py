"""rl_sar: `policy/ROBOT/NAME/config.yaml`, whose keys replace those of `policy/ROBOT/base.yaml`.

Its arrays are in the policy's order, and `joint_mapping` points into the base's `joint_names`. It
scales a term and then clips it. Frame 0 of its history is the newest; the others start as zeros.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from forlac_core.files import Number, Positive, read_yaml, validate
from forlac_lab.importing import unitree
from forlac_lab.importing.draft import Bound, Draft, Foreign, Index, Missing, Questions, Source

NAME = "rl_sar's config"
_IDLE = """model_name num_observations num_of_dofs fixed_kp fixed_kd framework joint_names
joint_controller_names command_mapping state_mapping"""
_ARRAYS = "rl_kp", "rl_kd", "default_dof_pos", "torque_limits", "action_scale"


class Settings(Foreign):
    dt: Positive | None = None
    decimation: Positive | None = None
    observations: tuple[str, ...]
    observations_history: tuple[Index, ...] | None = None
    observations_history_priority: Literal["time", "term"] = "time"  # before it was a choice
    clip_obs: Bound
    clip_actions_lower: tuple[Bound, ...] | None = None
    clip_actions_upper: tuple[Bound, ...] | None = None
    rl_kp: tuple[Number, ...]
    rl_kd: tuple[Number, ...]
    action_scale: tuple[Number, ...]
    wheel_indices: tuple[Index, ...] | None = None
    lin_vel_scale: Number | None = None
    ang_vel_scale: Number
    dof_pos_scale: Number
    dof_vel_scale: Number
    commands_scale: tuple[Number, Number, Number]
    torque_limits: tuple[Number, ...]
    default_dof_pos: tuple[Number, ...]
    joint_mapping: tuple[Index, ...]


class Base(Foreign):
    joint_names: tuple[str, ...] = ()
    joint_controller_names: tuple[str, ...] = ()
    default_dof_pos: tuple[Number, ...] = ()
    fixed_kp: tuple[Number, ...] = ()
    fixed_kd: tuple[Number, ...] = ()


def recognises(content: Mapping[str, Any]) -> bool:
    return bool({"rl_kp", "model_name", "observations_history"} & _section(content).keys())


def weights(source: Source) -> list[Path]:
    name = _section(source.content).get("model_name")
    return [source.path.parent / str(name)] if name else []


def read(source: Source) -> Draft:
    own, (base_path, base) = _section(source.content), _base(source.path)
    if "state_mapping" in own:  # until version 3
        if own["state_mapping"] != own.get("command_mapping"):
            raise source.error("state_mapping and command_mapping differ")
        own = {"joint_mapping": own["state_mapping"]} | own
    given = source.parsed(Settings, base | own, idle=f"{_IDLE} motion_file waist_joint_indices")
    if given.wheel_indices:
        raise source.error("wheel_indices: forlac drives joints to positions, not wheels to speeds")
    terms = _terms(given)
    source.check_terms(given.observations, terms)
    source.check_lengths(given, len(given.joint_mapping), "joints in joint_mapping", *_ARRAYS)

    robot = validate(Base, base, base_path or source.path)
    controllers = [name.replace("_controller", "_joint") for name in robot.joint_controller_names]
    motors = source.motors or robot.joint_names or controllers
    period: float | Missing = Missing("SECONDS", "base.yaml's dt × decimation")
    if given.dt and given.decimation:
        period = round(given.dt * given.decimation, 9)
    if not motors:
        names = Missing("NAME,NAME,…", "joint_names of base.yaml, which is in no folder above")
        gaps = {"motors": names} | ({"period": period} if isinstance(period, Missing) else {})
        raise Questions(source.path, gaps)

    joints = source.picked("joint_mapping", given.joint_mapping, motors)
    low, high = given.clip_actions_lower, given.clip_actions_upper
    source.notes.append("command ranges: ±1, as far as rl_sar's gamepad goes")
    description = {
        "period": period,
        "action": {
            "joints": joints,
            "pose": given.default_dof_pos,
            "kp": given.rl_kp,
            "kd": given.rl_kd,
            "limit": given.torque_limits,
            "scale": given.action_scale,
            "clip": {"low": low, "high": high} if low and high else None,
        },
        "observation": [terms[name] | {"clip": given.clip_obs} for name in given.observations],
        "history": {
            "frames": given.observations_history or 1,
            "order": f"by_{given.observations_history_priority}",
            "fill": "zeros",
        },
        "command": dict.fromkeys(("forward", "sideways", "turning"), (-1.0, 1.0)),
    }
    # The joints that the policy leaves out stay as standing up left them.
    standing = zip(robot.default_dof_pos, robot.fixed_kp, robot.fixed_kd, strict=False)
    resting = dict(zip(motors, standing, strict=False))
    return Draft(description, unitree.with_damped_waist(source, resting, joints))


def _terms(given: Settings) -> dict[str, dict[str, Any]]:
    speed_scale = given.lin_vel_scale or Missing("SCALE", "the file has no lin_vel_scale")
    # `_body` and `_world` say what frame the sensor gives; the policy sees the body's in each.
    spin = {"term": "angular_velocity", "scale": given.ang_vel_scale}
    return {
        "lin_vel": {"term": "linear_velocity", "scale": speed_scale},
        **dict.fromkeys(("ang_vel", "ang_vel_body", "ang_vel_world"), spin),
        "gravity_vec": {"term": "projected_gravity"},
        "commands": {"term": "command", "scale": given.commands_scale},
        "dof_pos": {"term": "joint_position", "scale": given.dof_pos_scale},
        "dof_vel": {"term": "joint_velocity", "scale": given.dof_vel_scale},
        "actions": {"term": "last_action"},
        "g1_phase": {"term": "gait_phase", "period": 0.8},
    }


def _section(content: Mapping[str, Any]) -> dict[str, Any]:
    """A file has one key, its own folder's name, with everything under it."""
    sections = list(content.values())
    return sections[0] if len(sections) == 1 and isinstance(sections[0], dict) else {}


def _base(config: Path) -> tuple[Path | None, dict[str, Any]]:
    for folder in config.resolve().parents[:4]:
        if (folder / "base.yaml").is_file():
            return folder / "base.yaml", _section(read_yaml(folder / "base.yaml"))
    return None, {}
