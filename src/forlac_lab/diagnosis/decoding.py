"""From CDR to arrays, a batch at a time. Message by message it would cost more than the estimator.

A topic's messages nearly always have their numbers in the same places, so one of them is walked
through, and those that match it are sliced alike.
"""

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_lab.bags.reading import Series

JOINT_STATE, ARRAY = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
IMU, ODOMETRY = "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry"
_BATCH = 1024  # messages
_START = 4  # bytes that name the encoding. Alignment counts from behind them

# Of the 37 numbers of an Imu: each part, and the covariance that is -1 if it is not measured.
_IMU_PARTS = (slice(0, 4), 4), (slice(13, 16), 16), (slice(25, 28), 28)
_ODOMETRY_PARTS = slice(0, 7), slice(43, 49)  # of its 85: the pose and the twist


class _Layout:
    """Where one message has its fields. Raises `ValueError` if it is damaged."""

    def __init__(self, kind: str, data: bytes) -> None:
        self._data, self._at = data, _START
        self._order = "<" if data[1:2] == b"\x01" else ">"
        self.frame = [1]  # the places of the bytes that decide this layout
        self.names: tuple[str, ...] = ()
        self.stamped = kind != ARRAY
        if self.stamped:
            self._at += 8
            self._text()
        if kind == JOINT_STATE:
            self.names = tuple(self._text() for _ in range(self._count()))
            self._spans = [self._numbers(self._count()) for _ in range(3)]
        elif kind == ARRAY:
            for _ in range(self._count()):  # a dimension's label, size and stride
                self._text(), self._count(), self._count()
            self._count()
            self._spans = [self._numbers(self._count())]
        elif kind == ODOMETRY:
            self._text()
            self._spans = [self._numbers(85)]
        else:
            self._spans = [self._numbers(37)]

    def stamps(self, messages: np.ndarray) -> np.ndarray:
        """In ns. `messages` has a row of bytes for each."""
        if not self.stamped:
            return np.zeros(len(messages), np.int64)
        parts = messages[:, _START : _START + 8].copy().view(f"{self._order}i4")
        return np.asarray(parts.astype(np.int64) @ [10**9, 1])

    def fields(self, messages: np.ndarray) -> list[Array]:
        return [messages[:, span].copy().view(f"{self._order}f8") for span in self._spans]

    def _take(self, size: int, aligned: int) -> slice:
        first = self._at + (_START - self._at) % aligned * (size > 0)
        self._at = first + size
        if self._at > len(self._data):
            raise ValueError("the message ends early")
        return slice(first, self._at)

    def _fixed(self, size: int, aligned: int) -> bytes:
        span = self._take(size, aligned)
        self.frame += range(span.start, span.stop)
        return self._data[span]

    def _count(self) -> int:
        return int(struct.unpack(f"{self._order}I", self._fixed(4, 4))[0])

    def _text(self) -> str:
        return self._fixed(self._count(), 1).rstrip(b"\0").decode(errors="replace")

    def _numbers(self, count: int) -> slice:
        return self._take(8 * count, 8)


class Table(NamedTuple):
    """One topic. Its values are those of `Imu` or `Torso`, an array's own, or for joint states of
    shape (messages, position and velocity and effort, joints). What a message lacks is NaN.
    """

    series: Series
    names: Sequence[str]  # the joints that its first messages name


class Decoder:
    """`place` gives, for a message's joint names, each one's index in the profile or -1."""

    def __init__(self, kind: str, joints: int, place: Callable[[Sequence[str]], list[int]]) -> None:
        self._kind, self._joints, self._place = kind, joints, place
        self._arrivals: list[int] = []
        self._waiting: list[bytes] = []
        self._done: list[Series] = []
        self._names: dict[str, None] = {}

    def add(self, arrival: int, data: bytes) -> None:
        self._arrivals.append(arrival)
        self._waiting.append(data)
        if len(self._waiting) == _BATCH:
            self._decode()

    def finish(self) -> Table | None:
        """None if no message could be read."""
        self._decode()
        done, self._done = self._done, []
        done = [part for part in done if part.values.shape[1:] == done[0].values.shape[1:]]
        if not done:
            return None
        series = Series(*map(np.concatenate, zip(*done, strict=True)))
        if (np.diff(series.arrival) < 0).any():
            order = np.argsort(series.arrival, kind="stable")
            series = Series(series.arrival[order], series.stamp[order], series.values[order])
        return Table(series, list(self._names))

    def _decode(self) -> None:
        sizes, arrivals = np.array(list(map(len, self._waiting))), np.array(self._arrivals)
        for size in np.unique(sizes[sizes > _START]):
            rows = np.flatnonzero(sizes == size)
            joined = b"".join([self._waiting[row] for row in rows.tolist()])
            messages = np.frombuffer(joined, np.uint8).reshape(-1, size)
            while len(rows):
                try:
                    layout = _Layout(self._kind, messages[0].tobytes())
                except ValueError:
                    rows, messages = rows[1:], messages[1:]
                    continue
                frames = messages.take(layout.frame, 1)
                alike = (frames == frames[0]).all(1)
                some = messages[alike]
                values = self._values(layout.names, layout.fields(some))
                self._done.append(Series(arrivals[rows[alike]], layout.stamps(some), values))
                rows, messages = rows[~alike], messages[~alike]
        self._arrivals, self._waiting = [], []

    def _values(self, names: tuple[str, ...], fields: list[Array]) -> Array:
        numbers = fields[0]
        if self._kind == ARRAY:
            return numbers.astype(float)
        if self._kind == ODOMETRY:
            return np.hstack([numbers[:, part] for part in _ODOMETRY_PARTS], dtype=float)
        if self._kind == IMU:
            return np.hstack(
                [
                    np.where(numbers[:, [flag]] == -1, np.nan, numbers[:, x])
                    for x, flag in _IMU_PARTS
                ]
            )
        if len(self._names) < 100:
            self._names |= dict.fromkeys(names)
        places = np.array(self._place(names), dtype=int)
        values = np.full((len(numbers), len(fields), self._joints), np.nan)
        for k, field in enumerate(fields):
            if field.shape[1] == len(names):
                values[:, k, places[places >= 0]] = field[:, places >= 0]
        return values
