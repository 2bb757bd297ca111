"""What a gamepad's sticks and buttons mean. See docs/steering.md."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from forlac_core.parameters import Parameter
from forlac_core.policies.description import Commands
from forlac_policy.steering import Command

# As the `joy` package's joy_node numbers an Xbox gamepad, and the Unitree driver its remote.
_AXES = {"forward": (1, "left stick"), "sideways": (0, "left stick"), "turning": (3, "right stick")}
_BUTTONS = {  # all but the first are names of `forlac_core.ros.requests`
    "dead_man": (4, "L1"),
    "stop": (1, "B"),
    "stand": (0, "A"),
    "lie_down": (2, "X"),
    "enable": (3, "Y"),
    "disable": (6, "Select"),
    "release": (7, "Start"),
}
LAYOUT = tuple(
    Parameter(
        f"joy.{kind}.{name}",
        index,
        f"Index in `joy` ({text}); -1 turns it off",
        range=(-1, 63),
        live=False,
    )
    for kind, controls in (("axis", _AXES), ("button", _BUTTONS))
    for name, (index, text) in controls.items()
)
_DEAD_ZONE = 0.05  # of a stick's travel: it does not come back to exactly zero


class Reading(NamedTuple):
    command: Command | None  # None while the gamepad does not steer
    request: str | None  # of the controller
    flaw: str | None


class Gamepad:
    def __init__(self, settings: Mapping[str, int], commands: Commands) -> None:
        self._axes = [settings[f"joy.axis.{name}"] for name in _AXES]
        self._buttons = {name: settings[f"joy.button.{name}"] for name in _BUTTONS}
        self._ends = list(zip(*(commands.cut([end] * 3) for end in (-1e9, 1e9)), strict=True))
        # A button that is down from the start may be stuck, and may do nothing but stop the robot.
        self._down = _BUTTONS.keys() - {"stop"}
        self._steering = False

    def read(self, axes: Sequence[float], buttons: Sequence[int]) -> Reading:
        down = {n for n, at in self._buttons.items() if 0 <= at < len(buttons) and buttons[at]}
        pressed, self._down = down - self._down, down
        flaw = self._flaw(axes, buttons)
        held = "dead_man" in down and "stop" not in down and not flaw

        request, wishes = None, pressed - {"dead_man"}
        if "stop" in pressed:
            request = "stop"
        elif held and len(wishes) == 1:  # two at once are a slip of the thumb
            (request,) = wishes

        command = (0.0, 0.0, 0.0) if self._steering else None  # once, on letting go
        self._steering = held
        return Reading(self._command(axes) if held else command, request, flaw)

    def _command(self, axes: Sequence[float]) -> Command:
        """A stick at its end asks for the end of the model's range."""
        speeds = []
        for at, (lowest, highest) in zip(self._axes, self._ends, strict=True):
            stick = axes[at] if at >= 0 else 0.0
            share = max(min(abs(stick), 1) - _DEAD_ZONE, 0) / (1 - _DEAD_ZONE)
            speeds.append(share * float(highest if stick > 0 else lowest))
        forward, sideways, turning = speeds
        return forward, sideways, turning

    def _flaw(self, axes: Sequence[float], buttons: Sequence[int]) -> str | None:
        if len(axes) <= max(self._axes) or len(buttons) <= self._buttons["dead_man"]:
            return (
                f"has only {len(axes)} axes and {len(buttons)} buttons. "
                "Set joy.axis.* and joy.button.* to this gamepad's layout"
            )
        sticks = [axes[at] for at in self._axes if at >= 0]
        if not math.isfinite(sum(sticks)) or max(map(abs, sticks), default=0) > 1.5:
            return "has a stick that is not between -1 and 1"
        return None
