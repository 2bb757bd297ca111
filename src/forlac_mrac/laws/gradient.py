"""The gradient law of model-reference adaptive control, with the standard safeguards.

    Θ ← Θ − Γ·ω·BᵀPe,     AᵀPA − P = −Q

Θ are the gains on the regressor ω, e is the error against the reference model (A, B), and Γ is
diagonal. A nonlinear term Wᵀφ is more entries of Θ and ω.
"""

import math
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.parameters import Settings
from forlac_mrac.gains import FRICTION_SLOPE, INNER
from forlac_mrac.laws.base import Law, Resources
from forlac_mrac.parameters import COLUMNS


class Safeguards(NamedTuple):
    """Zero turns each one off."""

    normalisation: float = 0.0  # divides the step by 1 + normalisation·ωᵀω
    projection: float = 0.0  # radius of the ball around Θ₀ that holds Θ
    dead_zone: float = 0.0  # ‖e‖ up to which the gradient is ignored
    leakage: float = 0.0  # share of Θ − Θ₀ lost in each step


def error_weights(a: Array, b: Array) -> Array:
    """BᵀP for Q = I, shape (states,), given A (states, states) and B (states,)."""
    size = len(a)
    p = np.linalg.solve(np.eye(size**2) - np.kron(a.T, a.T), np.eye(size).ravel())
    return np.asarray(b @ p.reshape(size, size))


@njit(cache=True)
def adapt(
    gains: Array,
    start: Array,
    gamma: Array,
    clamp: Array,
    regressor: Array,
    error: Array,
    weights: Array,
    safeguards: Safeguards,
) -> None:
    """One step for one input, in place. The first five have the shape of Θ, the next two of e.

    `start` is Θ₀, `clamp` bounds each |Θ − Θ₀|, and `weights` is BᵀP.
    """
    drive = error_size = power = distance = 0.0
    for i in range(len(error)):
        drive += weights[i] * error[i]
        error_size += error[i] ** 2
    for k in range(len(gains)):
        power += regressor[k] ** 2
    drive /= 1 + safeguards.normalisation * power
    if math.sqrt(error_size) <= safeguards.dead_zone:
        drive = 0.0
    for k in range(len(gains)):
        offset = (gains[k] - start[k]) * (1 - safeguards.leakage) - gamma[k] * regressor[k] * drive
        offset = min(max(offset, -clamp[k]), clamp[k])
        gains[k] = start[k] + offset
        distance += offset**2
    if 0 < safeguards.projection < math.sqrt(distance):
        for k in range(len(gains)):
            gains[k] = start[k] + (gains[k] - start[k]) * safeguards.projection / math.sqrt(
                distance
            )


_JOINT = np.dtype(
    [
        ("start", float, 4),  # K0
        ("gamma", float, 4),
        ("clamp", float, 4),
        ("model", float, (2, 3)),  # [B A]
        ("weights", float, 2),  # BᵀP
        ("omega", float, 4),  # of the last command
        ("error", float, 2),
    ]
)


@njit(cache=True)
def _adapt_joints(
    gains: Array,
    joints: np.ndarray,
    position: Array,
    velocity: Array,
    ticks: float,
    guards: Array,
    as_printed: bool,
) -> None:
    normalisation, projection, dead_zone, leakage = guards
    safeguards = Safeguards(normalisation, projection, dead_zone, leakage * ticks)
    for j in range(len(gains)):
        joint = joints[j]
        omega, error = joint["omega"], joint["error"]
        start, gamma, clamp = joint["start"], joint["gamma"], joint["clamp"]
        if as_printed:
            adapt(gains[j], start, gamma, clamp, omega, error, joint["weights"], safeguards)
        for i, measured in enumerate((position[j], velocity[j])):
            step = -omega[1 + i]
            for k in range(3):
                step += joint["model"][i, k] * omega[k]
            error[i] = measured - (omega[1 + i] + ticks * step)
        if not as_printed:
            adapt(gains[j], start, gamma, clamp, omega, error, joint["weights"], safeguards)


@njit(cache=True)
def _remember(joints: np.ndarray, reference: Array, position: Array, velocity: Array) -> None:
    for j in range(len(joints)):
        slide = math.tanh(FRICTION_SLOPE * velocity[j])
        for k, value in enumerate((reference[j], position[j], velocity[j], slide)):
            joints[j]["omega"][k] = value


class GradientLaw(Law):
    """The paper's law for each joint: ω = [r, θ, θ̇, tanh 2θ̇], and e is the one-step prediction
    error of the linear reference model [θ, θ̇]ₖ₊₁ = B·r + A·[θ, θ̇]ₖ.

    ωₖ is paired with eₖ₊₁, the error that it caused. The paper prints eₖ, which is a part of ωₖ:
    their product then has a mean, which drives the gains away even on a healthy robot.
    """

    @staticmethod
    def lacks(resources: Resources) -> str | None:
        return None if resources.fitted else "reference models, and the model folder has none"

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        assert resources.fitted
        linear = resources.fitted.linear
        self._inner, self._period = self.gains[INNER], resources.profile.period
        self._joints = np.zeros(len(linear), _JOINT)
        self._joints["start"], self._joints["model"] = self._inner, linear
        self._joints["weights"] = [error_weights(m[:, 1:], m[:, 0]) for m in linear]
        self._guards = np.zeros(len(Safeguards._fields))
        self._remembered = self._as_printed = False

    def tune(self, settings: Settings) -> None:
        for field in ("gamma", "clamp"):
            self._joints[field] = settings.of_joints(*(f"gradient.{field}.{c}" for c in COLUMNS))
        safeguards = Safeguards(*(settings[f"gradient.{name}"] for name in Safeguards._fields))
        # The parameter is a rate, in 1/s.
        self._guards[:] = safeguards._replace(leakage=safeguards.leakage * self._period)
        self._as_printed = settings["gradient.as_printed"]

    def reset(self) -> None:
        self._inner[:] = self._joints["start"]

    def before_command(self, elapsed: float, position: Array, velocity: Array) -> bool:
        """Learn from the state that followed. Another interval scales the predicted change."""
        ticks = elapsed / self._period
        learns, self._remembered = self._remembered and 0 < ticks < 3, False
        if learns:
            options = self._guards, self._as_printed
            _adapt_joints(self._inner, self._joints, position, velocity, ticks, *options)
        else:
            self._joints["error"] = 0.0
        return learns

    def after_command(self, reference: Array, position: Array, velocity: Array) -> None:
        _remember(self._joints, reference, position, velocity)
        self._remembered = True
