"""The `simulator` node: commands in; joint_states, imu, odom and /clock out.

Free-running, it is also the example of a driver that docs/drivers.md describes.
"""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool
from std_srvs.srv import SetBool, Trigger

from forlac_core.errors import ForlacError
from forlac_core.ros.cdr import pack_imu
from forlac_core.ros.messages import JointWriter, time_message, write_odometry
from forlac_core.ros.node import ERROR, OK, RobotNode
from forlac_core.signals.joints import COMMAND, STATE, JointReader
from forlac_core.signals.messages import stamp_of
from forlac_core.signals.motors import MotorCommand, MotorConvention, MotorReader
from forlac_core.signals.torso import Torso
from forlac_sim.events import load_events
from forlac_sim.imperfections import Imperfections
from forlac_sim.late_commands import LateCommands
from forlac_sim.live_faults import LiveFaults
from forlac_sim.parameters import SIMULATOR
from forlac_sim.plant import Plant, UnstableSimulation
from forlac_sim.terrain import Terrain

_REPEAT_AFTER = 0.05  # s after which an unanswered state goes out again
_MOST_BEHIND = 0.02  # s; after a longer stall the clock slips instead of catching up


class SimulatorNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("simulator", SIMULATOR)
        profile, settings = self.profile, self.settings
        self._lockstep = settings["lockstep"]
        if self._lockstep and settings["rate"] not in (0, profile.rates.controller):
            raise ForlacError("rate: lock-step runs at the profile's rate; set lockstep:=false")
        self.check(settings.values)
        terrain, lying = Terrain.of(settings.values), settings["start"] == "lying"
        self._plant = Plant(profile, settings["rate"], settings["plant"], terrain, lying)
        events = load_events(settings["events"], profile.names)
        self._plant.warn_of_no_effect(events)
        self._plant.start(np.random.default_rng(settings["seed"]), events)
        self._faults = LiveFaults(profile.names)
        self.configure(settings.values)
        self._plant.take_events()

        self._reader = JointReader(profile, COMMAND)
        self._writer = JointWriter(profile, (*STATE, "effort"))
        self._states = self.add_publisher(JointState, "joint_states")
        self._imu = self.add_publisher(Imu, "imu")
        self._odometry = self.add_publisher(Odometry, "odom")
        self._time = self.add_publisher(Clock, "/clock")
        self._fallen_topic = self.add_publisher(Bool, "~/fallen")
        self._servos = settings["command_form"] == "pd"
        if self._servos:
            self._motor_reader, self._convention = MotorReader(profile), MotorConvention(profile)
            self._damping = MotorCommand.damping(profile)
            self.subscribe(JointState, "motor_commands", self._on_motor_command)
        else:
            self.subscribe(JointState, "joint_commands", self._on_command)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.create_service(SetBool, "~/pause", self._on_pause)
        self.call_every(_REPEAT_AFTER, self._watch)
        self.call_every(1.0, self._publish_status)

        self._step_ns = profile.step_ns
        self._late_commands = LateCommands(self._plant.period_ns / 1e9)
        self._answered = self._resetting = self._fallen = False
        self._tick_time = self._sent_time = self._command_time = time.monotonic()
        self._commanded_at = -math.inf  # in simulated time
        self._torso = self._plant.torso()
        self._reported_at = self._travelled = 0.0  # s of the last status line, and m since
        self._sample()

    def check(self, changes: Mapping[str, Any]) -> None:
        if changes.get("speed") == 0 and not self._lockstep:
            raise ForlacError("speed: 0, as fast as possible, needs lock-step")

    def configure(self, changes: Mapping[str, Any]) -> None:
        settings, plant = self.settings, self._plant
        plant.imperfections = Imperfections(**{k: settings[k] for k in Imperfections.model_fields})
        events = list(self._faults.events(settings, plant.time))
        plant.warn_of_no_effect(events)
        for event in events:
            plant.timeline.add(event)

    def spin_once(self, executor: SingleThreadedExecutor) -> None:
        if self.settings["paused"] or (self._lockstep and not self._answered):
            executor.spin_once()
            return
        speed = self.settings["speed"]
        now = time.monotonic()
        due = self._tick_time + self._plant.period_ns / 1e9 / speed if speed else now
        if now < due or not self._lockstep:  # even when late, take the command that has come
            executor.spin_once(min(max(due - now, 0.0), _REPEAT_AFTER))
        if time.monotonic() >= due:
            self._tick_time = due if now - due < _MOST_BEHIND else now
            self._advance()

    def _on_command(self, message: JointState, info: Mapping[str, Any]) -> None:
        if sample := self._reader.read(message):
            stamp, (effort,) = sample
            if np.isfinite(effort).all():
                self._take(self._plant.command, effort, stamp, info)

    def _on_motor_command(self, message: JointState, info: Mapping[str, Any]) -> None:
        if command := self._motor_reader.read(message):
            command = self._convention.from_driver(command)
            self._take(self._plant.servo, command, stamp_of(message), info)

    def _take(
        self, apply: Callable[..., None], command: object, stamp: int, info: Mapping[str, Any]
    ) -> None:
        plant = self._plant
        if not self._lockstep:
            self._late_commands.answered(stamp, info["received_timestamp"])
            # The torque starts when the command arrived, partway through the tick.
            late = (time.monotonic() - self._tick_time) * self.settings["speed"]
            apply(command, min(late, plant.period_ns / 1e9))
        elif stamp == plant.time_ns and not self._answered:
            apply(command)
            self._answered = True
        self._commanded_at, self._command_time = plant.time, time.monotonic()

    def _advance(self) -> None:
        plant, settings = self._plant, self.settings
        silent = plant.time - self._commanded_at > settings["command_timeout"]
        if silent and self._servos:
            plant.servo(self._damping)
        elif silent:
            plant.release()
        try:
            plant.step()
        except UnstableSimulation as error:
            self.publish_diagnostics([("robot", ERROR, str(error), {})])
            raise
        self._answered = False
        self._sample()
        while plant.timeline.started:
            event = plant.timeline.started.pop(0)
            self.log.info(f"{event.at:5.1f} s  event: {event}")
        self.finished = 0 < settings["duration"] <= plant.time

    def _sample(self) -> None:
        """Measure and publish. Odometry and the clock go out at the policy's rate."""
        plant = self._plant
        stamp, slow = plant.time_ns, plant.time_ns % self._step_ns < plant.period_ns
        if slow and self._resetting:
            plant.reset(plant.rng)
            self._resetting, self._torso = False, plant.torso()
            self._reported_at, self._travelled = plant.time, 0.0
        self._messages = [  # the IMU first, so that it is there when the state is answered
            (self._imu, pack_imu(stamp, plant.imu_reading())),
            (self._states, self._writer.pack(stamp, *plant.joints(), plant.effort())),
        ]
        if not self._lockstep:
            self._late_commands.sent(stamp)
            if self.settings["drop"] > plant.rng.random():
                self._messages.pop()
        if slow:
            torso = plant.torso()
            self._messages += [
                (self._odometry, write_odometry(stamp, plant.odom(torso))),
                (self._time, Clock(clock=time_message(stamp))),
            ]
        self._publish()
        if slow:
            self._log_status(torso)

    def _publish(self) -> None:
        for publisher, message in self._messages:
            publisher.publish(message)
        self._sent_time = time.monotonic()

    def _log_status(self, torso: Torso) -> None:
        now, then, safety = self._plant.time, self._reported_at, self.profile.safety
        # A robot that is on its belly may have lain down, if it can.
        fallen = torso.tilt > safety.max_tilt if self.profile.can_lie else safety.fallen(torso)
        self._travelled += torso.travel_since(self._torso)[0]  # along the heading
        self._torso = torso
        if fallen and not self._fallen:
            self.log.warning(f"{now:5.1f} s  the robot has fallen. Call `reset`, then `enable`")
        self._fallen = fallen
        if now - then >= max(1.0, now // 600 * 10) - 1e-6:  # a long run reports less often
            self.log.info(f"{now:5.1f} s  {self._travelled / (now - then):5.2f} m/s")
            self._reported_at, self._travelled = now, 0.0

    def _watch(self) -> None:
        # A repeat makes up for a lost message, and for a node that started later.
        waiting = self._lockstep and (self.settings["paused"] or not self._answered)
        if waiting and time.monotonic() - self._sent_time >= _REPEAT_AFTER:
            self._publish()
        if not self.settings["paused"] and time.monotonic() - self._command_time > 1:
            topic = "motor_commands" if self._servos else "joint_commands"
            self.warn_of_missing(topic, self._reader.missing, self._reader.last_names)

    def _publish_status(self) -> None:
        self._fallen_topic.publish(Bool(data=self._fallen))
        level, text = (ERROR, "fallen") if self._fallen else (OK, "upright")
        self.publish_diagnostics(
            [("robot", level, text, {"time": self._plant.time, **self._late_commands.counts})]
        )

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._resetting = True
        response.success, response.message = True, "the robot stands up at the next policy step"
        return response

    def _on_pause(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self.set_parameters([Parameter("paused", value=request.data)])
        response.success, response.message = True, "paused" if request.data else "running"
        return response
