"""The safety state machine. Every sample passes here on its way to the controller.

`TABLE` is all of it: for each state, where the torque comes from and which guards lead out of it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_mrac.controller import FADE, Controller
from forlac_mrac.supervision.guards import Guards
from forlac_mrac.supervision.postures import Postures
from forlac_mrac.supervision.states import FOLLOWING, POSTURES, State
from forlac_mrac.supervision.strain import Strain

__all__ = ["TABLE", "State", "Supervisor"]

_REVIEW_NS = 20_000_000  # between looks at what changes slowly
_TO_STANDING = State.HALTING, State.RISING, State.STANDING
Request = Callable[[], str | None]


class Supervisor(Guards):
    """Times are in ns: on the samples' clock, or for an `arrival` on the steady one.

    Feed it with `tick` where the robot waits for each answer. On the wall clock use `receive`, and
    call `watch` often.
    """

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        profile = controller.profile
        self.strain, self.postures = Strain(controller), Postures(profile)
        self._limit, self._damping = profile.column("effort"), profile.safety.damping
        self._zero = self._position = np.zeros(len(self._limit))
        self._sampled_at = self._entered_at = self._review_at = self._expiry = 0
        self.state, self.reason = State.DISARMED, "not enabled yet"
        self.armed = False  # whether the references drive the joints
        self.driving = False  # whether they or a posture do
        self._handing_over = False  # whether the ramp is from standing, and not from zero torque
        self._enter(self.state, self.reason)
        # What to do once the robot stands, or at the start as soon as it can be done.
        arms = controller.settings["start_enabled"]
        self._pending: Request | None = self.enable if arms else None

    # Inputs.

    def take_reference(self, reference: Array, stamp_ns: int = 0) -> None:
        if self.references.take(reference, stamp_ns, self.now) and self.state not in POSTURES:
            self.controller.reference = reference

    def tick(self, time_ns: int, position: Array, velocity: Array) -> Array:
        """The efforts [N·m] that answer a sample: finite, and within the limits."""
        self.now = time_ns
        if self.states.passes(position, velocity, (time_ns - self._sampled_at) / 1e9, self._push):
            return self._answer(position, velocity)
        return self._hold()

    def receive(self, stamp_ns: int, arrival: int, position: Array, velocity: Array) -> Array:
        """As `tick`, for a driver's sample. One that carries no news sets no clock."""
        self.watch(arrival)
        waited = (arrival - self._arrival) / 1e9
        if not self.states.passes(position, velocity, min(waited, 1.0), self._push):
            return self._repeat()
        self._set_clock(stamp_ns, arrival, waited)
        return self._answer(position, velocity)

    def watch(self, arrival: int) -> bool:
        """The watchdog for a driver that falls silent. Return whether it has."""
        silent = arrival >= self.deadline
        if silent:
            self.states.news_at = None
            self.states.rate.clear()
            self._hold()
        return silent

    # Requests. Each returns why it is refused, or None.

    def enable(self) -> str | None:
        if self._must_rise():
            refusal = self.obstacle(State.RISING) or self.references_stale()
            return refusal or self.stand(then=self.enable)
        if obstacle := self.obstacle(State.ACTIVE):
            return obstacle
        if self.state is State.HALTING:
            self._enter(State.ACTIVE, "enabled")
        elif not self.armed:
            self._handing_over = self.state is State.STANDING
            self.controller.resume()
            self._enter(State.RAMPING, "enabled")
        return None

    def stand(self, then: Request | None = None) -> str | None:
        if refusal := self.postures.cannot_stand(self.state) or self.obstacle(State.RISING):
            return refusal
        if self.state not in _TO_STANDING:
            self.postures.rise(self.now, self.state, self._position)
            self._enter(State.HALTING if self.state is State.ACTIVE else State.RISING, "to stand")
        self._pending = then
        return None

    def lie_down(self) -> str | None:
        if refusal := self.postures.cannot_lie() or self.obstacle(State.LOWERING):
            return refusal
        if self.state in (State.ACTIVE, State.HALTING):
            return self.stand(then=self.lie_down)
        if self.state is not State.LOWERING:
            self.postures.lower(self.now, self.state, self._position)
            self._enter(State.LOWERING, "to lie down")
        return None

    def disable(self) -> None:
        if self.state is not State.STOPPED:
            self._enter(State.DISARMED, "disabled")

    def stop(self) -> None:
        self._enter(State.STOPPED, "emergency stop")

    def release(self) -> str | None:
        if self.state is not State.STOPPED:
            return (
                "false releases the emergency stop, and it is not latched. Nothing was stopped: "
                "to stop, send true or call `stop`"
            )
        self._enter(State.DISARMED, "emergency stop released")
        return None

    def forget(self) -> None:
        self.controller.forget()
        self.strain.reset()
        self._forget_inputs()

    def obstacle(self, state: State) -> str | None:
        """Why that state cannot be entered now."""
        if self.state is State.STOPPED:
            return "the emergency stop is latched; release it first"
        return next(filter(None, (guard(self) for guard, _ in TABLE[state].faults)), None)

    # The ends of the states that pass.

    def ramped_in(self) -> str | None:
        return self.reason if self._progress() >= 1 else None

    def collapsed(self) -> str | None:
        return self.postures.astray(self.now, self._position)

    def halted(self) -> str | None:
        return self.reason if self.postures.begun(self.now) else None

    def risen(self) -> str | None:
        return "on its feet" if self.postures.arrived(self.now) else None

    def lain_down(self) -> str | None:
        return "lying down" if self.postures.strength(self.now) <= 0 else None

    # Sources of torque.

    def no_torque(self, position: Array, velocity: Array) -> Array:
        self.controller.idle(self.now, position, velocity)
        return self._zero

    def damp(self, position: Array, velocity: Array) -> Array:
        controller = self.controller
        controller.idle(self.now, position, velocity)
        wanted = -self._damping * controller.encoders.prompt_velocity * controller.encoders.believed
        return self._limit * np.clip(wanted, -controller.most_torque, controller.most_torque)

    def ramp_in(self, position: Array, velocity: Array) -> Array:
        if self._handing_over:
            standing, wanted = self.postures.standing, self.references.latest
            self.controller.reference = standing + self._progress() * (wanted - standing)
        return self.controller.tick(self.now, position, velocity, self._strength())

    def follow(self, position: Array, velocity: Array) -> Array:
        return self.controller.tick(self.now, position, velocity)

    def pose(self, position: Array, velocity: Array) -> Array:
        self.controller.reference = self.postures.reference(self.now)
        return self.controller.tick(self.now, position, velocity, self._strength())

    def _answer(self, position: Array, velocity: Array) -> Array:
        self._sampled_at = now = self.now
        self._position = position
        self.states.accept(now)
        # While the references drive and nothing is amiss, a guard can only trip with time.
        amiss = self.states.screen.danger or self.controller.encoders.contradiction
        if amiss or self.driver_fault or now >= self._guards_at:
            self._apply_guards()
        self._effort = self._row.torque(self, position, velocity)
        return self._effort

    def _apply_guards(self) -> None:
        if self.now >= self._review_at:
            self._review_at = self.now + _REVIEW_NS
            self._expiry = self._review_inputs()
            if self.driving:
                self.strain.update(_REVIEW_NS / 1e9)
        if self._pending and self.state is State.DISARMED:
            self._pending()
        elif self._pending and self.state is State.STANDING and (refusal := self._pending()):
            self._pending, self.reason = None, f"it goes no further: {refusal}"
        for guard, state in self._row.faults + self._row.ends:
            if reason := guard(self):
                self._enter(state, reason)
                break
        if self.state is State.ACTIVE:
            self._guards_at = min(self._review_at, self._expiry)

    def _hold(self) -> Array:
        """With no news the last command stays, until the states are stale."""
        if _LOSING_STATES in self._row.faults and (reason := self.states_stale()):
            self._enter(State.LIMP, reason)
        return self._repeat()

    def _repeat(self) -> Array:
        self._effort = self.controller.within_bound(self._effort)
        return self._effort

    def _must_rise(self) -> bool:
        if not self.controller.profile.postures or self.armed or self.state is State.STANDING:
            return False
        # A robot that is at rest in its pose with no torque is being held.
        held = self.state is State.DISARMED and not self._joints_swing()
        return not (held and self.postures.is_standing(self._position))

    def _push(self) -> Array:
        """What the inner gains last asked of the joints, as shares of their limits."""
        return np.asarray(self.controller.commands["inner"] * self._strength())

    def _progress(self) -> float:
        """Of the ramp."""
        ramp = FADE if self._handing_over else self.controller.settings["safety.ramp"]
        return float((self.now - self._entered_at) / 1e9 / ramp)

    def _strength(self) -> float:
        if self.state is State.RAMPING and not self._handing_over:
            return min(self._progress(), 1.0)
        return self.postures.strength(self.now) if self.state is State.LOWERING else 1.0

    def _enter(self, state: State, reason: str) -> None:
        if state is State.LIMP and self.state is State.DAMPING:
            reason = f"{reason}; before that, {self.reason}"
        was_driving, controller = self.driving, self.controller
        self.armed, self.driving = state in FOLLOWING, state in FOLLOWING | POSTURES
        if (state in POSTURES) != (self.state in POSTURES):
            gains = self.postures.gains if state in POSTURES else None
            controller.override_gains(gains, fade=was_driving and self.driving)
        self.state, self.reason, self._row = state, reason, TABLE[state]
        self._entered_at, self._guards_at = self.now, 0
        if state not in POSTURES:
            controller.reference = self.references.latest
        if state not in _TO_STANDING:
            self._pending = None
        if not (was_driving and self.driving):
            self._effort, controller.commands["inner"] = self._zero, 0.0
            controller.damp_servos()
            controller.interrupt()
            self.strain.reset()


Exit = tuple[Callable[[Supervisor], str | None], State]


class Row(NamedTuple):
    """The first exit whose guard gives a reason is taken."""

    torque: Callable[[Supervisor, Array, Array], Array]
    faults: tuple[Exit, ...] = ()  # these also bar the way in
    ends: tuple[Exit, ...] = ()


_LOSING_STATES = (Supervisor.states_stale, State.LIMP)
_OF_ROBOT = (
    _LOSING_STATES,
    (Supervisor.driver_objects, State.DAMPING),
    (Supervisor.joints_unsafe, State.DAMPING),
    (Supervisor.torso_unsafe, State.DAMPING),
)
_OF_GAIT = (
    *_OF_ROBOT,
    (Supervisor.torso_low, State.DAMPING),
    (Supervisor.references_stale, State.DAMPING),
)
_SHAKES = (Supervisor.shakes, State.DAMPING)
_FAILS = (_SHAKES, (Supervisor.collapsed, State.DAMPING))
TABLE = {
    State.DISARMED: Row(Supervisor.no_torque),
    State.RAMPING: Row(Supervisor.ramp_in, _OF_GAIT, ((Supervisor.ramped_in, State.ACTIVE),)),
    State.ACTIVE: Row(Supervisor.follow, _OF_GAIT),
    State.DAMPING: Row(Supervisor.damp, (_LOSING_STATES,), ((Supervisor.shakes, State.LIMP),)),
    State.LIMP: Row(Supervisor.no_torque),
    State.STOPPED: Row(Supervisor.no_torque),
    State.RISING: Row(Supervisor.pose, _OF_ROBOT, (*_FAILS, (Supervisor.risen, State.STANDING))),
    State.STANDING: Row(Supervisor.pose, _OF_ROBOT, _FAILS),
    State.LOWERING: Row(
        Supervisor.pose, _OF_ROBOT, (_SHAKES, (Supervisor.lain_down, State.DISARMED))
    ),
    State.HALTING: Row(Supervisor.follow, _OF_GAIT, ((Supervisor.halted, State.RISING),)),
}
