"""Bring a joint to rest at zero and hold it there, as a finite Markov decision process.

    θ̈ = u − 0.5·θ̇,     ℓ = θ² + 0.05·θ̇² + 0.001·u² − bonus·|θ̇|,     r = −Δt·ℓ

θ is in rad, u in rad/s², and ℓ is a cost per second. Leaving the grid terminates an episode.
"""

import math

import numpy as np
from scipy.linalg import solve_discrete_are

from forlac_core.arrays import Array
from forlac_lab.studies.sampling import sample
from forlac_lab.studies.tabular import TERMINAL, Indices, Mdp, greedy

STEP = 0.1  # s
DURATION = 5.0  # s, the time limit
HORIZON = 2.0  # s: γ = exp(−Δt / HORIZON)
DAMPING = 0.5  # 1/s
SPACING = np.array([0.05, 0.25])  # rad, rad/s
SHAPE = (33, 17)
STATES = (np.indices(SHAPE).reshape(2, -1).T - np.array(SHAPE) // 2) * SPACING  # (states, 2)
ACTIONS = np.linspace(-5.0, 5.0, 5)
STATE_COST = np.array([1.0, 0.05])
ACTION_COST = 0.001
PENALTY = 2.0  # exceeds the worst cost rate times HORIZON, so that quitting never pays
TOLERANCE = 2 * SPACING  # success is to stay within it for the last second


def build(speed_bonus: float = 0.0, step: float = STEP) -> Mdp:
    """The next state is one of the four grid points around the true one, which is their mean."""
    a, b = sample(0.0, DAMPING, 1.0, step)
    after = (STATES @ a.T)[:, None] + ACTIONS[:, None] * b  # (states, actions, 2)
    place = ((after - STATES[0]) / SPACING)[:, :, None]
    corners = np.floor(place).astype(np.int64) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    chances = (1 - abs(place - corners)).prod(axis=-1)
    inside = ((corners >= 0) & (corners < SHAPE)).all(axis=-1)
    successors = np.where(inside, corners[..., 0] * SHAPE[1] + corners[..., 1], TERMINAL)
    angle, speed = abs(STATES.T)
    cost = (STATES**2 @ STATE_COST - speed_bonus * speed)[:, None] + ACTION_COST * ACTIONS**2
    rewards = -step * cost[:, :, None] - PENALTY * ~inside
    starts = np.flatnonzero((abs(angle - 0.45) < 0.16) & (speed <= 0.75))
    discount = math.exp(-step / HORIZON)
    return Mdp(successors, chances, rewards, starts, discount, round(DURATION / step))


def lqr_gain(discount: float) -> Array:
    """k, shape (2,), of u = −kᵀx: optimal with no grid, no limits and no speed bonus."""
    a, b = (math.sqrt(discount) * matrix for matrix in sample(0.0, DAMPING, 1.0, STEP))
    p = solve_discrete_are(a, b[:, None], np.diag(STATE_COST), ACTION_COST)
    return np.asarray(b @ p @ a / (ACTION_COST + b @ p @ b))


def lqr_policy(discount: float) -> Array:
    """The action nearest to LQR's, as probabilities of shape (states, actions)."""
    return greedy(-abs(ACTIONS + (STATES @ lqr_gain(discount))[:, None]))


def _choose(chances: Array, rng: np.random.Generator) -> Indices:
    draws = rng.random((len(chances), 1))
    return np.asarray((draws >= chances.cumsum(axis=1)[:, :-1]).sum(axis=1))


def roll_out(mdp: Mdp, policy: Array, episodes: int, rng: np.random.Generator) -> Array:
    """[θ, θ̇] under a frozen policy, shape (steps + 1, episodes, 2); NaN after a violation.

    Equally seeded generators give every policy the same starts and draws.
    """
    path = [rng.choice(mdp.starts, episodes)]
    for _ in range(mdp.time_limit):
        state = path[-1]
        action = _choose(policy[state], rng)
        after = mdp.successors[state, action, _choose(mdp.chances[state, action], rng)]
        path.append(np.where(state == TERMINAL, TERMINAL, after))
    return np.asarray(np.vstack([STATES, [np.nan, np.nan]])[np.array(path)])


def measures(states: Array) -> dict[str, float]:
    """Score what `roll_out` returns. The errors count only the steps before a violation."""
    angle, last_second = states[..., 0], states[-round(1 / STEP) :]
    past_zero = np.nanmax(-np.sign(angle[0]) * angle, axis=0).clip(min=0)
    return {
        "success": float((abs(last_second) <= TOLERANCE).all(axis=(0, 2)).mean()),
        "violations": float(np.isnan(angle[-1]).mean()),
        "rms_angle_rad": math.sqrt(np.nanmean(angle**2)),
        "rms_speed_rad_s": math.sqrt(np.nanmean(states[..., 1] ** 2)),
        "overshoot_rad": float(past_zero.mean()),
    }
