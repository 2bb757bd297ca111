"""Tabular Q-learning on the joint task, beside a random policy, LQR and the exact optimum."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_lab.studies import joint_task, rounded, save
from forlac_lab.studies.tabular import Mdp, greedy, policy_iteration, train, values

SEEDS = range(10)
EPSILON = 0.3
CHECKPOINTS = (30, 100, 300, 1_000, 3_000, 10_000, 30_000)  # episodes
EVALUATION_EPISODES = 1_000
MAX_BONUS = 100.0
TITLES = {"random": "Random", "lqr": "LQR", "optimal": "Optimal", "q_learning": "Q-learning"}


class Learned(NamedTuple):
    policy: Array  # (states, actions)
    transitions: Array  # (checkpoints,)
    returns: Array  # (checkpoints,), of the greedy policy
    seconds: Array  # spent in training: on the wall clock, and of CPU


def exact_return(mdp: Mdp, policy: Array) -> float:
    return float(values(mdp, policy)[mdp.starts].mean())


def _generator(seed: int, evaluation: bool) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(evaluation),)))


def _clocks() -> Array:
    return np.array([time.perf_counter(), time.thread_time()])


def learn(mdp: Mdp, seed: int) -> Learned:
    q, visits = np.zeros(mdp.chances.shape[:2]), np.zeros(mdp.chances.shape[:2])
    rng, seconds, transitions, returns = _generator(seed, evaluation=False), np.zeros(2), [], []
    train(mdp, q, visits, 0, EPSILON, rng)  # compile before the clocks start
    for episodes in np.diff(CHECKPOINTS, prepend=0).tolist():
        began = _clocks()
        train(mdp, q, visits, episodes, EPSILON, rng)
        seconds += _clocks() - began
        transitions.append(visits.sum())
        returns.append(exact_return(mdp, greedy(q)))
    return Learned(greedy(q), np.array(transitions), np.array(returns), seconds)


def evaluate(mdp: Mdp, policy: Array, seed: int) -> Array:
    return joint_task.roll_out(mdp, policy, EVALUATION_EPISODES, _generator(seed, evaluation=True))


def _spread(samples: list[float]) -> Any:
    return rounded([np.median(samples), min(samples), max(samples)])


def _draw(mdp: Mdp, learned: list[Learned], policies: dict[str, Array], bonus: float) -> Figure:
    returns = {name: exact_return(mdp, policy) for name, policy in policies.items()}
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False)[:, 0]
    curve, *maps = top.subplots(1, 3, width_ratios=(2, 1, 1))
    for k, one in enumerate(learned):
        label = None if k else f"Q-learning, {len(learned)} seeds"
        curve.loglog(one.transitions, returns["optimal"] - one.returns, "C3", lw=0.8, label=label)
    for k, name in enumerate(("random", "lqr")):
        curve.axhline(returns["optimal"] - returns[name], c=f"C{k}", ls="--", label=TITLES[name])
    curve.set(xlabel="training transitions", ylabel="return below the optimum")
    curve.legend(loc="center left")
    grid = joint_task.STATES.T.reshape(2, *joint_task.SHAPE)
    for axes, name in zip(maps, ("optimal", "q_learning"), strict=True):
        action = (policies[name] @ joint_task.ACTIONS).reshape(joint_task.SHAPE)
        mesh = axes.pcolormesh(*grid, action, cmap="coolwarm")
        axes.set(title=TITLES[name], xlabel="θ [rad]", ylabel="speed [rad/s]")
    top.colorbar(mesh, ax=maps, label="action [rad/s²]")
    row = bottom.subplots(1, len(policies), sharex=True, sharey=True)
    for k, (axes, (name, policy)) in enumerate(zip(row, policies.items(), strict=True)):
        angles = evaluate(mdp, policy, SEEDS[0])[:, :12, 0]
        axes.plot(joint_task.STEP * np.arange(len(angles)), angles, f"C{k}", lw=0.8)
        axes.set(title=TITLES[name], xlabel="time [s]")
    row[0].set_ylabel("θ [rad], 12 episodes")
    figure.suptitle(f"Joint regulation with speed bonus {bonus:g}")
    return figure


def run(out: Path, speed_bonus: float = 0.0) -> dict[str, Any]:
    """`speed_bonus` is the reward for each radian travelled."""
    if not 0 <= speed_bonus <= MAX_BONUS:
        raise ForlacError(f"the speed bonus should be from 0 to {MAX_BONUS:g} (got {speed_bonus})")
    mdp = joint_task.build(speed_bonus)
    learned = [learn(mdp, seed) for seed in SEEDS]
    policies = {
        "random": np.full(mdp.chances.shape[:2], 1 / len(joint_task.ACTIONS)),
        "lqr": joint_task.lqr_policy(mdp.discount),
        "optimal": policy_iteration(mdp),
        "q_learning": learned[0].policy,
    }
    numbers: dict[str, Any] = {
        "speed_bonus": float(speed_bonus),
        "seeds": len(SEEDS),
        "lists": "median, least and greatest over the seeds",
    }
    for name, policy in policies.items():
        learns = name == "q_learning"
        runs = [
            joint_task.measures(evaluate(mdp, one.policy if learns else policy, seed))
            for seed, one in zip(SEEDS, learned, strict=True)
        ]
        if learns:
            numbers[name] = {"return": _spread([one.returns[-1] for one in learned])}
        else:
            numbers[name] = {"return": rounded(exact_return(mdp, policy))}
        numbers[name] |= {key: _spread([one[key] for one in runs]) for key in runs[0]}
    numbers["training"] = {
        "transitions": [int(n) for n in _spread([one.transitions[-1] for one in learned])],
        "wall_s": _spread([one.seconds[0] for one in learned]),
        "cpu_s": _spread([one.seconds[1] for one in learned]),
    }
    save(out, "q-learning", _draw(mdp, learned, policies, speed_bonus), numbers)
    return numbers
