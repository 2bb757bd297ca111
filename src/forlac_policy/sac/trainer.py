"""The training loop. It stops only between episodes, where all its state can be saved."""

import functools
import json
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from forlac_core.arrays import Arrays
from forlac_core.errors import ForlacError
from forlac_policy.sac.agent import Agent
from forlac_policy.sac.recipe import Recipe
from forlac_policy.sac.replay import Replay

SCHEDULE_EVERY = 1000  # steps between changes of the rates and of the statistics


class Trainer:
    """Trains an agent for `steps` steps. One seed gives one run, however often it is resumed."""

    def __init__(
        self, env: gym.Env[Any, Any], recipe: Recipe, steps: int, seed: int, device: str = "cpu"
    ) -> None:
        space, sensed = env.action_space, env.observation_space
        if not (isinstance(space, gym.spaces.Box) and space.is_bounded() and sensed.shape):
            raise ForlacError("SAC needs box observations and bounded box actions")
        self.env, self.recipe, self.steps, self.device = env, recipe, steps, device
        self._middle, self._half = (space.high + space.low) / 2, (space.high - space.low) / 2
        self._rng = np.random.default_rng(seed)
        self._generator = torch.Generator(device).manual_seed(seed)
        self.agent = Agent(sensed.shape[0], space.shape[0], recipe, self._generator)
        self.replay = Replay(sensed.shape[0], space.shape[0], recipe, device)
        self.step = 0
        self.episodes: list[list[float]] = []  # rows of EPISODE_COLUMNS
        self._updates: dict[bool, Callable[[], None]] = {}

    @property
    def done(self) -> bool:
        return self.step >= self.steps

    @torch.inference_mode()
    def run_episode(self) -> None:
        began, total, length, over = time.perf_counter(), 0.0, 0, False
        observation, _ = self.env.reset(seed=int(self._rng.integers(2**31)))
        while not (over or self.done):
            if self.step < self.recipe.random_steps:
                action = self._rng.uniform(-1, 1, self.agent.actions).astype(np.float32)
            else:
                action = self._act(observation, explore=True)
            following, reward, terminated, truncated, _ = self.env.step(self._scaled(action))
            self.replay.add(observation, action, float(reward), following, terminated, truncated)
            observation, over = following, terminated or truncated
            total, length, self.step = total + float(reward), length + 1, self.step + 1
            if self.step >= self.recipe.random_steps and len(self.replay):
                self._learn(self.step - self.recipe.random_steps)
        seconds = time.perf_counter() - began + (self.episodes[-1][1] if self.episodes else 0.0)
        temperature = float(self.agent.log_temperature.exp())
        self.episodes.append([self.step, seconds, total, length, temperature])

    @torch.inference_mode()
    def evaluate(self, seed: int, episodes: int) -> float:
        """The mean return without exploration. It draws nothing from training's generators."""
        total = 0.0
        for episode in range(episodes):
            observation, _ = self.env.reset(seed=2**31 + seed * episodes + episode)
            terminated = truncated = False
            while not (terminated or truncated):
                action = self._scaled(self._act(observation, explore=False))
                observation, reward, terminated, truncated, _ = self.env.step(action)
                total += float(reward)
        return total / episodes

    def state(self) -> Arrays:
        tensors = self.agent.tensors() | {
            "replay": self.replay.rows[: len(self.replay)],
            "generator": self._generator.get_state(),
        }
        counters = [self.step, self.replay.added, self._rng.bit_generator.state]
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()} | {
            "counters": np.array(json.dumps(counters)),
            "episodes": np.array(self.episodes),
        }

    def restore(self, state: Arrays) -> None:
        self.step, added, self._rng.bit_generator.state = json.loads(state["counters"].item())
        self.replay.set_added(added)
        tensors = self.agent.tensors() | {"replay": self.replay.rows[: len(self.replay)]}
        for name, tensor in tensors.items():
            tensor.copy_(torch.tensor(state[name]))
        self.agent.refresh()
        self._generator.set_state(torch.tensor(state["generator"]))
        self.episodes = state["episodes"].tolist()

    def _scaled(self, action: np.ndarray) -> np.ndarray:
        return np.asarray(self._middle + self._half * action)

    def _act(self, observation: np.ndarray, explore: bool) -> np.ndarray:
        seen = torch.from_numpy(observation.astype(np.float32)[None]).to(self.device)
        action = self.agent.act(seen, explore).cpu().numpy()[0]
        if not np.isfinite(action).all():
            raise ForlacError(
                f"training diverged at step {self.step:,}: the actions are not finite. "
                "Lower the learning rates, and check the rewards and observations"
            )
        return np.asarray(action)

    def _learn(self, step: int) -> None:
        recipe = self.recipe
        if step % SCHEDULE_EVERY == 0:
            left = min(1.0, 2 * (1 - self.step / self.steps))
            self.agent.scale_rates(recipe.final_rate + (1 - recipe.final_rate) * left)
            if recipe.normalise:
                self._track_statistics(1.0 if step == 0 else 0.1)
        if step % recipe.update_every:
            return
        with_actor = step // recipe.update_every % recipe.actor_every == 0
        if with_actor in self._updates:
            self._updates[with_actor]()
        else:
            self._updates[with_actor] = self._first_update(with_actor)

    def _track_statistics(self, weight: float) -> None:
        agent, batch = self.agent, self.replay.sample(8192, self._generator)
        agent.mean.lerp_(batch.observation.mean(0), weight)
        agent.spread.lerp_(batch.observation.std(0) + 1e-3, weight)
        # The constant value that solves the Bellman equation on average.
        value = batch.reward.mean() / (1 - batch.discount.mean()).clamp(min=1e-3)
        agent.baseline.lerp_(value, weight)

    def _update(self, with_actor: bool) -> None:
        # Adam's moments of dead units decay into denormals, which are slow on many processors.
        torch.set_flush_denormal(True)
        try:
            self.agent.update(self.replay.sample(self.recipe.batch, self._generator), with_actor)
        finally:
            torch.set_flush_denormal(False)

    def _first_update(self, with_actor: bool) -> Callable[[], None]:
        """Update once, and return what repeats it: on CUDA, a graph of the same operations."""
        update = functools.partial(self._update, with_actor)
        update()
        if not self.device.startswith("cuda"):
            return update
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._generator)
        with torch.cuda.graph(graph):
            update()
        return graph.replay
