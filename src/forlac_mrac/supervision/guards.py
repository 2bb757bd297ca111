"""What the supervisor knows of its inputs, and each reason that it can have not to drive."""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.signals.clock import SampleClock
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.checks.inputs import JointStates, References
from forlac_mrac.checks.shaking import Shaking
from forlac_mrac.checks.timing import Punctuality
from forlac_mrac.checks.torso import TorsoInput
from forlac_mrac.controller import Controller

LEEWAY = 0.1  # of `safety.timeout`: so much earlier it goes limp, for the zero to arrive in time


class Guards:
    """A guard returns its reason, or None. Times are in ns on the samples' clock."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        profile = controller.profile
        self.states = JointStates(profile)
        self.references = References(controller.encoders.joints["position"])
        self.torsos: dict[str, TorsoInput] = {
            topic: TorsoInput(topic, profile, self._joints_swing) for topic in profile.sensors
        }
        self.driver_fault = ""  # the driver's reason to keep the motors from being driven
        self.punctuality, self._clock = Punctuality(), SampleClock()
        self._arrival = -math.inf  # of the last news, on the steady clock
        self._shaking = Shaking(profile)
        self._effort: Array = np.zeros(len(profile.joints))  # N·m, of the last answer
        self.now = self._jumps = 0
        self._guards_at = 0  # before this time no guard can trip, unless a joint state is amiss
        self._review_inputs()

    def take_torso(self, torso: Torso) -> None:
        self.controller.take_torso(torso)
        if self.torsos["odom"].take(torso, self.now):
            self._guards_at = 0

    def take_imu(self, imu: Imu) -> None:
        self.controller.take_torso(imu)
        if self.torsos["imu"].take(imu, self.now):
            self._guards_at = 0

    @property
    def deadline(self) -> float:
        """The arrival by which a joint state must bring news, or else the driver is silent."""
        return self._arrival + self._states_timeout

    # The guards.

    def states_stale(self) -> str | None:
        return self.states.stale(self.now, self._states_timeout)

    def driver_objects(self) -> str | None:
        return f"the driver refuses: {self.driver_fault}" if self.driver_fault else None

    def joints_unsafe(self) -> str | None:
        encoders = self.controller.encoders
        if encoders.contradiction:
            for j, name in enumerate(self.controller.profile.names):
                if encoders.dangerous(j):
                    return f"{name}: {encoders.problem(j)}"
        if self._slow_rate:
            return f"the joint states come at only {self._slow_rate:.0f} Hz"
        return self.states.screen.danger

    def torso_unsafe(self) -> str | None:
        for torso in self.torsos.values():
            # A source of references may need no torso. Once that has spoken, it must go on.
            if torso.heard and (reason := torso.stale(self.now, self._timeout) or torso.problem):
                return reason
        return None

    def torso_low(self) -> str | None:
        """A fall, unless the robot is meant to be lying."""
        return self.torsos["odom"].lowness if "odom" in self.torsos else None

    def references_stale(self) -> str | None:
        return self.references.stale(self.now, self._timeout)

    def shakes(self) -> str | None:
        return self._shaking.find(self.now, self._effort, self.controller.most_torque)

    def _set_clock(self, stamp_ns: int, arrival: int, waited: float) -> None:
        """By a driver's sample, which came `waited` s after the last."""
        before, self.now = self.now, self._clock.advance(stamp_ns, arrival)
        self._arrival = arrival
        if waited < 1 and not self.punctuality.on_time((self.now - before) / 1e9, waited):
            self.controller.interrupt()

    def _forget_inputs(self) -> None:
        self.states.reset()
        for torso in self.torsos.values():
            torso.reset()

    def _review_inputs(self) -> int:
        """Look at what changes slowly. Return the earliest time at which an input can be stale."""
        states = self.states
        self._timeout = round(1e9 * self.controller.settings["safety.timeout"])
        self._states_timeout = round((1 - LEEWAY) * self._timeout)
        if self.controller.servo:  # its damping too must arrive in time
            self._timeout = self._states_timeout
        self._slow_rate = states.rate.below(states.least_rate)
        if self._jumps != self.controller.encoders.jumps:
            self._jumps = self.controller.encoders.jumps
            for torso in self.torsos.values():
                torso.forget_motion()
        earliest = states.bus_frozen_at + self._states_timeout
        for source in self.references, *self.torsos.values():
            if source.news_at is not None:
                earliest = min(earliest, source.news_at + self._timeout)
        return earliest

    def _joints_swing(self) -> bool:
        return not self.states.flaw and self.controller.encoders.swinging()
