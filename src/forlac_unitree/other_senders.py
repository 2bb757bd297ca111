"""Whoever else commands the motors: Unitree's motion service, or another process."""

import json
import math
import time
from types import SimpleNamespace

from forlac_unitree import messages
from forlac_unitree.bus import COMMANDS, Bus, Writer
from forlac_unitree.robots import Robot

SWITCHER, SPORT = "rt/api/motion_switcher", "rt/api/sport"
CHECK_MODE, RELEASE_MODE, STAND_DOWN = 1001, 1003, 1005
LYING_DOWN = 3.0  # s that the motion service gets for it
_QUERY_PERIOD = 0.5  # s between questions
_DISCOVERY_TIME = 1.0  # s after the first state, for DDS to find the others
_NO_DAMPING_FOR, _NO_ARMING_FOR = 0.1, 1.0  # s after another's command
_RELEASE_TIMEOUT = 10.0  # s for a release
# These are rare and vary in size, so the library converts them.
Request, Response = messages.REQUEST.idl(), messages.RESPONSE.idl()


class OtherSenders:
    """Times are in s, on the steady clock."""

    def __init__(self, bus: Bus, robot: Robot) -> None:
        self._commands = bus.reader(COMMANDS, robot.command_type)
        self._switcher = bus.writer(f"{SWITCHER}/request", messages.REQUEST)
        self._answers = bus.reader(f"{SWITCHER}/response", messages.RESPONSE, depth=8)
        self._sport = bus.writer(f"{SPORT}/request", messages.REQUEST) if robot.lies_down else None
        self._mode: str | None = None  # the motion service's; empty once it is released
        self._has_service = False  # Unitree's simulator has none
        self._since = self._release_at = math.inf
        self._asked_at = self._commanded_at = -math.inf

    def interrupt(self) -> None:
        """The robot fell silent. It may come back from a restart, with its service running."""
        self._since, self._mode = math.inf, None

    def review(self, now: float, driving: bool) -> None:
        """Call often, while states come."""
        self._since = min(self._since, now)
        if self._commands.take():
            self._commanded_at = now
        for wire, _ in self._answers.take():
            answer = Response.deserialize(wire)
            if answer.header.identity.api_id == CHECK_MODE and not answer.header.status.code:
                self._mode = _mode_in(answer.data)
        if self._mode == "" or now > self._release_at + _RELEASE_TIMEOUT:
            self._release_at = math.inf
        # A question would delay a tick. A service that wakes then shows by its commands.
        if now - self._asked_at >= _QUERY_PERIOD and not driving:
            self._asked_at = now
            self._has_service |= self._switcher.heard
            _ask(self._switcher, RELEASE_MODE if self._releases(now) else CHECK_MODE)

    def are_sending(self, now: float) -> bool:
        return now - self._commanded_at < _NO_DAMPING_FOR or bool(self._mode)

    def obstacle(self, now: float) -> str | None:
        if self._mode and self._release_at < math.inf:
            return "Unitree's motion service is being released"
        if self._mode:
            return (
                f"Unitree's motion service ({self._mode}) commands the motors. Lay the robot down "
                "or hang it up, then call `unitree/release`"
            )
        if now - self._commanded_at < _NO_ARMING_FOR:
            return f"another process commands the motors, on {COMMANDS}"
        if now - self._since < _DISCOVERY_TIME:
            return "the driver is still listening for others who command the motors"
        if self._has_service and self._mode is None:
            return "Unitree's motion service does not say whether it commands the motors"
        return None

    def release(self, now: float) -> tuple[bool, str]:
        """Begin to release the motion service. Return whether that is under way, and a word."""
        if self._mode is None:
            return False, "no motion service answers"
        if not self._mode:
            return True, "the motion service is released already"
        if self._release_at == math.inf:
            self._release_at = now + LYING_DOWN * bool(self._sport)
            if self._sport:
                _ask(self._sport, STAND_DOWN)
        first = f"the robot lies down, and in {LYING_DOWN:.0f} s " * bool(self._sport)
        return True, f"{first}the motion service lets go of the motors"

    def _releases(self, now: float) -> bool:
        """Requests to release take turns with questions, until one has worked."""
        return now >= self._release_at and (now - self._release_at) // _QUERY_PERIOD % 2 == 0


def _ask(writer: Writer, what: int) -> None:
    header = SimpleNamespace(
        identity=SimpleNamespace(id=time.monotonic_ns(), api_id=what),
        lease=SimpleNamespace(id=0),
        policy=SimpleNamespace(priority=0, noreply=False),
    )
    writer.write(Request(header, "{}", []).serialize())


def _mode_in(answer: str) -> str | None:
    try:
        return str(json.loads(answer)["name"])
    except (ValueError, LookupError, TypeError):
        return None
