"""What `forlac check` makes of a driver's messages: a finding for each point of its contract.

They go through a supervisor that is never enabled, so the checks are the controller's own.
"""

import collections
import enum
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from forlac_core.profile import Profile
from forlac_core.signals.flaws import joint_state_flaw, torso_flaw
from forlac_core.signals.imu import Imu, ImuReader
from forlac_core.signals.joints import STATE, JointReader
from forlac_core.signals.messages import Message, read_odometry
from forlac_core.signals.torso import Torso
from forlac_mrac.checks import encoders, twist
from forlac_mrac.checks.timing import Rate
from forlac_mrac.checks.torso import FALLEN
from forlac_mrac.controller import Controller
from forlac_mrac.estimator.windows import has_gap
from forlac_mrac.supervision.supervisor import Supervisor

JOINTS = "joint_states"
_LEAST_TESTED = 0.3  # s of motion
_GRAVITY, _GRAVITY_ERROR = 9.81, 2.5  # m/s²


class Status(enum.StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "FAILED"
    UNTESTED = "untested"


class Finding(NamedTuple):
    status: Status
    point: str
    text: str


def _unless(problem: str | None, point: str, otherwise: str) -> Finding:
    return Finding(Status.FAILED if problem else Status.OK, point, problem or otherwise)


class Survey:
    """Give it each message in the order of arrival, with DDS's notes on it."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self._supervisor = (
            profile,
            Supervisor(Controller(profile, None, {"reference_model": "none"})),
        )
        self._reader, self._imu = JointReader(profile, STATE), ImuReader(profile)
        self._arrivals: dict[str, list[int]] = collections.defaultdict(list)  # ns, of usable ones
        self._stamps: list[int] = []
        self._problems: dict[str, str] = {}  # the latest at each point
        self._velocities: dict[str, str] = {}  # the latest problem of each joint
        self._gravity: list[list[float]] = []  # the specific force and the vertical, by the IMU
        self._last_torso: dict[str, Torso | Imu] = {}

    def take(self, topic: str, message: Message, info: Mapping[str, Any]) -> None:
        if topic == JOINTS:
            self._take_state(message, info)
            return
        _, sample = read_odometry(message) if topic == "odom" else self._imu.read(message)
        if self._note(topic, torso_flaw(sample)):
            return
        self._arrivals[topic].append(now := info["received_timestamp"])
        self._last_torso[topic], source = sample, self._supervisor.torsos[topic]
        # The samples' clock stands still while there are no joint states.
        source.take(sample, now)
        if source.flaw and source.stale(now, self._timeout):
            self._note(topic, source.flaw)
        self._note(f"{topic} twist", source.contradiction)
        if isinstance(sample, Imu):
            self._gravity.append([*sample.specific_force, *sample.up])

    def findings(self, end: int) -> Iterator[Finding]:
        """`end` is when the listening ended, in ns."""
        yield from self._of_joints(end)
        for topic in self._profile.sensors:
            yield from self._of_torso(topic, end)

    @property
    def _timeout(self) -> int:
        return round(1e9 * self._supervisor.controller.settings["safety.timeout"])

    def _note(self, point: str, problem: str | None) -> bool:
        if problem:
            self._problems[point] = problem
        return bool(problem)

    def _take_state(self, message: Message, info: Mapping[str, Any]) -> None:
        supervisor, arrival = self._supervisor, info["received_timestamp"]
        if not (sample := self._reader.read(message, info)):
            self._note("names", None if message.name else joint_state_flaw(message))
            return
        stamp, (position, velocity) = sample
        self._arrivals[JOINTS].append(arrival)
        self._stamps.append(stamp)
        supervisor.receive(stamp, arrival, position, velocity)
        if supervisor.states.flaw or supervisor.states.news_at is not None:
            stale = supervisor.states_stale()
            self._note("values", stale if stale and stale.startswith(JOINTS) else None)
        self._note("range", supervisor.states.screen.danger)
        if (found := supervisor.controller.encoders).contradiction:
            problems = {name: found.problem(j) for j, name in enumerate(self._profile.names)}
            self._velocities |= {name: text for name, text in problems.items() if text}

    def _of_joints(self, end: int) -> Iterator[Finding]:
        reader, problems, count = self._reader, self._problems, len(self._profile.joints)
        if not self._arrivals[JOINTS]:
            lacks = (
                f"lacks {', '.join(reader.missing)}; it has {', '.join(reader.last_names)}. "
                "Set each joint's driver_name in the profile"
            )
            text = problems.get("names") or (lacks if reader.last_names else "nothing arrives")
            yield Finding(Status.FAILED, JOINTS, text)
            return
        yield Finding(Status.OK, JOINTS, f"has all {count} joints")
        if reader.publishers.ignored:
            yield Finding(Status.WARNING, JOINTS, "has a second publisher, which is left out")
        yield _unless(
            problems.get("values"), "values", "positions and velocities, finite and fresh"
        )
        yield self._of_rate(JOINTS, self._supervisor.states.least_rate, end)
        yield self._of_stamps()
        if self._supervisor.states.rate.hertz or "values" not in problems:
            yield _unless(problems.get("range"), "range", "every joint is within the profile's")
            yield from self._of_velocities()

    def _of_rate(self, topic: str, least: float, end: int) -> Finding:
        arrivals, point = self._arrivals[topic], f"{topic} rate"
        rate = Rate(len(arrivals))
        for arrival in arrivals:
            rate.add(arrival)
        hertz, pause = rate.hertz or 0.0, np.diff([*arrivals, max(end, arrivals[-1])]).max()
        text = f"{hertz:.0f} Hz; the longest pause was {pause / 1e6:.0f} ms"
        if hertz < least:
            return Finding(Status.FAILED, point, f"{text}. It needs at least {least:.0f} Hz")
        if pause > self._timeout:
            return Finding(Status.FAILED, point, f"{text}, which stops the robot")
        if topic != JOINTS:
            return _unless(self._supervisor.torsos[topic].slowness, point, text)
        if has_gap(1 / hertz, self._profile.period):
            return Finding(Status.WARNING, point, f"{text}. That is too seldom to learn from")
        if (late := self._supervisor.punctuality.late_share) > 0.2:
            text += f". {late:.0%} come late or in bursts, and nothing is learned from those"
            return Finding(Status.WARNING, point, text)
        return Finding(Status.OK, point, text)

    def _of_stamps(self) -> Finding:
        if (np.diff(self._stamps) > 0).all():
            return Finding(Status.OK, "stamps", "they rise")
        text = "are zero, repeat or go back, so the samples are timed by arrival, which jitters"
        return Finding(Status.WARNING, "stamps", text)

    def _of_velocities(self) -> Iterator[Finding]:
        joints = self._supervisor.controller.encoders.joints
        names = np.array(self._profile.names)
        for name, problem in self._velocities.items():
            yield Finding(Status.FAILED, "velocity", f"{name}: {problem}")
        blamed = np.isin(names, list(self._velocities))
        if (sound := (joints["finding"] == encoders.AGREES) & ~blamed).any():
            lag = 1e3 * np.median(joints["lag"][sound])
            text = f"matches the change in position at {sound.sum()} of {len(names)} joints"
            yield Finding(Status.OK, "velocity", f"{text}, with a lag of {lag:.0f} ms")
        if (still := ~(sound | blamed)).any():
            which = "each joint" if still.all() else ", ".join(names[still])
            text = f"move {which} by hand while this listens"
            yield Finding(Status.UNTESTED, "velocity", text)

    def _of_torso(self, topic: str, end: int) -> Iterator[Finding]:
        source, problems = self._supervisor.torsos[topic], self._problems
        if not self._arrivals[topic]:
            yield Finding(Status.FAILED, topic, problems.get(topic, "nothing arrives"))
            return
        yield _unless(problems.get(topic), topic, "its values are usable and fresh")
        yield self._of_rate(topic, source.least_rate, end)
        yield self._of_pose(topic)
        point = f"{topic} twist"
        if point in problems or source.agreements[twist.TURNING]["tested"] > _LEAST_TESTED:
            yield _unless(problems.get(point), point, "matches the change in its pose")
        else:
            yield Finding(Status.UNTESTED, point, "rock the torso while this listens")
        if topic == "imu":
            yield self._of_gravity()

    def _of_pose(self, topic: str) -> Finding:
        sample, lowness = self._last_torso[topic], self._supervisor.torsos[topic].lowness
        point, text = f"{topic} pose", f"tilted by {sample.tilt:.2f} rad"
        if isinstance(sample, Torso):
            text += f", {sample.z:.2f} m above the ground"
        if lowness and lowness != FALLEN:
            return Finding(Status.FAILED, point, lowness)
        if sample.tilt > self._profile.safety.max_tilt:
            hint = ". If it is upright, is the quaternion x, y, z, w" + (
                ", and the profile's imu.rpy right?" if topic == "imu" else "?"
            )
            return Finding(Status.FAILED, point, f"{text}, which counts as a fall{hint}")
        if lowness and not self._profile.can_lie:
            return Finding(Status.FAILED, point, f"{text}, which counts as a fall")
        return Finding(Status.OK, point, text)

    def _of_gravity(self) -> Finding:
        """A robot that goes nowhere feels gravity alone, on average."""
        force, up = np.mean(self._gravity, 0).reshape(2, 3)
        point, size = "imu acceleration", math.hypot(*force)
        if math.isnan(size):
            return Finding(Status.WARNING, point, "is not measured")
        if math.dist(force, _GRAVITY * up) < _GRAVITY_ERROR:
            return Finding(Status.OK, point, f"{size:.1f} m/s², upwards")
        read, due = (", ".join(f"{x:.1f}" for x in v) for v in (force, _GRAVITY * up))
        return Finding(Status.FAILED, point, f"is ({read}) m/s², and at rest should be ({due})")
