"""When each sample was taken, whatever the stamps hold."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import minimum_filter1d

from forlac_core.arrays import Array
from forlac_lab.bags.reading import Series

_SET_BACK, _SET_AHEAD = 0.1, 10.0  # s by which stamps must leap for the clock to have been set
_SAME_CLOCK = 0.1  # s within which two topics' stamps and arrivals agree
_LONGEST_BURST = 0.12  # s for which samples may be held up on their way
_EVEN = 0.02  # of a period


def _seconds(ns: np.ndarray, origin: int) -> Array:
    return np.asarray((ns - origin) / 1e9)


def _is_stamped(series: Series) -> bool:
    """A simulator's clock may tick only once for several samples."""
    return bool(len(series.stamp) > 1 and (np.diff(series.stamp) > 0).mean() > 0.02)


def period_of(time: Array) -> float:
    """The usual step, in s. Neither bursts nor gaps sway it."""
    if len(time) < 2:
        return np.inf
    span = max(min(len(time) // 10, 100), 1)
    means = (time[span:] - time[:-span]) / span
    usual = np.quantile(means, 0.5, method="lower")
    return float(means[np.abs(means - usual) <= 0.25 * abs(usual)].mean())


def steadied(time: Array) -> Array:
    """The times of evenly spaced samples that were stamped with jitter, late, or in bursts.

    Against an even count, a late sample makes a spike and a lost one a lasting step. The least
    lateness of the next few samples keeps the steps alone.
    """
    steps, period = np.diff(time), period_of(time)
    usual = np.median(steps) if len(steps) else 0.0
    if not 0 < period < 1 or (np.abs(steps - usual) < _EVEN * usual).mean() > 0.8:
        return time
    even = period * np.arange(len(time))
    ahead = int(min(_LONGEST_BURST / period, len(time))) // 2 + 2
    least = minimum_filter1d(time - even, 2 * ahead + 1, origin=-ahead, mode="nearest")
    return np.asarray(even + least + np.median(time - even - least))


class Clock:
    """The joint states' time, in s from the first of them. Other topics are placed on it."""

    def __init__(self, states: Series) -> None:
        self._states, self._stamped = states, _is_stamped(states)
        self._arrival = _seconds(states.arrival, states.arrival[0])
        self.time = self._arrival
        if self._stamped:
            steps, waits = np.diff(states.stamp) / 1e9, np.diff(self._arrival)
            was_set = (steps < -_SET_BACK) | (steps > waits + _SET_AHEAD)
            steps = np.where(was_set, np.maximum(waits, np.median(steps)), steps)
            self.time = np.append(0.0, np.cumsum(steps))

    def place(self, series: Series) -> Array:
        """By the stamps if they are of the joint states' clock, and else by arrival."""
        states = self._states
        arrival = _seconds(series.arrival, states.arrival[0])
        near = np.minimum(np.searchsorted(self._arrival, arrival), len(self.time) - 1)
        outside = arrival - np.clip(arrival, 0, self._arrival[-1])
        by_arrival = np.asarray(np.interp(arrival, self._arrival, self.time) + outside)
        if not (self._stamped and _is_stamped(series)):
            return by_arrival
        by_stamp = self.time[near] + (series.stamp - states.stamp[near]) / 1e9
        offset = float(np.median(by_arrival - by_stamp))
        if abs(offset) > _SAME_CLOCK:
            by_stamp += offset
        strays = np.abs(by_stamp - by_arrival) > _SET_AHEAD / 2
        return np.where(strays, by_arrival, by_stamp)

    def head_start(self, series: Series) -> float:
        """The s by which a topic begins before the joint states."""
        return max(-float(self.place(series)[0]), 0.0)


def rising(time: Array) -> np.ndarray:
    """Which samples are later than all before them."""
    return np.asarray(np.append(True, time[1:] > np.maximum.accumulate(time)[:-1] + 1e-7))


def spans(flags: ArrayLike) -> list[list[int]]:
    """The first row and the end of each run of true ones."""
    edges = np.flatnonzero(np.diff(np.asarray(flags, bool), prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())


def changing(values: Array) -> np.ndarray:
    """Which samples differ from the one before. A driver with no news may repeat its last."""
    rows = np.ascontiguousarray(values).reshape(len(values), -1).view(np.int64)
    return np.asarray(np.append(True, (rows[1:] != rows[:-1]).any(1)))


def without_repeats(series: Series) -> Series:
    """In lock-step a message is sent again until it is answered."""
    new = changing(series.values)
    new[1:] |= np.diff(series.stamp) != 0
    return series if new.all() or not series.stamp.any() else series.where(new)


def means_between(edges: Array, time: Array, values: Array) -> Array:
    """Of rows that each hold until the next: shape (len(edges) - 1, columns)."""
    area = np.cumsum(np.vstack([0 * values[0], values[:-1] * np.diff(time)[:, None]]), 0)
    return np.asarray(np.diff(resampled(edges, time, area), axis=0) / np.diff(edges)[:, None])


def resampled(at: Array, time: Array, values: Array) -> Array:
    return np.column_stack([np.interp(at, time, column) for column in values.T])


def nearest(time: Array, at: Array) -> np.ndarray:
    """For each of `at`, the index of the nearest of `time`."""
    return np.searchsorted((time[1:] + time[:-1]) / 2, at)


def gathered(time: Array, values: Array, there: np.ndarray) -> tuple[Array, Array]:
    """Join messages that each hold some of the joints, which are the last axis of `values`.

    `there` (messages, joints) says which. The first joint's messages give the times.
    """
    if there.all():
        return time, values
    ordered = np.maximum.accumulate(time)
    base = np.flatnonzero(there[:, 0])
    whole = values[base]
    for j in range(1, there.shape[1]):
        rows, lacking = np.flatnonzero(there[:, j]), np.flatnonzero(~there[base, j])
        taken = rows[nearest(ordered[rows], ordered[base[lacking]])]
        late = np.abs(ordered[taken] - ordered[base[lacking]]) > period_of(ordered[base])
        whole[lacking[~late], ..., j] = values[taken[~late], ..., j]
    return time[base], whole
