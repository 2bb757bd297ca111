"""Fitting the reference models to logs of a healthy robot."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.profile import Profile
from forlac_mrac.reference_models import LEAST_SPREAD, TAIL, ReferenceModels
from forlac_mrac.windows import DELAYS, WINDOW, summarise

WIDTH = 96
BATCH = 1024


def fit_linear(runs: Sequence[Array], period: float) -> Array:
    """Least squares for [B A] of each joint, shape (joints, 2, 3), for one step of `period`.

    Each run has shape (samples, 1 + 4·joints): a log's columns, then the references.
    """
    now = np.concatenate([run[:-1] for run in runs])
    change = np.concatenate([np.diff(run, axis=0) for run in runs])
    n = now.shape[1] // 4
    ticks = change[:, :1] / period
    linear = np.empty((n, 2, 3))
    for j in range(n):
        state = [1 + j, 1 + n + j]
        inputs = now[:, [1 + 3 * n + j, *state]] * ticks
        linear[j] = np.linalg.lstsq(inputs, change[:, state])[0].T + np.eye(2, 3, 1)
    return linear


def windows_of(runs: Sequence[Array], stride: int) -> tuple[Array, Array]:
    """`motion` (windows, 4, joints) and `commands` (windows, delays, joints), as online."""
    spans = []
    for run in runs:
        time = run[:, 0]
        first = np.arange(np.searchsorted(time, time[0] + DELAYS[-1] - 1e-9), len(run), stride)
        last = np.searchsorted(time, time[first] + 0.92 * WINDOW)
        spans += [(run, a, b) for a, b in zip(first.tolist(), last.tolist()) if b < len(run)]
    n = runs[0].shape[1] // 4
    motion, commands = np.empty((len(spans), 4, n)), np.empty((len(spans), len(DELAYS), n))
    for i, span in enumerate(spans):
        summarise(*span, motion[i], commands[i])
    return motion, commands


def fit_inverse(inputs: Array, commands: Array, updates: int, seed: int, WIDTH=WIDTH) -> dict[str, Any]:
    """The layers of h, by maximum likelihood under a Student-t error."""
    n = commands.shape[1]
    mean, spread = inputs.mean(0), inputs.std(0)
    x = torch.tensor((inputs - mean) / spread, dtype=torch.float32)
    y = torch.tensor(commands, dtype=torch.float32)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        linear, relu = torch.nn.Linear, torch.nn.ReLU
        network = torch.nn.Sequential(
            linear(3 * n, WIDTH), relu(), linear(WIDTH, WIDTH), relu(), linear(WIDTH, 2 * n)
        )
        skip = linear(3 * n, 2 * n)
        with torch.no_grad():
            skip.weight.zero_()
            skip.weight[:n] = torch.linalg.lstsq(x, y - y.mean(0), driver="gels").solution.T
            skip.bias[:] = torch.cat((y.mean(0), torch.full((n,), -2.0)))
        parameters = [*network.parameters(), *skip.parameters()]
        optimiser = torch.optim.AdamW(parameters, weight_decay=0.01, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=updates)
        for _ in range(updates):
            rows = torch.randint(len(x), (BATCH,))
            batch = x[rows]
            expected, log_spread = (network(batch) + skip(batch)).chunk(2, 1)
            sigma = LEAST_SPREAD + log_spread.exp()
            surprise = ((y[rows] - expected) / sigma).square()
            loss = (sigma.log() + (TAIL + 1) / 2 * (surprise / TAIL).log1p()).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()

    layers = {"first": network[0], "second": network[2], "third": network[4], "skip": skip}
    arrays = {}
    for name, layer in layers.items():
        weight, bias = layer.weight.detach().numpy().T, layer.bias.detach().numpy()
        if name in ("first", "skip"):  # fold the standardisation in
            weight, bias = weight / spread[:, None], bias - (mean / spread) @ weight
        arrays[name] = np.ascontiguousarray(np.vstack((weight, bias)), dtype=np.float32)
    return arrays
