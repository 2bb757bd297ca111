"""Which commands reach the motors. Times are in s, on the steady clock."""

import math

from forlac_core.signals.motors import MotorCommand


class Interlock:
    """The motors hear nothing until a command drives them. From then on they are driven or damped.

    Whatever ends the driving is latched until the controller has stopped driving too. Otherwise a
    controller that wakes from a stall would pull a fallen robot back to where it stood.
    """

    def __init__(self, damping: MotorCommand, timeout: float) -> None:
        self.timeout = timeout
        self.engaged = self.driving = False
        self._damping = self._rest = damping
        self._hazard: str | None = "the driver is starting"
        self._latched: str | None = None
        self._heard_at = -math.inf

    @property
    def fault(self) -> str | None:
        """Why no command may drive the motors."""
        return self._latched or self._hazard

    def take(self, command: MotorCommand, now: float) -> MotorCommand | None:
        """Return what to send at once, if anything."""
        was_driving = self.driving
        self._check_silence(now)
        self._heard_at = now
        if not command.drives:
            self.driving, self._latched, self._rest = False, None, command
        elif fault := self.fault:
            self._trip(fault)
        else:
            self.engaged = self.driving = True
            return command
        return self._rest if was_driving else None

    def watch(self, now: float, hazard: str | None, contested: bool) -> MotorCommand | None:
        """Call every few ms, and send what it returns.

        While another process commands the motors, they are `contested`: damping would fight it.
        """
        was_driving, self._hazard = self.driving, hazard
        if self.driving and hazard:
            self._trip(hazard)
        self._check_silence(now)
        rests = self.engaged and not self.driving and (was_driving or not contested)
        return self._rest if rests else None

    def _check_silence(self, now: float) -> None:
        if now - self._heard_at >= self.timeout:
            self._rest = self._damping
            if self.driving:
                self._trip(f"no usable command came for {1e3 * self.timeout:.0f} ms")

    def _trip(self, reason: str) -> None:
        self.driving, self._latched, self._rest = False, reason, self._damping
