"""Finite Markov decision processes: Q-learning from samples, and exact answers from the model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forlac_core.arrays import Array
from forlac_core.compiled import njit

type Indices = NDArray[np.int64]

TERMINAL = -1  # as an index, it reads the last entry of a table


class Mdp(NamedTuple):
    """Each action has several outcomes, each with a next state (or TERMINAL) and a reward."""

    successors: Indices  # (states, actions, outcomes)
    chances: Array  # the same shape
    rewards: Array  # the same shape
    starts: Indices  # equally likely
    discount: float
    time_limit: int  # steps; it truncates an episode, but the task goes on


@njit(cache=True)
def backup(
    value: float, reward: float, best_next: float, terminated: bool, discount: float, rate: float
) -> float:
    """Q + α·(r + γ·max Q′ − Q). Only termination drops γ·max Q′; a time limit does not."""
    target = reward if terminated else reward + discount * best_next
    return value + rate * (target - value)


@njit(cache=True)
def train(
    mdp: Mdp, q: Array, visits: Array, episodes: int, epsilon: float, rng: np.random.Generator
) -> None:
    """Epsilon-greedy Q-learning, in place on `q` and `visits`, both (states, actions).

    The nth visit has α = n^−0.6: slow enough to forget early targets, yet it averages out noise.
    """
    for _ in range(episodes):
        state = mdp.starts[int(rng.random() * len(mdp.starts))]
        for _ in range(mdp.time_limit):
            action = int(q[state].argmax())
            if rng.random() < epsilon:
                action = int(rng.random() * q.shape[1])
            chances, draw, outcome = mdp.chances[state, action], rng.random(), 0
            while outcome < len(chances) - 1 and draw >= chances[outcome]:
                draw -= chances[outcome]
                outcome += 1
            after = mdp.successors[state, action, outcome]
            reward, terminated = mdp.rewards[state, action, outcome], after == TERMINAL
            visits[state, action] += 1
            rate = visits[state, action] ** -0.6
            q[state, action] = backup(
                q[state, action], reward, q[after].max(), terminated, mdp.discount, rate
            )
            if terminated:
                break
            state = after


def greedy(q: Array) -> Array:
    """The policy that takes the best action, as probabilities of shape (states, actions)."""
    return np.asarray(np.eye(q.shape[1])[q.argmax(axis=1)])


def values(mdp: Mdp, policy: Array) -> Array:
    """The exact discounted return from each state: V = (I − γ·T)⁻¹·r, shape (states,)."""
    size = len(policy)
    chances = policy[:, :, None] * mdp.chances
    moves = np.zeros((size, size + 1))  # the last column takes TERMINAL
    np.add.at(moves, (np.arange(size)[:, None, None], mdp.successors), chances)
    rewards = (chances * mdp.rewards).sum(axis=(1, 2))
    return np.asarray(np.linalg.solve(np.eye(size) - mdp.discount * moves[:, :-1], rewards))


def policy_iteration(mdp: Mdp) -> Array:
    """An optimal policy, shape (states, actions)."""
    policy = greedy(np.zeros(mdp.chances.shape[:2]))
    while True:
        value = values(mdp, policy)
        ahead = np.append(value, 0.0)[mdp.successors]
        q = (mdp.chances * (mdp.rewards + mdp.discount * ahead)).sum(axis=2)
        # Compare values, not policies: rounding can swap tied actions for ever.
        if (q.max(axis=1) - value).max() <= 1e-10 * abs(value).max():
            return policy
        policy = greedy(q)
