"""A policy's description: what it sees, and what its actions mean. See docs/descriptions.md."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError, unknown
from forlac_core.files import Number, Schema
from forlac_core.policies.amounts import Amounts, Clip, check_sizes, spread
from forlac_core.policies.terms import QUANTITIES, AnyTerm, Frames, JointTerm, Moment, Source, Term
from forlac_core.signals.torso import Torso

MAX_OBSERVATION = 100_000  # numbers


class Servos(Schema):
    """Joints under τ = clip(kp·(target − q) − kd·q̇, ±limit). Held joints aim at their pose."""

    joints: Annotated[tuple[str, ...], Field(min_length=1)]
    pose: Amounts  # rad
    kp: Amounts  # N·m/rad
    kd: Amounts  # N·m·s/rad
    limit: Amounts | None = None  # N·m; by default, and at most, the joint's `effort`
    k_target: Amounts | None = None  # N·m/rad, where τ = k_target·target − kp·q − kd·q̇

    @model_validator(mode="after")
    def _sized(self) -> Self:
        check_sizes(len(self.joints), "joints", **{k: v for k, v in self if k != "joints"})
        # With `k_target` the gains are free, and may cancel a joint's own spring or damper.
        if self.k_target is None and min(*self.kp, *self.kd) < 0:
            raise ValueError("kp and kd should not be negative")
        if self.limit and min(self.limit) <= 0:
            raise ValueError("limit: should be above zero")
        return self


class Action(Servos):
    """The driven joints, in the network's order: target = target_clip(offset + scale·clip(a))."""

    scale: Amounts  # rad
    offset: Amounts | None = None  # rad; by default the pose
    clip: Clip | None = None
    target_clip: Clip | None = None  # rad


class History(Schema):
    frames: Frames = 1
    first: Literal["oldest", "newest"] = "oldest"  # where `frames` is a number
    order: Literal["by_term", "by_time"] = "by_term"
    fill: Literal["first_frame", "zeros"] = "first_frame"  # the frames from before the reset

    def ages(self, term: Term) -> tuple[int, ...]:
        """Of the term's frames, in steps, in the order that the network wants them."""
        frames = term.history or self.frames
        if isinstance(frames, tuple):
            return frames
        return tuple(range(frames))[:: 1 if self.first == "newest" else -1]


class Commands(Schema):
    """The ranges that the policy was trained on, as [low, high]."""

    forward: tuple[Number, Number] = (0.0, 0.0)  # m/s
    sideways: tuple[Number, Number] = (0.0, 0.0)  # m/s, to the left
    turning: tuple[Number, Number] = (0.0, 0.0)  # rad/s, to the left
    default: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)  # while nobody steers

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low > high for low, high in self.ranges):
            raise ValueError("each range should be [low, high]")
        return self

    @property
    def ranges(self) -> Array:
        """Shape (3, 2)."""
        return np.array([self.forward, self.sideways, self.turning])

    def cut(self, command: Sequence[float] | Array) -> Array:
        """Into the ranges, widened to hold zero: nothing moves faster than it was told to."""
        low, high = self.ranges.T
        return np.clip(command, np.minimum(low, 0.0), np.maximum(high, 0.0))


class Description(Schema):
    period: Annotated[Number, Field(ge=1e-4, le=1)]  # s
    action: Action
    hold: Servos | None = None  # the joints that the policy does not drive
    observation: Annotated[tuple[AnyTerm, ...], Field(min_length=1, max_length=256)]
    history: History = History()
    command: Commands | None = None
    recurrent: dict[str, str] = {}  # each state input of the graph, and the output that feeds it

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if twice := [name for name in self.joints if self.joints.count(name) > 1]:
            raise ValueError(f"joints: {twice[0]} is listed twice")
        if self.uses("command") and not self.command:
            raise ValueError("command: the observation has one, so give its ranges")
        size = 0
        for index, term in enumerate(self.observation):
            try:
                entries = len(self.entries(term, self.joints))
                check_sizes(
                    entries, "entries", offset=term.offset, scale=term.scale, clip=term.clip
                )
            except ValueError as error:
                raise ValueError(f"observation[{index}] ({term.term}): {error}") from None
            size += entries * len(self.history.ages(term))
        if size > MAX_OBSERVATION:
            raise ValueError(f"observation: has over {MAX_OBSERVATION:,} numbers")
        return self

    @property
    def joints(self) -> tuple[str, ...]:
        """The driven ones, then the held."""
        return self.action.joints + (self.hold.joints if self.hold else ())

    def uses(self, source: Source) -> list[str]:
        """The terms that are made from this source."""
        return [t.term for t in self.observation if QUANTITIES[t.term].source == source]

    @property
    def has_memory(self) -> bool:
        ages = [max(self.history.ages(term)) for term in self.observation]
        return bool(self.recurrent or self.uses("memory") or max(ages))

    def column(self, field: str, names: Sequence[str]) -> Array:
        """A field of `Servos` for these joints; NaN where it is left out."""
        groups = [group for group in (self.action, self.hold) if group]
        values = np.concatenate([spread(getattr(g, field), len(g.joints)) for g in groups])
        return values[[self.joints.index(name) for name in names]]

    def width(self, term: Term) -> int:
        """Of the term's quantity, before entries are picked from it."""
        joints, actions = np.zeros(len(self.joints)), np.zeros(len(self.action.joints))
        now = Moment(Torso(), joints, joints, np.zeros(3), actions, actions, np.zeros(()), joints)
        return len(QUANTITIES[term.term].read(now, term))

    def entries(self, term: Term, names: Sequence[str]) -> list[int]:
        """Which entries of its quantity the term shows, for a robot with these joints."""
        entries = list(range(self.width(term)))
        if isinstance(term, JointTerm):
            for name in set(term.joints or ()) - set(names):
                raise ValueError(unknown("joint", name, names))
            entries = [names.index(name) for name in term.joints or self.action.joints]
        if term.pick and max(term.pick) >= len(entries):
            raise ValueError(f"pick: should be from 0 to {len(entries) - 1}")
        return [entries[index] for index in term.pick] if term.pick else entries

    def check_robot(self, robot: str, names: Sequence[str], sensors: Sequence[str]) -> None:
        """Refuse a robot whose joints or sensors do not serve this policy."""
        if strange := [name for name in self.joints if name not in names]:
            raise ForlacError(
                f"the policy has joints that profile {robot} lacks ({', '.join(strange)}): "
                + unknown("joint", strange[0], names)
            )
        if idle := [name for name in names if name not in self.joints]:
            raise ForlacError(
                f"the policy neither drives nor holds {', '.join(idle)} of profile {robot}; "
                "list them under `hold`, with a pose and gains"
            )
        if self.uses("odom") and "odom" not in sensors:
            raise ForlacError(
                f"the policy observes {', '.join(self.uses('odom'))}, which an IMU cannot give, "
                f"and profile {robot} has no `odom`. Use a policy that does without, or, if a "
                "state estimator publishes `odom`, give as the robot a file that holds "
                f"`{{base: {robot}, sensors: [imu, odom]}}`"
            )

    def written(self) -> dict[str, Any]:
        """As a file holds it, without the defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)
