"""What the keys of `forlac teleop` mean."""

import math

from forlac_policy.steering import Command

# Keys as curses names them.
REQUESTS = {
    " ": "stop",
    "1": "stand",
    "2": "enable",
    "3": "lie_down",
    "0": "disable",
    "r": "release",
}
_MOVES = {  # the axis of the command, and its sign
    "w": (0, 1),
    "s": (0, -1),
    "q": (1, 1),
    "e": (1, -1),
    "a": (2, 1),
    "d": (2, -1),
}
_OTHER_NAMES = {"key_up": "w", "key_down": "s", "key_left": "a", "key_right": "d", "=": "+"}
HELP = (
    "Hold to move:  w s  forward, back    a d  turn    q e  sideways    + -  speed",
    "1 stand   2 enable   3 lie down   0 disable   SPACE stop   r release   ^C quit",
)
HOLD = 0.7  # s: a terminal tells of no release, and a key that is held repeats within this
_TURNING = 1.5  # rad/s for each m/s of the speed
_SPEEDS = (0.1, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0)  # m/s


class Keys:
    """The repeats of a held key are the dead-man button. Times are in s."""

    def __init__(self) -> None:
        self._gear = _SPEEDS.index(0.5)
        self._signs = [0, 0, 0]
        self._held_at = -math.inf

    @property
    def speed(self) -> float:
        return _SPEEDS[self._gear]

    def press(self, key: str, now: float) -> str | None:
        """Return what it asks of the controller. Any key that does not steer halts the robot."""
        key = _OTHER_NAMES.get(key.lower(), key.lower())
        if key in "+-":
            self._gear = max(0, min(self._gear + int(f"{key}1"), len(_SPEEDS) - 1))
        elif key in _MOVES:
            # Only the last key that went down repeats, so a turn keeps the forward speed.
            axis, sign = _MOVES[key]
            self._signs = [self._signs[0] * (now < self._held_at + HOLD), 0, 0]
            self._signs[axis], self._held_at = sign, now
        else:
            self._signs = [0, 0, 0]
        return REQUESTS.get(key)

    def command(self, now: float) -> Command | None:
        """Zero for a moment after the last key, and then None, so that others may steer."""
        if now > self._held_at + 2 * HOLD:
            return None
        forward, sideways, turning = (
            s * self.speed * (now < self._held_at + HOLD) for s in self._signs
        )
        return forward + 0.0, sideways + 0.0, _TURNING * turning + 0.0
