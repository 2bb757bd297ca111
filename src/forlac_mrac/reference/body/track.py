"""The torso's motion over a window, from `imu` or `odom` at whatever rate they come."""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.rotations import conjugate, rotate
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.estimator.windows import Shape, weight_before
from forlac_mrac.linear_algebra import dot, plus, put, vector

_RING = 2048
_LONGEST_GAP = 0.045  # s between samples
# Past the first gap a window no longer sees the acceleration's course, and at the second only its
# mean over a longer time.
_FINE_GAP, _COARSE_GAP = 0.004, 0.02
_ALIGNED = 0.15  # the share of that doubt which is left if the window runs from sample to sample
_MEMORY = 0.03  # per window, of how much the acceleration varies
# In the long run the ground bears the weight and no more.
_LIFT_MEMORY, _LIFT_TOLERANCE, _MOST_LIFT = 0.99, 0.4, 50.0

# The columns of a sample: those of `Imu`, whose specific force is the mean since the last sample.
_TIME, _TURN, _SPIN, _FORCE, _HEIGHT = 0, 1, 5, 8, 11

# Means over a window, in the torso's frame. A pair is the angular part, then the linear one.
TORSO = np.dtype(
    [
        ("spin", float, 3),  # rad/s
        ("acceleration", float, 6),  # rad/s², and the specific force in m/s²
        ("jerk", float, 6),  # its rate of change
        ("doubt", float, 6),  # its standard deviation, for want of samples
        ("variation", float, 6),  # its mean square change between samples
        ("up", float, 3),
        ("height", float),  # the least, in m above the ground, or NaN
        ("lift", float),  # the recent sum of the upward specific force, over gravity,
        ("windows", float),  # and of 1
    ]
)


@njit(cache=True)
def _doubt(torso: np.void, gap: float, aligned: bool, varied: Array, gravity: float) -> None:
    """Say how little is known of the acceleration between samples that lie `gap` s apart."""
    acceleration, up = torso["acceleration"], torso["up"]
    coarse = min(max((gap - _FINE_GAP) / (_COARSE_GAP - _FINE_GAP), 0.0), 1.0)
    coarse *= _ALIGNED if aligned else 1.0
    lift = dot(vector(acceleration, 3), vector(up)) / gravity
    if abs(lift) < _MOST_LIFT:
        torso["lift"] = _LIFT_MEMORY * torso["lift"] + lift
        torso["windows"] = _LIFT_MEMORY * torso["windows"] + 1
    # An accelerometer that is absent, counts in g or leaves out gravity would read as weak motors.
    sound = abs(lift) < _MOST_LIFT and abs(torso["lift"] / torso["windows"] - 1) < _LIFT_TOLERANCE
    for k in range(6):
        if k >= 3 and not sound:
            acceleration[k], torso["jerk"][k], torso["doubt"][k] = gravity * up[k - 3], 0.0, gravity
        elif math.isfinite(varied[k]):
            torso["variation"][k] += _MEMORY * (varied[k] - torso["variation"][k])
            torso["doubt"][k] = coarse * math.sqrt(torso["variation"][k] + varied[k])


@njit(cache=True)
def _mean(samples: Array, count: int, shape: Shape, gravity: float, out: np.ndarray) -> bool:
    torso, (start, peak, end) = out[0], shape
    spin, acceleration, jerk, up = torso["spin"], torso["acceleration"], torso["jerk"], torso["up"]
    before = acceleration.copy()
    spin[:] = acceleration[:] = jerk[:] = up[:] = 0.0
    torso["height"] = samples[(count - 1) % _RING, _HEIGHT] + math.inf  # NaN stays
    now, later, varied = np.empty(6), np.full(6, np.nan), np.zeros(6)
    longest = 0.0
    for row in range(count - 1, max(count - _RING, 0), -1):
        old, new = samples[(row - 1) % _RING], samples[row % _RING]
        gap = new[_TIME] - old[_TIME]
        if new[_TIME] <= start:
            break
        if old[_TIME] >= end:
            continue
        if not 0 < gap < _LONGEST_GAP:
            return False
        longest = max(longest, gap)
        weight = weight_before(shape, new[_TIME]) - weight_before(shape, old[_TIME])
        since, until = max(old[_TIME], start), min(new[_TIME], end)
        part = (0.5 * (since + until) - old[_TIME]) / gap  # of the way from `old` to `new`
        for sample, share in ((old, weight * (1 - part)), (new, weight * part)):
            x, y, z, w = sample[_TURN], sample[_TURN + 1], sample[_TURN + 2], sample[_TURN + 3]
            upward = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)
            put(up, 0, plus(vector(up), upward, share))
            put(spin, 0, plus(vector(spin), vector(sample, _SPIN), share))
        torso["height"] = min(new[_HEIGHT], old[_HEIGHT], torso["height"])
        # By parts: the mean of a rate is minus the integral of the weight's own rate.
        rising = max(min(until, peak) - since, 0.0) / (peak - start)
        falling = max(until - max(since, peak), 0.0) / (end - peak)
        for k in range(3):
            now[k], now[3 + k] = (new[_SPIN + k] - old[_SPIN + k]) / gap, new[_FORCE + k]
        for k in range(6):
            acceleration[k] += weight * now[k]
            jerk[k] += 2 * (falling - rising) / (end - start) * now[k]
            if not math.isnan(later[k]):
                varied[k] = max(varied[k], (now[k] - later[k]) ** 2)
            later[k] = now[k]
        if old[_TIME] <= start:
            if math.isnan(peak):  # an even weight shows no rate, so the last window must
                for k in range(6):
                    change = acceleration[k] - before[k]
                    jerk[k], varied[k] = change / (end - start), change**2
            _doubt(torso, longest, math.isnan(peak), varied, gravity)
            return np.isfinite(acceleration).all() and 0.8 < dot(vector(up), vector(up)) < 1.2
    return False


class Track:
    def __init__(self, gravity: float) -> None:
        self.torso = np.zeros(1, TORSO)
        self._samples, self._count = np.zeros((_RING, _HEIGHT + 1)), 0
        self._gravity = gravity  # m/s²
        self._odom: tuple[float, Torso] | None = None

    def add(self, time: float, sample: Imu | Torso) -> None:
        row = self._count % _RING
        self._count += 1
        if isinstance(sample, Imu):
            self._samples[row] = time, *sample, math.nan
        else:
            self._samples[row] = (
                time,
                *sample[3:7],
                *sample[10:],
                *self._force(time, sample),
                sample.z,
            )

    def mean(self, shape: Shape) -> bool:
        """Fill in `torso`. Return False if the samples do not cover the window."""
        return _mean(self._samples, self._count, shape, self._gravity, self.torso)

    def _force(self, time: float, now: Torso) -> list[float]:
        """The mean specific force since the last odometry, in the frame halfway between the two."""
        then, before = self._odom or (-math.inf, now)
        self._odom = time, now
        old, new = (rotate(torso[3:7], torso[7:10]) for torso in (before, now))
        force = [(b - a) / max(time - then, 1e-9) for a, b in zip(old, new, strict=True)]
        force[2] += self._gravity
        old, new = (rotate(conjugate(torso[3:7]), force) for torso in (before, now))
        return [0.5 * (a + b) for a, b in zip(old, new, strict=True)]
