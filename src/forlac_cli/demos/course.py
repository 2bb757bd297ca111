"""The slalom that the Go2 is steered along, and what is kept of a walk on it."""

import dataclasses
import math
from typing import Any

import numpy as np

from forlac_core.arrays import Array
from forlac_core.signals.torso import Torso
from forlac_policy.steering import Command

SPEED = 0.6  # m/s
_WIDTH, _WAVELENGTH = 0.7, 8.0  # m: to each side, and along the x axis
_LOOK_AHEAD = 0.8  # m
_TURNING_GAIN, _MOST_TURNING = 2.0, 0.8  # 1/s, rad/s


def centre_line(x: Any) -> Any:
    """The course's y at this x, in m."""
    return _WIDTH * np.sin(2 * np.pi * x / _WAVELENGTH)


def steer(torso: Torso) -> Command:
    """Walk on, and turn towards a point of the course that lies a little ahead."""
    bearing = math.atan2(centre_line(torso.x + _LOOK_AHEAD) - torso.y, _LOOK_AHEAD)
    turning = _TURNING_GAIN * math.remainder(bearing - torso.heading, math.tau)
    return SPEED, 0.0, min(max(turning, -_MOST_TURNING), _MOST_TURNING)


@dataclasses.dataclass
class Walk:
    """The torso's way, sampled at each step of the policy."""

    times: list[float] = dataclasses.field(default_factory=list)  # s
    samples: list[Torso] = dataclasses.field(default_factory=list)

    def add(self, time: float, torso: Torso) -> None:
        self.times.append(time)
        self.samples.append(torso)

    def between(self, start: float, end: float) -> tuple[Array, Torso]:
        """The times, and a torso whose fields are arrays of the same length."""
        time = np.array(self.times)
        chosen = (start <= time) & (time <= end)
        return time[chosen], Torso(*np.array(self.samples)[chosen].T)
