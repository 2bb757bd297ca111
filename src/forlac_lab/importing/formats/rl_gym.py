"""unitree_rl_gym: the YAML files of `deploy/deploy_mujoco` and `deploy/deploy_real`.

The order of the terms, the gait's period and the command ranges are in that trainer's code.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco

from forlac_core.files import Number, Positive
from forlac_lab.importing import unitree
from forlac_lab.importing.draft import OWN_LIMITS, Draft, Foreign, Index, Missing, Source

NAME = "unitree_rl_gym's YAML"
GAIT_PERIOD = 0.8  # s
_ROOT = "{LEGGED_GYM_ROOT_DIR}"
_IDLE = """policy_path simulation_duration cmd_init msg_type imu_type weak_motor lowcmd_topic
lowstate_topic"""


class Settings(Foreign):
    kps: tuple[Number, ...]
    kds: tuple[Number, ...]
    default_angles: tuple[Number, ...]
    lin_vel_scale: Number = 2.0  # the trainer's; its own files are for policies without that term
    ang_vel_scale: Number
    dof_pos_scale: Number
    dof_vel_scale: Number
    action_scale: tuple[Number, ...] | Number
    cmd_scale: tuple[Number, Number, Number]
    num_actions: Index
    num_obs: Index
    # For MuJoCo.
    xml_path: str = ""
    simulation_dt: Positive | None = None
    control_decimation: Positive | None = None
    # For the real robot.
    control_dt: Positive | None = None
    max_cmd: tuple[Positive, Positive, Positive] | None = None
    leg_joint2motor_idx: tuple[Index, ...] | None = None
    arm_waist_joint2motor_idx: tuple[Index, ...] = ()
    arm_waist_target: tuple[Number, ...] = ()
    arm_waist_kps: tuple[Number, ...] = ()
    arm_waist_kds: tuple[Number, ...] = ()


def recognises(content: Mapping[str, Any]) -> bool:
    return "kps" in content or "default_angles" in content


def weights(source: Source) -> list[Path]:
    return _places(source, str(source.content.get("policy_path", "")))


def read(source: Source) -> Draft:
    given = source.parsed(Settings, source.content, idle=_IDLE)
    arrays = "kps", "kds", "default_angles", "action_scale", "leg_joint2motor_idx"
    source.check_lengths(given, given.num_actions, "actions (num_actions)", *arrays)
    period: float | Missing = given.control_dt or Missing("SECONDS", "between the policy's steps")
    if given.simulation_dt and given.control_decimation:
        period = round(given.simulation_dt * given.control_decimation, 9)

    resting = {}
    if given.leg_joint2motor_idx:
        motors = unitree.motors(source)
        joints: list[str] | Missing = source.picked(
            "leg_joint2motor_idx", given.leg_joint2motor_idx, motors
        )
        held = source.picked("arm_waist_joint2motor_idx", given.arm_waist_joint2motor_idx, motors)
        arrays_of_held = "arm_waist_target", "arm_waist_kps", "arm_waist_kds"
        source.check_lengths(given, len(held), "joints", *arrays_of_held)
        rows = zip(given.arm_waist_target, given.arm_waist_kps, given.arm_waist_kds, strict=True)
        resting = unitree.with_damped_waist(source, dict(zip(held, rows, strict=True)), ())
    else:
        joints = _simulated_joints(source, given)

    source.notes.append(OWN_LIMITS)
    if not given.max_cmd:
        source.notes.append("command ranges: ±1, which unitree_rl_gym trains on")
    reach = zip(("forward", "sideways", "turning"), given.max_cmd or (1.0, 1.0, 1.0), strict=True)
    terms: list[dict[str, Any]] = [
        {"term": "linear_velocity", "scale": given.lin_vel_scale},
        {"term": "angular_velocity", "scale": given.ang_vel_scale},
        {"term": "projected_gravity"},
        {"term": "command", "scale": given.cmd_scale},
        {"term": "joint_position", "scale": given.dof_pos_scale},
        {"term": "joint_velocity", "scale": given.dof_vel_scale},
        {"term": "last_action"},
        {"term": "gait_phase", "period": GAIT_PERIOD},
    ]
    speed, *shared, phase = terms
    # The trainer has two observations: that of its humanoids, and that of its Go2.
    layouts = {11: [*shared, phase], 12: [speed, *shared]}
    observation = layouts.get(given.num_obs - 3 * given.num_actions) or Missing(
        "TERM,TERM,…",
        f"the order in your code, since num_obs {given.num_obs} is not unitree_rl_gym's; of "
        + ", ".join(str(term["term"]) for term in terms),
    )
    description = {
        "period": period,
        "action": {
            "joints": joints,
            "pose": given.default_angles,
            "kp": given.kps,
            "kd": given.kds,
            "scale": given.action_scale,
        },
        "observation": observation,
        "command": {axis: (-most, most) for axis, most in reach},
    }
    return Draft(description, resting, terms)


def _places(source: Source, path: str) -> list[Path]:
    """The checkout's root is one of the folders above the config."""
    below = Path(path.removeprefix(_ROOT + "/"))
    return [folder / below for folder in source.path.resolve().parents[:5]] if path else []


def _simulated_joints(source: Source, given: Settings) -> list[str] | Missing:
    """The policy drives the joints of `xml_path`, in their order there."""
    for scene in filter(Path.is_file, _places(source, given.xml_path)):
        try:
            joints = mujoco.MjSpec.from_file(str(scene)).joints
        except ValueError as error:
            raise source.error(f"xml_path: {' '.join(str(error).split())}") from None
        names = [joint.name for joint in joints if joint.type != mujoco.mjtJoint.mjJNT_FREE]
        if len(names) != given.num_actions:
            raise source.error(f"xml_path: has {len(names)} joints for {given.num_actions} actions")
        return names
    robot = unitree.robot_of(source.robot)
    if robot and len(robot.legs) == given.num_actions:
        source.notes.append(f"joint names: the legs of unitree_rl_gym's {robot.name}, in its order")
        return robot.legs
    return Missing("NAME,NAME,…", "the driven joints, in order; xml_path is not there to tell")
