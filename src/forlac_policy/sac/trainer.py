"""The training loop. It stops only when an episode ends, where all its state can be saved."""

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
from forlac_policy.sac.environments import Environments, Single
from forlac_policy.sac.recipe import Recipe
from forlac_policy.sac.replay import Replay
from forlac_policy.sac.soap import Soap

SCHEDULE_EVERY = 1000  # steps between changes of the rates and of the statistics


class Trainer:
    """Trains an agent for `steps` steps. One seed gives one run, however often it is resumed."""

    def __init__(
        self,
        env: gym.Env[Any, Any] | Environments,
        recipe: Recipe,
        steps: int,
        seed: int,
        device: str = "cpu",
    ) -> None:
        self.recipe, self.steps, self.device = recipe, steps, device
        self._rng = np.random.default_rng(seed)
        self.envs = envs = Single(env, self._rng) if isinstance(env, gym.Env) else env
        self._generator = torch.Generator(device).manual_seed(seed)
        sizes = envs.observations, envs.actions
        self.agent = Agent(*sizes, recipe, self._generator, envs.privileged)
        self.replay = Replay(*sizes, recipe, device, envs.count, envs.mirror)
        self._returns, self._lengths = self._running = np.zeros((2, envs.count))  # so far
        self.step = 0
        self.episodes: list[list[float]] = []  # rows of EPISODE_COLUMNS
        self._updates: dict[bool, Callable[[], None]] = {}

    @property
    def done(self) -> bool:
        return self.step >= self.steps

    @torch.inference_mode()
    def run_episode(self) -> None:
        """Go on until an episode ends, of any of the environments."""
        began, envs, random_steps = time.perf_counter(), self.envs, self.recipe.random_steps
        over = np.zeros(envs.count, bool)
        while not (over.any() or self.done):
            observation = envs.observe()
            if self.step < random_steps:
                action = self._rng.uniform(-1, 1, (envs.count, envs.actions)).astype(np.float32)
            else:
                action = self._act(observation, explore=True)
            if envs.count > 1:  # first, so that a GPU learns while the batch is simulated
                self._count_steps()
            result = envs.step(action)
            self.replay.add(observation, action, result)
            self._returns += result.reward
            self._lengths += result.valid
            over = result.terminated | result.truncated
            if envs.count == 1:
                self._count_steps()
        seconds = time.perf_counter() - began + (self.episodes[-1][1] if self.episodes else 0.0)
        temperature = float(self.agent.log_temperature.exp())
        ended = over if over.any() else self._lengths.argmax(0, keepdims=True)  # cut off by the end
        for total, length in self._running[:, ended].T.tolist():
            self.episodes.append([self.step, seconds, total, length, temperature])
        self._running[:, ended] = 0

    @torch.inference_mode()
    def evaluate(self, seed: int, episodes: int) -> float:
        """The mean return without exploration. It draws nothing from training's generators."""
        policy = functools.partial(self._act, explore=False)
        return self.envs.mean_return(policy, 2**31 + seed * episodes, episodes)

    def state(self) -> Arrays:
        tensors = self._tensors() | {"generator": self._generator.get_state()}
        counters = [self.step, self.replay.added, self._rng.bit_generator.state]
        return {
            **{name: tensor.cpu().numpy() for name, tensor in tensors.items()},
            **self._unfinished(),
            **self.envs.state(),
            "counters": np.array(json.dumps(counters)),
            "episodes": np.array(self.episodes),
        }

    def restore(self, state: Arrays) -> None:
        self.step, added, self._rng.bit_generator.state = json.loads(state["counters"].item())
        self.replay.set_added(added)
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))
        for name, array in self._unfinished().items():
            array[:] = state[name]
        self.envs.restore(state)
        self.agent.refresh()
        self._generator.set_state(torch.tensor(state["generator"]))
        self.episodes = state["episodes"].tolist()

    def _tensors(self) -> dict[str, torch.Tensor]:
        return self.agent.tensors() | {"replay": self.replay.rows[: len(self.replay)]}

    def _unfinished(self) -> Arrays:
        """Of the episodes that go on when one ends. A single environment has none."""
        return {"running": self._running, **self.replay.waiting} if self.envs.count > 1 else {}

    def _act(self, observation: np.ndarray, explore: bool) -> np.ndarray:
        seen = torch.from_numpy(observation.astype(np.float32)).to(self.device)
        action = self.agent.act(seen, explore).cpu().numpy()
        if not np.isfinite(action).all():
            raise ForlacError(
                f"training diverged at step {self.step:,}: the actions are not finite. "
                "Lower the learning rates, and check the rewards and observations"
            )
        return np.asarray(action)

    def _count_steps(self) -> None:
        """One for each environment, with the learning that falls due."""
        for _ in range(min(self.envs.count, self.steps - self.step)):
            self.step += 1
            if self.step >= self.recipe.random_steps and len(self.replay):
                self._learn(self.step - self.recipe.random_steps)

    def _learn(self, step: int) -> None:
        recipe = self.recipe
        if step % SCHEDULE_EVERY == 0:
            left = min(1.0, 2 * (1 - self.step / self.steps))
            self.agent.scale_rates(recipe.final_rate + (1 - recipe.final_rate) * left)
            if recipe.normalise:
                self._track_statistics(1.0 if step == 0 else 0.1)
        if step % recipe.update_every:
            return
        updates = step // recipe.update_every
        with_actor = updates % recipe.actor_every == 0
        if with_actor in self._updates:
            self._updates[with_actor]()
        else:
            self._updates[with_actor] = self._first_update(with_actor)
        for optimiser in self.agent.optimisers.values():
            if isinstance(optimiser, Soap):
                optimiser.adapt(updates)

    def _track_statistics(self, weight: float) -> None:
        agent, batch = self.agent, self.replay.sample(8192, self._generator)
        agent.mean.lerp_(batch.observation.mean(0), weight)
        agent.spread.lerp_(batch.observation.std(0) + self.recipe.least_spread, weight)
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
