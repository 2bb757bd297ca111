"""One window's regressors H, and its residuals at the present estimate."""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.quantities import (
    COUNT,
    DAMPING,
    DRY_FRICTION,
    INERTIA,
    LOAD,
    MOTOR,
    STIFFNESS,
)


@njit(cache=True)
def _regressors(
    joints: np.ndarray, motion: np.ndarray, commands: Array, steps: float, tick: float
) -> None:
    low = min(int(steps), len(commands) - 2)
    for j in range(len(joints)):
        x, mean = joints[j]["x"], motion[j]
        joints[j]["slope"] = slope = commands[low + 1, j] - commands[low, j]
        x[MOTOR] = commands[low, j] + slope * (steps - low)
        # The gains act on samples that are held for a tick, so w is fitted to those.
        x[STIFFNESS] = mean["position"] - 0.5 * tick * mean["velocity"]
        x[DAMPING] = mean["velocity"] - 0.5 * tick * mean["acceleration"]
        x[DRY_FRICTION], x[INERTIA], x[LOAD] = mean["slide"], mean["acceleration"], 1.0


@njit(cache=True)
def _share_motors(joints: np.ndarray, shared: Array, common: int) -> None:
    for j in range(len(joints) * (common >= 0)):
        shared[common, j] = joints[j]["x"][MOTOR]


@njit(cache=True)
def predict(
    joints: np.ndarray,
    rows: np.ndarray,
    shared: Array,
    estimates: Array,
    delay: np.ndarray,
    motion: np.ndarray,
    commands: Array,
    tick: float,
    common: int,
    residuals: Array,
) -> None:
    """Fill in `residuals` (groups, 2, rows): needed − a − wᵀx − shared·g, and that with no w."""
    _regressors(joints, motion, commands, delay[0]["steps"], tick)
    n = len(joints) // len(rows)
    _share_motors(joints, shared[0], common)
    for group in range(len(rows)):
        left, if_healthy, estimate = residuals[group, 0], residuals[group, 1], estimates[group]
        for i in range(len(left)):
            left[i] = rows[group, i]["needed"]
        for k in range(shared.shape[1]):
            for i in range(len(left)):
                left[i] -= shared[group, k, i] * estimate[n * COUNT + k]
        if_healthy[:] = left
        for j in range(n):
            joint = joints[group * n + j]
            left[j] = if_healthy[j] = left[j] - joint["x"][MOTOR]
            for k in range(COUNT):
                joint["w"][k] = estimate[j * COUNT + k]
                left[j] -= joint["x"][k] * joint["w"][k]


@njit(cache=True)
def unshrink(
    joints: np.ndarray,
    rows: np.ndarray,
    residuals: Array,
    unknowns: np.ndarray,
    g: Array,
    common: int,
    shared: Array,
) -> None:
    """Make the regressors those of each joint's noise over its motor's strength, and of all other
    errors over the robot's mass.

    A lighter robot with weaker motors moves alike and has smaller errors, so plain least squares
    would shrink both without end.
    """
    mass, rest = 1.0, residuals.copy()
    for k, unknown in enumerate(unknowns):
        mass += unknown["mass"] * g[k]
    for j, joint in enumerate(joints):
        strength = 1 + joint["w"][MOTOR] + (g[common] if common >= 0 else 0.0)
        joint["x"][MOTOR] += rows[j]["error"] / max(strength, 0.3)
        rest[j] -= rows[j]["error"]
    _share_motors(joints, shared, common)
    for k, unknown in enumerate(unknowns):
        for i in range(len(rows)):
            shared[k, i] += unknown["mass"] / mass * rest[i]
