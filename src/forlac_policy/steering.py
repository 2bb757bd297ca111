"""Velocity commands: as people type them, and as they arrive on `cmd_vel` and `joy`."""

import math
from typing import Literal, NamedTuple

from forlac_core.errors import ForlacError
from forlac_core.policies.description import Commands

Command = tuple[float, float, float]  # forward and sideways in m/s, turning in rad/s
SILENCE = 0.5  # s after which `cmd_vel` or `joy` no longer counts


def parse_command(text: str) -> Command | None:
    """`VX,VY,WZ`, with or without brackets. An empty text is no command."""
    if not text.strip():
        return None
    try:
        forward, sideways, turning = map(float, text.strip("[]() ").split(","))
        if math.isfinite(forward + sideways + turning):
            return forward, sideways, turning
    except ValueError:
        pass
    raise ForlacError(f"command: should be three numbers VX,VY,WZ, as 0.5,0,-0.2 (got {text})")


class Clocks(NamedTuple):
    """One moment, in s."""

    wall: float
    samples: float


class Steering:
    """Chooses among those who steer, and eases the command from one value to the next.

    A source counts until it has been silent on the wall clock and on the samples' alike. So it
    keeps steering a simulation of any speed, by whichever clock it goes.
    """

    def __init__(self, commands: Commands, period: float) -> None:
        self._commands, self._period = commands, period
        self._heard: dict[str, tuple[Command, Clocks]] = {}
        self.configure(None, math.inf, math.inf)
        self._command: Command | None = None

    def configure(self, default: Command | None, linear: float, turning: float) -> None:
        """The command while nobody steers, and the accelerations in m/s² and rad/s²."""
        self._default = self._cut(default or self._commands.default)
        self._most_linear, self._most_turning = linear * self._period, turning * self._period

    def take(self, source: Literal["joy", "cmd_vel"], command: Command, now: Clocks) -> None:
        self._heard[source] = self._cut(command), now

    def step(self, now: Clocks, armed: bool) -> Command:
        """The command for one step of the policy.

        It waits at the default while the robot is not armed. So a stick that is pushed already
        gives no jolt, and a constant command is the same as in `forlac evaluate`.
        """
        if not armed or self._command is None:
            self._command = self._default
        if armed:
            self._command = self._eased(self._command, self._wanted(now))
        return self._command

    def _wanted(self, now: Clocks) -> Command:
        for source in ("joy", "cmd_vel"):  # a hand on the gamepad wins over a planner
            if source in self._heard:
                command, then = self._heard[source]
                if min(now.wall - then.wall, now.samples - then.samples) < SILENCE:
                    return command
        return self._default

    def _eased(self, command: Command, wanted: Command) -> Command:
        """Forward and sideways change together, so that a slanted course stays straight."""
        forward, sideways = _towards(command[:2], wanted[:2], self._most_linear)
        (turning,) = _towards(command[2:], wanted[2:], self._most_turning)
        return forward, sideways, turning

    def _cut(self, command: Command) -> Command:
        forward, sideways, turning = self._commands.cut(command).tolist()
        return forward, sideways, turning


def _towards(start: tuple[float, ...], end: tuple[float, ...], most: float) -> tuple[float, ...]:
    """As far along the straight way to `end` as a step of length `most` gets."""
    distance = math.dist(start, end)
    if distance <= most:
        return end
    return tuple(a + (b - a) * most / distance for a, b in zip(start, end, strict=True))
