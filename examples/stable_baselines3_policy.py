"""Train with Stable-Baselines3 on forlac's environment, and write a model folder.

python examples/stable_baselines3_policy.py OUT [STEPS]
"""

import io
import sys
from pathlib import Path

import torch
from stable_baselines3 import SAC

from forlac_core.model import Model
from forlac_lab.env import LocomotionEnv


class Deterministic(torch.nn.Module):
    def __init__(self, actor):
        super().__init__()
        self.actor = actor

    def forward(self, observation):
        return self.actor(observation, deterministic=True)


def main(out, steps="100000"):
    torch.set_num_threads(1)
    env = LocomotionEnv("cheetah")
    settings = {"learning_rate": 1e-3, "n_steps": 3, "train_freq": 4, "ent_coef": "auto_0.1"}
    agent = SAC(
        "MlpPolicy", env, policy_kwargs={"net_arch": [128, 128]}, batch_size=128, seed=0, **settings
    )
    agent.learn(int(steps))

    graph = io.BytesIO()
    example = torch.zeros(1, *env.observation_space.shape)
    torch.onnx.export(Deterministic(agent.actor), example, graph, dynamo=False)
    how = {"trainer": "Stable-Baselines3 SAC", "steps": int(steps)}
    Model.new(env.profile, graph.getvalue(), how).save(Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
