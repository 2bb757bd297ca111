"""The `controller` node: joint_states and joint_references in, joint_commands out."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rclpy.parameter import Parameter
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import SetBool, Trigger

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.files import user_path
from forlac_core.model import load_model
from forlac_core.ros.description import publish_description
from forlac_core.ros.messages import JointWriter, MotorWriter, doubles
from forlac_core.ros.node import RobotNode
from forlac_core.signals.imu import ImuReader
from forlac_core.signals.joints import COMMAND, REFERENCE, STATE, JointReader
from forlac_core.signals.messages import read_odometry
from forlac_mrac.controller import Controller
from forlac_mrac.parameters import CONTROLLER, LAW, controller_parameters
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.ros.input_warnings import InputWarnings
from forlac_mrac.ros.saving import Saving
from forlac_mrac.ros.telemetry import Telemetry
from forlac_mrac.supervision.supervisor import State, Supervisor
from forlac_mrac.warm_up import warm_up

_WATCH = 0.025  # s between looks at the inputs' age
_LEARNING_SHARE = 0.1  # of a tick, after which the estimator's work pauses until the next


class ControllerNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("controller", CONTROLLER)
        profile = self.profile
        self._controller = self._make_controller()
        self._supervisor = Supervisor(self._controller)
        self._states = JointReader(profile, STATE)
        self._references = JointReader(profile, REFERENCE)
        self._imu = ImuReader(profile)
        self._writer = JointWriter(profile, COMMAND)
        self._zero = np.zeros(len(profile.joints))
        self._stamp = 0  # of the last state that was answered
        self._answer: Array | None = None
        self._answered_at = 0.0  # on the steady clock

        self._lockstep = self.settings["lockstep"]
        # Lock-step must not depend on how fast the machine is.
        self._time_to_learn = math.inf if self._lockstep else _LEARNING_SHARE * profile.period
        self._waiting: tuple[int, list[Array]] | None = None  # a state that awaits its step
        # The last stamp of each topic that a policy step needs.
        self._paired = dict.fromkeys(("joint_references", *profile.sensors), -1)

        self._imu_stamp = -1  # the last stamp of `imu`

        self._commands = self.add_publisher(JointState, "joint_commands")
        if self._controller.servo:
            self._motors = self.add_publisher(JointState, "motor_commands"), MotorWriter(profile)
        self._order = self._array_order()
        if self._order:
            self._array = self.add_publisher(Float64MultiArray, "joint_command_array")
        else:  # ros2_control loads its hardware from this topic, and has its own publisher
            publish_description(self, profile)
        self._telemetry = Telemetry(self, self._supervisor)
        self._warnings = InputWarnings(self, self._supervisor, self._states, self._references)
        self.subscribe(String, "driver_fault", self._on_driver_fault)
        self.subscribe(JointState, "joint_references", self._on_reference)
        if "odom" in profile.sensors:
            self.subscribe(Odometry, "odom", self._on_odometry)
        if "imu" in profile.sensors:
            self.subscribe_raw(Imu, "imu", self._on_imu)
        self.subscribe_raw(JointState, "joint_states", self._on_state)
        self.create_service(SetBool, "~/enable", self._on_enable)
        self.create_service(SetBool, "~/emergency_stop", self._on_emergency_stop)
        self.create_service(Trigger, "~/stop", self._on_stop)
        self.create_service(Trigger, "~/stand", self._on_stand)
        self.create_service(Trigger, "~/lie_down", self._on_lie_down)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self._saving = Saving(self, self._supervisor)
        self._watchdog = self.create_timer(_WATCH, self._watch, clock=self._steady)
        self.call_every(0.5, lambda: self._warnings.review(waiting=self._waiting is not None))

    def parameters_for(self, _: object, given: Mapping[str, Any]) -> Iterable[Any]:
        return controller_parameters(given.get("law", LAW.default))

    def check(self, changes: Mapping[str, Any]) -> None:
        self._controller.check(changes)

    def configure(self, changes: Mapping[str, Any]) -> None:
        self._controller.configure(changes)

    def close(self) -> None:
        self._controller.damp_servos()
        # Twice, with time to leave: a best-effort driver may lose one.
        for _ in range(2):
            self._send(self._zero)
            time.sleep(0.02)

    def _make_controller(self) -> Controller:
        models = FittedModels.of(load_model(self.profile, self.settings["model"]))
        settings = dict(self.settings.values)
        if settings["law"] == LAW.default:
            del settings["law"]  # the controller takes the best that it can run
        if settings["memory"] and not user_path(settings["memory"]).exists():
            self.log.warning(f"{settings.pop('memory')} does not exist yet; `save` writes it")
        self._controller = controller = Controller(self.profile, models, settings)
        controller.defers_update = True
        if self.settings["memory"] and not controller.estimator:
            raise ForlacError(f"memory: needs a reference model; {controller.why_no_estimator}")
        if (law := controller.settings["law"]) != self.settings["law"]:
            self.log.warning(f"nothing adapts, under the law {law}: {controller.why_no_estimator}")
            self.set_parameters([Parameter("law", value=law)])
        warm_up(self.profile, models, settings)
        return controller

    def _on_state(self, message: JointState, info: Mapping[str, Any]) -> None:
        supervisor = self._supervisor
        if not (sample := self._states.read(message, info)):
            if message.position and not message.name:
                supervisor.states.reject("has no joint names")
            return
        stamp, (position, velocity) = sample
        if self._lockstep:
            self._waiting = sample
            if self.profile.begins_step(stamp) and not self._is_answered(stamp):
                self._telemetry.announce_estimate(stamp)
                self._telemetry.announce_armed(stamp)
            self._answer_when_paired()
        else:
            effort = supervisor.receive(stamp, time.monotonic_ns(), position, velocity)
            self._answer_state(stamp, position, effort)

    def _answer_state(self, stamp: int, position: Array, effort: Array) -> None:
        self._stamp, self._answer = stamp, effort
        self._send(effort)
        self._controller.update_estimate(self._time_to_learn)
        if not self._supervisor.states.flaw:
            self._answered_at = time.monotonic()
            self._telemetry.after_tick(stamp, position)

    def _send(self, effort: Array) -> None:
        if servo := self._controller.servo:
            publisher, writer = self._motors
            publisher.publish(writer.write(self._stamp, servo.command))
        self._commands.publish(self._writer.pack(self._stamp, effort))
        if self._order:
            ordered = self._writer.to_driver([effort])[0][self._order]
            self._array.publish(Float64MultiArray(data=doubles(ordered)))

    def _on_driver_fault(self, message: String) -> None:
        self._supervisor.driver_fault = message.data

    def _on_reference(self, message: JointState) -> None:
        if sample := self._references.read(message):
            stamp, (reference,) = sample
            if self._is_new("joint_references", stamp):
                self._supervisor.take_reference(reference, stamp)
        self._answer_when_paired()

    def _on_odometry(self, message: Odometry) -> None:
        stamp, torso = read_odometry(message)
        if self._is_new("odom", stamp):
            self._supervisor.take_torso(torso)
        self._answer_when_paired()

    def _on_imu(self, message: Imu, _: object) -> None:
        stamp, imu = self._imu.read(message)
        if self._is_new("imu", stamp):
            self._supervisor.take_imu(imu)
        elif stamp != self._imu_stamp:  # between lock-step's steps, it is the estimator's alone
            self._controller.take_torso(imu)
        self._imu_stamp = stamp
        self._answer_when_paired()

    def _is_new(self, topic: str, stamp: int) -> bool:
        """Lock-step takes one message of each topic a policy step, and repeats them at will."""
        if self._lockstep and (stamp == self._paired[topic] or not self.profile.begins_step(stamp)):
            return False
        self._paired[topic] = stamp
        return True

    def _is_answered(self, stamp: int) -> bool:
        return stamp == self._stamp and self._answer is not None

    def _is_paired(self, stamp: int) -> bool:
        if self.profile.begins_step(stamp):
            return set(self._paired.values()) == {stamp}
        return self._imu_stamp == stamp or not self._controller.uses_imu

    def _answer_when_paired(self) -> None:
        """In lock-step, a state that begins a policy step waits for that step's other messages.

        The simulator repeats a state until it is answered, and a repeat gets the same answer.
        """
        if not self._waiting:
            return
        stamp, (position, velocity) = self._waiting
        if self._answer is not None and self._is_answered(stamp):
            self._send(self._answer)
        elif self._is_paired(stamp):
            self._answer_state(stamp, position, self._supervisor.tick(stamp, position, velocity))
        else:
            return
        self._waiting = None

    def _watch(self) -> None:
        # In lock-step the robot stands still while no states come.
        silent = not self._lockstep and self._supervisor.watch(time.monotonic_ns())
        if silent and self._answer is not None:
            self._send(self._zero)
        # Look again just when the time is up, if that is before the next look.
        left = self._supervisor.deadline - time.monotonic_ns()
        period = round(left + 1e6 if 0 < left < 1e9 * _WATCH else 1e9 * _WATCH)
        if period != self._watchdog.timer_period_ns:
            self._watchdog.timer_period_ns = period
            self._watchdog.reset()
        if time.monotonic() - self._answered_at > _WATCH:  # otherwise each tick does its share
            self._telemetry.without_ticks()

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        if request.data:
            return self._respond(response, self._supervisor.enable())
        self._supervisor.disable()
        return self._respond(response)

    def _on_emergency_stop(
        self, request: SetBool.Request, response: SetBool.Response
    ) -> SetBool.Response:
        if request.data:
            return self._on_stop(request, response)
        return self._respond(response, self._supervisor.release())

    def _on_stop(self, _: object, response: Trigger.Response) -> Trigger.Response:
        self._supervisor.stop()
        return self._respond(response)

    def _on_stand(self, _: object, response: Trigger.Response) -> Trigger.Response:
        return self._respond(response, self._supervisor.stand())

    def _on_lie_down(self, _: object, response: Trigger.Response) -> Trigger.Response:
        return self._respond(response, self._supervisor.lie_down())

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._supervisor.forget()
        response.success, response.message = True, "the laws start afresh"
        return response

    def _respond(self, response: Any, refusal: str | None = None) -> Any:
        state = self._supervisor.state
        if state in (State.DISARMED, State.STOPPED) and not self._lockstep:
            self._send(self._zero)
        response.success, response.message = not refusal, refusal or state.name.lower()
        return response

    def _array_order(self) -> list[int]:
        order, names = self.settings["array_order"].strip("[] "), self.profile.driver_names
        listed = [name.strip() for name in order.split(",")] if order else []
        if listed and sorted(listed) != sorted(names):
            raise ForlacError(f"array_order: should name each of {', '.join(names)} once")
        return [names.index(name) for name in listed]
