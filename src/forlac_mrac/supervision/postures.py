"""Standing up and lying down: stiff joints that follow a smooth path from pose to pose."""

import math
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.policies.amounts import spread
from forlac_core.profile import Profile
from forlac_mrac.gains import INNER, POSITION, REFERENCE, VELOCITY, nominal_gains
from forlac_mrac.supervision.states import FOLLOWING, POSTURES, State

NEAR = 0.25  # rad: with every joint this near to its pose, the robot is standing
ASTRAY = 0.5  # rad: with one this far from it, the robot has failed to stand
SHORTEST = 300_000_000  # ns, of a move
HALT = 1_500_000_000  # ns for a policy to stop walking: stiff legs would trip the robot
CATCH = 500_000_000  # ns for it to come to rest on its feet after that
LET_GO = 500_000_000  # ns over which the torque fades once the robot lies


class _Move(NamedTuple):
    start: Array  # rad
    end: Array
    begins: int
    ends: int


class Postures:
    """Times are in ns. `gains` have the form of `forlac_mrac.gains`, and nothing adapts them."""

    def __init__(self, profile: Profile) -> None:
        self._profile, self.standing = profile, profile.column("pose")
        own = profile.policy.column("pose", profile.names) if profile.policy else self.standing
        self._upright = np.array([self.standing, own])  # a policy may have a pose of its own
        self.gains = nominal_gains(profile)
        if settings := profile.postures:
            inner, effort, self._speed = self.gains[INNER], profile.column("effort"), settings.speed
            inner[:, REFERENCE] = spread(settings.kp, len(effort)) / effort
            inner[:, POSITION] = -inner[:, REFERENCE]
            inner[:, VELOCITY] = -spread(settings.kd, len(effort)) / effort
        self._moves: list[_Move] = []

    def cannot_stand(self, state: State) -> str | None:
        if not self._profile.postures:
            return f"profile {self._profile.name} has no `postures`"
        if state in FOLLOWING and not self._profile.can_lie:
            return "this robot would fall without its policy. Hold it or hang it up, and disable it"
        return None

    def cannot_lie(self) -> str | None:
        if self._profile.can_lie:
            return None
        return f"profile {self._profile.name} gives its joints no `lying` pose"

    def is_standing(self, position: Array) -> bool:
        return bool(np.abs(position - self._upright).max(1).min() < NEAR)

    def rise(self, now: int, state: State, position: Array) -> None:
        """Plan the path from this state and these angles."""
        if state is State.ACTIVE:
            begins = now + HALT * bool(self._profile.policy and self._profile.policy.command)
            self._moves = [_Move(self.standing, self.standing, begins, begins + CATCH)]
            return
        self._begin(now, state, position)
        sprawls = state not in POSTURES | FOLLOWING and not self.is_standing(position)
        if sprawls and self._profile.can_lie:
            self._add(self._profile.column("lying"))  # its feet must be beneath it first
        self._add(self.standing)

    def lower(self, now: int, state: State, position: Array) -> None:
        self._begin(now, state, position)
        self._add(self._profile.column("lying"))

    def reference(self, now: int) -> Array:
        move = next((move for move in self._moves if now < move.ends), None)
        if not move:
            return self._moves[-1].end
        progress = (now - move.begins) / (move.ends - move.begins)
        return move.start + (move.end - move.start) * (1 - math.cos(math.pi * progress)) / 2

    def begun(self, now: int) -> bool:
        return now >= self._moves[0].begins

    def arrived(self, now: int) -> bool:
        return now >= self._moves[-1].ends

    def strength(self, now: int) -> float:
        """The share of the torque that is left, on the way down."""
        return min(1 - (now - self._moves[-1].ends) / LET_GO, 1.0)

    def astray(self, now: int, position: Array) -> str | None:
        errors = np.abs(position - self.standing)
        if errors[j := errors.argmax()] < ASTRAY or not self.arrived(now):
            return None
        name = self._profile.names[j]
        return f"the robot cannot stand: {name} is {errors[j]:.2f} rad from its pose"

    def _begin(self, now: int, state: State, position: Array) -> None:
        """From where the torque goes on as it is."""
        on_a_path = state in POSTURES and not (state is State.LOWERING and self.arrived(now))
        start = self.reference(now) if on_a_path else position.copy()
        self._moves = [_Move(start, start, now, now)]

    def _add(self, pose: Array) -> None:
        last = self._moves[-1]
        duration = max(round(1e9 * np.abs(pose - last.end).max() / self._speed), SHORTEST)
        self._moves.append(_Move(last.end, pose, last.ends, last.ends + duration))
