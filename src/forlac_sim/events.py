"""Events: changes to the simulated robot, as steps or ramps."""

import bisect
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from forlac_core.errors import ForlacError, unknown
from forlac_core.files import NonNegative, Schema, read_yaml, validate
from forlac_core.resources import find_config

MAX_EVENTS = 2_000
Kind = Literal["damping", "stiffness", "motor", "dry_friction", "ground_friction", "payload"]
# The key that holds each kind's amount. A scale is 1 on the nominal robot, the others 0.
AMOUNT: dict[Kind, str] = {
    "damping": "scale",
    "stiffness": "scale",
    "motor": "scale",
    "dry_friction": "torque",
    "ground_friction": "scale",
    "payload": "mass",
}
NOMINAL = {kind: float(key == "scale") for kind, key in AMOUNT.items()}
WHOLE_BODY = ("ground_friction", "payload")


class Event(Schema):
    at: NonNegative  # s
    kind: Kind
    scale: NonNegative | None = None  # of the nominal robot, not of the event before
    torque: NonNegative | None = None  # N·m
    mass: NonNegative | None = None  # kg
    joints: tuple[str, ...] | None = None  # None is all of them
    over: NonNegative = 0.0  # s

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        given = {key for key in AMOUNT.values() if getattr(self, key) is not None}
        if given != {AMOUNT[self.kind]}:
            raise ValueError(f"a {self.kind} event takes `{AMOUNT[self.kind]}` as its amount")
        if self.kind in WHOLE_BODY and self.joints is not None:
            raise ValueError(f"a {self.kind} event takes no `joints`")
        if self.joints == ():
            raise ValueError("`joints` is empty; leave it out to change every joint")
        return self

    @classmethod
    def of(
        cls,
        kind: Kind,
        amount: float,
        at: float = 0.0,
        joints: Sequence[str] | None = None,
        over: float = 0.0,
    ) -> Self:
        fields = {"at": at, "kind": kind, AMOUNT[kind]: amount, "joints": joints, "over": over}
        return cls.model_validate(fields)

    @property
    def amount(self) -> float:
        return float(getattr(self, AMOUNT[self.kind]))

    def __str__(self) -> str:
        amount = {"scale": "×{:g}", "torque": "{:g} N·m", "mass": "{:g} kg"}[AMOUNT[self.kind]]
        where = f" on {', '.join(self.joints)}" if self.joints else ""
        ramp = f" over {self.over:g} s" if self.over else ""
        return f"{self.kind.replace('_', ' ')} {amount.format(self.amount)}{where}{ramp}"


class _EventsFile(Schema):
    events: Annotated[list[Event], Field(max_length=MAX_EVENTS)] | None = None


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


class Timeline:
    """The amount of each kind over time. A new event takes over from a ramp where it stands."""

    def __init__(self, joints: Sequence[str], events: Iterable[Event] = ()) -> None:
        self._joints = list(joints)
        # Rows: value at the start, value at the end, start time, end time. One column a joint.
        self._ramps = {kind: np.zeros((4, len(joints))) for kind in AMOUNT}
        for kind, ramp in self._ramps.items():
            ramp[:2] = NOMINAL[kind]
        self._waiting = sorted(events, key=lambda event: event.at)
        self._moving: set[Kind] = set()
        self.started: list[Event] = []  # for the owner to report and clear
        self.due = 0.0  # s: nothing changes before this

    def add(self, event: Event) -> None:
        bisect.insort(self._waiting, event, key=lambda event: event.at)
        self.due = min(self.due, event.at)

    def advance(self, time: float) -> dict[Kind, np.ndarray]:
        """The amounts at `time`, each of shape (joints,), of the kinds that are changing."""
        while self._waiting and self._waiting[0].at <= time:
            event = self._waiting.pop(0)
            chosen = [self._joints.index(name) for name in event.joints or self._joints]
            ramp = self._ramps[event.kind]
            ramp[0, chosen] = self._amount(event.kind, event.at)[chosen]
            ramp[1:, chosen] = [[event.amount], [event.at], [event.at + event.over]]
            self._moving.add(event.kind)
            self.started.append(event)
        changes = {kind: self._amount(kind, time) for kind in self._moving}
        self._moving = {kind for kind in self._moving if self._ramps[kind][3].max() > time}
        self.due = time if self._moving else self._waiting[0].at if self._waiting else math.inf
        return changes

    def _amount(self, kind: Kind, time: float) -> np.ndarray:
        first, last, start, end = self._ramps[kind]
        left = np.clip((end - time) / np.maximum(end - start, 1e-12), 0, 1)
        return np.asarray(last + left * (first - last))
