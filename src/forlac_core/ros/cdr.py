"""JointState and Imu to and from the bytes that DDS carries, for topics that come at every tick.

rclpy converts them through nested Python objects, which took a third of a tick's round trip. The
format is CDR: after four bytes of header, each number lies at a multiple of its own size, and a
string or a sequence begins with its length.
"""

import struct
from array import array
from collections.abc import Sequence
from types import SimpleNamespace

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Imu, JointState

from forlac_core.arrays import Array
from forlac_core.signals.messages import Message

_HEADER = b"\0\1\0\0"  # plain CDR, little-endian
_STAMP, _LENGTH = struct.Struct("<iI"), struct.Struct("<I")
_BODY = len(_HEADER) + _STAMP.size  # where the frame's name begins
_FIELDS = ("position", "velocity", "effort")
# Orientation, angular velocity and specific force, each followed by a covariance of nine numbers.
_IMU_OUT, _IMU_IN = struct.Struct("<4d72x3d72x3d72x"), struct.Struct("<37d")


def _aligned(at: int, size: int) -> int:
    return at + (len(_HEADER) - at) % size


def _start(stamp_ns: int) -> bytes:
    return _HEADER + _STAMP.pack(*divmod(stamp_ns, 1_000_000_000))


def _string(text: str) -> bytes:
    """With the padding that a length after it needs."""
    data = text.encode() + b"\0"
    return _LENGTH.pack(len(data)) + data + bytes(-len(data) % 4)


class JointStatePacker:
    """For messages with the same names and the same filled fields."""

    def __init__(self, names: Sequence[str], fields: Sequence[str]) -> None:
        pending = _string("") + _LENGTH.pack(len(names)) + b"".join(map(_string, names))
        self._before: list[bytes] = []  # each filled field's values
        at = _BODY
        for field in _FIELDS:
            pending += _LENGTH.pack(len(names) * (field in fields))
            if field in fields:
                self._before.append(pending.ljust(_aligned(at + len(pending), 8) - at, b"\0"))
                at, pending = at + len(self._before[-1]) + 8 * len(names), b""
        self._end = pending

    def pack(self, stamp_ns: int, *arrays: Array) -> bytes:
        """One array for each filled field, in the message's order."""
        parts = [_start(stamp_ns)]
        for before, values in zip(self._before, arrays, strict=True):
            parts += before, values.astype(float, copy=False).tobytes()
        parts.append(self._end)
        return b"".join(parts)


_IMU_FRAME = _string("imu").ljust(_aligned(_BODY + len(_string("imu")), 8) - _BODY, b"\0")


def pack_imu(stamp_ns: int, reading: Sequence[float]) -> bytes:
    """From the fields of `forlac_core.signals.imu.Imu`, in the sensor's own frame."""
    return _start(stamp_ns) + _IMU_FRAME + _IMU_OUT.pack(*reading)


def _header(data: bytes) -> SimpleNamespace:
    sec, nanosec = _STAMP.unpack_from(data, len(_HEADER))
    return SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec))


def _after_string(data: bytes, at: int) -> int:
    return _aligned(at + _LENGTH.size + _LENGTH.unpack_from(data, at)[0], 4)


class JointStateUnpacker:
    """Gives an object with a JointState's fields, but for the frame's name."""

    def __init__(self) -> None:
        self._known, self._names = b"\xff" * 4, tuple[str, ...]()  # as bytes, and as text

    def __call__(self, data: bytes) -> Message:
        if not data.startswith(_HEADER[:2]):
            return deserialize_message(data, JointState)
        if not data.startswith(self._known, _BODY):
            self._learn_names(data)
        at, fields = _BODY + len(self._known), {}
        for field in _FIELDS:
            (count,) = _LENGTH.unpack_from(data, at)
            at = _aligned(at + _LENGTH.size, 8 if count else 4)
            fields[field] = array("d", data[at : at + 8 * count])
            at += 8 * count
        return SimpleNamespace(header=_header(data), name=self._names, **fields)

    def _learn_names(self, data: bytes) -> None:
        names = tuple(deserialize_message(data, JointState).name)
        at = _after_string(data, _BODY) + _LENGTH.size
        for _ in names:
            at = _after_string(data, at)
        self._known, self._names = data[_BODY:at], names


def unpack_imu(data: bytes) -> Message:
    """The same for an Imu."""
    if not data.startswith(_HEADER[:2]):
        return deserialize_message(data, Imu)
    numbers = _IMU_IN.unpack_from(data, _aligned(_after_string(data, _BODY), 8))
    # Each of the three parts ends with its covariance, of 9 numbers.
    qx, qy, qz, qw, *of_orientation = numbers[: 4 + 9]
    wx, wy, wz, *of_spin = numbers[4 + 9 : -(3 + 9)]
    ax, ay, az, *of_acceleration = numbers[-(3 + 9) :]
    return SimpleNamespace(
        header=_header(data),
        orientation=SimpleNamespace(x=qx, y=qy, z=qz, w=qw),
        orientation_covariance=of_orientation,
        angular_velocity=SimpleNamespace(x=wx, y=wy, z=wz),
        angular_velocity_covariance=of_spin,
        linear_acceleration=SimpleNamespace(x=ax, y=ay, z=az),
        linear_acceleration_covariance=of_acceleration,
    )
