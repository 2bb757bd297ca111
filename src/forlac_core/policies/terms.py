"""Observation terms: what a policy can see. See docs/descriptions.md.

To add one, write a function of the `Moment` and give it a line in `QUANTITIES`. A term with
options of its own also gets a subclass of `Term`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer

from forlac_core.arrays import Array
from forlac_core.errors import unknown
from forlac_core.files import NonNegative, Number, Positive, Schema
from forlac_core.policies.amounts import Amounts, Clip
from forlac_core.signals.torso import Torso

MAX_FRAMES = 1000
Index = Annotated[int, Field(ge=0, lt=MAX_FRAMES, strict=True)]


def _checked_frames(given: Any) -> Any:
    listed = isinstance(given, list | tuple)
    numbers, least = (given, 0) if listed else ([given], 1)
    if not 0 < len(numbers) <= MAX_FRAMES or not all(
        type(number) is int and least <= number <= MAX_FRAMES for number in numbers
    ):
        raise ValueError(
            f"should be a number of frames from 1 to {MAX_FRAMES}, or a list of their ages"
        )
    return given


# How many frames, or the age of each in steps, where 0 is the newest.
Frames = Annotated[int | tuple[int, ...], BeforeValidator(_checked_frames)]


class Moment(NamedTuple):
    """All that terms are made from. For many robots, each array has a leading axis."""

    torso: Torso
    position: Array  # rad, (…, joints) in the profile's order
    velocity: Array  # rad/s
    command: Array  # (…, 3): forward and sideways in m/s, turning in rad/s
    action: Array  # the last one, after `action.clip`: (…, driven joints)
    raw_action: Array  # the same, as the network gave it
    time: Array  # s since the policy was reset, (…,)
    strength: Array  # the share of each motor that the controller estimates is left: (…, joints)


class Term(Schema):
    """An entry is clip((value − offset)·scale), or with `clip_first` clip(value − offset)·scale."""

    term: str
    pick: Annotated[tuple[Index, ...], Field(min_length=1)] | None = None  # these entries only
    offset: Amounts | None = None
    scale: Amounts = (1.0,)
    clip: Clip | None = None
    clip_first: bool = False
    history: Frames | None = None  # in place of the description's `history.frames`


class JointTerm(Term):
    joints: Annotated[tuple[str, ...], Field(min_length=1)] | None = None  # default: the driven


class BaseVelocity(Term):
    at: tuple[Number, Number, Number] | None = None  # m: the point, in the torso's frame


class Constant(Term):
    values: Annotated[Amounts, PlainSerializer(list), Field(min_length=1)]


class GaitPhase(Term):
    """A clock for each leg: φ = time/period + offset, in cycles."""

    period: Positive  # s
    offsets: Annotated[tuple[Number, ...], Field(min_length=1)] = (0.0,)  # cycles, for each leg
    start: Number = 0.0  # s on the clock at the first step
    waves: Annotated[tuple[Literal["sin", "cos", "phase"], ...], Field(min_length=1)] = (
        "sin",
        "cos",
    )
    order: Literal["by_wave", "by_leg"] = "by_wave"
    still_below: NonNegative = 0.0  # the robot stands while the command's norm is below this
    still_phase: Number | None = None  # φ of every leg while it stands; by default all is zero


_WAVES: dict[str, Callable[[Array], Array]] = {
    "sin": lambda phase: np.sin(math.tau * phase),
    "cos": lambda phase: np.cos(math.tau * phase),
    "phase": lambda phase: phase,
}


def _gait_phase(now: Moment, term: GaitPhase) -> Array:
    phase = np.add.outer((now.time + term.start) / term.period, term.offsets) % 1.0
    still = None
    if term.still_below:
        still = np.square(now.command).sum(-1, keepdims=True) < term.still_below**2
        phase = np.where(still, term.still_phase or 0.0, phase)
    waves = [_WAVES[name](phase) for name in term.waves]
    if term.order == "by_leg":
        values = np.stack(waves, -1).reshape(*phase.shape[:-1], -1)
    else:
        values = np.concatenate(waves, -1)
    return values if still is None or term.still_phase is not None else np.where(still, 0.0, values)


def _entries(*values: float) -> Array:
    return np.array(values).T


def _base_velocity(now: Moment, term: BaseVelocity) -> Array:
    (vx, vy, vz), (wx, wy, wz) = now.torso.linear_velocity, now.torso.angular_velocity
    if term.at is None:
        return _entries(vx, vy, vz)
    x, y, z = term.at
    return _entries(vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x)


def _constant(now: Moment, term: Constant) -> Array:
    return np.full((*np.shape(now.time), len(term.values)), term.values)


# `attitude` comes from `imu` or `odom`; `memory` is the policy's own, and is reset on arming.
Source = Literal["joints", "attitude", "odom", "command", "estimate", "memory", "nothing"]


class Quantity(NamedTuple):
    source: Source
    read: Callable[[Moment, Any], Array]  # given the term, returns shape (…, entries)
    options: type[Term] = Term


QUANTITIES = {
    "joint_position": Quantity("joints", lambda now, _: now.position, JointTerm),
    "joint_velocity": Quantity("joints", lambda now, _: now.velocity, JointTerm),
    "angular_velocity": Quantity("attitude", lambda now, _: _entries(*now.torso.angular_velocity)),
    "projected_gravity": Quantity("attitude", lambda now, _: -_entries(*now.torso.up)),
    "up": Quantity("attitude", lambda now, _: _entries(*now.torso.up)),
    "roll": Quantity("attitude", lambda now, _: _entries(now.torso.roll)),
    "pitch": Quantity("attitude", lambda now, _: _entries(now.torso.pitch)),
    "pitch_rate": Quantity("attitude", lambda now, _: _entries(now.torso.wy)),
    "linear_velocity": Quantity("odom", _base_velocity, BaseVelocity),
    "forward_speed": Quantity("odom", lambda now, _: _entries(now.torso.forward_speed)),
    "vertical_speed": Quantity("odom", lambda now, _: _entries(now.torso.vertical_speed)),
    "height": Quantity("odom", lambda now, _: _entries(now.torso.z)),
    "command": Quantity("command", lambda now, _: now.command),
    "strength": Quantity("estimate", lambda now, _: now.strength, JointTerm),
    "last_action": Quantity("memory", lambda now, _: now.action),
    "last_raw_action": Quantity("memory", lambda now, _: now.raw_action),
    "gait_phase": Quantity("memory", _gait_phase, GaitPhase),
    "constant": Quantity("nothing", _constant, Constant),
}


def _parse(given: Any) -> Any:
    if isinstance(given, Term):
        return given
    content = {"term": given} if isinstance(given, str) else given
    if not isinstance(content, dict) or not isinstance(content.get("term"), str):
        raise ValueError("should be a term's name, or {term: NAME, …}")
    if content["term"] not in QUANTITIES:
        raise ValueError(unknown("term", content["term"], QUANTITIES))
    return QUANTITIES[content["term"]].options.model_validate(content)


def _written(term: Term) -> str | dict[str, Any]:
    content = term.model_dump(mode="json", exclude_defaults=True)
    return content if len(content) > 1 else term.term


# As a file holds it: a name, or a mapping with `term` and its options.
AnyTerm = Annotated[Term, BeforeValidator(_parse), PlainSerializer(_written)]
