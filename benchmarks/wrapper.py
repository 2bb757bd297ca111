"""What `forlac.AdaptiveTorque` does for public policies on Gymnasium's environments, under faults.

python benchmarks/wrapper.py EXPERTS [ENVIRONMENT ...] [--seeds N] [--first-seed N]

EXPERTS is the folder hw1/cs285/policies/experts of berkeleydeeprlcourse/homework_fall2023. Each
episode starts with a new controller, and its fault strikes after `SOUND_STEPS`.
"""

import argparse
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
from tables import header, row

import forlac

STEPS, SOUND_STEPS = 500, 50
ENVIRONMENTS = {
    "HalfCheetah": {},
    "Hopper": {},
    "Walker2d": {},
    "Ant": {"include_cfrc_ext_in_observation": False},
}
WRAPPERS = {
    "Alone": None,
    "Wrapped": {},
    "Headroom 2": {"headroom": 2},
    "Headroom 2, `body`": {"headroom": 2, "parameters": {"reference_model": "body"}},
}


def weak_motors(model):
    model.actuator_gear[:, 0] *= 0.6


def strong_motors(model):
    model.actuator_gear[:, 0] *= 1.5


def added_damping(model):
    dofs = model.jnt_dofadr[model.actuator_trnid[:, 0]]
    model.dof_damping[dofs] += 0.04 * model.actuator_gear[:, 0]


def heavy_torso(model):
    model.body("torso").mass *= 1.5


FAULTS = {
    "none": lambda model: None,
    "motors ×0.6": weak_motors,
    "motors ×1.5": strong_motors,
    "added damping": added_damping,
    "torso's mass ×1.5": heavy_torso,
}


class ArraysOnly(pickle.Unpickler):
    """A pickle may name any function, and these files need only numpy's arrays."""

    def find_class(self, module, name):
        rebuild, *_ = np.empty(0).__reduce__()
        parts = {"_reconstruct": rebuild, "ndarray": np.ndarray, "dtype": np.dtype}
        return (parts | {"encode": str.encode})[name]


def load_expert(path):
    with path.open("rb") as file:
        saved = ArraysOnly(file).load()
    assert saved["nonlin_type"] == "tanh"
    policy = saved["GaussianPolicy"]
    moments = policy["obsnorm"]["Standardizer"]
    mean = moments["mean_1_D"][0]
    spread = np.sqrt(np.maximum(moments["meansq_1_D"][0] - mean**2, 0)) + 1e-6
    hidden = [
        layer["AffineLayer"] for _, layer in sorted(policy["hidden"]["FeedforwardNet"].items())
    ]
    last = policy["out"]["AffineLayer"]

    def act(observation):
        values = (np.pad(observation, (0, len(mean)))[: len(mean)] - mean) / spread
        for layer in hidden:
            values = np.tanh(values @ layer["W"] + layer["b"][0])
        return values @ last["W"] + last["b"][0]

    return act


def episode(name, policy, fault, options, seed):
    """The return, and the environment at its end."""
    env = gym.make(f"{name}-v5", **ENVIRONMENTS[name])
    if options is not None:
        env = forlac.AdaptiveTorque(env, **options)
    (observation, _), total = env.reset(seed=seed), 0.0
    for step in range(STEPS):
        if step == SOUND_STEPS:
            fault(env.unwrapped.model)
        observation, reward, fell, _, _ = env.step(policy(observation))
        total += reward
        if fell:
            break
    return total, env


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experts", type=Path)
    parser.add_argument("environments", nargs="*", default=ENVIRONMENTS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    print(header("Environment", "Fault", *WRAPPERS))
    for name in given.environments:
        policy = load_expert(given.experts / f"{name}.pkl")
        for label, fault in FAULTS.items():
            returns = [
                [episode(name, policy, fault, options, seed)[0] for seed in seeds]
                for options in WRAPPERS.values()
            ]
            cells = (f"{np.mean(x):,.0f} ± {np.std(x, ddof=1):,.0f}" for x in returns)
            print(row(name, label, *cells), flush=True)


if __name__ == "__main__":
    main()
