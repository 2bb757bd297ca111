"""Cutting the stream of samples into short windows, the same online and when fitting.

A log has one row a sample: [time (s), θ, θ̇, a], shape (samples, 1 + 3·joints). The command a holds
until the next row. Row numbers wrap around, so a log may be a ring.
"""

import math

import numpy as np
from numba import njit

from forlac_core.arrays import Array
from forlac_mrac.gains import FRICTION_SLOPE

WINDOW = 0.01  # s: long enough that Δθ̇ rises above the noise, short against a stride
LEAST_WINDOW = 0.92 * WINDOW  # so that jitter does not add a sample
DELAYS = np.arange(0.0, 0.0101, 0.001)  # s: the actuation delays that are tried
_RING = 512  # rows: a window and the longest delay, at the highest rate that a profile allows


@njit(cache=True)
def summarise(log: Array, first: int, last: int, motion: Array, commands: Array) -> None:
    """Means between two rows.

    `motion` (4, joints) gets θ, θ̇, θ̈ and tanh 2θ̇. `commands` (delays, joints) gets the command
    that acted, had it been late by each of `DELAYS`.
    """
    size, n = len(log), motion.shape[1]
    start, end = log[first % size, 0], log[last % size, 0]
    motion[:] = 0.0
    for row in range(first, last + 1):
        sample = log[row % size]
        span = log[min(row + 1, last) % size, 0] - log[max(row - 1, first) % size, 0]
        weight = 0.5 * span / (end - start)  # the trapezoid rule
        for j in range(n):
            speed = sample[1 + n + j]
            motion[0, j] += weight * sample[1 + j]
            motion[1, j] += weight * speed
            slope = FRICTION_SLOPE * speed
            motion[3, j] += weight * (math.tanh(slope) if abs(slope) < 6 else np.sign(slope))
    for j in range(n):
        motion[2, j] = (log[last % size, 1 + n + j] - log[first % size, 1 + n + j]) / (end - start)

    commands[:] = 0.0
    for d in range(len(DELAYS)):
        since, until = start - DELAYS[d], end - DELAYS[d]
        row = last
        while until > since and row > max(0, last - size + 1):
            row -= 1
            sample = log[row % size]
            if sample[0] < until:
                weight = (until - max(sample[0], since)) / (end - start)
                until = sample[0]
                for j in range(n):
                    commands[d, j] += weight * sample[1 + 2 * n + j]


@njit(cache=True)
def _record(row: Array, time: float, position: Array, velocity: Array, command: Array) -> None:
    n = len(position)
    row[0] = time
    for j in range(n):
        row[1 + j], row[1 + n + j], row[1 + 2 * n + j] = position[j], velocity[j], command[j]


def has_gap(elapsed: float, period: float) -> bool:
    """Whether two samples lie too far apart to integrate between them."""
    return elapsed > max(0.65 * WINDOW, 1.5 * period)


class Windows:
    """Collects samples online. After `add` returns True, `motion` and `commands` are new."""

    def __init__(self, joints: int, period: float) -> None:
        self.motion = np.zeros((4, joints))
        self.commands = np.zeros((len(DELAYS), joints))
        self.tick = self._period = period  # s between the window's samples
        self._log = np.zeros((_RING, 1 + 3 * joints))
        self._rows = list(self._log)
        self._count = self._first = 0
        self._start = 0.0
        self.interrupt()

    def interrupt(self) -> None:
        """Let no window reach back past this point."""
        self._time = -math.inf

    def add(self, time: float, position: Array, velocity: Array, command: Array) -> bool:
        row = self._count
        self._count += 1
        _record(self._rows[row % _RING], time, position, velocity, command)
        if has_gap(time - self._time, self._period):
            self._known = time + DELAYS[-1] - 1e-9  # the commands before the gap are unknown
            self._start = -math.inf
        self._time = time
        if self._start >= self._known and time - self._start < LEAST_WINDOW:
            return False
        complete = self._start >= self._known and row - self._first < _RING // 2
        if complete:
            summarise(self._log, self._first, row, self.motion, self.commands)
            self.tick = (time - self._start) / (row - self._first)
        self._first, self._start = row, time
        return complete
