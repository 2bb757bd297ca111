"""A verdict on each joint from the estimate, and only as far as the evidence goes."""

import enum
from typing import Any, NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_mrac.estimator import trust
from forlac_mrac.estimator.estimator import Estimator
from forlac_mrac.estimator.physical import Scales, uncertainty
from forlac_mrac.estimator.quantities import COUNT, INERTIA, LOAD, MOTOR, QUANTITIES, STIFFNESS
from forlac_mrac.estimator.windows import DELAYS
from forlac_mrac.parameters import THRESHOLD

SURE = 3.0  # standard deviations by which a fault must stand out
UNCONFIRMED = 0.4  # the share of a fault that need not be confirmed yet


class Verdict(enum.StrEnum):
    HEALTHY = "healthy"
    FAULTY = "faulty"
    UNKNOWN = "unknown"  # no evidence yet, or none lately
    SUSPECT = "suspect"  # the signals contradict each other or the model


class JointHealth(NamedTuple):
    verdict: Verdict
    reason: str  # such as "damping 52% of nominal"; a healthy joint has none
    faults: tuple[str, ...] = ()  # the quantities that are wrong
    beyond_help: bool = False  # no gain makes up for it

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}" if self.reason else str(self.verdict)


UNSEEN = JointHealth(Verdict.UNKNOWN, "its recent motion shows too little")


class Assessment:
    """The estimate as of the last `update`.

    `values` and `sigmas` have shape (joints, quantities): ratios to nominal where the profile gives
    a nominal value, else changes in SI units.
    """

    def __init__(self, profile: Profile, estimator: Estimator | None) -> None:
        self._names, self._estimator = profile.names, estimator
        self.scales = Scales(profile)
        self.quantities: dict[str, int] = {}  # those that are estimated, and their columns
        if estimator:
            estimated = estimator.model.scale.max(0)
            self.quantities = {q.name: k for k, q in enumerate(QUANTITIES) if estimated[k]}
        self.values = self.scales.physical(np.zeros((len(self._names), COUNT)))
        self.sigmas = np.zeros_like(self.values)
        self._confirmed = np.zeros(self.values.shape, bool)
        self.payload: tuple[float, float] | None = None  # kg, and its standard deviation
        self.update()

    def update(self) -> None:
        if estimator := self._estimator:
            self.values = self.scales.physical(estimator.filter.w)
            self.sigmas = uncertainty(estimator, self.scales) * np.abs(self.scales.unit)
            self.payload = estimator.filter.payload()
            self._confirmed = _is_confirmed(estimator)

    def judge(self, j: int, threshold: float = THRESHOLD) -> JointHealth:
        """`threshold` is the joint's `health.threshold`."""
        assert self._estimator
        return self._trouble(self._estimator, j) or self._weigh(self._estimator, j, threshold)

    def written(self, found: list[JointHealth]) -> dict[str, Any]:
        """With each joint's verdict, as `forlac evaluate --json` prints it."""
        joints = {
            name: {"verdict": str(found[j].verdict), "reason": found[j].reason}
            | {q: _amount(self.values[j, k], self.sigmas[j, k]) for q, k in self.quantities.items()}
            for j, name in enumerate(self._names)
        }
        return {"payload": self.payload and _amount(*self.payload), "joints": joints}

    def describe(self, j: int, k: int) -> str:
        quantity, value = QUANTITIES[k], self.values[j, k]
        if k == MOTOR and -0.1 < value < 0:  # a dead one, and noise
            value = 0.0
        amount = f"{value:.0%} of nominal" if self.scales.relative[j, k] else f"{value:+.2g} "
        unit = "" if self.scales.relative[j, k] else quantity.unit
        return f"{quantity.name.replace('_', ' ')} {amount}{unit}"

    def _trouble(self, estimator: Estimator, j: int) -> JointHealth | None:
        joints = estimator.trust.joints
        trouble = joints["trouble"][j]
        if trouble == trust.STUCK:
            reason = "it does not move under torque: locked, unpowered, or its encoder is frozen"
            return JointHealth(Verdict.SUSPECT, reason)
        if trouble == trust.SIGNALS:
            return JointHealth(Verdict.SUSPECT, "its position and velocity have just disagreed")
        if estimator.trust.blind or (not trouble and estimator.trust.troubled):
            worst = joints["trouble"] == joints["trouble"][joints["trouble"] > 0].min()
            names = ", ".join(np.array(self._names)[worst][:3])
            return JointHealth(Verdict.UNKNOWN, f"it cannot be judged, for the trouble at {names}")
        if estimator.delay > DELAYS[-3]:
            reason = f"the torque comes {1e3 * estimator.delay:.0f} ms late or more"
            return JointHealth(Verdict.SUSPECT, reason)
        if trouble == trust.DEAD and self._confirmed[j, MOTOR] and self.values[j, MOTOR] < 0.4:
            reason = f"{self.describe(j, MOTOR)}, too weak to make up for"
            return JointHealth(Verdict.FAULTY, reason, ("motor",), beyond_help=True)
        if trouble == trust.IMPOSSIBLE and self._confirmed[j, joints["quantity"][j]]:
            reason = f"{self.describe(j, joints['quantity'][j])} is physically impossible"
            return JointHealth(Verdict.SUSPECT, reason)
        return None

    def _weigh(self, estimator: Estimator, j: int, threshold: float) -> JointHealth:
        least, change = self._least_and_change(estimator, j, threshold)
        sigma = self.sigmas[j]
        margin = estimator.model.margin * sigma
        if self.values[j, MOTOR] < 1:  # a loss of strength is what is looked for most
            margin[MOTOR] /= 2
        wrong = (change > least + margin) & (change > SURE * sigma) & self._confirmed[j]
        # Less damping or friction than a file that gives none is the model's error. And at first
        # they are still mixed up with the rotor's inertia and the delay.
        passive = slice(STIFFNESS, INERTIA)
        wrong[passive] &= (self.values[j, passive] > 0) | self.scales.relative[j, passive]
        wrong[passive] &= not estimator.filter.young
        if wrong[LOAD] and not wrong[:INERTIA].any():
            reason = f"a steady {self.describe(j, LOAD)}: has its encoder shifted?"
            return JointHealth(Verdict.SUSPECT, reason)
        if faults := np.flatnonzero(wrong[:INERTIA]).tolist():
            reason = ", ".join(self.describe(j, k) for k in faults)
            return JointHealth(Verdict.FAULTY, reason, tuple(QUANTITIES[k].name for k in faults))
        near = (change + sigma > least) & (change > SURE * sigma)
        if (unsure := near | ((change > least) & (change > sigma)))[:INERTIA].any():
            return JointHealth(Verdict.UNKNOWN, f"perhaps {self.describe(j, unsure.argmax())}")
        if 2 * sigma[MOTOR] > least[MOTOR] or (sigma[:INERTIA] > 1.5 * least[:INERTIA]).any():
            return UNSEEN
        return JointHealth(Verdict.HEALTHY, "")

    def _least_and_change(
        self, estimator: Estimator, j: int, threshold: float
    ) -> tuple[Array, Array]:
        """The least change of each quantity that counts, and the change, in the report's units."""
        model, unit = estimator.model, self.scales.unit[j]
        least, healthy = model.tolerance[j] * threshold / THRESHOLD, self.scales.relative[j]
        if estimator.baseline is None:
            least = least + model.variety[j]
        else:
            healthy = healthy + estimator.baseline[j] * unit
        return least * np.abs(unit), np.abs(self.values[j] - healthy)


def _is_confirmed(estimator: Estimator) -> np.ndarray:
    """Shape (joints, quantities)."""
    w, model, baseline = estimator.filter.w, estimator.model, estimator.baseline
    change = np.abs(w) - model.variety if baseline is None else np.abs(w - baseline)
    allowed = UNCONFIRMED * np.maximum(model.tolerance, change)
    return np.abs(w - estimator.filter.confirmed) <= allowed


def _amount(value: float, sigma: float) -> dict[str, float]:
    return {"value": float(value), "sigma": float(sigma)}
