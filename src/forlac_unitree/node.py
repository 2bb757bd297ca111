"""The `unitree` node: motor_commands in; joint_states, imu, joy and driver_fault out.

ROS's thread passes the commands on. A second one waits for the robot's states and keeps the watch,
so the watchdog depends on nothing that ROS delivers.
"""

import math
import re
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sensor_msgs.msg import Imu, JointState, Joy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from forlac_core.ros.cdr import JointStatePacker, pack_imu
from forlac_core.ros.messages import time_message
from forlac_core.ros.node import ERROR, OK, WARN, RobotNode
from forlac_core.signals.motors import FIELDS, MotorCommand, MotorReader
from forlac_unitree.bus import BATTERY, COMMANDS, STATES, Bus
from forlac_unitree.hazards import REVIEW, Hazards
from forlac_unitree.interlock import Interlock
from forlac_unitree.other_senders import OtherSenders
from forlac_unitree.parameters import UNITREE
from forlac_unitree.remote import read_remote
from forlac_unitree.robots import make_robot
from forlac_unitree.stamps import Stamps

_WATCH = 0.004  # s between looks, while no states come
_REPEAT = 0.25  # s between repeats of driver_fault
_FINAL_COMMANDS = 20  # commands that damp at the end, 5 ms apart


class UnitreeNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("unitree", UNITREE)
        profile, settings = self.profile, self.settings
        self._robot = robot = make_robot(profile)
        self._bus = Bus(settings["interface"], settings["unitree_domain"])
        self._others: OtherSenders | None = None  # until the robot is found
        self._stamps = Stamps(profile.period)
        self._hazards = Hazards(robot, profile.driver_names, settings)
        self._interlock = Interlock(MotorCommand.damping(profile), settings["command_timeout"])
        self._lock = threading.Lock()  # over the interlock, and all that it lets through
        self._heard_at = self._reviewed_at = self._published_at = -math.inf
        self._stamp, self._remote_was_on = 0, False
        self._published_fault: str | None = None
        self._logged = ""
        self._silence = (
            f"no state of a {type(robot).__name__} comes on {STATES}, at interface:="
            f"{settings['interface']} and unitree_domain:={settings['unitree_domain']}"
        )

        self._reader = MotorReader(profile)
        self._packer = JointStatePacker(profile.driver_names, FIELDS)
        self._states = self.add_publisher(JointState, "joint_states")
        self._imu = self.add_publisher(Imu, "imu")
        self._joy = self.add_publisher(Joy, "joy")
        self._fault = self.add_publisher(String, "driver_fault", 10)
        self.subscribe_raw(JointState, "motor_commands", self._on_command)
        self.create_service(Trigger, "~/release", self._on_release)
        self.call_every(1.0, self._publish_status)

    def configure(self, changes: Mapping[str, Any]) -> None:
        self._interlock.timeout = self.settings["command_timeout"]

    def run(self, stopping: Callable[[], bool]) -> None:
        # Ctrl-Z and Ctrl-\ reach every process of the terminal. This one must go on, to damp.
        for number in (signal.SIGTSTP, signal.SIGQUIT):
            signal.signal(number, signal.SIG_IGN)
        with ThreadPoolExecutor(1) as thread:
            watching = thread.submit(self._watch)
            try:
                super().run(lambda: stopping() or watching.done())
            finally:
                self.finished = True
            watching.result()

    def close(self) -> None:
        self.finished = True
        for _ in range(_FINAL_COMMANDS):
            self._guard(time.monotonic(), "the driver is ending")
            time.sleep(0.005)

    def _on_command(self, message: JointState, _: object) -> None:
        if command := self._reader.read(message):
            with self._lock:
                self._send(self._interlock.take(command, time.monotonic()))
        else:
            self.warn_of_topic("motor_commands", "lacks a row or a value, or has a negative gain")

    def _on_release(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        with self._lock:
            response.success, response.message = (
                self._others.release(time.monotonic()) if self._others else (False, self._silence)
            )
        return response

    def _send(self, command: MotorCommand | None) -> None:
        if command:
            self._to_robot.write(self._robot.encode(command))

    def _watch(self) -> None:
        bus, robot = self._bus, self._robot
        while not bus.has_publisher(STATES, robot.state_type):
            self._guard(time.monotonic(), self._silence)
            self._publish_fault(time.monotonic())
            time.sleep(REVIEW)
            if self.finished:
                return
        self._to_robot = bus.writer(COMMANDS, robot.command_type)
        if robot.battery_type:
            self._from_battery = bus.reader(BATTERY, robot.battery_type)
        self._others = others = OtherSenders(bus, robot)
        states = bus.reader(STATES, robot.state_type)
        while not self.finished:
            states.wait(_WATCH)
            now = time.monotonic()
            for wire, sent in states.take():
                if (stamp := self._stamps.of(sent, time.time_ns())) and robot.state.decode(wire):
                    self._publish_state(stamp, now)
            if now - self._heard_at >= self._interlock.timeout:
                others.interrupt()
                self._hazards.interrupt()
                self._guard(now, self._silence)
            else:
                self._guard(now, self._review(now, others))
            self._publish_fault(now)

    def _publish_state(self, stamp: int, now: float) -> None:
        self._stamp, self._heard_at = stamp, now
        # The IMU first, so that it is there when the state is answered.
        self._imu.publish(pack_imu(stamp, self._robot.imu()))
        self._states.publish(self._packer.pack(stamp, *self._robot.joints()))

    def _review(self, now: float, others: OtherSenders) -> str | None:
        """Return why the motors must not be driven, if there is a reason."""
        robot, remote = self._robot, read_remote(self._robot.remote.tobytes())
        if now - self._reviewed_at >= REVIEW:
            self._reviewed_at = now
            if robot.battery:
                for wire, _ in self._from_battery.take():
                    robot.battery.decode(wire)
            self._hazards.review()
            with self._lock:
                others.review(now, self._interlock.driving)
            # A remote that is off sends zeros. Those would fight another gamepad.
            was_on, self._remote_was_on = self._remote_was_on, bool(robot.remote.any())
            if was_on or self._remote_was_on:
                joy = Joy(axes=remote.joy_axes(), buttons=remote.joy_buttons())
                joy.header.stamp = time_message(self._stamp)
                self._joy.publish(joy)
        if remote.stops:
            return "the remote's stop buttons, L2 and B, were pressed"
        return self._hazards.danger or others.obstacle(now)

    def _guard(self, now: float, hazard: str | None) -> None:
        with self._lock:
            contested = self._others is not None and self._others.are_sending(now)
            self._send(self._interlock.watch(now, hazard, contested))

    def _publish_fault(self, now: float) -> None:
        fault = self._interlock.fault or ""
        if fault != self._published_fault or now - self._published_at >= _REPEAT:
            self._fault.publish(String(data=fault))
            self._published_fault, self._published_at = fault, now

    def _publish_status(self) -> None:
        interlock, warning = self._interlock, self._hazards.warning
        doing = "driving" if interlock.driving else "damping" if interlock.engaged else "ready"
        if interlock.fault:
            level, text = ERROR, f"keeps the motors from being driven: {interlock.fault}"
        elif warning:
            level, text = WARN, f"{doing}, but will soon refuse to: {warning}"
        else:
            level, text = OK, doing
        self.publish_diagnostics([("robot", level, text, self._hazards.values)])
        # Logging to a full pipe or a paused terminal would hold up the watchdog too.
        gist, (_, writable, _) = re.sub(r"\d", "", text), select.select([], [sys.stderr], [], 0)
        if gist != self._logged and writable:
            self._logged = gist
            if level == OK:
                self.log.info(text)
            else:
                self.log.warning(text)
