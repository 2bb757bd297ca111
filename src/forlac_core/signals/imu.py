"""The inertial sensor: its samples, and the turn between its frame and the torso's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from forlac_core.profile import Profile
from forlac_core.rotations import conjugate, from_rpy, multiply, rotate
from forlac_core.signals.messages import Message, stamp_of


class Imu(NamedTuple):
    """A sample in the torso's frame (REP 145). What the driver does not measure is NaN.

    The specific force is that at the sensor's place, `profile.imu.position`.
    """

    qx: float = 0.0  # the torso's orientation in a world whose z is up
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0
    wx: float = 0.0  # rad/s
    wy: float = 0.0
    wz: float = 0.0
    ax: float = 0.0  # m/s², acceleration less gravity: (0, 0, 9.81) at rest
    ay: float = 0.0
    az: float = 9.81

    @property
    def orientation(self) -> tuple[float, float, float, float]:
        return self.qx, self.qy, self.qz, self.qw

    @property
    def angular_velocity(self) -> tuple[float, float, float]:
        return self.wx, self.wy, self.wz

    @property
    def specific_force(self) -> tuple[float, float, float]:
        return self.ax, self.ay, self.az

    @property
    def valid(self) -> bool:
        """The orientation and the angular velocity are usable."""
        norm, spin = math.hypot(*self.orientation), math.hypot(*self.angular_velocity)
        return abs(norm - 1) < 0.1 and spin < 1e4

    @property
    def up(self) -> tuple[float, float, float]:
        """The world's z axis in the torso's frame."""
        return rotate(conjugate(self.orientation), (0.0, 0.0, 1.0))

    @property
    def tilt(self) -> float:
        """The angle from upright, in [0, π] rad."""
        x, y, z = self.up
        return math.atan2(math.hypot(x, y), z)


def turned(sample: Sequence[float], turn: Sequence[float]) -> Imu:
    """A sample of frame A as frame B has it. `turn` is A's orientation in B, as x, y, z, w."""
    in_a = Imu._make(sample)
    orientation = multiply(in_a.orientation, conjugate(turn))
    return Imu(
        *orientation, *rotate(turn, in_a.angular_velocity), *rotate(turn, in_a.specific_force)
    )


class Mounting:
    def __init__(self, profile: Profile) -> None:
        self._aligned = not any(profile.imu.rpy)
        self._turn = from_rpy(*profile.imu.rpy)  # the sensor's orientation in the torso's frame

    def to_torso(self, reading: Sequence[float]) -> Imu:
        # This runs at every tick, and `Imu._make` takes twice as long.
        return tuple.__new__(Imu, reading) if self._aligned else turned(reading, self._turn)


class ImuReader(Mounting):
    def read(self, message: Message) -> tuple[int, Imu]:
        """The stamp [ns] and the sample of a sensor_msgs/Imu."""
        q, w, a = message.orientation, message.angular_velocity, message.linear_acceleration
        reading: list[float] = []
        for values, covariance in (
            ((q.x, q.y, q.z, q.w), message.orientation_covariance),
            ((w.x, w.y, w.z), message.angular_velocity_covariance),
            ((a.x, a.y, a.z), message.linear_acceleration_covariance),
        ):
            reading += [math.nan] * len(values) if covariance[0] == -1 else values  # not measured
        return stamp_of(message), self.to_torso(reading)
