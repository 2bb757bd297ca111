"""Making the messages that the nodes publish. `forlac_core.signals.messages` reads them."""

from array import array
from collections.abc import Sequence

from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_core.ros.cdr import JointStatePacker
from forlac_core.signals.joints import Convention
from forlac_core.signals.motors import FIELDS, MotorCommand, MotorConvention, row_names
from forlac_core.signals.torso import Torso


def time_message(stamp_ns: int) -> Time:
    seconds, nanoseconds = divmod(stamp_ns, 1_000_000_000)
    return Time(sec=seconds, nanosec=nanoseconds)


def doubles(values: Array) -> "array[float]":
    """For a float64[] field. rclpy takes this whole, and anything else number by number."""
    return array("d", values.astype(float, copy=False).tobytes())


class JointStates:
    """Makes JointState messages with the same names and the same filled fields.

    It refills one message, which takes half as long: publish it before writing the next.
    """

    def __init__(self, names: Sequence[str], fields: Sequence[str]) -> None:
        self._message, self._fields = JointState(name=list(names)), fields

    def write(self, stamp_ns: int, *arrays: Array) -> JointState:
        """One array for each of the fields."""
        stamp = self._message.header.stamp
        stamp.sec, stamp.nanosec = divmod(stamp_ns, 1_000_000_000)
        for field, values in zip(self._fields, arrays, strict=True):
            setattr(self._message, field, doubles(values))
        return self._message


class JointWriter(Convention):
    """As `JointStates`, from the profile's joints to the driver's names, signs and offsets."""

    def __init__(self, profile: Profile, fields: Sequence[str]) -> None:
        super().__init__(profile, fields)
        self._messages = JointStates(profile.driver_names, fields)
        self._packer = JointStatePacker(profile.driver_names, fields)

    def write(self, stamp_ns: int, *arrays: Array) -> JointState:
        return self._messages.write(stamp_ns, *self.to_driver(arrays))

    def pack(self, stamp_ns: int, *arrays: Array) -> bytes:
        """The same as bytes, which a publisher takes more quickly."""
        return self._packer.pack(stamp_ns, *self.to_driver(arrays))


class MotorWriter(MotorConvention):
    """For `motor_commands`. A publisher takes these bytes as it takes a message."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._messages = JointStatePacker(row_names(profile), FIELDS)

    def write(self, stamp_ns: int, command: MotorCommand) -> bytes:
        return self._messages.pack(stamp_ns, *self.to_driver(command).table)


def write_odometry(stamp_ns: int, torso: Torso) -> Odometry:
    message = Odometry(child_frame_id="base_link")
    message.header.stamp, message.header.frame_id = time_message(stamp_ns), "odom"
    pose, twist = message.pose.pose, message.twist.twist
    p, q, v, w = pose.position, pose.orientation, twist.linear, twist.angular
    p.x, p.y, p.z, q.x, q.y, q.z, q.w, v.x, v.y, v.z, w.x, w.y, w.z = map(float, torso)
    return message
