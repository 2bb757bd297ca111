"""The torso's pose against its own twist, by sums that fade as in `encoders`."""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.signals.torso import Torso
from forlac_mrac.linear_algebra import Vector, cross, plus, put, vector

LONGEST_STEP = 0.2  # s
TRAVEL_MEMORY, VOTE_MEMORY, FRAME_MEMORY = 0.2, 0.3, 0.5  # s
LEAST_TURN, LEAST_WAY = 0.05, 0.1  # rad and m of travel; less could be noise
JUMP = 0.5  # rad or m in a step: a reset, not motion
MISMATCH = 0.75  # of the travel; a filter's lag or a late sample gives less
# Each policy step jolts the torso, and a gyro that is sampled in time with the steps sees the jolts
# as a steady turn. So a mismatch that this could explain must last longer: up to so many rad, with
# samples so many s apart, and well short of the 2 that a wrong sign gives.
ALIASED_TURN, ALIASED_FROM, ALIASED_MISMATCH, ALIASED_VOTE_MEMORY = 0.25, 0.018, 1.7, 1.5
# The twist is in the world's frame if, read so, it fits this many times better in the square, and
# read in the torso's it misses by more than this many m/s.
BETTER_FIT, LEAST_MISS = 4.0, 0.05

_ODOMETRY_SIZE = len(Torso._fields)
_ORIENTATION, _LINEAR_VELOCITY = Torso._fields.index("qx"), Torso._fields.index("vx")
TURNING, MOVING = range(2)  # the vertical in the torso's frame, and the position
AGREEMENT = np.dtype(
    [
        ("value", float, 3),  # of the last sample
        ("rate", float, 3),
        ("moved", float, 3),
        ("claimed", float, 3),
        ("against", float),  # share of the recent time in which they disagreed
        ("tested", float),  # s of enough motion to tell
        ("mismatch", float),  # the recent mean, over the travel
        ("contradiction", bool),
    ],
    align=True,
)
IN_TORSO, IN_WORLD = range(2)  # the ways to read the linear velocity
FRAME = np.dtype(
    [
        ("velocity", float, 3),  # of the last sample, in the world
        ("climb", float),  # by how much it missed the last step's, in m/s
        ("miss", float),  # the recent mean square, in m²/s²
        ("tested", float),  # s
    ]
)


@njit(cache=True)
def _turned(axis: Vector, w: float, turning: Vector) -> Vector:
    """By the quaternion (axis, w)."""
    once = cross(axis, turning)
    return plus(turning, plus(cross(axis, once), once, w), 2.0)


@njit(cache=True)
def _compare(
    found: np.void, value: Vector, rate: Vector, elapsed: float, least: float, aliased: float
) -> None:
    """A vector against its own rate of change. Aliasing may put them `aliased` apart."""
    step = claim = moved = claimed = apart = 0.0  # squared lengths
    for k in range(3):
        step += (value[k] - found["value"][k]) ** 2
        claim += (0.5 * elapsed * (rate[k] + found["rate"][k])) ** 2
    follows = 0 < elapsed < LONGEST_STEP and step**0.5 < JUMP + 2 * claim**0.5
    kept = math.exp(-elapsed / TRAVEL_MEMORY)
    for k in range(3):
        if follows:
            found["moved"][k] = kept * (found["moved"][k] + value[k] - found["value"][k])
            mean_rate = 0.5 * (rate[k] + found["rate"][k])
            found["claimed"][k] = kept * (found["claimed"][k] + elapsed * mean_rate)
        found["value"][k], found["rate"][k] = value[k], rate[k]
        moved, claimed = moved + found["moved"][k] ** 2, claimed + found["claimed"][k] ** 2
        apart += (found["moved"][k] - found["claimed"][k]) ** 2
    if not follows or max(moved, claimed) < least**2:
        return
    mismatch = math.sqrt(apart / max(moved, claimed))
    may_alias = elapsed > ALIASED_FROM and apart < aliased**2 and mismatch < ALIASED_MISMATCH
    share = min(elapsed / (ALIASED_VOTE_MEMORY if may_alias else VOTE_MEMORY), 0.2)
    found["tested"] += elapsed
    found["mismatch"] += max(share, elapsed / found["tested"]) * (mismatch - found["mismatch"])
    found["against"] += share * ((mismatch > MISMATCH) - found["against"])
    found["contradiction"] = found["against"] > (0.4 if found["contradiction"] else 0.8)


@njit(cache=True)
def _fit_frame(frame: np.void, step: Vector, velocity: Vector, elapsed: float) -> None:
    """By how much a velocity points past the step. That does not depend on the samples' timing.

    z is above the ground, whose slope is unknown, so upwards only the change of the miss counts.
    """
    east, north, rise = step
    length = math.hypot(east, north)
    x, y, z = plus((0.0, 0.0, 0.0), plus(velocity, vector(frame["velocity"])), 0.5)
    put(frame["velocity"], 0, velocity)
    if not (0 < elapsed < LONGEST_STEP and LEAST_WAY * elapsed < length < JUMP):
        return
    aside = (x * north - y * east) / length
    climb = (z * length - rise * math.hypot(x, y)) / math.hypot(length, rise)
    miss = aside**2 + (climb - frame["climb"]) ** 2
    frame["miss"] += elapsed / FRAME_MEMORY * (miss - frame["miss"])
    frame["climb"] = climb
    frame["tested"] += elapsed


@njit(cache=True)
def cross_check(agreements: np.ndarray, frames: np.ndarray, sample: Array, elapsed: float) -> bool:
    """Take `Torso`'s fields, or `Imu`'s first seven. Return whether anything is amiss."""
    is_odometry = len(sample) == _ODOMETRY_SIZE
    first = _ORIENTATION if is_odometry else 0
    qx, qy, qz, qw = sample[first : first + 4]
    up, spin = _turned((-qx, -qy, -qz), qw, (0.0, 0.0, 1.0)), vector(sample, len(sample) - 3)
    _compare(agreements[TURNING], up, cross(up, spin), elapsed, LEAST_TURN, ALIASED_TURN)
    place = x, y, _ = vector(sample)
    # A driver that leaves x and y at zero does not track where the robot is.
    if is_odometry and (x or y):
        given = vector(sample, _LINEAR_VELOCITY)
        velocity = _turned((qx, qy, qz), qw, given)
        step = plus(place, vector(agreements[MOVING]["value"]), -1.0)
        _fit_frame(frames[IN_TORSO], step, velocity, elapsed)
        _fit_frame(frames[IN_WORLD], step, given, elapsed)
        _compare(agreements[MOVING], place, velocity, elapsed, LEAST_WAY, 0.0)
    contradiction = agreements[TURNING]["contradiction"] or agreements[MOVING]["contradiction"]
    return contradiction or in_world_frame(frames)


@njit(cache=True)
def in_world_frame(frames: np.ndarray) -> bool:
    bar = max(BETTER_FIT * frames[IN_WORLD]["miss"], LEAST_MISS**2)
    return frames[IN_TORSO]["tested"] > FRAME_MEMORY and frames[IN_TORSO]["miss"] > bar
