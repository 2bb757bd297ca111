"""The Kalman filter's matrix products, which use that a joint's w acts on its own row alone.

H is (rows, entries), P (entries, entries), and L·Lᵀ the covariance of the residuals.
"""

from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.quantities import COUNT
from forlac_mrac.linear_algebra import cholesky, invert_lower

CORRELATED = 1.5  # inflates the noise, because a model errs alike in neighbouring windows
TIMING = 0.3  # doubt about the delay, in steps of `DELAYS`


class Whitened(NamedTuple):
    """One window's equations, times L⁻¹."""

    regressors: Array  # (entries, rows)
    residuals: Array  # (rows,)


@njit(cache=True)
def _project(joints: np.ndarray, shared: Array, covariance: Array, hp: Array, hph: Array) -> None:
    """With H the regressors of all rows: fill in H·P, and add H·P·Hᵀ to a lower triangle."""
    own, entries = len(joints) * COUNT, len(covariance)
    for i in range(len(hp)):
        out = hp[i]
        out[:] = 0.0
        for k in range(COUNT * (i < len(joints))):
            regressor, row = joints[i]["x"][k], covariance[i * COUNT + k]
            for other in range(entries):
                out[other] += regressor * row[other]
        for k in range(len(shared)):
            regressor, row = shared[k, i], covariance[own + k]
            if regressor != 0:
                for other in range(entries):
                    out[other] += regressor * row[other]
        for j in range(min(i + 1, len(joints))):
            for k in range(COUNT):
                hph[i, j] += out[j * COUNT + k] * joints[j]["x"][k]
        total = hph[i]
        for k in range(len(shared)):
            regressor, row = out[own + k], shared[k]
            for earlier in range(i + 1):
                total[earlier] += regressor * row[earlier]


@njit(cache=True)
def whiten(
    joints: np.ndarray,
    rows: np.ndarray,
    loose: Array,
    shared: Array,
    noise: Array,
    covariance: Array,
    residuals: Array,
    hp: Array,
    whitener: Array,
    white: Array,
) -> None:
    """Fill in H·P, the `whitener` L⁻¹, and `white`, which is L⁻¹ times the residuals."""
    total = loose.copy()
    _project(joints, shared, covariance, hp, total)
    for i, row in enumerate(rows):
        timing = TIMING * joints[i]["slope"] if i < len(joints) else 0.0
        total[i, i] += CORRELATED * (noise[i] * row["spread"] ** 2 + timing**2)
    cholesky(total)
    invert_lower(total, whitener)
    for i in range(len(rows)):
        white[i] = 0.0
        for earlier in range(i + 1):
            white[i] += whitener[i, earlier] * residuals[earlier]


@njit(cache=True)
def whiten_regressors(joints: np.ndarray, shared: Array, columns: Array, out: Array) -> None:
    """Fill in `out` (entries, rows) with (L⁻¹·H)ᵀ. `columns` is L⁻ᵀ."""
    own, m = len(joints) * COUNT, len(columns)
    for j in range(len(joints)):
        for k in range(COUNT):
            for i in range(m):
                out[j * COUNT + k, i] = joints[j]["x"][k] * columns[j, i]
    for k in range(len(shared)):
        out[own + k] = 0.0
        for row in range(m):
            if shared[k, row] != 0:
                for i in range(m):
                    out[own + k, i] += shared[k, row] * columns[row, i]


@njit(cache=True)
def correct(
    w: Array, covariance: Array, hp: Array, whitener: Array, white: Array, weights: Array
) -> None:
    """The Kalman update, with each whitened row's gain scaled by its weight. Overwrites `hp`."""
    entries = len(w)
    for i in range(len(hp) - 1, -1, -1):
        root, out = np.sqrt(weights[i]), hp[i]
        for k in range(entries):
            out[k] *= root * whitener[i, i]
        for earlier in range(i):
            factor, row = root * whitener[i, earlier], hp[earlier]
            for k in range(entries):
                out[k] += factor * row[k]
        for k in range(entries):
            w[k] += root * white[i] * out[k]
    # Four rows of `hp` at a time, or the loop would wait on memory.
    for k in range(entries):
        out, i = covariance[k], 0
        while i + 4 <= len(hp):
            a, b, c, d = hp[i], hp[i + 1], hp[i + 2], hp[i + 3]
            at_a, at_b, at_c, at_d = a[k], b[k], c[k], d[k]
            for other in range(k + 1):
                out[other] -= at_a * a[other] + at_b * b[other] + at_c * c[other] + at_d * d[other]
            i += 4
        for row in hp[i:]:
            at_row = row[k]
            for other in range(k + 1):
                out[other] -= at_row * row[other]
        for other in range(k):
            covariance[other, k] = out[other]
