"""What the nodes share: parameters, subscriptions, diagnostics and the main loop."""

import gc
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter as RosParameter
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu

from forlac_core.errors import ForlacError
from forlac_core.model import fold_model
from forlac_core.parameters import NETWORK, ROBOT, ROS_OWN, Parameter, Settings
from forlac_core.profile import load_profile
from forlac_core.ros.cdr import JointStateUnpacker, unpack_imu
from forlac_core.ros.executor import QuickExecutor

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
Report = tuple[str, bytes, str, Mapping[str, object]]  # name, level, message, values
# Best effort matches every publisher, and never holds one up.
_INPUT = QoSProfile(depth=16, reliability=ReliabilityPolicy.BEST_EFFORT)
_SAME_ABSENCE = 2.0  # s; a topic that was not missed for so long has come back in between


class _Absence(NamedTuple):
    """Of an input, in s on the steady clock."""

    since: float
    last_noticed: float


class RobotNode(Node):
    """A node with a profile, and parameters that are declared once as `Parameter`."""

    lower_priority = False  # than the nodes with the same `priority`, whose ticks are shorter

    def __init__(self, name: str, declared: Iterable[Parameter]) -> None:
        # Declaring the overrides is the public way to see them before the profile is known.
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = {key: p.value for key, p in self.get_parameters_by_prefix("").items()}
        self.profile = load_profile(str(given.get("robot", ROBOT.default)))
        self.settings = Settings(self.parameters_for(declared, given), self.profile.names)
        # The rest is other nodes', from wildcards; `forlac_cli` has looked for misspelt names.
        self.settings.update({k: v for k, v in given.items() if k in self.settings.declared})
        if "model" in self.settings.declared:
            self.profile = fold_model(self.profile, self.settings["model"])
        for key in given.keys() - set(ROS_OWN):
            self.undeclare_parameter(key)
        # rqt_reconfigure keeps this order, so what can be tuned goes first.
        ordered = sorted(self.settings.declared.values(), key=lambda p: not p.live)
        declarations = [(p.name, self.settings[p.name], _describe(p)) for p in ordered]
        self._network = given.get(NETWORK.name, NETWORK.default)  # DDS has taken it already
        declarations.append((NETWORK.name, self._network, _describe(NETWORK)))
        self.declare_parameters("", declarations, ignore_override=True)
        self.add_pre_set_parameters_callback(self._parse)
        self.add_on_set_parameters_callback(self._accept_or_refuse)
        self.add_post_set_parameters_callback(self._apply)
        self._refusal = ""

        self.finished = False
        self.log = self.get_logger()
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.add_publisher(DiagnosticArray, "/diagnostics", 10)
        self._quiet_until: dict[str, float] = {}
        self._absences: dict[str, _Absence] = {}
        # In s. In lock-step no robot is at risk, and the simulator may still be reading its meshes.
        self._grace = 10.0 if self.settings.values.get("lockstep") else 2.5

    def parameters_for(
        self, declared: Iterable[Parameter], given: Mapping[str, Any]
    ) -> Iterable[Parameter]:
        """Override this where the parameters that are given decide which others there are."""
        return declared

    def check(self, changes: Mapping[str, Any]) -> None:
        """Raise `ForlacError` to refuse parameters that are within their ranges."""

    def configure(self, changes: Mapping[str, Any]) -> None:
        """Act on parameters that were accepted."""

    def close(self) -> None:
        """Runs last, whatever ends the node."""

    def spin_once(self, executor: SingleThreadedExecutor) -> None:
        """One turn of the main loop. It must return often, so that the node can be stopped."""
        executor.spin_once()

    def run(self, stopping: Callable[[], bool]) -> None:
        executor = QuickExecutor(self)
        if self.settings.values.get("priority") and not self.settings.values.get("lockstep"):
            self._raise_priority(max(self.settings["priority"] - self.lower_priority, 1))
        self._began = time.monotonic()
        gc.freeze()  # a full collection of the start-up's objects would stall the loop for 50 ms
        try:
            while not (self.finished or stopping()):
                self.spin_once(executor)
        finally:
            self.close()

    def add_publisher(self, kind: type, topic: str, depth: int = 1) -> Publisher:
        """A reliable publisher, which matches every subscriber."""
        # `QuickExecutor` serves no QoS events.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.create_publisher(kind, topic, depth, event_callbacks=events)

    def subscribe(
        self, kind: type, topic: str, callback: Callable[..., None], raw: bool = False
    ) -> None:
        """Call back with each message and, given a second argument, DDS's notes on it.

        Topics that are ready together are served in the order of these calls.
        """
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        self.create_subscription(kind, topic, callback, _INPUT, event_callbacks=events, raw=raw)

    def subscribe_raw(self, kind: type, topic: str, callback: Callable[[Any, Any], None]) -> None:
        """As `subscribe`, for a JointState or an Imu that comes at every tick. See `cdr`."""
        unpack = unpack_imu if kind is Imu else JointStateUnpacker()
        self.subscribe(kind, topic, lambda data, info: callback(unpack(data), info), raw=True)

    def call_every(self, seconds: float, callback: Callable[[], None]) -> None:
        """A timer that does not depend on `/clock`."""
        self.create_timer(seconds, callback, clock=self._steady)

    def warn_of_topic(self, topic: str, problem: str) -> None:
        """Warn about a topic now and then, once the other nodes have had time to start."""
        now, cause = time.monotonic(), topic + re.sub(r"[\d.]", "", problem)  # figures may vary
        if now >= self._quiet_until.get(cause, self._began + self._grace):
            self._quiet_until[cause] = now + 5
            self.log.warning(f"{self.resolve_topic_name(topic)} {problem}")

    def warn_of_missing(
        self, topic: str, joints: Sequence[str] = (), seen: Sequence[str] = ()
    ) -> None:
        """Name an input that is not arriving, and the likely causes. Call it until it arrives.

        It waits as at the start, because the nodes of a run that ends do not all stop at once.
        """
        now, absence = time.monotonic(), self._absences.get(topic)
        since = absence.since if absence and now < absence.last_noticed + _SAME_ABSENCE else now
        self._absences[topic] = _Absence(since, now)
        if now < since + self._grace:
            return
        if not self.count_publishers(self.resolve_topic_name(topic)):
            local = self._network == "loopback"
            advice = " If it is on another machine, pass network:=subnet." * local
            if not topic.startswith("controller/"):  # those have no launch argument
                advice = f" If the topic has another name, pass {topic}:=NAME.{advice}"
            self.warn_of_topic(
                topic,
                "has no publisher. Is its node running, with the same ROS_DOMAIN_ID and namespace?"
                + advice,
            )
        elif set(joints) - set(seen) and seen:
            self.warn_of_topic(
                topic,
                f"lacks the joints {', '.join(j for j in joints if j not in seen)}; its last "
                f"message had {', '.join(seen[:12])}. Set each joint's driver_name in the profile",
            )
        else:
            self.warn_of_topic(
                topic,
                "has a publisher, but nothing usable arrives. Is that node paused or waiting for "
                "an input? Is the message type right, and are all its values there and finite?",
            )

    def publish_diagnostics(self, reports: Iterable[Report]) -> None:
        message = DiagnosticArray()
        message.header.stamp = self.get_clock().now().to_msg()
        owner = self.get_fully_qualified_name().lstrip("/")
        message.status = [
            DiagnosticStatus(
                level=level,
                name=f"{owner}: {name}",
                message=text,
                hardware_id=self.profile.name,
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
            for name, level, text, values in reports
        ]
        self._diagnostics.publish(message)

    def _raise_priority(self, priority: int) -> None:
        """Of every thread: a message passes through one of DDS's before it reaches ours."""
        try:
            for thread in Path("/proc/self/task").iterdir():
                os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(priority))
        except OSError as error:
            self.log.warning(
                f"no real-time priority ({error.strerror}), so other processes can make this one "
                "late. Allow it with an rtprio limit (`ulimit -r`)"
            )

    def _parse(self, parameters: list[RosParameter]) -> list[RosParameter]:
        """Bring values to their declared type: `ros2 param set` sends 1e-7 as a string."""
        self._refusal, parsed = "", []
        for parameter in parameters:
            name, value = parameter.name, parameter.value
            if name in self.settings.declared:
                try:
                    value = self.settings.parse(name, value)
                    self.check({name: value})
                except ForlacError as error:
                    # The old value passes rclpy's own checks; `_accept_or_refuse` gives the reason.
                    self._refusal, value = str(error), self.settings[name]
            parsed.append(RosParameter(name, value=value))
        return parsed

    def _accept_or_refuse(self, _: list[RosParameter]) -> SetParametersResult:
        return SetParametersResult(successful=not self._refusal, reason=self._refusal)

    def _apply(self, parameters: list[RosParameter]) -> None:
        changes = {
            p.name: p.value
            for p in parameters
            if p.name in self.settings.declared and p.value != self.settings[p.name]
        }
        self.settings.update(changes)
        self.configure(changes)


def _describe(parameter: Parameter) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=f"{parameter.text} [{parameter.unit}]" if parameter.unit else parameter.text,
        additional_constraints=f"one of {', '.join(parameter.choices)}"
        if parameter.choices
        else "",
        read_only=not parameter.live,
    )
    if parameter.range and isinstance(parameter.default, float):
        low, high = map(float, parameter.range)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif parameter.range:
        first, last = map(int, parameter.range)
        descriptor.integer_range = [IntegerRange(from_value=first, to_value=last, step=1)]
    return descriptor
