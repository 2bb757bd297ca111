"""A steady clock for samples, whatever a driver puts in their stamps."""

_PROBATION = 50  # good stamps in a row before they are trusted again


class SampleClock:
    """Advances by the stamps' differences while those make sense, and by arrival otherwise.

    Stamps are preferred because they carry no transport jitter. Only their differences are used,
    so they may come from any clock.
    """

    def __init__(self) -> None:
        self._time = self._doubt = 0
        self._last: tuple[int, int] | None = None

    def advance(self, stamp_ns: int, arrival_ns: int) -> int:
        """The sample's time in ns. It starts at zero and always grows."""
        if self._last:
            last_stamp, last_arrival = self._last
            stamped, waited = stamp_ns - last_stamp, max(arrival_ns - last_arrival, 1)
            sane = 0 < stamped < waited + 20_000_000
            self._doubt = max(self._doubt - 1, 0) if sane else _PROBATION
            self._time += waited if self._doubt else stamped
        self._last = stamp_ns, arrival_ns
        return self._time
