"""The `kalman` law: cancel what the estimator has found and trusts.

Solving a + wᵀx = a₀ for the command a gives the outer gains.
"""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.parameters import Settings
from forlac_mrac.estimator.quantities import COMPENSATED, MOTOR
from forlac_mrac.gains import OUTER, REFERENCE
from forlac_mrac.laws.base import Law, Resources


@njit(cache=True)
def cancel(w: Array, clamp: Array, outer: Array) -> None:
    for j in range(len(outer)):
        for k in range(outer.shape[1]):
            outer[j, k] = min(max(w[j, k], -clamp[j, k]), clamp[j, k])
        strength = 1 + outer[j, MOTOR]
        for k in range(outer.shape[1]):
            outer[j, k] = (1.0 if k == REFERENCE else 0.0 - outer[j, k]) / strength


class KalmanLaw(Law):
    @staticmethod
    def lacks(resources: Resources) -> str | None:
        return None if resources.estimator else f"a reference model; {resources.why_no_estimator}"

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        assert resources.estimator
        self._trust, self._outer = resources.estimator.trust, self.gains[OUTER]
        self._clamp = np.zeros_like(self._outer)
        self._estimator, self._most_burden, self._version = resources.estimator, 0.0, -1

    def tune(self, settings: Settings) -> None:
        self._clamp = settings.of_joints(*(f"kalman.clamp.{name}" for name in COMPENSATED))
        self._most_burden = settings["kalman.clamp.payload"]
        self.reset()

    def reset(self) -> None:
        """What was learned is the estimator's; this follows it."""
        cancel(self._trust.w, self._clamp, self._outer)
        if self._estimator.payload > 1e-3:
            # A heavier robot moves as it did if its legs' torques grow with its mass.
            burden = self._estimator.payload * self._estimator.model.burden
            self._outer[:, REFERENCE] *= 1 + np.minimum(burden, self._most_burden)
        self._version = self._trust.version

    def before_command(self, elapsed: float, position: Array, velocity: Array) -> bool:
        if self._version == self._trust.version:
            return False
        self.reset()
        return True
