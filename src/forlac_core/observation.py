"""What the policy sees, computed from what `odom` and `joint_states` carry."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from forlac_core.arrays import Array

Term = Literal[
    "height",
    "pitch",
    "forward_speed",
    "vertical_speed",
    "pitch_rate",
    "up",
    "linear_velocity",
    "angular_velocity",
    "joint_position",
    "joint_velocity",
]


class Torso(NamedTuple):
    """An odometry sample: the pose in the world, and the twist in the torso's frame."""

    x: float = 0.0  # m
    y: float = 0.0
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0
    vx: float = 0.0  # m/s
    vy: float = 0.0
    vz: float = 0.0
    wx: float = 0.0  # rad/s
    wy: float = 0.0
    wz: float = 0.0

    @property
    def valid(self) -> bool:
        norm = math.hypot(self.qx, self.qy, self.qz, self.qw)
        return math.hypot(*self[2:]) < 1e4 and abs(norm - 1) < 0.1

    @property
    def up(self) -> tuple[float, float, float]:
        """The world's z axis in the torso's frame. It does not depend on the heading."""
        x, y, z, w = self[3:7]
        return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)

    @property
    def tilt(self) -> float:
        """The angle from upright, in [0, π] rad."""
        x, y, z = self.up
        return math.atan2(math.hypot(x, y), z)

    @property
    def pitch(self) -> float:
        """Nose down is positive (REP 103), in [−π, π] rad."""
        x, _, z = self.up
        return math.atan2(-x, z)

    @property
    def forward_speed(self) -> float:
        """Horizontal, along the heading, in m/s."""
        pitch = self.pitch
        return self.vx * math.cos(pitch) + self.vz * math.sin(pitch)

    @property
    def vertical_speed(self) -> float:
        x, y, z = self.up
        return x * self.vx + y * self.vy + z * self.vz


def observe(terms: Sequence[Term], torso: Torso, position: Array, velocity: Array) -> Array:
    """The terms, one after the other. `position` and `velocity` have shape (joints,)."""
    values: list[float] = []
    for term in terms:
        match term:
            case "joint_position":
                values += position.tolist()
            case "joint_velocity":
                values += velocity.tolist()
            case "height":
                values.append(torso.z)
            case "pitch_rate":
                values.append(torso.wy)
            case "up":
                values += torso.up
            case "linear_velocity":
                values += torso[7:10]
            case "angular_velocity":
                values += torso[10:13]
            case _:
                values.append(getattr(torso, term))
    return np.array(values)


def observation_size(terms: Sequence[Term], joints: int) -> int:
    return len(observe(terms, Torso(), np.zeros(joints), np.zeros(joints)))
