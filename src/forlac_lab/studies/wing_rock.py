"""MRAC of a delta wing's roll, with three choices of features φ for the unknown moment Δ.

    θ̇ = p,     ṗ = δ + Δ(x),     Δ = W*ᵀ[1, θ, p, |θ|p, |p|p, θ³]
    δ = −kᵀx + k_g·r − Wᵀφ(x),     Ẇ = Γ·φ·eᵀPB,     e = x − xₘ

x = [θ, p] is in rad and rad/s, the command r in rad, and δ and Δ in rad/s² (L_δ = 1).
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from forlac_core.arrays import Array
from forlac_lab.studies import rms, rounded, save
from forlac_lab.studies.sampling import sample
from forlac_mrac.laws.gradient import Safeguards, adapt, error_weights

STEP = 0.005  # s
GAMMA = 100.0
TRUE_WEIGHTS = np.array([0.8, 0.2314, 0.6918, -0.6245, 0.0095, 0.0214])
FEEDBACK = np.array([4.0, 2.8])  # k: 2 rad/s with damping ratio 0.7; k_g = k[0] for unit gain
COMMANDS = (1.0, 0.0, -1.0, 0.0)  # rad
HOLD = 5.0  # s, for each command
CYCLES = 3
WIDTH = 0.5  # of each radial basis function, and the distance between them
CENTRES = WIDTH * np.array([(i, j) for i in range(-2, 3) for j in range(-2, 3)])

Features = Callable[[Array], Array]


def structured(state: Array) -> Array:
    roll, rate = state.tolist()
    return np.array([1.0, roll, rate, abs(roll) * rate, abs(rate) * rate, roll**3])


def linear(state: Array) -> Array:
    return state


def radial(state: Array) -> Array:
    return np.asarray(np.exp(((state - CENTRES) ** 2).sum(axis=1) / (-2 * WIDTH**2)))


CASES: dict[str, tuple[str, Features, float]] = {
    "none": ("No adaptation", linear, 0.0),
    "structured": ("Known structure", structured, GAMMA),
    "linear": ("Linear in the state", linear, GAMMA),
    "rbf": ("Radial basis functions", radial, GAMMA),
}


class Trace(NamedTuple):
    """One row for each step, taken before that step's update."""

    time: Array  # (steps,), s
    state: Array  # (steps, 2)
    model: Array  # (steps, 2)
    disturbance: Array  # (steps,), Δ
    estimate: Array  # (steps,), Wᵀφ
    weights: Array  # (steps, features)


def simulate(features: Features, gamma: float, cycles: int = CYCLES) -> Trace:
    a, b = sample(0.0, 0.0, 1.0, STEP)
    # The sampled nominal loop, so that the matching conditions hold exactly.
    a_model, b_model = a - np.outer(b, FEEDBACK), b * FEEDBACK[0]
    # B shrinks with the step as P grows, so this BᵀP tends to the continuous law's.
    drive = error_weights(a_model, b)
    state, model, guards = np.zeros(2), np.zeros(2), Safeguards()
    start = np.zeros_like(features(state))
    weights, rates, unclamped = start.copy(), start + gamma * STEP, start + np.inf
    rows = []
    for k, command in enumerate(np.repeat(COMMANDS * cycles, round(HOLD / STEP))):
        phi = features(state)
        disturbance, estimate = TRUE_WEIGHTS @ structured(state), weights @ phi
        rows.append((k * STEP, state, model, disturbance, estimate, weights.copy()))
        aileron = FEEDBACK[0] * command - FEEDBACK @ state - estimate
        # Δ varies within the step: its value at the midpoint gives second-order accuracy.
        midpoint = (state + a @ state + b * (aileron + disturbance)) / 2
        state = a @ state + b * (aileron + TRUE_WEIGHTS @ structured(midpoint))
        model = a_model @ model + b_model * command
        # The control subtracts Wᵀφ, so the regressor of W is −φ.
        adapt(weights, start, rates, unclamped, -phi, state - model, drive, guards)
    return Trace(*map(np.array, zip(*rows, strict=True)))


def _draw(traces: dict[str, Trace]) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    grid = figure.subplots(4, len(traces), sharex=True)
    for row in grid[::2]:
        for axes in row[1:]:
            axes.sharey(row[0])
    for column, (name, trace) in zip(grid.T, traces.items(), strict=True):
        roll, error, moment, weights = column
        roll.set_title(CASES[name][0])
        roll.plot(trace.time, trace.state[:, 0], label="θ")
        roll.plot(trace.time, trace.model[:, 0], "k--", linewidth=0.8, label="model")
        error.plot(trace.time, 1e3 * (trace.state - trace.model)[:, 0], linewidth=1)
        moment.plot(trace.time, trace.estimate, "C1", linewidth=1, label="estimate")
        moment.plot(trace.time, trace.disturbance, "k--", linewidth=0.8, label="Δ")
        weights.plot(trace.time, trace.weights, linewidth=0.8)
        weights.set_xlabel("time [s]")
        if name == "structured":
            for k, value in enumerate(TRUE_WEIGHTS):
                weights.axhline(value, color=f"C{k}", linestyle=":", linewidth=1)
    labels = "roll [rad]", "roll error [mrad]", "disturbance [rad/s²]", "weights (dotted: true)"
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label)
    grid[0, 0].set_ylim(bottom=-1.8)  # room for the legend
    for axes in grid[::2, 0]:
        axes.legend(loc="lower center", ncols=2, fontsize="small")
    return figure


def run(out: Path) -> dict[str, Any]:
    traces = {name: simulate(features, gamma) for name, (_, features, gamma) in CASES.items()}
    last = slice(-round(len(COMMANDS) * HOLD / STEP), None)
    numbers: dict[str, Any] = {}
    for name, trace in traces.items():
        error = (trace.state - trace.model)[:, 0]
        numbers[name] = {
            "rms_error_rad": rounded(rms(error)),
            "max_error_rad": rounded(abs(error).max()),
            "last_cycle_rms_error_rad": rounded(rms(error[last])),
            "last_cycle_rms_estimate_error_rad_s2": rounded(
                rms((trace.estimate - trace.disturbance)[last])
            ),
        }
    numbers["structured"]["final_weights"] = rounded(traces["structured"].weights[-1])
    numbers["structured"]["true_weights"] = TRUE_WEIGHTS.tolist()
    save(out, "wing-rock", _draw(traces), numbers)
    return numbers
