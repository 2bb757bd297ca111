"""Whether a joint follows its command. One that does not may be locked, and must not be driven
harder, although it looks just like a weak motor.
"""

import numpy as np

from forlac_core.compiled import njit
from forlac_core.profile import Profile

# A joint is stuck if it stays still for so many s while K0's command swings by, or stays at, such a
# share of its bound. The first pair is the first sign of that.
STICKING_AFTER, STICKING_SWING = 0.03, 0.3
STUCK_AFTER, STUCK_SWING = 0.15, 0.6
PUSHING_AFTER, PUSHING = 0.5, 0.9
# The swing must also ask for a motion of so many rad, or friction could explain it. A soft joint
# never swings by much of its bound, and is stuck if it ignores the third for a longer time, while
# others move.
STICKING_ANGLE, STUCK_ANGLE, IGNORED_ANGLE, IGNORED_FOR = 0.12, 0.25, 0.55, 1.5
AT_STOP = 0.05  # rad from the end of the range, where standing still is no fault

FOLLOWS, STICKING, STUCK_FOR_NOW, STUCK_FOR_LONG = range(4)
WATCH = np.dtype(
    [
        ("state", np.int64),
        ("least_command", float),  # since the joint last moved
        ("most_command", float),
        ("ignoring", float),  # s for which it has been still while the robot was not
        ("gain", float),  # K0's on the reference, in 1/rad
        ("low_stop", float),  # rad
        ("high_stop", float),
    ]
)


def make_watches(profile: Profile) -> np.ndarray:
    watches, (low, high) = np.zeros(len(profile.joints), WATCH), profile.column("range").T
    watches["low_stop"], watches["high_stop"] = low + AT_STOP, high - AT_STOP
    watches["gain"] = np.abs(profile.k0.reference)
    return watches


@njit(cache=True)
def _state(watch: np.void, encoder: np.void, command: np.void) -> int:
    if not watch["low_stop"] < encoder["rest"] < watch["high_stop"]:
        return FOLLOWS
    swing = watch["most_command"] - watch["least_command"]
    still, share, gain = encoder["still"], command["share"], watch["gain"]
    pushing = abs(command["push"]) > PUSHING * share
    if watch["ignoring"] > IGNORED_FOR and swing > IGNORED_ANGLE * gain:
        return STUCK_FOR_LONG
    swung = swing > max(STUCK_SWING * share, STUCK_ANGLE * gain)
    if (still > STUCK_AFTER and swung) or (still > PUSHING_AFTER and pushing):
        return STUCK_FOR_NOW
    swings = swing > max(STICKING_SWING * share, STICKING_ANGLE * gain)
    return STICKING if still > STICKING_AFTER and (swings or pushing) else FOLLOWS


@njit(cache=True)
def watch_joints(
    watches: np.ndarray, encoders: np.ndarray, commands: np.ndarray, elapsed: float
) -> None:
    """Fill in each joint's `state`."""
    walking = np.sum(encoders["still"] < 0.3) > len(watches) / 3
    for j, watch in enumerate(watches):
        push, moved = commands[j]["push"], encoders[j]["still"] <= elapsed
        watch["ignoring"] = watch["ignoring"] + elapsed if walking and not moved else 0.0
        watch["least_command"] = push if moved else min(watch["least_command"], push)
        watch["most_command"] = push if moved else max(watch["most_command"], push)
        watch["state"] = _state(watch, encoders[j], commands[j])
