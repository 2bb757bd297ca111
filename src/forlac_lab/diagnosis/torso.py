"""The torso's motion, from an IMU or odometry as drivers really publish them."""

from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.profile import Profile
from forlac_core.rotations import Quaternion, conjugate, from_rpy, multiply, rotate
from forlac_core.signals.imu import turned
from forlac_lab.diagnosis import timing

LEAST_RATE = 25.0  # Hz
GRAVITY = 9.81  # m/s²
_FINE = 0.003  # s between samples
_LEVELLING = 3.0  # s over which the accelerometer corrects the gyro's idea of up
_UP = 0.0, 0.0, 1.0

Placed = tuple[Array, Array]  # times, and a row of values for each


class TorsoTrack(NamedTuple):
    time: Array  # s
    samples: Array  # rows of `Imu` or of `Torso`
    role: str  # imu or odom
    period: float  # s, usually

    @property
    def up(self) -> Array:
        """The world's z axis in the torso's frame, shape (samples, 3)."""
        return _up(self.samples[:, :4] if self.role == "imu" else self.samples[:, 3:7])

    @property
    def spin(self) -> Array:
        """rad/s, shape (samples, 3)."""
        return self.samples[:, 4:7] if self.role == "imu" else self.samples[:, 10:]

    def turned(self, turn: Quaternion) -> "TorsoTrack":
        """An IMU's samples, were it mounted at that turn."""
        return self._replace(samples=np.column_stack(turned(list(self.samples.T), turn)))


def torso_track(
    profile: Profile, imu: Placed | None, odom: Placed | None, notes: list[str]
) -> TorsoTrack:
    """From the IMU, unless only the odometry shows the acceleration."""
    usable, flaws = [], []
    for placed, read in ((imu, _from_imu), (odom, _from_odom)):
        said: list[str] = []
        try:
            usable += [(read(*placed, said), said)] if placed else []
        except ForlacError as error:
            flaws.append(str(error))
    if not usable:
        raise ForlacError("; ".join(flaws))
    track, said = next((x for x in usable if np.isfinite(x[0].samples[:, -1]).any()), usable[0])
    notes += said + [f"{flaw[0].upper()}{flaw[1:]}, so it is not used." for flaw in flaws]
    return track.turned(from_rpy(*profile.imu.rpy)) if track.role == "imu" else track


def _cleaned(what: str, time: Array, values: Array, spin: slice) -> Placed:
    time = timing.steadied(time)
    good = (np.abs(values[:, spin]) < 1e3).all(1) & timing.changing(values)
    good[good] = timing.rising(time[good])
    time, values = time[good], np.where(np.abs(values[good]) < 1e9, values[good], np.nan)
    if len(time) < 10:
        raise ForlacError(f"{what} never changes, or has no angular velocity")
    if (rate := 1 / timing.period_of(time)) < 0.98 * LEAST_RATE:
        raise ForlacError(f"{what} comes at {rate:.0f} Hz, and it takes {LEAST_RATE:g} Hz or more")
    return time, values


def _from_imu(time: Array, values: Array, notes: list[str]) -> TorsoTrack:
    time, values = _cleaned("the IMU", time, values, slice(4, 7))
    turn, spin, force = values[:, :4], values[:, 4:7], values[:, 7:]
    if not spin.any():
        raise ForlacError("the IMU has no angular velocity")
    oriented = _is_turn(turn).mean() > 0.5 and timing.changing(turn).mean() > 0.01
    mean = np.nan_to_num(force).mean(0)
    usual = np.median(np.linalg.norm(np.nan_to_num(force), axis=1))
    if not np.nan_to_num(force).any():
        force[:] = np.nan
        notes.append("The IMU has no accelerations, so less is seen, and a payload hardly.")
    elif 0.6 < np.linalg.norm(mean) < 1.3 and usual < 1.6:
        force *= GRAVITY
        notes.append("The IMU's accelerations are taken to be in g.")
    elif np.linalg.norm(mean) < 0.6 and oriented:
        force += GRAVITY * _up(turn)
        notes.append("The IMU's accelerations leave out gravity, which is put back.")

    if timing.period_of(time) > _FINE:  # the estimator wants the mean since the last sample
        force[1:] = (force[1:] + force[:-1]) / 2
    felt = np.isfinite(force).all(1)
    if oriented and felt.any():  # on the whole, the ground pushes upwards
        lift = np.nan_to_num((force * _up(turn)).sum(1))[felt].mean()
        oriented = lift > 0.85 * np.linalg.norm(force[felt].mean(0))
    if oriented:
        return TorsoTrack(
            time[_is_turn(turn)], values[_is_turn(turn)], "imu", timing.period_of(time)
        )
    if not felt.any():
        raise ForlacError("the IMU has neither an orientation nor accelerations")
    notes.append("The IMU's orientation is absent or wrong; its other readings stand in for it.")
    time, values = time[felt], values[felt]
    values[:, :4] = _levelled(time, values[:, 4:7], values[:, 7:])
    return TorsoTrack(time, values, "imu", timing.period_of(time))


def _from_odom(time: Array, values: Array, notes: list[str]) -> TorsoTrack:
    turns = _is_turn(values[:, 3:7])
    if turns.mean() < 0.5:
        raise ForlacError("the odometry has no orientation")
    time, values = _cleaned("the odometry", time[turns], values[turns], slice(7, 13))
    place, turn = values[:, :3], list(values[:, 3:7].T)
    back = conjugate(turn)
    moving = np.column_stack(rotate(back, list(np.gradient(place, time, axis=0).T)))
    *half, sign = multiply(conjugate([x[:-1] for x in turn]), [x[1:] for x in turn])
    turning = 2 * np.column_stack(half) * np.sign(sign)[:, None]
    turning = timing.resampled(time, (time[1:] + time[:-1]) / 2, turning / np.diff(time)[:, None])
    for part, from_pose in ((values[:, 7:10], moving), (values[:, 10:], turning)):
        in_torso = np.column_stack(rotate(back, list(part.T)))
        if not part.any():
            part[:] = from_pose
        elif np.nanmean(np.abs(in_torso - from_pose)) < 0.8 * np.nanmean(np.abs(part - from_pose)):
            part[:] = in_torso
            notes[:] = ["The odometry's twist is in the world's frame, and is turned."]
    if not (values[:, 9].any() and values[:, 10:12].any()):
        raise ForlacError("the odometry is planar: it shows no rise or tilt of the torso")
    values[:, 2] = np.nan  # it need not be the height above the ground
    return TorsoTrack(time, values, "odom", timing.period_of(time))


def _is_turn(turn: Array) -> np.ndarray:
    return np.asarray(np.abs(np.linalg.norm(turn, axis=1) - 1) < 0.05)


def _up(turn: Array) -> Array:
    return np.column_stack(rotate(conjugate(list(turn.T)), _UP))


def _levelled(time: Array, spin: Array, force: Array) -> Array:
    """Orientations with the right tilt, by a complementary filter. Their heading means nothing."""
    x, y, z = force[: np.searchsorted(time, time[0] + 1)].mean(0).tolist()
    ups, steps = np.empty_like(force), np.minimum(np.diff(time, prepend=time[0]), 0.05)
    for row, step in enumerate(steps.tolist()):
        (p, q, r), (a, b, c), share = spin[row].tolist(), force[row].tolist(), step / _LEVELLING
        ups[row] = x, y, z = (
            x + step * (y * r - z * q) + share * (a - x),
            y + step * (z * p - x * r) + share * (b - y),
            z + step * (x * q - y * p) + share * (c - z),
        )
    roll, pitch = np.arctan2(ups[:, 1], ups[:, 2]), np.arctan2(-ups[:, 0], np.hypot(*ups.T[1:]))
    about_x = np.column_stack([np.sin(roll / 2), 0 * roll, 0 * roll, np.cos(roll / 2)])
    about_y = np.column_stack([0 * pitch, np.sin(pitch / 2), 0 * pitch, np.cos(pitch / 2)])
    return np.column_stack(multiply(list(about_y.T), list(about_x.T)))
