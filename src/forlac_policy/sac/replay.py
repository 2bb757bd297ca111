"""The replay buffer, with n-step returns."""

from collections import deque

import numpy as np
import torch

from forlac_policy.sac.agent import Batch
from forlac_policy.sac.recipe import Recipe


class Replay:
    """A ring of transitions, each one row, so that a batch is one gather."""

    def __init__(self, observations: int, actions: int, recipe: Recipe, device: str) -> None:
        self._recipe = recipe
        self._widths = [observations, actions, observations, 1, 1]
        self.rows = torch.empty(recipe.buffer, sum(self._widths), device=device)
        self.added = 0
        self._filled = torch.zeros((), dtype=torch.int64, device=device)
        self._open: deque[tuple[np.ndarray, np.ndarray, float]] = deque()

    def __len__(self) -> int:
        return min(self.added, self._recipe.buffer)

    def add(
        self,
        observation: np.ndarray,
        action: np.ndarray,
        reward: float,
        next_observation: np.ndarray,
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Only a termination stops the bootstrap: after a time limit the task would go on."""
        gamma, steps = self._recipe.discount, self._open
        steps.append((observation, action, reward))
        while len(steps) >= (1 if terminated or truncated else self._recipe.n_step):
            total = sum(gamma**k * step[2] for k, step in enumerate(steps))
            tail = (total, 0.0 if terminated else gamma ** len(steps))
            row = np.concatenate((*steps.popleft()[:2], next_observation, tail), dtype=np.float32)
            self.rows[self.added % self._recipe.buffer] = torch.from_numpy(row)
            self.set_added(self.added + 1)

    def set_added(self, added: int) -> None:
        self.added = added
        self._filled.fill_(len(self))

    def sample(self, size: int, generator: torch.Generator) -> Batch:
        # The bound is a tensor so that a replayed CUDA graph sees it grow.
        draws = torch.randint(2**62, (size,), generator=generator, device=self.rows.device)
        rows = self.rows.index_select(0, draws.remainder_(self._filled))
        return Batch(*rows.split_with_sizes(self._widths, 1))
