"""What a step of training earns. To add a term, give it a weight in `Reward` and a line in `GAINS`
or `COSTS`.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.files import NonNegative, Number, Positive, Schema
from forlac_core.signals.torso import Torso


class Stride(NamedTuple):
    """What the feet did in one step. Each field has shape (…, feet)."""

    height: Array  # m above the ground
    miss: Array  # that height less the one that the gait asks for, in units of its `lift`
    slip: Array  # m/s along the ground, fading out as the foot lifts


class Outcome(NamedTuple):
    """Of one policy step. For many robots, each field has a leading axis."""

    torso: Torso  # at its end
    speed: Any  # m/s forward, as `Reward` wants it measured
    velocity: Array  # (…, 3): mean forward, sideways and turning speed, in the heading
    command: Array  # (…, 3)
    effort: Any  # Σa² over the joints, a mean over the ticks; a is a share of the limit
    action_change: Array  # (…, driven joints), since the step before
    posture: Array  # (…, joints): rad from the pose
    stride: Stride
    lame: Any  # a joint is dead or locked, so less is asked of the gait


class Reward(Schema):
    """Weights of the terms. The reward per second is the gains less the costs."""

    forward: Number = 10.0
    alive: Number = 0.0
    track_velocity: NonNegative = 0.0
    track_turning: NonNegative = 0.0
    progress: NonNegative = 0.0
    gait: NonNegative = 0.0
    velocity_error: NonNegative = 0.0
    effort: NonNegative = 0.0
    tilt: NonNegative = 0.0
    action_change: NonNegative = 0.0
    height: NonNegative = 0.0
    bounce: NonNegative = 0.0
    sway: NonNegative = 0.0
    posture: NonNegative = 0.0
    slip: NonNegative = 0.0
    speed_cap: Positive | None = None  # m/s; with it, the speed is clipped to [0, cap]
    centre_of_mass: bool = False  # its speed, not the torso's mean over the step
    along: Literal["heading", "x"] = "heading"  # the direction of that speed
    tolerance: Positive = 0.5  # m/s and rad/s: the error at which tracking earns 1/e
    torso_height: NonNegative = 0.0  # m: what `height` asks for

    def rate(self, outcome: Outcome) -> Any:
        """The reward per second: a number, or shape (robots,)."""

        def total(terms: dict[str, RewardTerm]) -> Any:
            weighted = ((getattr(self, name), term) for name, term in terms.items())
            result = 0.0
            for weight, term in weighted:  # not `sum`, whose rounding differs between Pythons
                if weight:
                    result = result + weight * term(outcome, self)
            return result

        return total(GAINS) - total(COSTS)


def _squares(values: Array) -> Any:
    return np.square(values).sum(-1)


def _forward(outcome: Outcome, reward: Reward) -> Any:
    if reward.speed_cap is None:
        return outcome.speed
    return np.minimum(np.maximum(outcome.speed, 0.0), reward.speed_cap)


def _error(outcome: Outcome, reward: Reward) -> Array:
    """v − c, shape (…, 3). The centre of mass moves far more evenly than a galloping torso."""
    error = outcome.velocity - outcome.command
    if reward.centre_of_mass:
        error[..., 0] = outcome.speed - outcome.command[..., 0]
    return error


def _tracking(axes: slice) -> "RewardTerm":
    def closeness(outcome: Outcome, reward: Reward) -> Any:
        return np.exp(-_squares(_error(outcome, reward)[..., axes] / reward.tolerance))

    return closeness


def _velocity_error(outcome: Outcome, reward: Reward) -> Any:
    """‖v − c‖ in the plane. Unlike tracking, it has a slope however far off the robot is."""
    return np.sqrt(_squares(_error(outcome, reward)[..., :2]))


def _progress(outcome: Outcome, reward: Reward) -> Any:
    """‖c‖ − ‖v − c‖: a command out of reach earns the speed, whatever its size."""
    return np.sqrt(_squares(outcome.command[..., :2])) - _velocity_error(outcome, reward)


def _gait(outcome: Outcome, _: Reward) -> Any:
    """1 on the beat, and ½ for a robot that should step and stands."""
    miss = np.minimum(np.square(outcome.stride.miss), 1.0).mean(-1)
    return 1 - np.where(outcome.lame, 1.0, 2.0) * miss


RewardTerm = Callable[[Outcome, Reward], Any]
GAINS: dict[str, RewardTerm] = {
    "forward": _forward,
    "alive": lambda outcome, _: 1.0,
    "track_velocity": _tracking(slice(0, 2)),
    "track_turning": _tracking(slice(2, 3)),
    "progress": _progress,
    "gait": _gait,
}
COSTS: dict[str, RewardTerm] = {
    "velocity_error": _velocity_error,
    "effort": lambda outcome, _: outcome.effort,
    "tilt": lambda outcome, _: outcome.torso.tilt**2,
    "action_change": lambda outcome, _: _squares(outcome.action_change),
    "height": lambda outcome, reward: (outcome.torso.z - reward.torso_height) ** 2,
    "bounce": lambda outcome, _: outcome.torso.vertical_speed**2,
    "sway": lambda outcome, _: outcome.torso.wx**2 + outcome.torso.wy**2,
    "posture": lambda outcome, _: np.where(outcome.lame, 0.0, _squares(outcome.posture)),
    "slip": lambda outcome, _: _squares(outcome.stride.slip),
}
