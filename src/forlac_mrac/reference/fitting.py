"""Fitting the reference models to runs of a healthy robot.

A run has one row a sample, with no gaps: [time, θ, θ̇, a, r], shape (samples, 1 + 4·joints).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.profile import Profile
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.estimator.windows import (
    DELAYS,
    LEAST_WINDOW,
    MOTION,
    SAMPLE,
    mean_commands,
    mean_motion,
)
from forlac_mrac.reference.fitted import LEAST_SPREAD, TAIL, FittedModels, Weights
from forlac_mrac.reference.learned import LearnedModel

WIDTH = 96
BATCH = 1024
LEAST_SECONDS = 60.0
LEAST_EXCITATION = 0.03  # of the effort limit
ADVICE = "Record at least three minutes of the healthy robot running under `law:=fixed dither:=0.3`"


class Span(NamedTuple):
    times: Array
    log: np.ndarray
    first: int
    last: int
    peak: float = math.nan  # the weight is even


def fit(
    profile: Profile, runs: Sequence[Array], delay: float | None, updates: int, seed: int
) -> tuple[FittedModels, dict[str, Any]]:
    """The models, and a report of their fit on held-out data. `delay` None estimates it."""
    seconds = sum(run[-1, 0] - run[0, 0] for run in runs)
    if seconds < LEAST_SECONDS:
        raise ForlacError(
            f"only {seconds:.0f} s of the data are usable, and the fit needs {LEAST_SECONDS:.0f}. "
            + ADVICE
        )
    _check_excitation(profile, runs)
    spans = _spans(runs)
    motion = np.empty((len(spans), len(profile.joints)), MOTION)
    for span, means in zip(spans, motion, strict=True):
        mean_motion(*span, means)
    inputs = np.hstack([motion[field] for field in ("position", "velocity", "acceleration")])
    if delay is None:
        some = slice(None, None, 1 + len(spans) // 20_000)
        delay = _likeliest_delay(inputs[some], _commands(spans[some], DELAYS))
    commands = _commands(spans, np.array([delay]))[:, 0]
    # Neighbouring windows overlap, so whole blocks are held out.
    held_out = np.arange(len(inputs)) * 100 // len(inputs) % 10 == 5
    signals = commands, motion["position"], motion["velocity"], motion["slide"]
    models = FittedModels(
        linear=fit_linear(runs, profile.period),
        typical=np.sqrt(np.mean(np.stack(signals, 2) ** 2, 0)),
        **_fit_inverse(inputs[~held_out], commands[~held_out], updates, seed),
    )

    learned, error = LearnedModel(profile, models), -commands[held_out]
    for means, row in zip(motion[held_out], error, strict=True):
        learned.expect(means)
        row += learned.rows["needed"][:, 0]
    explained = 1 - error.var(0) / commands[held_out].var(0)
    typical_error = np.median(np.abs(error), 0) * profile.column("effort")
    return models, {
        "seconds": round(float(seconds)),
        "delay": round(delay, 4),
        "held_out": {
            name: {"r2": round(float(r2), 3), "median_error": round(float(torque), 2)}
            for name, r2, torque in zip(profile.names, explained, typical_error, strict=True)
        },
    }


def fit_linear(runs: Sequence[Array], period: float) -> Array:
    """Least squares for [B A] of each joint, shape (joints, 2, 3), for one step of `period`."""
    now = np.concatenate([run[:-1] for run in runs])
    change = np.concatenate([np.diff(run, axis=0) for run in runs])
    n = now.shape[1] // 4
    linear = np.empty((n, 2, 3))
    for j in range(n):
        state = [1 + j, 1 + n + j]
        inputs = now[:, [1 + 3 * n + j, *state]] * change[:, :1] / period
        linear[j] = np.linalg.lstsq(inputs, change[:, state])[0].T + np.eye(2, 3, 1)
    return linear


def _check_excitation(profile: Profile, runs: Sequence[Array]) -> None:
    """Without torque that K0 did not choose, h would learn the policy and not the robot."""
    position, velocity, command, reference = np.split(np.concatenate(runs)[:, 1:], 4, axis=1)
    k = profile.k0
    nominal = k.reference * reference + k.position * position + k.velocity * velocity
    # For Gaussian dither this percentile is its standard deviation. It ignores the few ticks on
    # which a reference and its command cross, and the half of the dither that a limit may clip.
    excitation = np.percentile(np.abs(command - np.clip(nominal, -k.share, k.share)), 68, axis=0)
    for name, size, speed in zip(profile.names, excitation, velocity.std(0), strict=True):
        if size < LEAST_EXCITATION or speed < 0.01:
            raise ForlacError(
                f"too little excitation: {name} has random torque of {size:.1%} of its limit "
                f"({LEAST_EXCITATION:.0%} needed) and moves at {speed:.2f} rad/s. {ADVICE}"
            )


def _spans(runs: Sequence[Array]) -> list[Span]:
    """A window from each sample on."""
    spans = []
    stride = 1 + sum(map(len, runs)) // 500_000
    for run in runs:
        time, log = run[:, 0].copy(), _log(run)
        first = np.arange(np.searchsorted(time, time[0] + DELAYS[-1] - 1e-9), len(run), stride)
        last = np.searchsorted(time, time[first] + LEAST_WINDOW)
        ends = np.stack([first, last], 1)[last < len(run)].tolist()
        spans += [Span(time, log, a, b) for a, b in ends]
    return spans


def _log(run: Array) -> np.ndarray:
    """The samples as the estimator gets them online: without a velocity filter's lag."""
    position, velocity, command, _ = map(np.ascontiguousarray, np.split(run[:, 1:], 4, axis=1))
    log, encoders = np.empty(position.shape, SAMPLE), Encoders(position.shape[1])
    log["position"], log["command"], prompt = position, command, log["velocity"]
    for row, elapsed in enumerate(np.diff(run[:, 0], prepend=run[0, 0]).tolist()):
        encoders.compare(position[row], velocity[row], elapsed)
        prompt[row] = encoders.prompt_velocity
    return log


def _commands(spans: Sequence[Span], delays: Array) -> Array:
    """Shape (windows, delays, joints)."""
    commands = np.empty((len(spans), len(delays), spans[0].log.shape[1]))
    for span, means in zip(spans, commands, strict=True):
        mean_commands(*span, delays, means)
    return commands


def _at_delay(commands: Array, delay: float) -> Array:
    weights = np.maximum(1 - np.abs(DELAYS - delay) / DELAYS[1], 0)
    return np.asarray(weights @ commands)


def _likeliest_delay(inputs: Array, commands: Array) -> float:
    """The delay at which the commands best explain the accelerations, in a robust linear fit."""
    n = commands.shape[2]
    state, acceleration = np.split(inputs, [2 * n], axis=1)

    def misfit(delay: float) -> float:
        x = np.column_stack([state, _at_delay(commands, delay), np.ones(len(state))])
        error = np.abs(acceleration - x @ np.linalg.lstsq(x, acceleration)[0])
        calm = (error / error.mean(0)).sum(1) < n  # leaves the impacts out
        error = np.abs(acceleration - x @ np.linalg.lstsq(x[calm], acceleration[calm])[0])
        return float(np.log(np.median(error, 0)).sum())

    rough = min(DELAYS, key=misfit)
    fine = np.clip(rough + DELAYS[1] * np.linspace(-0.75, 0.75, 7), 0, DELAYS[-1])
    return float(min(fine, key=misfit))


def _fit_inverse(inputs: Array, commands: Array, updates: int, seed: int) -> dict[str, Weights]:
    """The layers of h, by maximum likelihood under a Student-t error."""
    n, mean, spread = commands.shape[1], inputs.mean(0), inputs.std(0)
    x = torch.tensor((inputs - mean) / spread, dtype=torch.float32)
    y = torch.tensor(commands, dtype=torch.float32)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        shapes = (3 * n, WIDTH), (WIDTH, WIDTH), (WIDTH, 2 * n), (3 * n, 2 * n)
        first, second, third, skip = layers = [torch.nn.Linear(*shape) for shape in shapes]
        with torch.no_grad():  # start from the least-squares fit
            skip.weight.zero_()
            skip.weight[:n] = torch.linalg.lstsq(x, y - y.mean(0), driver="gels").solution.T
            skip.bias[:] = torch.cat((y.mean(0), torch.full((n,), -2.0)))
        parameters = torch.nn.ModuleList(layers).parameters()
        optimiser = torch.optim.AdamW(parameters, weight_decay=0.01, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=updates)
        for _ in range(updates):
            rows = torch.randint(len(x), (BATCH,))
            batch = x.index_select(0, rows)
            output = third(second(first(batch).relu_()).relu_()) + skip(batch)
            expected, log_spread = output.chunk(2, 1)
            sigma = LEAST_SPREAD + log_spread.exp()
            surprise = ((y.index_select(0, rows) - expected) / sigma).square()
            loss = (sigma.log() + (TAIL + 1) / 2 * (surprise / TAIL).log1p()).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()

    arrays = {}
    for name, layer in zip(("first", "second", "third", "skip"), layers, strict=True):
        weight, bias = layer.weight.detach().numpy().T, layer.bias.detach().numpy()
        if name in ("first", "skip"):  # fold the standardisation in
            weight, bias = weight / spread[:, None], bias - (mean / spread) @ weight
        arrays[name] = np.ascontiguousarray(np.vstack((weight, bias)), dtype=np.float32)
    return arrays
