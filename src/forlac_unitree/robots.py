"""What differs between the two message families."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_core.signals.motors import MotorCommand
from forlac_unitree import messages
from forlac_unitree.parameters import MOTORS, robot_of
from forlac_unitree.wire import Record, Struct

_SERVO = 1  # a motor's mode


class Vitals(NamedTuple):
    """Each of shape (joints,). What a robot does not report is zero."""

    casing: np.ndarray  # °C
    winding: np.ndarray  # °C
    errors: np.ndarray  # flags
    lost: np.ndarray  # packets on the motor's bus, ever


class Robot(ABC):
    """The last state and the last command, with the profile's joints picked out of them."""

    state_type: ClassVar[Struct]
    command_type: ClassVar[Struct]
    battery_type: ClassVar[Struct | None] = None  # where it has a topic of its own
    lies_down: ClassVar[bool] = False  # on a request to its motion service
    errors: ClassVar[dict[int, str]]  # the flags that have a name, by bit

    def __init__(self, profile: Profile) -> None:
        motors = MOTORS[robot_of(profile)]
        self.slots = np.array([motors.index(name) for name in profile.driver_names])
        self.state, self.command = Record(self.state_type), Record(self.command_type)
        self.battery = Record(self.battery_type) if self.battery_type else None
        self.remote = self.state.fields["wireless_remote"]
        self._motors, imu = self.state.fields["motor_state"], self.state.fields["imu_state"]
        self._readings = [self._motors[field] for field in ("q", "dq", "tau_est")]
        self._imu = [imu[field] for field in ("quaternion", "gyroscope", "accelerometer")]
        orders = self.command.fields["motor_cmd"]
        self._orders = [orders[field] for field in ("q", "dq", "tau", "kp", "kd")]
        orders["mode"][: len(motors)] = _SERVO
        # This stays for the motors that the profile leaves out.
        orders["kd"][: len(motors)] = MotorCommand.damping(profile).kd.min()

    def joints(self) -> list[Array]:
        """Position [rad], velocity [rad/s] and estimated torque [N·m]."""
        return [reading[self.slots] for reading in self._readings]

    def imu(self) -> list[float]:
        """As the fields of `forlac_core.signals.imu.Imu`."""
        (w, x, y, z), spin, force = (part.tolist() for part in self._imu)
        return [x, y, z, w, *spin, *force]

    def encode(self, command: MotorCommand) -> bytes:
        """For `rt/lowcmd`, which has no place for the bound."""
        values = command.position, command.velocity, command.effort, command.kp, command.kd
        for order, value in zip(self._orders, values, strict=True):
            order[self.slots] = value
        return self.command.encode()

    @abstractmethod
    def vitals(self) -> Vitals: ...

    @abstractmethod
    def charge(self) -> int | None:
        """Of the battery, in %. Unitree's simulator reports none."""


class Go2(Robot):
    state_type, command_type, lies_down = messages.GO_STATE, messages.GO_COMMAND, True
    errors = {
        0: "too much current",
        1: "too high a voltage",
        2: "an overheated drive",
        3: "too low a voltage",
        4: "an overheated winding",
        5: "a bad encoder",
        8: "a lost connection",
    }

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.command.fields["head"], self.command.fields["level_flag"] = (0xFE, 0xEF), 0xFF

    def vitals(self) -> Vitals:
        motors = self._motors[self.slots]
        casing = motors["temperature"].astype(np.int8)
        return Vitals(casing, 0 * casing, motors["reserve"][:, 0], motors["lost"])

    def charge(self) -> int | None:
        charge = int(self.state.fields["bms_state"]["soc"])
        return charge if charge or self.state.fields["power_v"] else None


class G1(Robot):
    state_type, command_type = messages.HG_STATE, messages.HG_COMMAND
    battery_type = messages.HG_BATTERY
    errors = {
        0: "too much current",
        **dict.fromkeys((1, 2), "too high a voltage"),
        3: "too low a voltage",
        **dict.fromkeys((4, 5), "an overheated drive"),
        7: "an overheated casing",
        9: "an overheated winding",
        **dict.fromkeys((10, 11, 12), "a bad encoder"),
        31: "a lost connection",
    }
    _UNCOMMANDED = np.uint32(1 << 30)  # the motor hears no commands, as it may before arming

    def encode(self, command: MotorCommand) -> bytes:
        self.command.fields["mode_machine"] = self.state.fields["mode_machine"]
        return super().encode(command)

    def vitals(self) -> Vitals:
        motors = self._motors[self.slots]
        casing, winding = motors["temperature"].T
        errors = motors["motorstate"] & ~self._UNCOMMANDED
        return Vitals(casing, winding, errors, 0 * errors)

    def charge(self) -> int | None:
        assert self.battery
        charge = int(self.battery.fields["soc"])
        return charge if charge or self.battery.fields["bmsvoltage"].any() else None


def make_robot(profile: Profile) -> Robot:
    return Go2(profile) if robot_of(profile) == "go2" else G1(profile)
