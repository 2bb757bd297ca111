"""Each joint's velocity against the change in its position: sign, scale and lag.

Three sums fade over `TRAVEL_MEMORY`, so that neither noise nor an offset builds up in them:

    moved = Σ Δθ  [rad]      claimed = Σ θ̇·Δt  [rad]      sped = Σ Δθ̇  [rad/s]

A sound sensor, behind a filter that lags by τ [s], gives  moved = claimed + τ·sped.
"""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit

TRAVEL_MEMORY = 0.1  # s
MEAN_MEMORY = 0.25  # s, of the products of those sums
LEAST_TRAVEL = 0.03  # rad: below this, noise and the encoder's steps could explain a mismatch
MISMATCH = 0.25  # of the usual travel
MOST_LAG = 0.025  # s that are allowed for
NOTABLE_LAG = 0.0015  # s beyond half a sample, which any differenced velocity has
LONE_LAG = 0.006  # the same, for one joint among others that have none
SMOOTH = 0.5  # rad/s by which differenced positions may zigzag, and still be taken as they are
SETTLE = 0.1  # s that a doubt lasts
STILL, STILL_SPEED = 0.02, 0.4  # rad and rad/s within which a joint has not moved
JUMP = 0.03  # rad beyond what a joint's speed explains
SHIFT = 0.06  # rad: a leap of one position alone by this much means that its encoder has slipped
SWINGING = 0.05  # rad of travel, which no torso and no policy fails to feel

UNTESTED, AGREES, CONTRADICTS = range(3)
JOINT = np.dtype(
    [
        ("position", float),  # of the last sample
        ("velocity", float),
        ("speed", float),  # rad/s, by its last two positions
        ("gain", float),  # the last change of that speed
        ("zigzag", float),  # the median change of that change: the positions' noise
        ("correction", float),  # rad/s that the positions add to a velocity with its lag undone
        ("moved", float),
        ("claimed", float),
        ("sped", float),
        ("moved_moved", float),  # the fading means of their products
        ("moved_claimed", float),
        ("moved_sped", float),
        ("claimed_claimed", float),
        ("claimed_sped", float),
        ("sped_sped", float),
        ("shift", float),  # rad by which its position has leapt while its velocity knew nothing
        ("lag", float),  # τ
        ("lagging", bool),  # whether the lag is taken out of the velocity
        ("doubt", float),  # s for which the signals are not to be learned from
        ("finding", np.int8),  # it lasts while the joint is too still to tell
        ("found_moved", float),  # the root mean squares and correlation behind that finding
        ("found_claimed", float),
        ("found_correlation", float),
        ("found_lag", float),
        ("rest", float),  # where it last stopped,
        ("still", float),  # and for how many s it has been there
    ],
    align=True,
)


@njit(cache=True)
def _weigh(joint: np.void, elapsed: float) -> None:
    """Fit the lag, and decide whether what is left is a contradiction."""
    moved, claimed, sped = joint["moved"], joint["claimed"], joint["sped"]
    share = min(elapsed / MEAN_MEMORY, 1.0)
    joint["moved_moved"] += share * (moved * moved - joint["moved_moved"])
    joint["moved_claimed"] += share * (moved * claimed - joint["moved_claimed"])
    joint["moved_sped"] += share * (moved * sped - joint["moved_sped"])
    joint["claimed_claimed"] += share * (claimed * claimed - joint["claimed_claimed"])
    joint["claimed_sped"] += share * (claimed * sped - joint["claimed_sped"])
    joint["sped_sped"] += share * (sped * sped - joint["sped_sped"])
    usual = max(joint["moved_moved"], joint["claimed_claimed"])
    tolerance = max(LEAST_TRAVEL**2, MISMATCH**2 * usual)
    if (moved - claimed - joint["lag"] * sped) ** 2 > tolerance:
        joint["doubt"] = SETTLE
    if usual < LEAST_TRAVEL**2:
        return

    lead = joint["moved_sped"] - joint["claimed_sped"]
    lag = lead / (joint["sped_sped"] + 1e-9)
    joint["lag"] = allowed = min(max(lag, 0.0), MOST_LAG + elapsed)
    mismatch = joint["moved_moved"] - 2 * joint["moved_claimed"] + joint["claimed_claimed"]
    mismatch += allowed * (allowed * joint["sped_sped"] - 2 * lead)
    if mismatch > tolerance:
        joint["finding"], joint["doubt"] = CONTRADICTS, SETTLE
    elif mismatch < 0.5 * MISMATCH**2 * usual:
        joint["finding"] = AGREES
    else:
        return
    joint["found_moved"] = math.sqrt(joint["moved_moved"])
    joint["found_claimed"] = math.sqrt(joint["claimed_claimed"])
    both = joint["found_moved"] * joint["found_claimed"]
    joint["found_correlation"], joint["found_lag"] = joint["moved_claimed"] / (both + 1e-12), lag


@njit(cache=True)
def _without_lag(joint: np.void, speed: float, velocity: float, elapsed: float) -> float:
    """`speed`, from the positions, is right for any filter, but noisy if they are. Undoing a filter
    of the first order is quiet, but wrong for others. The noisier the first, the slower it corrects
    the second.
    """
    gain = speed - joint["speed"]
    zigzags = abs(gain - joint["gain"]) > joint["zigzag"]
    joint["zigzag"] = max(joint["zigzag"] * (1.02 if zigzags else 1 / 1.02), SMOOTH)
    joint["gain"] = gain
    undone = velocity + joint["lag"] * (velocity - joint["velocity"]) / elapsed
    share = SMOOTH / joint["zigzag"]
    joint["correction"] += share * (speed - undone - joint["correction"])
    return undone + joint["correction"]


@njit(cache=True)
def _share_lag(joints: np.ndarray) -> None:
    """A driver filters its joints alike. One that has moved too little takes the others' least."""
    least, known = np.inf, 0
    for j in range(len(joints)):
        if joints[j]["finding"] == AGREES:
            least, known = min(least, joints[j]["lag"]), known + 1
    if known > 1:
        for j in range(len(joints)):
            if joints[j]["finding"] == UNTESTED:
                joints[j]["lag"] = least


@njit(cache=True)
def _votes_for_lag(joints: np.ndarray, least: float) -> int:
    """The tested joints that lag by more than `least` s, less those that do not."""
    votes = 0
    for joint in joints:
        if joint["finding"] == AGREES:
            votes += 1 if joint["lag"] > least else -1
    return votes


@njit(cache=True)
def _was_put_elsewhere(joints: np.ndarray, position: Array, elapsed: float) -> bool:
    """As a simulator's reset does. A jump of one joint alone is its encoder's."""
    jumps = 0
    for j in range(len(joints)):
        joint = joints[j]
        speed = max(abs(joint["speed"]), abs(joint["velocity"]))
        jumps += abs(position[j] - joint["position"]) > JUMP + (2 * speed + 5) * elapsed
    return jumps > 1


@njit(cache=True)
def _follow_shift(joint: np.void, step: float, velocity: float, elapsed: float) -> None:
    """A leap back undoes it. A frozen encoder leaps when it thaws, but was in doubt before."""
    travel = 0.5 * (velocity + joint["velocity"]) * elapsed
    leaps = abs(step - travel) > SHIFT + abs(travel) + abs(velocity - joint["velocity"]) * elapsed
    if leaps and (joint["shift"] or (joint["finding"] == AGREES and not joint["doubt"])):
        shift = joint["shift"] + step - travel
        joint["shift"] = shift if abs(shift) > SHIFT else 0.0


@njit(cache=True)
def _compare(
    joints: np.ndarray, position: Array, velocity: Array, elapsed: float, prompt: Array
) -> tuple[bool, bool]:
    """Return whether any joint has a contradiction, and whether the robot was put elsewhere."""
    jumped = elapsed > 0 and _was_put_elsewhere(joints, position, elapsed)
    kept, contradiction = max(1 - elapsed / TRAVEL_MEMORY, 0.0), False
    # A driver filters all its joints alike. Slow ones do not show it, or seem to by their noise.
    filtered = _votes_for_lag(joints, 0.5 * elapsed + 2 * NOTABLE_LAG) > 1
    unfiltered = _votes_for_lag(joints, 0.5 * elapsed + NOTABLE_LAG) < -1
    notable = LONE_LAG if unfiltered else NOTABLE_LAG
    for j in range(len(joints)):
        joint = joints[j]
        prompt[j] = velocity[j]
        if elapsed and not jumped:
            step = position[j] - joint["position"]
            _follow_shift(joint, step, velocity[j], elapsed)
            joint["moved"] = kept * (joint["moved"] + step)
            mean_velocity = 0.5 * (velocity[j] + joint["velocity"])
            joint["claimed"] = kept * (joint["claimed"] + mean_velocity * elapsed)
            joint["sped"] = kept * (joint["sped"] + velocity[j] - joint["velocity"])
            joint["doubt"] = max(joint["doubt"] - elapsed, 0.0)
            _weigh(joint, elapsed)
            extra_lag = joint["lag"] - 0.5 * elapsed
            if filtered:
                joint["lagging"] = True
            elif abs(extra_lag - notable) > 0.3 * notable:
                joint["lagging"] = extra_lag > notable
            if joint["lagging"]:
                prompt[j] = _without_lag(joint, step / elapsed, velocity[j], elapsed)
            joint["speed"] = step / elapsed
        else:
            joint["moved"] = joint["claimed"] = joint["sped"] = 0.0
            if jumped:
                joint["speed"], joint["doubt"] = (position[j] - joint["position"]) / elapsed, SETTLE
        joint["position"], joint["velocity"] = position[j], velocity[j]
        joint["still"] += elapsed
        if abs(position[j] - joint["rest"]) > STILL or abs(velocity[j]) > STILL_SPEED:
            joint["rest"], joint["still"] = position[j], 0.0
        contradiction |= joint["finding"] == CONTRADICTS
    _share_lag(joints)
    return contradiction, jumped


class Encoders:
    def __init__(self, joints: int) -> None:
        self.joints = np.zeros(joints, JOINT)
        self.prompt_velocity = np.zeros(joints)  # rad/s: the last sample's, without a filter's lag
        self.contradiction = False  # whether any joint has one
        self.jumps = 0  # times that the robot was put elsewhere

    def compare(self, position: Array, velocity: Array, elapsed: float) -> None:
        """Take a sample. `elapsed` [s] is zero if it does not follow from the last one."""
        self.contradiction, jumped = _compare(
            self.joints, position, velocity, elapsed, self.prompt_velocity
        )
        self.jumps += jumped

    def reset(self) -> None:
        position, velocity = self.joints["position"].copy(), self.joints["velocity"].copy()
        self.joints[:] = 0
        self.compare(position, velocity, 0.0)

    @property
    def believed(self) -> np.ndarray:
        """For each joint, whether its two signals have not contradicted each other."""
        return self.joints["finding"] != CONTRADICTS

    def swinging(self) -> bool:
        """Whether any joint has just moved far. Unlike a velocity, this has little noise."""
        return bool(np.abs(self.joints["moved"]).max() > SWINGING)

    def scale(self, j: int) -> float:
        """The velocity over the rate of change of the position."""
        joint = self.joints[j]
        size = joint["found_claimed"] / max(joint["found_moved"], 1e-9)
        return float(math.copysign(size, joint["found_correlation"]))

    def dangerous(self, j: int) -> bool:
        """Whether feedback on this velocity would drive the joint, not damp it."""
        joint, scale = self.joints[j], self.scale(j)
        alike = abs(joint["found_correlation"]) > 0.7 and joint["found_moved"] > LEAST_TRAVEL / 3
        return bool(joint["finding"] == CONTRADICTS and alike and not -0.3 < scale < 3)

    def problem(self, j: int) -> str | None:
        joint, scale = self.joints[j], self.scale(j)
        if joint["shift"]:
            return f"the encoder has shifted by {joint['shift']:+.2f} rad"
        if joint["finding"] != CONTRADICTS:
            return None
        if joint["found_moved"] > LEAST_TRAVEL and joint["sped_sped"] < 1e-4 and abs(scale) > 0.02:
            return "the velocity sensor is frozen while the position changes"
        if abs(scale) < 0.2:
            return "the velocity sensor reads zero while the position changes"
        if abs(joint["found_correlation"]) > 0.7 and scale < 0:
            return "the velocity sensor has the wrong sign"
        if abs(joint["found_correlation"]) > 0.9 and abs(scale - 1) > 0.15:
            unit = "; is it in degrees per second?" * (40 < scale < 75)
            return f"the velocity sensor reads {scale:.2g} times the change in position{unit}"
        if abs(scale) > 5:
            return "the encoder's position is frozen while its velocity says that it moves"
        if joint["found_lag"] > MOST_LAG:
            return f"the velocity sensor lags by {1e3 * joint['found_lag']:.0f} ms"
        return "the velocity sensor and the encoder's position contradict each other"
