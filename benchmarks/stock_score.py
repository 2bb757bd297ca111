"""The return of `cheetah-v5` models in Gymnasium's own HalfCheetah-v5.

python benchmarks/stock_score.py MODEL...

The stock environment steps at 100 Hz here (frame_skip 1), because K0 answers each physics step.
Five of its rewards are averaged into one of the usual 20 Hz.
"""

import sys

import gymnasium
import numpy as np

from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_mrac.controller import Controller
from forlac_policy.policy import Policy

TORSO_HEIGHT = 0.7  # m; the stock observation counts from there, and ours from the ground
EPISODES = 10


def episode(env, profile, policy, seed):
    observation, _ = env.reset(seed=seed)
    controller, total = Controller(profile), 0.0
    for tick in range(5000):
        if tick % 5 == 0:
            seen = observation + TORSO_HEIGHT * (np.arange(17) == 0)
            controller.reference = profile.control.reference_scale * policy.action(seen)
        controller.tick(tick * 10_000_000, observation[2:8], observation[11:])
        observation, reward, *_ = env.step(controller.command)
        total += reward / 5
    return total


def main():
    profile = load_profile("cheetah-v5")
    env = gymnasium.make("HalfCheetah-v5", frame_skip=1, max_episode_steps=5000)
    means = []
    for folder in sys.argv[1:] or [None]:
        policy = Policy(profile, load_model(profile, folder))
        returns = [episode(env, profile, policy, seed) for seed in range(EPISODES)]
        means.append(np.mean(returns))
        print(f"{folder or 'shipped'}: {means[-1]:,.0f} ± {np.std(returns, ddof=1):,.0f}")
    print(f"mean {np.mean(means):,.0f}")


if __name__ == "__main__":
    main()
