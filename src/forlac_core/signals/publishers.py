"""Telling a driver from a second publisher on its topic, such as a joint_state_publisher."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from forlac_core.signals.messages import Message

_GONE_NS = 250_000_000  # of silence, after which a publisher's joints are free for another
_QUICK = 20  # messages within that time: no usual stranger is so quick, and no driver slower


class _DriverLikeness(NamedTuple):
    """What a publisher has shown so far. An earlier field outweighs all later ones."""

    has_velocity: bool = False
    quick: bool = False
    measures: bool = False  # not only zeros
    joints: int = 0


class _Publisher:
    def __init__(self, now: int) -> None:
        self.likeness, self.joints = _DriverLikeness(), set[int]()
        self.heard_at = self._counted_since = now
        self._count = 0

    def record(self, message: Message, joints: Sequence[int], now: int) -> None:
        self.heard_at, self._count = now, self._count + 1
        if now - self._counted_since > _GONE_NS:
            self._counted_since, self._count = now, 1
        self.joints.update(joints)
        likeness = self.likeness
        if not all(likeness) or likeness.joints < len(self.joints):
            self.likeness = _DriverLikeness(
                likeness.has_velocity or len(message.velocity) > 0,
                likeness.quick or self._count >= _QUICK,
                likeness.measures or any(message.position),
                len(self.joints),
            )


class Publishers:
    """Each joint is read from one publisher: the first, unless another is more like a driver."""

    def __init__(self) -> None:
        self._heard: dict[Hashable, _Publisher] = {}
        self.ignored = 0  # messages

    def admits(self, message: Message, joints: Sequence[int], info: Mapping[str, Any]) -> bool:
        """`info` holds DDS's notes on the message. Before Kilted they do not name the publisher."""
        if not (joints and (sender := info.get("publisher_gid"))):
            return True
        name, now = sender["data"], info["received_timestamp"]
        if not (publisher := self._heard.get(name)):
            publisher = self._heard[name] = _Publisher(now)
        publisher.record(message, joints, now)
        if len(self._heard) == 1:
            return True
        self._heard = {n: p for n, p in self._heard.items() if abs(now - p.heard_at) < _GONE_NS}
        overlapping = [
            other for other in self._heard.values() if not other.joints.isdisjoint(joints)
        ]
        best = max(overlapping, key=lambda other: other.likeness)  # of equals, the earliest
        self.ignored += best is not publisher
        return best is publisher
