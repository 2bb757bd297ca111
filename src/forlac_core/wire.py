"""The messages of the control loop as CDR bytes.

Building rclpy's message objects takes longer than all the maths of a tick, so the loop's topics
are published and taken serialised. The tests check these bytes against rclpy's own.
"""

import struct
from collections.abc import Collection, Sequence

import numpy as np

from forlac_core.arrays import Array
from forlac_core.observation import Torso

FIELDS = ("position", "velocity", "effort")
_START = b"\x00\x01\x00\x00"  # little-endian CDR; alignment counts from after these four bytes
_STAMPED = struct.Struct("<4siI")
_COUNT = struct.Struct("<I")
_POSE_AND_TWIST = struct.Struct("<7d288x6d288x")  # each is followed by a 6×6 covariance
_BODY = _STAMPED.size


class BadMessage(ValueError):
    pass


def encode_time(stamp_ns: int) -> bytes:
    """A whole Clock message, and the start of every message that has a header."""
    return _STAMPED.pack(_START, *divmod(stamp_ns, 1_000_000_000))


def decode_time(data: bytes) -> int:
    start, seconds, nanoseconds = _STAMPED.unpack_from(data)
    if start[:2] != _START[:2]:
        raise BadMessage("only little-endian CDR is supported")
    return int(seconds * 1_000_000_000 + min(nanoseconds, 999_999_999))


def _aligned(offset: int, size: int) -> int:
    return offset + (4 - offset) % size


def _pad(data: bytes, size: int) -> bytes:
    return data.ljust(_aligned(len(data), size), b"\0")


def _put_string(data: bytes, text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return _pad(data + _COUNT.pack(len(encoded)) + encoded, 4)


def _take_string(data: bytes, offset: int) -> tuple[bytes, int]:
    end = offset + 4 + _COUNT.unpack_from(data, offset)[0]
    return data[offset + 4 : end - 1], _aligned(end, 4)


def _take_doubles(data: bytes, offset: int) -> tuple[Array, int]:
    (count,) = _COUNT.unpack_from(data, offset)
    start = _aligned(offset + 4, 8) if count else offset + 4
    return np.frombuffer(data, np.float64, count, start), start + 8 * count


class JointStateEncoder:
    """Encodes JointState messages that have the same names and the same filled fields."""

    def __init__(self, names: Sequence[str], fields: Collection[str]) -> None:
        data = _put_string(encode_time(0), "") + _COUNT.pack(len(names))
        for name in names:
            data = _put_string(data, name)
        self._parts, done = [b""], _BODY  # the stamp, then constant bytes and arrays in turn
        for field in FIELDS:
            data += _COUNT.pack(len(names) if field in fields else 0)
            if field in fields:
                data = _pad(data, 8)
                self._parts += [data[done:], b""]
                data += bytes(8 * len(names))
                done = len(data)
        self._parts.append(data[done:])

    def encode(self, stamp_ns: int, *arrays: Array) -> bytes:
        """One array for each filled field, in the order of `FIELDS`."""
        parts = self._parts
        parts[0] = encode_time(stamp_ns)
        parts[2::2] = [array.tobytes() for array in arrays]
        return b"".join(parts)


class JointStateDecoder:
    """Reads the names only when they differ from the last message's."""

    def __init__(self, fields: Collection[str]) -> None:
        self._wanted = [field in fields for field in FIELDS[: max(map(FIELDS.index, fields)) + 1]]
        self._head = b"?" * 8
        self._names: tuple[str, ...] = ()

    def decode(self, data: bytes) -> tuple[int, tuple[str, ...], list[Array]]:
        """The stamp [ns], the names, and the wanted fields."""
        try:
            stamp_ns = decode_time(data)
            if not data.startswith(self._head, _BODY):
                self._read_names(data)
            arrays, offset = [], _BODY + len(self._head)
            for wanted in self._wanted:
                array, offset = _take_doubles(data, offset)
                if wanted:
                    arrays.append(array)
            return stamp_ns, self._names, arrays
        except (struct.error, ValueError) as error:
            raise BadMessage(str(error)) from None

    def _read_names(self, data: bytes) -> None:
        _, offset = _take_string(data, _BODY)
        (count,), offset, names = _COUNT.unpack_from(data, offset), offset + 4, []
        for _ in range(count):
            name, offset = _take_string(data, offset)
            names.append(name.decode())
        self._head, self._names = data[_BODY:offset], tuple(names)


_FRAMES = _pad(_put_string(_put_string(encode_time(0), "odom"), "base_link"), 8)[_BODY:]


def encode_odometry(stamp_ns: int, torso: Torso) -> bytes:
    return encode_time(stamp_ns) + _FRAMES + _POSE_AND_TWIST.pack(*torso)


def decode_odometry(data: bytes) -> tuple[int, Torso]:
    try:
        _, offset = _take_string(data, _take_string(data, _BODY)[1])
        values = _POSE_AND_TWIST.unpack_from(data, _aligned(offset, 8))
        return decode_time(data), Torso._make(values)
    except struct.error as error:
        raise BadMessage(str(error)) from None


def encode_array(values: Array) -> bytes:
    """A Float64MultiArray with no layout."""
    return _pad(_START + bytes(8) + _COUNT.pack(len(values)), 8) + values.tobytes()
