"""The `policy` node: joint_states, imu, odom, cmd_vel and joy in, joint_references out."""

import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState

from forlac_core.model import load_model
from forlac_core.policies.sensing import fuse, policy_sensors
from forlac_core.ros.messages import JointWriter
from forlac_core.ros.node import RobotNode
from forlac_core.signals.clock import SampleClock
from forlac_core.signals.flaws import joint_state_flaw, torso_flaw
from forlac_core.signals.imu import ImuReader
from forlac_core.signals.joints import REFERENCE, STATE, JointReader
from forlac_core.signals.messages import read_odometry, stamp_of
from forlac_policy.pace import Pace
from forlac_policy.parameters import POLICY
from forlac_policy.policy import Policy
from forlac_policy.steering import Clocks, parse_command
from forlac_policy.steering_topics import SteeringTopics

JOINTS, ARMED, ESTIMATE = "joint_states", "controller/armed", "controller/estimate"
_FRESH = 0.1  # s; on older inputs the policy falls silent, so that the controller stops the robot
_STALE_ESTIMATE = 0.5  # s, after which the policy is told "nominal"
_NEW_CONTROLLER = 1.0  # s of silence after which it may be another one that speaks


class _Received(NamedTuple):
    value: Any
    stamp: int  # ns
    sample_time: float  # s, on the joint states' clock
    wall_time: float  # s


class PolicyNode(RobotNode):
    lower_priority = True

    def __init__(self) -> None:
        super().__init__("policy", POLICY)
        profile, settings = self.profile, self.settings
        self._policy = Policy(profile, load_model(profile, settings["model"]), settings["seed"])
        self.check(settings.values)
        self._lockstep, self._sensors = settings["lockstep"], policy_sensors(profile)
        self._reader, self._writer = JointReader(profile, STATE), JointWriter(profile, REFERENCE)
        self._sample_clock, self._now = SampleClock(), 0.0
        self._pace = Pace(profile.policy_period, "odom" in self._sensors)
        self._latest: dict[str, _Received] = {}  # the newest of each input
        self._flawed_at: dict[str, float] = {}
        self._armed = self._stayed_armed = True  # until a controller says otherwise
        self._answer: JointState | None = None

        self._references = self.add_publisher(JointState, "joint_references")
        self._inputs = [JOINTS, *self._sensors]
        if self._policy.description.has_memory or self._policy.steerable:
            self.subscribe(JointState, ARMED, self._on_armed)
        if self._policy.description.has_memory:
            self._inputs += [ARMED] * self._lockstep
        if self._policy.observes_estimate:
            self.subscribe(JointState, ESTIMATE, self._on_estimate)
            self._inputs += [ESTIMATE] * self._lockstep
        if "imu" in self._sensors:
            imu = ImuReader(profile)
            self.subscribe_raw(Imu, "imu", lambda m, _: self._on_torso("imu", *imu.read(m)))
        self.subscribe_raw(JointState, JOINTS, self._on_state)
        if "odom" in self._sensors:
            self.subscribe(Odometry, "odom", lambda m: self._on_torso("odom", *read_odometry(m)))
        self._steering = SteeringTopics(
            self, self._policy, lambda: Clocks(time.monotonic(), self._now)
        )
        self.call_every(0.5, self._warn_of_silence)

    def check(self, changes: Mapping[str, Any]) -> None:
        self._policy.check(parse_command(changes.get("command", "")))

    def configure(self, changes: Mapping[str, Any]) -> None:
        self._steering.configure()

    def _on_state(self, message: JointState, info: Mapping[str, Any]) -> None:
        sample = self._reader.read(message, info)
        if not sample:
            if not message.name:
                self._reject(JOINTS, joint_state_flaw(message))
            return
        stamp, joints = sample
        position, velocity = joints
        if not math.isfinite(position.dot(velocity)):
            flaw = joint_state_flaw(message) or "has a part that lacks positions or velocities"
            self._reject(JOINTS, flaw)
            # In lock-step the simulator waits for an answer, even to a sample that is of no use.
            if not (self._lockstep and len(message.velocity)):
                return
        if self._lockstep:
            self._now = stamp / 1e9
            self._store(JOINTS, stamp, joints)
            if self._answer and stamp == stamp_of(self._answer):  # a repeat gets the same answer
                self._references.publish(self._answer)
        elif (fastest := np.abs(velocity).max()) > self.profile.safety.max_velocity:
            self._reject(JOINTS, f"has a velocity of {fastest:.0f}, over safety.max_velocity")
            return
        else:
            self._now = self._sample_clock.advance(stamp, time.monotonic_ns()) / 1e9
            self._store(JOINTS, stamp, joints)
        self._step_if_due(JOINTS)

    def _on_torso(self, topic: str, stamp: int, sample: Any) -> None:
        if not self._reject(topic, torso_flaw(sample)) or self._lockstep:
            self._store(topic, stamp, sample)
            self._step_if_due(topic)

    def _on_armed(self, message: JointState) -> None:
        armed, self._policy.halting, *_ = map(bool, [*message.position, 0, 0])
        last = self._latest.get(ARMED)
        is_new = not last or time.monotonic() - last.wall_time > _NEW_CONTROLLER
        self._armed, self._stayed_armed = armed, self._stayed_armed and armed and not is_new
        self._store(ARMED, stamp_of(message), armed)
        self._step_if_due(ARMED)

    def _on_estimate(self, message: JointState) -> None:
        rows = dict(zip(message.name, message.position, strict=False))
        strength = np.array([rows.get(name, 1.0) for name in self.profile.names])
        self._store(ESTIMATE, stamp_of(message), np.where(np.isfinite(strength), strength, 1.0))
        self._step_if_due(ESTIMATE)

    def _store(self, topic: str, stamp: int, value: Any) -> None:
        self._latest[topic] = _Received(value, stamp, self._now, time.monotonic())

    def _reject(self, topic: str, flaw: str | None) -> bool:
        if flaw:
            self._flawed_at[topic] = time.monotonic()
            self.warn_of_topic(topic, flaw)
        return bool(flaw)

    def _step_if_due(self, topic: str) -> None:
        """Step if it is time, now that `topic` has come."""
        if any(name not in self._latest for name in self._inputs):
            return
        inputs = [self._latest[name] for name in self._inputs]
        stamp = inputs[0].stamp
        if self._lockstep:
            paired = all(latest.stamp == stamp for latest in inputs)
            answered = self._answer and stamp == stamp_of(self._answer)
            if paired and not answered and self.profile.begins_step(stamp):
                self._step(stamp, self._armed)
            return
        age = self._now - min(latest.sample_time for latest in inputs)
        is_due = {JOINTS: self._pace.on_joints, "odom": self._pace.on_odometry}.get(topic)
        if age < max(_FRESH, 1.5 * self.profile.policy_period) and is_due and is_due(self._now):
            self._step(stamp, self._stayed_armed)

    def _step(self, stamp: int, armed: bool) -> None:
        self._stayed_armed = self._armed
        self._steering.steer(armed)
        torso = fuse(**{name: self._latest[name].value for name in self._sensors})
        position, velocity = self._latest[JOINTS].value
        if estimate := self._latest.get(ESTIMATE):
            fresh = self._lockstep or self._now - estimate.sample_time < _STALE_ESTIMATE
            self._policy.strength = estimate.value if fresh else None
        references = self._policy.references(torso, position, velocity, armed)
        self._answer = self._writer.write(stamp, references)
        self._references.publish(self._answer)

    def _warn_of_silence(self) -> None:
        now = time.monotonic()
        for topic in self._inputs:
            received_at = self._latest[topic].wall_time if topic in self._latest else -math.inf
            if now - max(received_at, self._flawed_at.get(topic, -math.inf)) > 1:
                joints = (self._reader.missing, self._reader.last_names) if topic == JOINTS else ()
                self.warn_of_missing(topic, *joints)
        self._steering.review()
