"""What is observed of the torso, and the angles and speeds that follow from it."""

import math
from typing import Any, NamedTuple

import numpy as np


def _maths(value: Any) -> Any:
    """`math` is several times quicker than numpy on one number."""
    return np if isinstance(value, np.ndarray) else math


class Torso(NamedTuple):
    """An odometry sample: the pose in the world, and the twist in the torso's frame.

    For many robots at once, each field may be an array of shape (robots,).
    """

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
    def position(self) -> tuple[float, float, float]:
        return self.x, self.y, self.z

    @property
    def orientation(self) -> tuple[float, float, float, float]:
        return self.qx, self.qy, self.qz, self.qw

    @property
    def linear_velocity(self) -> tuple[float, float, float]:
        return self.vx, self.vy, self.vz

    @property
    def angular_velocity(self) -> tuple[float, float, float]:
        return self.wx, self.wy, self.wz

    @property
    def valid(self) -> bool:
        norm = math.hypot(self.qx, self.qy, self.qz, self.qw)
        _, _, *but_the_place = self  # a driver need not know where on the floor it is
        return math.hypot(*but_the_place) < 1e4 and abs(norm - 1) < 0.1

    @property
    def up(self) -> tuple[float, float, float]:
        """The world's z axis in the torso's frame. It does not depend on the heading."""
        x, y, z, w = self.qx, self.qy, self.qz, self.qw
        return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)

    @property
    def tilt(self) -> float:
        """The angle from upright, in [0, π] rad."""
        x, y, z = self.up
        maths = _maths(z)
        return maths.atan2(maths.hypot(x, y), z)

    @property
    def pitch(self) -> float:
        """Nose down is positive (REP 103), in [−π, π] rad: past ±π/2 the torso is upside down."""
        x, y, z = self.up
        maths = _maths(z)
        return maths.atan2(-x, maths.copysign(maths.hypot(y, z), z))

    @property
    def roll(self) -> float:
        """Left side up is positive, in [−π/2, π/2] rad."""
        _, y, z = self.up
        maths = _maths(z)
        return maths.atan2(y * maths.copysign(1.0, z), abs(z))

    @property
    def heading(self) -> float:
        """The yaw that goes with `pitch` and `roll`, in [−π, π] rad. A somersault keeps it."""
        x, y, z, w = self.qx, self.qy, self.qz, self.qw
        maths = _maths(z)
        side = maths.copysign(1.0, 1 - 2 * (x * x + y * y))
        return maths.atan2(side * 2 * (x * y + w * z), side * (1 - 2 * (y * y + z * z)))

    @property
    def forward_speed(self) -> float:
        """Horizontal, along the heading, in m/s."""
        pitch, roll, maths = self.pitch, self.roll, _maths(self.qw)
        normal = self.vy * maths.sin(roll) + self.vz * maths.cos(roll)
        return self.vx * maths.cos(pitch) + normal * maths.sin(pitch)

    @property
    def vertical_speed(self) -> float:
        x, y, z = self.up
        return x * self.vx + y * self.vy + z * self.vz

    def travel_since(self, before: "Torso") -> tuple[float, float, float]:
        """The way forward and to the left [m], and the turn [rad], since a moment ago."""
        maths, start = _maths(self.qw), before.heading
        # Modulo π, for the heading jumps by that as the torso rolls onto its back.
        turn = (self.heading - start + math.pi / 2) % math.pi - math.pi / 2
        cos, sin = maths.cos(start + turn / 2), maths.sin(start + turn / 2)
        east, north = self.x - before.x, self.y - before.y
        return east * cos + north * sin, north * cos - east * sin, turn
