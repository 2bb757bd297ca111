"""The safety state machine. Every sample passes here on its way to the controller."""

import enum

import numpy as np
from numba import njit

from forlac_core.arrays import Array
from forlac_core.observation import Torso
from forlac_core.profile import Profile
from forlac_mrac.controller import Controller
from forlac_mrac.reference_models import ReferenceModels

MAX_REFERENCE = 1e3  # rad; a larger one is taken for a bad message
_LEAST_STEP = 0.004  # s
_NO_STATES, _NO_REFERENCES = "the joint states are stale", "the joint references are stale"
_GOOD, _BAD, _OUT_OF_RANGE = -1, -2, 0  # from `_OUT_OF_RANGE` up: the joint's index


class State(enum.IntEnum):
    DISARMED = 0  # zero torque
    RAMPING = 1
    ACTIVE = 2
    DAMPING = 3  # a fault: the joints are damped
    LIMP = 4  # a fault: the states are stale, so zero torque
    STOPPED = 5  # the emergency stop: zero torque


@njit(cache=True)
def _screen(
    position: Array, velocity: Array, elapsed: float, max_velocity: float, memory: Array
) -> int:
    """Judge a sample. `memory` has rows θ, θ̇ of the last good sample, θ, θ̇ of the last one,
    and the lowest and highest safe θ.

    A jump is bad once. If the next sample agrees with it, the joint really is there.
    """
    n, agrees = len(position), False
    for row in (0, 2):
        near = True
        for j in range(n):
            near &= abs(velocity[j]) <= max_velocity  # NaN fails every comparison
            near &= abs(position[j] - memory[row, j]) <= 0.05 + 0.5 * max_velocity * elapsed
            near &= abs(velocity[j] - memory[row + 1, j]) <= max_velocity * (0.2 + 30 * elapsed)
        agrees |= near
    memory[2], memory[3] = position, velocity
    if not agrees:
        return _BAD
    memory[0], memory[1] = position, velocity
    for j in range(n):
        if not memory[4, j] <= position[j] <= memory[5, j]:
            return _OUT_OF_RANGE + j
    return _GOOD


class Supervisor:
    """Times are in ns on the samples' clock. See docs/hardware.md for the transitions."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        profile = controller.profile
        self._safety, self._limit = profile.safety, profile.column("effort")
        self._zero = np.zeros(len(self._limit))
        self._effort = self._zero
        self._memory = np.full((6, len(self._limit)), np.nan)
        self._memory[4:] = (
            profile.column("range") + np.array([-1, 1]) * self._safety.range_margin
        ).T
        self._values = controller.settings
        self._wants_arming = controller.settings["start_enabled"]
        self._now = self._armed_at = 0
        self.sampled_at: int | None = None  # of the last good sample
        self._referenced_at: int | None = None
        self._fallen = 0  # odometry samples in a row
        self._verdict = _GOOD
        self.skipped = 0  # bad samples and references so far
        self.state, self.reason = State.DISARMED, "not enabled yet"

    @property
    def armed(self) -> bool:
        return self.state in (State.RAMPING, State.ACTIVE)

    def take_reference(self, reference: Array) -> None:
        if np.abs(reference).max() < MAX_REFERENCE:
            self.controller.reference, self._referenced_at = reference, self._now
        else:
            self.skipped += 1

    def take_torso(self, torso: Torso) -> None:
        if torso.valid:
            self._fallen = self._fallen + 1 if self._safety.fallen(torso) else 0

    def enable(self) -> str | None:
        """Ramp in, or return why that is not safe."""
        if self.state is State.STOPPED:
            return "the emergency stop is latched; release it first"
        if self.sampled_at is None:
            return "no usable joint states are arriving"
        obstacle = self._fault()
        if not obstacle and not self.armed:
            self._armed_at = self._now
            self._enter(State.RAMPING, "enabled")
        return obstacle

    def resume(self) -> None:
        """Ramp in again, if it was only stale inputs that stopped the robot."""
        if self.reason in (_NO_STATES, _NO_REFERENCES):
            self.enable()

    def disable(self) -> None:
        if self.state is not State.STOPPED:
            self._enter(State.DISARMED, "disabled")

    def emergency_stop(self, latch: bool) -> None:
        if latch:
            self._enter(State.STOPPED, "emergency stop")
        elif self.state is State.STOPPED:
            self._enter(State.DISARMED, "emergency stop released")

    def lose_states(self) -> None:
        """No good sample has come for too long."""
        self.sampled_at = None
        if self.armed or self.state is State.DAMPING:
            self._enter(State.LIMP, _NO_STATES)

    def tick(self, time_ns: int, position: Array, velocity: Array) -> Array:
        """The efforts [N·m] that answer a sample: finite, and within the limits."""
        # Samples timed by their arrival can come in bursts, closer together than they were taken.
        elapsed, self._now = max((time_ns - self._now) / 1e9, _LEAST_STEP), time_ns
        verdict = _screen(position, velocity, elapsed, self._safety.max_velocity, self._memory)
        if verdict == _BAD:
            self.skipped += self.sampled_at is not None
            self.controller.interrupt()
            if self._stale(self.sampled_at):
                self.lose_states()
            return self._effort
        self._verdict, self.sampled_at = verdict, time_ns

        if self._wants_arming:
            self.enable()
        if self.state is State.ACTIVE or self.state is State.RAMPING:
            if fault := self._fault():
                self._enter(State.DAMPING, fault)
            else:
                self._effort = self.controller.tick(time_ns, position, velocity, self._strength())
        if self.state is State.DAMPING:
            self._effort = self._limit * np.clip(-self._safety.damping * velocity, -1, 1)
        return self._effort

    def _strength(self) -> float:
        if self.state is State.RAMPING:
            strength: float = (self._now - self._armed_at) / 1e9 / self._values["safety.ramp"]
            if strength < 1:
                return strength
            self.state = State.ACTIVE
        return 1.0

    def _stale(self, time_ns: int | None) -> bool:
        return time_ns is None or self._now - time_ns > 1e9 * self._values["safety.timeout"]

    def _fault(self) -> str | None:
        if self._fallen > 1:
            return "the robot has fallen"
        if self._verdict != _GOOD:
            return f"{self.controller.profile.names[self._verdict]} is well past its range"
        if self._stale(self._referenced_at):
            return _NO_REFERENCES
        return None

    def _enter(self, state: State, reason: str) -> None:
        self.state, self.reason = state, reason
        self._effort, self._wants_arming = self._zero, False
        self.controller.interrupt()


def warm_up(profile: Profile, models: ReferenceModels | None) -> None:
    """Run every compiled function once, on a spare controller, so that no real tick waits."""
    settings = {
        "start_enabled": True,
        "safety.ramp": 0.01,
        "law": "gradient" if models else "fixed",
    }
    spare = Supervisor(Controller(profile, models, settings))
    middle = profile.column("range").mean(1)
    for tick in range(int(0.04 / profile.period) + 6):
        spare.take_reference(middle)
        spare.tick(round(tick * profile.period * 1e9), middle, 0 * middle)
