"""Between a driver's joints and the profile's: names, order, signs and offsets.

Every topic speaks in the driver's terms, and all the maths in the profile's.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_core.signals.messages import Message, stamp_of
from forlac_core.signals.publishers import Publishers

STATE, REFERENCE, COMMAND = ("position", "velocity"), ("position",), ("effort",)


class Convention:
    """driver's value = sign · ours + offset, where only positions have an offset."""

    def __init__(self, profile: Profile, fields: Sequence[str]) -> None:
        self._sign, offset = profile.column("sign"), profile.column("offset")
        self._offsets = [offset * (field == "position") for field in fields]
        self.same = bool((self._sign == 1).all() and not offset.any())

    def to_driver(self, arrays: Sequence[Array]) -> Sequence[Array]:
        if self.same:
            return arrays
        return [self._sign * x + offset for x, offset in zip(arrays, self._offsets, strict=True)]

    def from_driver(self, arrays: list[Array]) -> list[Array]:
        if self.same:
            return arrays
        return [self._sign * (x - offset) for x, offset in zip(arrays, self._offsets, strict=True)]


class JointReader(Convention):
    """Gathers the profile's joints from messages in any order, with others among them, or split."""

    def __init__(self, profile: Profile, fields: Sequence[str]) -> None:
        super().__init__(profile, fields)
        self._fields = fields
        self._ours = {name: index for index, name in enumerate(profile.driver_names)}
        self._match = functools.lru_cache(maxsize=256)(self._find)
        self._parts = np.zeros((len(fields), len(self._ours)))
        self._waiting = set(self._ours.values())
        self._part_stamp = self._pause = 0  # ns: of the last part, and before this sample's first
        self.last_names: tuple[str, ...] = ()
        self.publishers = Publishers()

    @property
    def missing(self) -> list[str]:
        """The joints that the next sample still waits for."""
        return [name for name, index in self._ours.items() if index in self._waiting]

    def read(
        self, message: Message, info: Mapping[str, Any] | None = None
    ) -> tuple[int, list[Array]] | None:
        """Take a JointState. Once every joint has come, return the stamp [ns] and the fields.

        A field that the driver left empty reads as NaN. Given DDS's `info` on the message, a second
        publisher of the same joints is left out.
        """
        stamp_ns, names = stamp_of(message), tuple(message.name)
        arrays = [np.asarray(getattr(message, field), dtype=float) for field in self._fields]
        theirs, ours = self._match(names)
        if info and not self.publishers.admits(message, ours, info):
            return None
        self.last_names = names
        size = len(names)
        arrays = [x[theirs] if len(x) == size else np.full(len(ours), np.nan) for x in arrays]
        if len(ours) < len(self._ours):
            if ours:
                self._keep_in_phase(stamp_ns)
            self._parts[:, ours] = arrays
            self._waiting.difference_update(ours)
            if self._waiting:
                return None
            arrays, self._waiting = list(self._parts.copy()), set(self._ours.values())
        return stamp_ns, self.from_driver(arrays)

    def _keep_in_phase(self, stamp_ns: int) -> None:
        """After a lost part, each sample would join the end of one cycle to the start of the next.
        The longest pause between parts marks where a cycle begins.
        """
        pause, self._part_stamp = stamp_ns - self._part_stamp, stamp_ns
        if len(self._waiting) == len(self._ours) or pause > 2 * self._pause >= 0:
            self._waiting, self._pause = set(self._ours.values()), pause

    def _find(self, names: tuple[str, ...]) -> tuple[np.ndarray, list[int]]:
        found = {self._ours[name]: at for at, name in enumerate(names) if name in self._ours}
        ours = sorted(found)
        return np.array([found[index] for index in ours], dtype=np.intp), ours
