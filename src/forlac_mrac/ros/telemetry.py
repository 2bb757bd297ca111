"""What the controller tells about itself: private topics, diagnostics and the log."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, UInt8

from forlac_core.arrays import Array
from forlac_core.ros.messages import JointStates
from forlac_core.ros.node import ERROR, OK, WARN, Report, RobotNode
from forlac_mrac.estimator.quantities import COMPENSATED, MOTOR
from forlac_mrac.gains import INNER, OUTER
from forlac_mrac.health import Health, JointHealth, Verdict
from forlac_mrac.parameters import COLUMNS
from forlac_mrac.supervision.states import FAULTS, State
from forlac_mrac.supervision.supervisor import Supervisor

PERIOD_NS = 50_000_000  # of each topic
_LONG_DELAY = 0.01  # s: worth a word
_OUTPUTS = ("joint_commands", "joint_command_array", "motor_commands")
_LEVELS = {
    Verdict.HEALTHY: OK,
    Verdict.FAULTY: WARN,  # or ERROR, if no gain makes up for it
    Verdict.SUSPECT: ERROR,
    Verdict.UNKNOWN: DiagnosticStatus.STALE,
}


class Telemetry:
    """Topics take turns, one a tick at most, so that no tick grows long.

    Per-joint values go out as JointState, for its names and stamp: the value is in `position`,
    and its standard deviation, if it has one, in `velocity`.
    """

    def __init__(self, node: RobotNode, supervisor: Supervisor) -> None:
        self._node, self._supervisor = node, supervisor
        self._controller = controller = supervisor.controller
        self._position = np.zeros(len(node.profile.joints))
        self._health = Health(supervisor)
        self._state = node.add_publisher(UInt8, "~/state", 10)
        rows = JointStates(["armed", "halting"], ["position"])
        self._armed = node.add_publisher(JointState, "~/armed", 10), rows
        names = node.profile.names
        parts = [f"{joint}/{quantity}" for joint in names for quantity in self._health.quantities]
        rows = JointStates([*names, *parts, "payload"], ["position", "velocity"])
        self._estimate = node.add_publisher(JointState, "~/estimate", 10), rows
        self._estimate_due = 0
        self._published_state: tuple[State, str] | None = None
        self._published_armed: bool | None = None
        self._outputs = [node.resolve_topic_name(topic) for topic in _OUTPUTS]
        self._noted: dict[str, tuple[object, ...]] = {}
        self._stamp = 0

        jobs = [
            lambda _: self.announce_state(),
            lambda _: self.diagnose_next(),
            self._joint_topic("error", lambda: [controller.reference - self._position]),
            self._joint_topic("saturation", lambda: [supervisor.strain.shortfall]),
            *(self._gain_topic("inner", INNER, column) for column in range(len(COLUMNS))),
            *(self._gain_topic("outer", OUTER, column) for column in range(len(COLUMNS))),
        ]
        if not node.settings["lockstep"]:
            jobs.append(self.announce_armed)
        if estimator := controller.estimator:
            delay = node.add_publisher(Float64, "~/delay", 10)
            jobs += [
                lambda _: delay.publish(Float64(data=estimator.delay)),
                lambda _: self._health.update(),
                *map(self._health_topic, range(len(COMPENSATED))),
            ]
        self._jobs = itertools.cycle(jobs)
        self._interval, self._due = PERIOD_NS // len(jobs), 0
        self._report: Report | None = None
        self._reports: Iterator[Report] = iter(())

    def after_tick(self, stamp_ns: int, position: Array) -> None:
        now, self._stamp = self._supervisor.now, stamp_ns
        if self._supervisor.armed != self._published_armed and not self._node.settings["lockstep"]:
            self.announce_armed(stamp_ns)
        elif self._is_estimate_due(now):
            self.announce_estimate(stamp_ns)
        elif not self._due - PERIOD_NS < now < self._due:
            # Late turns are made up for, so that a rate which does not divide evenly keeps up.
            behind = min(now - self._due, self._interval) if self._due <= now else 0
            self._due, self._position = now + self._interval - behind, position
            next(self._jobs)(stamp_ns)

    def without_ticks(self) -> None:
        """What must go on while no usable states come."""
        self.announce_state()
        self.diagnose_next()
        if not self._node.settings["lockstep"]:
            self.announce_armed(self._stamp)

    def announce_armed(self, stamp_ns: int) -> None:
        """A policy with a memory starts afresh when this turns true, and any stops on `halting`."""
        publisher, messages = self._armed
        self._published_armed = self._supervisor.armed
        halting = self._supervisor.state is State.HALTING
        publisher.publish(
            messages.write(stamp_ns, np.array([self._published_armed, halting], float))
        )

    def announce_estimate(self, stamp_ns: int) -> None:
        """The strengths are those of this moment, and the rest is as on the health topics."""
        (publisher, messages), health = self._estimate, self._health
        columns, payload = list(health.quantities.values()), health.payload or (np.nan, np.nan)
        values = self._controller.strength, health.values[:, columns].ravel(), payload[:1]
        sigmas = health.sigmas[:, MOTOR], health.sigmas[:, columns].ravel(), payload[1:]
        publisher.publish(messages.write(stamp_ns, np.concatenate(values), np.concatenate(sigmas)))

    def _is_estimate_due(self, now: int) -> bool:
        """Once a policy step. In lock-step the node asks for it."""
        step = self._node.profile.step_ns
        if self._node.settings["lockstep"] or self._estimate_due - step <= now < self._estimate_due:
            return False
        self._estimate_due = now - now % step + step
        return True

    def announce_state(self) -> None:
        """Publish the state, and log it if it is new."""
        state, reason = now = self._supervisor.state, self._supervisor.reason
        self._state.publish(UInt8(data=int(state)))
        if now != self._published_state and state not in FAULTS:
            self._node.log.info(f"{state.name.lower()}: {reason}")
        elif now != self._published_state:
            release = "release it and " * (state is State.STOPPED)
            self._node.log.error(
                f"{state.name.lower()}: {reason}. To go on, {release}call `enable`"
            )
        self._published_state = now

    def diagnose_next(self) -> None:
        """Build one report, or publish the one built. More at once would hold up a command."""
        if self._report:
            self._node.publish_diagnostics([self._report])
            self._report = None
        elif not (report := next(self._reports, None)):
            self._reports = self._all_reports()
        else:
            self._report = report

    def _all_reports(self) -> Iterator[Report]:
        node, supervisor = self._node, self._supervisor
        state = supervisor.state
        level = ERROR if state in FAULTS else OK
        text = f"{state.name.lower()}: {supervisor.reason}"
        if node.count_publishers(self._outputs[0]) > 1:
            level, text = ERROR, f"{text}; joint_commands has a second publisher"
            node.warn_of_topic("joint_commands", "has a second publisher, which fights this one")
        elif not any(map(node.count_subscribers, self._outputs)):
            node.warn_of_topic(
                "joint_commands", "has no subscriber, so no torque reaches the robot"
            )
        values = {
            "state": int(state),
            "skipped samples": supervisor.states.skipped + supervisor.references.skipped,
            "late share": round(supervisor.punctuality.late_share, 3),
        }
        if estimator := self._controller.estimator:
            values["delay"] = round(estimator.delay, 4)
            if payload := self._health.payload:
                values["payload"], values["payload_sigma"] = (round(x, 3) for x in payload)
            if estimator.delay > _LONG_DELAY:
                text += f"; the torque comes with a delay of {1e3 * estimator.delay:.0f} ms"
        yield "state", level, f"{text}; law {node.settings['law']}", values
        for j, name in enumerate(node.profile.names):
            found = self._health.joint(j)
            self._log_change(name, found)
            level = ERROR if found.beyond_help else _LEVELS[found.verdict]
            yield name, level, f"{name}: {found}", self._health.numbers(j)

    def _log_change(self, name: str, found: JointHealth) -> None:
        """Evidence comes and goes with the motion, so `unknown` is no news."""
        gist = found.verdict, found.faults, found.beyond_help
        sound = Verdict.HEALTHY, (), False
        if found.verdict is not Verdict.UNKNOWN and gist != self._noted.get(name, sound):
            self._node.log.info(f"{name}: {found}")
            self._noted[name] = gist

    def _gain_topic(self, name: str, side: int, column: int) -> Callable[[int], None]:
        gains = self._controller.gains[side, :, column]
        return self._joint_topic(f"gains/{name}/{COLUMNS[column]}", lambda: [gains])

    def _health_topic(self, column: int) -> Callable[[int], None]:
        health = self._health
        return self._joint_topic(
            f"health/{COMPENSATED[column]}",
            lambda: [health.values[:, column], health.sigmas[:, column]],
        )

    def _joint_topic(self, name: str, read: Callable[[], list[Array]]) -> Callable[[int], None]:
        publisher = self._node.add_publisher(JointState, f"~/{name}", 10)
        fields = ("position", "velocity")[: len(read())]
        messages = JointStates(self._node.profile.names, fields)
        return lambda stamp_ns: publisher.publish(messages.write(stamp_ns, *read()))
