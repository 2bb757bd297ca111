"""Cutting the stream of samples into short windows, the same online and when fitting.

A window is a weighted mean over time. Its weight is even, or it tapers: it rises over one `WINDOW`
and falls over the next. A taper takes θ̈ from all of its samples and not from the two at its ends,
which cuts the noise by more than half.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.gains import FRICTION_SLOPE

WINDOW = 0.01  # s: long enough that Δθ̇ rises above the noise, short against a stride
LEAST_WINDOW = 0.92 * WINDOW  # so that jitter does not add a sample
DELAYS = np.arange(0.0, 0.0301, 0.001)  # s: the actuation delays that are tried
_MOST_WAITING = 7  # windows that may wait for a slower sensor
# Rows: those windows and the longest delay, at the highest rate that a profile allows.
_RING = 2048

# One joint in one sample. Its command holds until the next sample. A log of these has shape
# (samples, joints), and row numbers wrap around, so that it may be a ring.
SAMPLE = np.dtype([("position", float), ("velocity", float), ("command", float)])
# One joint's means over a window. `slide` is a smooth sign of θ̇.
MOTION = np.dtype(
    [("position", float), ("velocity", float), ("acceleration", float), ("slide", float)]
)


class Form(NamedTuple):
    """The windows that a reference model wants."""

    tapered: bool = False
    step: float = WINDOW  # s from one to the next
    follows_torso: bool = False  # whether they begin and end at samples of the torso


Shape = tuple[float, float, float]  # s: a window's start, its peak or NaN, and its end


@njit(cache=True)
def weight_before(shape: Shape, time: float) -> float:
    """The share of a window's weight that lies before this time."""
    start, peak, end = shape
    time = min(max(time, start), end)
    if math.isnan(peak):
        return (time - start) / (end - start)
    if time < peak:
        return (time - start) ** 2 / ((peak - start) * (end - start))
    return 1 - (end - time) ** 2 / ((end - peak) * (end - start))


@njit(cache=True)
def _slide(velocity: float) -> float:
    slope = FRICTION_SLOPE * velocity
    return math.tanh(slope) if abs(slope) < 6 else np.sign(slope)


@njit(cache=True)
def mean_motion(
    times: Array,
    log: np.ndarray,
    first: int,
    last: int,
    peak: float,
    motion: np.ndarray,
) -> None:
    """Fill in `motion`, shape (joints,), from the rows `first` to `last`."""
    size = len(times)
    shape = times[first % size], peak, times[last % size]
    for j in range(len(motion)):
        mean = motion[j]
        mean["position"] = mean["velocity"] = mean["acceleration"] = mean["slide"] = 0.0
    before = per_second_before = 0.0  # the weight of the interval that ends at this row
    for row in range(first, last + 1):
        after = per_second_after = 0.0
        if row < last:
            now, later = times[row % size], times[(row + 1) % size]
            after = weight_before(shape, later) - weight_before(shape, now)
            per_second_after = after / max(later - now, 1e-9)
        weight, samples = 0.5 * (before + after), log[row % size]  # the trapezoid rule
        for j in range(len(motion)):
            mean, sample = motion[j], samples[j]
            mean["position"] += weight * sample["position"]
            mean["velocity"] += weight * sample["velocity"]
            mean["acceleration"] += (per_second_before - per_second_after) * sample["velocity"]
            if math.isnan(peak):  # tanh is dear, and who tapers has a better guess from θ̇ and θ̈
                mean["slide"] += weight * _slide(sample["velocity"])
        before, per_second_before = after, per_second_after


@njit(cache=True)
def _add_feedback(
    times: Array,
    log: np.ndarray,
    servos: Array,
    row: int,
    acting: int,
    time: float,
    weight: float,
    commands: Array,
) -> None:
    """What the motors had added to the command of `row` by `time`, which follows row `acting`."""
    size = len(times)
    early, late = acting % size, (acting + 1) % size
    part = (time - times[early]) / max(times[late] - times[early], 1e-9)
    for j in range(len(commands)):
        sent, before, after = log[row % size, j], log[early, j], log[late, j]
        position = before["position"] + part * (after["position"] - before["position"])
        velocity = before["velocity"] + part * (after["velocity"] - before["velocity"])
        kp, kd = servos[row % size, 0, j], servos[row % size, 1, j]
        added = kp * (sent["position"] - position) + kd * (sent["velocity"] - velocity)
        commands[j] += weight * added


@njit(cache=True)
def mean_commands(
    times: Array,
    log: np.ndarray,
    first: int,
    last: int,
    peak: float,
    delays: Array,
    commands: Array,
    servos: Array | None = None,
) -> None:
    """Fill in `commands` (delays, joints): what acted, had it been late by each of `delays`.

    Motors that close the PD loop are never late with that part. For them `servos` holds each row's
    kp and kd as shares of the limit, shape (rows, 2, joints).
    """
    size = len(times)
    shape = times[first % size], peak, times[last % size]
    commands[:] = 0.0
    newest = last
    for d in range(len(delays)):  # they rise
        row, left, acting = newest, 1.0, last - 1
        while left > 0 and row > max(0, last - size + 1):
            row -= 1
            earlier = weight_before(shape, times[row % size] + delays[d])
            if earlier >= 1:
                newest = row
                continue
            weight, left, samples = left - earlier, earlier, log[row % size]
            for j in range(len(samples)):
                commands[d, j] += weight * samples[j]["command"]
            if servos is not None:
                since = max(times[row % size] + delays[d], shape[0])
                middle = 0.5 * (since + min(times[(row + 1) % size] + delays[d], shape[2]))
                while acting > first and times[acting % size] > middle:
                    acting -= 1
                _add_feedback(times, log, servos, row, acting, middle, weight, commands[d])


@njit(cache=True)
def _record(samples: np.ndarray, position: Array, velocity: Array, command: Array) -> None:
    for j in range(len(samples)):
        sample = samples[j]
        sample["position"], sample["velocity"] = position[j], velocity[j]
        sample["command"] = command[j]


def has_gap(elapsed: float, period: float) -> bool:
    """Whether two samples lie too far apart to integrate between them."""
    return elapsed > max(0.65 * WINDOW, 1.5 * period)


class Windows:
    """Collects samples online. After `cut` returns True, the public fields are a new window's."""

    def __init__(self, joints: int, period: float, form: Form) -> None:
        self.motion = np.zeros(joints, MOTION)
        self.commands = np.zeros((len(DELAYS), joints))
        self.shape: Shape = 0.0, math.nan, WINDOW
        self.rows = 0, 0  # its first and last in `log`
        self.tick = period  # s between its samples
        self.log = np.zeros((_RING, joints), SAMPLE)
        self._times, self._samples = np.zeros(_RING), list(self.log)
        self._servo: Array | None = None
        self._servos: Array | None = None
        self._form, self._period, self._count = form, period, 0
        self._reach = 2 if form.tapered or form.follows_torso else 1  # steps that each spans
        self._edges: deque[tuple[int, float]] = deque(maxlen=_MOST_WAITING + self._reach)
        self.interrupt()

    def follow_servo(self, gains: Array) -> None:
        """The motors close the PD loop. `gains`, shape (2, joints), is read at each `add`."""
        self._servo, self._servos = gains, np.zeros((_RING, *gains.shape))

    def interrupt(self) -> None:
        """Let no window reach back past this point."""
        self._time = -math.inf
        self._edges.clear()

    def add(
        self, time: float, position: Array, velocity: Array, command: Array, torso: bool = True
    ) -> bool:
        """`torso` says whether a sample of it came too. Return whether a window waits."""
        row, edges = self._count, self._edges
        self._count += 1
        self._times[row % _RING] = time
        _record(self._samples[row % _RING], position, velocity, command)
        if self._servos is not None:
            self._servos[row % _RING] = self._servo
        if has_gap(time - self._time, self._period):
            self._next_edge = time + DELAYS[-1] - 1e-9  # the commands before the gap are unknown
            edges.clear()
        self._time = time
        if time >= self._next_edge and (torso or not self._form.follows_torso):
            edges.append((row, time))
            jitter = 0.25 * self._form.step if self._form.follows_torso else WINDOW - LEAST_WINDOW
            self._next_edge = time + self._form.step - jitter
        return len(edges) > self._reach

    def correct_command(self, command: Array) -> None:
        """Replace the last sample's. No window holds it yet: it acts from that sample on."""
        self._samples[(self._count - 1) % _RING]["command"] = command

    def cut(self, until: float = math.inf) -> bool:
        """Take the oldest window that waits, unless it ends later than `until`."""
        edges = self._edges
        if len(edges) <= self._reach or edges[self._reach][1] > until:
            return False
        last, end = edges[self._reach]
        first, start = edges.popleft()
        if self._count - first > _RING // 2:
            return False
        peak = edges[0][1] if self._form.tapered else math.nan
        self.shape, self.rows = (start, peak, end), (first, last)
        self.tick = (end - start) / (last - first)
        mean_motion(self._times, self.log, first, last, peak, self.motion)
        mean_commands(self._times, self.log, first, last, peak, DELAYS, self.commands, self._servos)
        return True
