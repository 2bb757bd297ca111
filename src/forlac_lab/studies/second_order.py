"""Figure 2 of Vernade et al. (2026): MRAC of a joint that loses its damping.

    θ̈ + 2ζθ̇ + θ = u,     u = Θᵀω,     ω = [r, θ, θ̇],     Θ = [k_r, k_θ, k_θ̇]

θ and the command r are in rad and u in rad/s². The error e is the state less the reference model's.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from forlac_core.arrays import Array
from forlac_lab.studies import rms, rounded, save
from forlac_lab.studies.sampling import sample
from forlac_mrac.laws.gradient import Safeguards, adapt, error_weights

STEP = 0.01  # s
PHASE = 50.0  # s, spent at each damping ratio
DAMPING_RATIOS = (10.0, 0.1)
HALF_PERIOD = 10.0  # s, of the square wave
GAMMA = 100.0
START = (1.0, 0.0, 0.0)
DIVERGED = 1e3  # ‖e‖ at which a run stops


class Trace(NamedTuple):
    """One row for each step, taken before that step's update."""

    time: Array  # (steps,), s
    command: Array  # (steps,)
    state: Array  # (steps, 2)
    model: Array  # (steps, 2)
    gains: Array  # (steps, 3)
    ideal: Array  # (steps, 3)


def plant(damping_ratio: float, step: float = STEP) -> tuple[Array, Array]:
    return sample(1.0, 2 * damping_ratio, 1.0, step)


def reference_model(step: float = STEP) -> tuple[Array, Array]:
    """Critically damped at 10 rad/s, with unit static gain."""
    return sample(100.0, 20.0, 100.0, step)


def ideal_gains(damping_ratio: float, step: float = STEP) -> Array:
    """Θ*, shape (3,), with BᵀP·([0 A] + B·Θ*ᵀ − [Bₘ Aₘ]) = 0.

    Sampling turns B away from Bₘ, so no gains match exactly. These are the nearest in P's norm.
    """
    (a, b), (a_model, b_model) = plant(damping_ratio, step), reference_model(step)
    weights = error_weights(a_model, b)
    return np.asarray(weights @ np.column_stack([b_model, a_model - a]) / (weights @ b))


def simulate(gamma: float = GAMMA, step: float = STEP, stale_error: bool = False) -> Trace:
    """Pair ωₖ with the error eₖ₊₁ that it caused or, if `stale_error`, with eₖ as printed."""
    a_model, b_model = reference_model(step)
    start, rates, unclamped = np.array(START), np.full(3, gamma), np.full(3, np.inf)
    gains, state, model, guards = start.copy(), np.zeros(2), np.zeros(2), Safeguards()
    steps, half_period = round(PHASE / step), round(HALF_PERIOD / step)
    rows = []
    for phase, ratio in enumerate(DAMPING_RATIOS):
        a, b = plant(ratio, step)
        weights, ideal = error_weights(a_model, b), ideal_gains(ratio, step)
        for k in range(phase * steps, (phase + 1) * steps):
            command = 1.0 - k // half_period % 2
            regressor, before = np.array([command, *state]), state - model
            if before @ before > DIVERGED**2:
                break
            rows.append((k * step, command, state, model, gains.copy(), ideal))
            state = a @ state + b * (gains @ regressor)
            model = a_model @ model + b_model * command
            error = before if stale_error else state - model
            adapt(gains, start, rates, unclamped, regressor, error, weights, guards)
    return Trace(*map(np.array, zip(*rows, strict=True)))


def _draw(fixed: Trace, adaptive: Trace) -> Figure:
    figure = Figure(figsize=(12, 6), layout="constrained")
    top, bottom = figure.subplots(2, 3, sharex=True)
    for axes in top[1:]:
        axes.sharey(top[0])
    time = adaptive.time
    outputs = {"Open loop": fixed.state, "MRAC": adaptive.state, "Reference model": adaptive.model}
    for axes, (title, state) in zip(top, outputs.items(), strict=True):
        axes.plot(time, adaptive.command, "k--", linewidth=0.8, label="command r")
        axes.plot(time, state[:, 0], label="output θ")
        axes.set(title=title, ylabel="angle [rad]")
    labels = r"$k_r$ [1/s²]", r"$k_\theta$ [1/s²]", r"$k_{\dot\theta}$ [1/s]"
    for k, (axes, label) in enumerate(zip(bottom, labels, strict=True)):
        axes.plot(time, adaptive.ideal[:, k], "k--", linewidth=0.8, label="ideal")
        axes.plot(time, adaptive.gains[:, k], "C1", label="adapted")
        axes.set(xlabel="time [s]", ylabel=label)
    for axes in (*top, *bottom):
        axes.axvspan(PHASE, 2 * PHASE, color="0.93", zorder=0)
    top[0].legend(loc="lower left")
    bottom[0].legend(loc="lower right")
    figure.suptitle("Damping ratio {:g}, then {:g} (shaded)".format(*DAMPING_RATIOS))
    return figure


def run(out: Path) -> dict[str, Any]:
    fixed, adaptive, stale = simulate(gamma=0.0), simulate(), simulate(stale_error=True)
    steps, window = round(PHASE / STEP), round(HALF_PERIOD / STEP)
    numbers: dict[str, Any] = {}
    for phase, name in enumerate(("before_change", "after_change")):
        rows = slice(phase * steps, (phase + 1) * steps)
        error = (adaptive.state - adaptive.model)[rows, 0]
        numbers[name] = {
            "open_loop_rms_error_rad": rounded(rms((fixed.state - fixed.model)[rows, 0])),
            "rms_error_rad": rounded(rms(error)),
            "rms_error_each_10_s_rad": rounded([rms(e) for e in error.reshape(-1, window)], 2),
            "final_gains": rounded(adaptive.gains[rows][-1]),
            "ideal_gains": rounded(adaptive.ideal[rows][-1]),
        }
    diverged = len(stale.time) < len(adaptive.time)
    numbers["stale_error_diverges_at_s"] = rounded(stale.time[-1]) if diverged else None
    save(out, "second-order", _draw(fixed, adaptive), numbers)
    return numbers
