"""Events: changes to the simulated robot, as steps or ramps."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import ValidationInfo, create_model, field_validator, model_validator

from forlac_core.errors import ForlacError, unknown
from forlac_core.files import NonNegative, Number, Schema, read_yaml, validate
from forlac_core.resources import find_config
from forlac_sim.faults import FAULTS
from forlac_sim.faults.kind import SWITCH

NOMINAL = {kind: fault.amount.nominal for kind, fault in FAULTS.items()}
_KEYS: dict[str, Any] = {
    fault.amount.key: ((bool if fault.amount is SWITCH else Number) | None, None)
    for fault in FAULTS.values()
}

if TYPE_CHECKING:

    class _KindAndAmount(Schema):
        kind: str
else:
    _KindAndAmount = create_model("_KindAndAmount", __base__=Schema, kind=Literal[*FAULTS], **_KEYS)


class Event(_KindAndAmount):
    """The amount stands under its kind's key. It is of the nominal robot, not the event before."""

    at: NonNegative  # s
    joints: tuple[str, ...] | None = None  # None is all of them
    over: NonNegative = 0.0  # s

    @field_validator(*_KEYS)
    @classmethod
    def _has_its_sign(cls, amount: float | None, info: ValidationInfo) -> float | None:
        fault = FAULTS.get(info.data.get("kind", ""))
        if fault and amount and amount < 0 and not fault.amount.signed:
            raise ValueError("should be greater than or equal to 0")
        return amount

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        fault = FAULTS[self.kind]
        given = {key for key in _KEYS if getattr(self, key) is not None}
        if given != {fault.amount.key} and (given or fault.amount is not SWITCH):
            raise ValueError(f"a {self.kind} event takes `{fault.amount.key}` as its amount")
        if fault.amount is SWITCH and self.over:
            raise ValueError(f"a {self.kind} event is on or off, and takes no `over`")
        if not fault.per_joint and self.joints is not None:
            raise ValueError(f"a {self.kind} event takes no `joints`")
        if self.joints == ():
            raise ValueError("`joints` is empty; leave it out to change every joint")
        return self

    @classmethod
    def of(
        cls,
        kind: str,
        amount: float,
        at: float = 0.0,
        joints: Sequence[str] | None = None,
        over: float = 0.0,
    ) -> Self:
        """A fault that is on or off has the amount 1 or 0."""
        amounts = {FAULTS[kind].amount.key: amount} if kind in FAULTS else {}
        return cls.model_validate(
            {"at": at, "kind": kind, "joints": joints, "over": over} | amounts
        )

    @property
    def amount(self) -> float:
        given = getattr(self, FAULTS[self.kind].amount.key)
        return 1.0 if given is None else float(given)

    def __str__(self) -> str:
        amount = FAULTS[self.kind].amount.describe(self.amount)
        where = f" on {', '.join(self.joints)}" if self.joints else ""
        ramp = f" over {self.over:g} s" if self.over else ""
        return f"{self.kind.replace('_', ' ')}{amount}{where}{ramp}"


class _EventsFile(Schema):
    events: list[Event] | None = None


def load_events(name: str | Path, joints: Sequence[str]) -> list[Event]:
    """Read a shipped events file by name, or a user's by path. `none` has no events."""
    path = find_config("events", name)
    events = validate(_EventsFile, read_yaml(path), path).events or []
    for index, event in enumerate(events):
        for joint in event.joints or ():
            if joint not in joints:
                cause = unknown("joint", joint, joints)
                raise ForlacError(f"{path}: events[{index}].joints: {cause}")
    return events


def draw_levels(
    ranges: Mapping[str, tuple[float, float]], joints: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """For a training episode. Each kind is absent, shared by all joints, or drawn for each joint.

    A fault that is on or off is on with the drawn amount as its chance.
    """
    levels = {}
    for kind, (low, high) in ranges.items():
        fault = FAULTS[kind]
        amounts = rng.uniform(low, high, joints)
        if fault.amount is SWITCH:
            amounts[:] = rng.random(joints) < amounts
        choices = [NOMINAL[kind], NOMINAL[kind], amounts[0], amounts]
        amounts[:] = choices[rng.integers(len(choices))]
        levels[kind] = amounts if fault.per_joint else np.full(joints, amounts[0])
    return levels


def check_fault_ranges(ranges: Mapping[str, tuple[float, float]]) -> None:
    """A profile cannot check these itself: only the simulator knows the kinds."""
    for kind, bounds in ranges.items():
        if kind not in FAULTS:
            raise ForlacError(f"task.disturbances.faults: {unknown('kind', kind, FAULTS)}")
        if min(bounds) < 0 and not FAULTS[kind].amount.signed:
            raise ForlacError(f"task.disturbances.faults.{kind}: should not be negative")


def draw_faults(
    ranges: Mapping[str, tuple[float, float]], joints: Sequence[str], rng: np.random.Generator
) -> list[Event]:
    """`draw_levels` as events at time zero."""
    events = []
    for kind, amounts in draw_levels(ranges, len(joints), rng).items():
        if FAULTS[kind].per_joint:
            events += [Event.of(kind, x, joints=[j]) for j, x in zip(joints, amounts, strict=True)]
        else:
            events.append(Event.of(kind, amounts[0]))
    return events


class _Ramps(NamedTuple):
    """Of one kind. Each field has shape (joints,)."""

    first: np.ndarray
    last: np.ndarray
    start: np.ndarray  # s
    end: np.ndarray


class Timeline:
    """The amount of each kind over time. A new event takes over from a ramp where it stands."""

    def __init__(self, joints: Sequence[str], events: Iterable[Event] = ()) -> None:
        self._joints = list(joints)
        self._ramps: dict[str, _Ramps] = {}
        self._waiting = sorted(events, key=lambda event: event.at)
        self._moving: set[str] = set()
        self.started: list[Event] = []  # for the owner to report and clear
        self.due = 0.0  # s: nothing changes before this

    def add(self, event: Event) -> None:
        bisect.insort(self._waiting, event, key=lambda event: event.at)
        self.due = min(self.due, event.at)

    def advance(self, time: float) -> dict[str, np.ndarray]:
        """The amounts at `time`, each of shape (joints,), of the kinds that are changing."""
        while self._waiting and self._waiting[0].at <= time:
            event = self._waiting.pop(0)
            chosen = [self._joints.index(name) for name in event.joints or self._joints]
            at_rest = np.outer([1, 1, 0, 0], np.full(len(self._joints), float(NOMINAL[event.kind])))
            ramps = self._ramps.setdefault(event.kind, _Ramps(*at_rest))
            ramps.first[chosen] = self._amount(event.kind, event.at)[chosen]
            ramps.last[chosen] = event.amount
            ramps.start[chosen], ramps.end[chosen] = event.at, event.at + event.over
            self._moving.add(event.kind)
            self.started.append(event)
        changes = {kind: self._amount(kind, time) for kind in sorted(self._moving)}
        self._moving = {kind for kind in self._moving if self._ramps[kind].end.max() > time}
        self.due = time if self._moving else self._waiting[0].at if self._waiting else math.inf
        return changes

    def _amount(self, kind: str, time: float) -> np.ndarray:
        first, last, start, end = self._ramps[kind]
        left = np.clip((end - time) / np.maximum(end - start, 1e-12), 0, 1)
        return np.asarray(last + left * (first - last))
