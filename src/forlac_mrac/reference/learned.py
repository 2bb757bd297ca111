"""The `learned` reference model: a network fitted to the healthy robot's own gait."""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.profile import Profile
from forlac_mrac.estimator.quantities import DAMPING, INERTIA, LOAD, MOTOR, STIFFNESS
from forlac_mrac.estimator.windows import Windows
from forlac_mrac.parameters import THRESHOLD
from forlac_mrac.reference.base import IGNORANCE, ReferenceModel
from forlac_mrac.reference.fitted import LEAST_SPREAD, FittedModels, Weights

LARGE = 0.3  # of the usual command: what a large change moves it by
PRIOR = 0.01  # of a large change: the robot is presumed to be the one that was identified
# A fault must also move the torque, at the usual motion, by this share of the effort limit: with a
# nominal value, and without one.
TORQUE_WITH_NOMINAL, TORQUE_WITHOUT = 0.015, 0.04
MOVING = 0.15  # share of the usual joint speed below which the network knows nothing


@njit(cache=True, fastmath=True)
def _layer(inputs: Weights, weights: Weights) -> Weights:
    out = weights[-1].copy()
    for i in range(len(inputs)):
        value, row = inputs[i], weights[i]
        if value != 0:
            for k in range(len(out)):
                out[k] += value * row[k]
    return out


@njit(cache=True, fastmath=True)
def _expect(
    first: Weights,
    second: Weights,
    third: Weights,
    skip: Weights,
    usual_speed: Array,
    motion: np.ndarray,
    rows: np.ndarray,
) -> bool:
    n, zero = len(motion), np.float32(0)
    inputs, activity = np.empty(3 * n, np.float32), 0.0
    for j in range(n):
        mean = motion[j]
        inputs[j], inputs[n + j] = mean["position"], mean["velocity"]
        inputs[2 * n + j] = mean["acceleration"]
        activity += (mean["velocity"] / usual_speed[j]) ** 2
    hidden = np.maximum(_layer(inputs, first), zero)
    hidden = np.maximum(_layer(hidden, second), zero)
    learned, direct = _layer(hidden, third), _layer(inputs, skip)
    for j in range(n):
        rows[j, 0]["needed"] = learned[j] + direct[j]
        rows[j, 0]["spread"] = LEAST_SPREAD + math.exp(min(learned[n + j] + direct[n + j], 5.0))
    return activity >= n * MOVING**2


class LearnedModel(ReferenceModel):
    """h(θ, θ̇, θ̈) ± σ for each joint, from the motion of all. Each joint is a group of its own."""

    name = "learned"
    entangled = True

    def __init__(self, profile: Profile, fitted: FittedModels) -> None:
        super().__init__(groups=len(fitted.typical), joints=1, rows=1, shared=0)
        command, _, speed, _ = fitted.typical.T
        self._network = fitted.first, fitted.second, fitted.third, fitted.skip, speed.copy()
        # The network already answers for θ̈, noise and all, so inertia is left out.
        self.scale[:, :INERTIA] = LARGE * command[:, None] / fitted.typical
        self.scale[:, LOAD] = LARGE * command
        self.w["prior"], self.w["changes"] = PRIOR * self.scale, IGNORANCE * self.scale
        per_torque = self.scale / self.scale[:, LOAD, None]
        self.tolerance[:] = TORQUE_WITHOUT * per_torque
        for k, name in ((STIFFNESS, "stiffness"), (DAMPING, "damping")):
            nominal = profile.column(name) / profile.column("effort")
            with_nominal = np.maximum(TORQUE_WITH_NOMINAL * per_torque[:, k], THRESHOLD * nominal)
            self.tolerance[nominal > 0, k] = with_nominal[nominal > 0]
        self.tolerance[:, MOTOR] = THRESHOLD

    def explain(self, windows: Windows) -> bool:
        return self.expect(windows.motion)

    def expect(self, motion: np.ndarray) -> bool:
        """Fill in `rows` for one window's `motion`. Return whether the joints move enough."""
        return _expect(*self._network, motion, self.rows)
