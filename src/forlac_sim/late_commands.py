"""Counting the states that got no command within one period, as a driver would see it."""

import time
from collections import OrderedDict

_REMEMBERED = 64  # states


class LateCommands:
    def __init__(self, period: float) -> None:
        self._period = period
        self._sent: OrderedDict[int, float] = OrderedDict()  # stamp: when; infinity once on time
        self.counts = {"states": 0, "late or lost commands": 0}

    def sent(self, stamp_ns: int) -> None:
        self._sent[stamp_ns] = time.time()  # the clock that DDS notes arrivals on
        if len(self._sent) > _REMEMBERED:
            _, when = self._sent.popitem(last=False)
            self.counts["states"] += 1
            self.counts["late or lost commands"] += when != float("inf")

    def answered(self, stamp_ns: int, arrival_ns: int) -> None:
        arrival = arrival_ns / 1e9 or time.time()  # not every middleware notes it
        if arrival - self._sent.get(stamp_ns, float("-inf")) <= self._period:
            self._sent[stamp_ns] = float("inf")
