"""The gradient law of model-reference adaptive control, with the standard safeguards.

    Θ ← Θ − Γ·ω·BᵀPe,     AᵀPA − P = −Q

Θ are the gains on the regressor ω, e is the error against the reference model (A, B), and Γ is
diagonal. A nonlinear term Wᵀφ is more entries of Θ and ω.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from forlac_core.arrays import Array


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


@njit(cache=True)
def _adapt_joints(
    gains: Array,
    tuning: Array,
    models: Array,
    last: Array,
    position: Array,
    velocity: Array,
    ticks: float,
    guards: Array,
) -> None:
    safeguards = Safeguards(guards[0], guards[1], guards[2], guards[3] * ticks)
    for j in range(len(gains)):
        omega, error = last[j, :4], last[j, 4:]
        error[0], error[1] = position[j], velocity[j]
        for i in range(2):
            step = -omega[1 + i]
            for k in range(3):
                step += models[j, i, k] * omega[k]
            error[i] -= omega[1 + i] + ticks * step
        start, gamma, clamp = tuning[0, j], tuning[1, j], tuning[2, j]
        adapt(gains[j], start, gamma, clamp, omega, error, models[j, 2, :2], safeguards)


class GradientLaw:
    """The paper's law for each joint: ω = [r, θ, θ̇, tanh 2θ̇], and e is the one-step prediction
    error of the linear reference model [θ, θ̇]ₖ₊₁ = B·r + A·[θ, θ̇]ₖ.
    """

    def __init__(self, linear: Array, start: Array, period: float) -> None:
        """`linear` is [B A], shape (joints, 2, 3), for steps of `period`; `start` is K0."""
        self.gains = start.copy()
        self._period = period
        self._tuning = np.stack([start, np.zeros_like(start), np.zeros_like(start)])
        self._guards = np.zeros(4)
        self._models = np.zeros((len(start), 3, 3))  # rows: [B A], then BᵀP
        self._models[:, :2] = linear
        self._models[:, 2, :2] = [error_weights(m[:, 1:], m[:, 0]) for m in linear]
        self._last = np.zeros((len(start), 6))  # ω, then e
        self._columns = self._last.T

    def tune(self, gamma: Array, clamp: Array, safeguards: Safeguards) -> None:
        """`gamma` and `clamp` have the gains' shape. Here the leakage is a rate, in 1/s."""
        self._tuning[1:] = gamma, clamp
        self._guards[:] = safeguards._replace(leakage=safeguards.leakage * self._period)

    def reset(self) -> None:
        self.gains[:] = self._tuning[0]

    def remember(self, *regressor: Array) -> None:
        """Keep ω of the command just sent."""
        self._columns[:4] = regressor

    def update(self, elapsed: float, position: Array, velocity: Array) -> None:
        """Learn from the state that followed. Another interval scales the predicted change."""
        ticks = elapsed / self._period
        if ticks < 3:
            state = self._last, position, velocity, ticks
            _adapt_joints(self.gains, self._tuning, self._models, *state, self._guards)
