"""From a bag's topics to what the estimator takes: clean samples on one clock."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.profile import Profile
from forlac_core.signals.joints import Convention
from forlac_core.signals.motors import FIELDS
from forlac_lab.bags.reading import Series
from forlac_lab.diagnosis import timing
from forlac_lab.diagnosis.counterparts import stuck
from forlac_lab.diagnosis.efforts import Efforts, choose_efforts
from forlac_lab.diagnosis.timing import Clock
from forlac_lab.diagnosis.topics import POSITION, VELOCITY, read_topics
from forlac_lab.diagnosis.torso import TorsoTrack, torso_track

LEAST_RATE = 90.0  # Hz
SHORTEST = 1.0  # s
SETTLING = 0.6  # s after the torque comes on, or the robot is back on its feet
_JUMP = 0.15  # rad in one step, beyond what the velocity explains
_WALKING = 0.2  # rad/s, in the mean over the joints
_LYING = 0.6  # of the way from the standing pose to the lying one
_TOPPLING = 0.7  # of `safety.max_tilt`


class Recording(NamedTuple):
    """A row a joint state, in the profile's order and convention."""

    time: Array  # s from the bag's start
    position: Array
    velocity: Array
    efforts: Efforts
    torso: TorsoTrack
    period: float  # s, usually
    joined: np.ndarray  # whether a sample follows from the last
    stuck: np.ndarray  # (samples, joints)
    left_out: dict[str, np.ndarray]  # by reason, which samples are not to be learned from
    topics: dict[str, str]  # those that were used
    notes: list[str]

    @property
    def usable(self) -> np.ndarray:
        return np.asarray(~np.any(list(self.left_out.values()), 0))

    @property
    def walking(self) -> np.ndarray:
        return np.asarray(self.usable & (np.abs(self.velocity).mean(1) > _WALKING))


def read_recording(
    profile: Profile, bag: Path, given: Mapping[str, str], effort: str | None
) -> Recording:
    """`given` holds the user's topic names, and `effort` the kind of the efforts, if they know."""
    found, notes = read_topics(profile, bag, given), list[str]()
    topics = {role: one.topic for role, one in found.items()}
    series = {role: timing.without_repeats(found.pop(role).series) for role in topics}
    states = series.pop("joint_states")
    states = states.where(np.asarray(np.isfinite(states.values[:, POSITION]).any(1)))
    clock = Clock(states)
    start = max(map(clock.head_start, series.values()))
    placed = {role: (clock.place(one) + start, one.values) for role, one in series.items()}
    time, (position, velocity, reported) = _joints(profile, clock.time + start, states, notes)
    period = timing.period_of(time)
    if period > 1 / LEAST_RATE:
        raise ForlacError(
            f"new joint states come at {1 / period:.0f} Hz on {topics['joint_states']}, and it "
            "takes 100 Hz or more: a policy steps and a foot lands between slower samples, so "
            "they tell neither the mean torque nor the acceleration"
        )

    efforts = choose_efforts(profile, time, reported, placed.get("joint_commands"), effort, notes)
    torso = torso_track(profile, placed.get("imu"), placed.get("odom"), notes)
    used = "joint_states", torso.role, efforts.role
    steps = np.diff(time)[:, None]
    jump = np.diff(position, axis=0) - steps * (velocity[1:] + velocity[:-1]) / 2
    # One joint alone is a faulty sensor, which the encoders' check is to see.
    joined = np.append(False, (np.abs(jump) > _JUMP).sum(1) < 2)
    topics = {role: topic for role, topic in topics.items() if role in used}
    still = stuck(profile, time, position, period)
    recording = Recording(
        time, position, velocity, efforts, torso, period, joined, still, {}, topics, notes
    )
    return with_torso(profile, recording, torso)


def with_torso(profile: Profile, recording: Recording, torso: TorsoTrack) -> Recording:
    """Find what is to be left out, too. A body on the ground bears forces that the model lacks."""
    time, efforts = recording.time, recording.efforts
    upright = np.interp(time, torso.time, torso.up[:, 2])
    reasons = {
        "at the start": time == time[0],  # somebody may still hold it
        "without torque": (np.abs(efforts.shares) < 1e-6).all(1) & efforts.known,
        "fallen": upright < np.cos(min(_TOPPLING * profile.safety.max_tilt, np.pi)) - 1e-9,
    }
    if profile.can_lie:
        pose = profile.column("pose")
        way = profile.column("lying") - pose
        reasons["lying"] = (recording.position - pose) @ way > _LYING * way @ way
    for reason, now in reasons.items():
        reasons[reason] = time - np.maximum.accumulate(np.where(now, time, -np.inf)) < SETTLING
    reasons |= {"with a stuck joint": recording.stuck.any(1), "without efforts": ~efforts.known}
    taken = np.zeros(len(time), bool)
    for reason, now in reasons.items():
        reasons[reason], taken = now & ~taken, now | taken
    return recording._replace(torso=torso, left_out=reasons)


def _joints(
    profile: Profile, time: Array, states: Series, notes: list[str]
) -> tuple[Array, list[Array]]:
    """The times, and the positions, velocities and efforts. The last may be NaN."""
    time, values = timing.gathered(time, states.values, np.isfinite(states.values[:, POSITION]))
    fields = Convention(profile, FIELDS).from_driver(list(values.swapaxes(0, 1)))
    farthest = np.abs(profile.column("range")).max(1) + profile.safety.range_margin
    inside = np.abs(fields[POSITION]) <= farthest
    if inside.all(1).mean() < 0.5:
        name = profile.driver_names[int(inside.mean(0).argmin())]
        raise ForlacError(
            f"{name} is far outside its range. Are the positions in radians, and are the "
            "profile's `sign` and `offset` right?"
        )
    time = _best_time(time, *fields[:2])
    measured = np.abs(fields[VELOCITY]) <= profile.safety.max_velocity
    differenced = measured.all(1).mean() < 0.5 or not fields[VELOCITY][measured].any()
    good = inside.all(1) & (differenced | measured.all(1)) & timing.changing(values)
    good[good] = timing.rising(time[good])
    if not good.all():
        time, fields = time[good], [field[good] for field in fields]
    if len(time) < 10 or time[-1] - time[0] < SHORTEST:
        raise ForlacError(f"its joint states change for less than {SHORTEST:g} s")
    if differenced:
        fields[VELOCITY] = np.gradient(fields[POSITION], time, axis=0)
        notes.append("The joint states have no usable velocities; the positions stand in for them.")
    return time, [np.ascontiguousarray(field) for field in fields]


def _best_time(time: Array, position: Array, velocity: Array) -> Array:
    """Uneven stamps may be true. The way that the joints went between them tells."""
    steady = timing.steadied(time)
    if steady is time or not np.nan_to_num(velocity).any():
        return steady
    moved, speed = np.diff(position, axis=0), (velocity[1:] + velocity[:-1]) / 2
    as_stamped, as_steadied = (
        np.fmin((moved - speed * np.diff(t)[:, None]) ** 2, 0.02**2).sum() for t in (time, steady)
    )
    return time if as_stamped < as_steadied else steady
