"""Facts that Unitree's SDK and deployment code fix, and that its configs therefore leave out."""

from collections.abc import Sequence
from typing import NamedTuple

from forlac_core.profile import Profile
from forlac_lab.importing.draft import Missing, Questions, Resting, Source


class Robot(NamedTuple):
    name: str
    motors: list[str]  # joints by the SDK's motor index; "" where there is no motor
    legs: list[str]  # in the order of unitree_rl_gym's bodies
    upper_body: dict[str, tuple[float, float]]  # kp and kd that hold it at zero while the legs walk


def _joints(sides: str, parts: str) -> list[str]:
    return [f"{side}_{part}_joint" for side in sides.split() for part in parts.split()]


def _arms(parts: str, kp: list[float], kd: list[float]) -> dict[str, tuple[float, float]]:
    return dict(zip(_joints("left right", parts), zip(kp * 2, kd * 2, strict=True), strict=True))


_SHOULDER = "shoulder_pitch shoulder_roll shoulder_yaw"
_ARM = f"{_SHOULDER} elbow wrist_roll wrist_pitch wrist_yaw"
# Unitree holds the waist with kd 3. A simulated torso rings on that; in training it was rigid.
_WAIST_KP, _WAIST_KD = 300.0, 10.0
_WAIST = _WAIST_KP, _WAIST_KD

_G1_LEGS = _joints("left right", "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll")
_G1_UPPER = dict.fromkeys(_joints("waist", "yaw roll pitch"), _WAIST) | _arms(
    _ARM, [100, 100, 50, 50, 20, 20, 20], [2, 2, 2, 2, 1, 1, 1]
)
_H1_2_LEGS = _joints("left right", "hip_yaw hip_pitch hip_roll knee ankle_pitch ankle_roll")
_H1_2_UPPER = {"torso_joint": _WAIST} | _arms(
    _ARM, [120, 120, 120, 80, 80, 80, 80], [2, 2, 2, 1, 1, 1, 1]
)
ROBOTS = [
    Robot(
        "quadrupeds",
        motors=_joints("FR FL RR RL", "hip thigh calf"),
        legs=_joints("FL FR RL RR", "hip thigh calf"),
        upper_body={},
    ),
    Robot("G1", [*_G1_LEGS, *_G1_UPPER], _G1_LEGS, _G1_UPPER),
    Robot("H1-2", [*_H1_2_LEGS, *_H1_2_UPPER], _H1_2_LEGS, _H1_2_UPPER),
    Robot(
        "H1",
        motors=[
            *_joints("right left", "hip_roll hip_pitch knee"),
            "torso_joint",
            *_joints("left right", "hip_yaw"),
            "",
            *_joints("left right", "ankle"),
            *_joints("right left", f"{_SHOULDER} elbow"),
        ],
        legs=_joints("left right", "hip_yaw hip_roll hip_pitch knee ankle"),
        upper_body={"torso_joint": _WAIST}
        | _arms(f"{_SHOULDER} elbow", [100, 100, 50, 50], [2] * 4),
    ),
]


def robot_of(profile: Profile) -> Robot | None:
    """The one robot that has all the profile's joints. Legs alone fit both the G1 and the H1-2."""
    fits = [
        robot
        for robot in ROBOTS
        if any(set(names) <= set(robot.motors) for names in (profile.names, profile.driver_names))
    ]
    return fits[0] if len(fits) == 1 else None


def motors(source: Source) -> list[str]:
    """The joints' names by motor index."""
    if source.motors:
        return list(source.motors)
    if robot := robot_of(source.robot):
        source.notes.append(
            f"joint names: by the motor order of Unitree's SDK for the {robot.name}"
        )
        return robot.motors
    what = (
        f"the joints of profile {source.robot.name} by their motors' indices, from 0; "
        "forlac knows those of Unitree's quadrupeds, G1, H1 and H1-2"
    )
    raise Questions(source.path, {"motors": Missing("NAME,NAME,…", what)})


def upper_body(profile: Profile) -> Resting:
    """Pose, kp and kd of the joints that Unitree holds still under a policy for the legs."""
    robot = robot_of(profile)
    return {name: (0.0, *gains) for name, gains in robot.upper_body.items()} if robot else {}


def with_damped_waist(source: Source, resting: Resting, driven: Sequence[str]) -> Resting:
    """The file's gains for the joints that stand still, but with enough damping in the waist."""
    steady = dict(resting)
    for name, (pose, kp, kd) in resting.items():
        if name.startswith(("waist_", "torso_")) and name not in driven and kd < _WAIST_KD:
            steady[name] = pose, kp, _WAIST_KD
            source.notes.append(
                f"the waist: held with kd {_WAIST_KD:g}, since it was rigid in training and rings "
                f"in simulation at the file's {kd:g}; hold.kd:= overrides this"
            )
    return steady
