"""One window's step of the filter, for all its groups."""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator import delay as delays
from forlac_mrac.estimator.algebra import correct, whiten, whiten_regressors
from forlac_mrac.estimator.challengers import challenge, clear, leader
from forlac_mrac.estimator.evidence import WAITED_OUT, record_window, weigh
from forlac_mrac.estimator.quantities import COUNT, MOTOR
from forlac_mrac.estimator.regressors import unshrink

# Variances are per window, and in units of the model's `scale`, so that they fit any robot.
BOUND = 6.0  # on |w|
DRIFT = 1e-7  # of w, at `kalman.gamma` = 1
UNLOADED = 0.02  # the `blur` past which a joint has no say in the delay


@njit(cache=True)
def update(
    all_joints: np.ndarray,
    all_rows: np.ndarray,
    loose: Array,
    shared: Array,
    residuals: Array,
    unknowns: np.ndarray,
    estimates: Array,
    covariances: Array,
    noise: Array,
    groups: np.ndarray,
    challengers: np.ndarray,
    moves: Array,
    delay: np.ndarray,
    commands: Array,
    common: int,
    lateness: int,
    regressors: Array,
    white: Array,
) -> tuple[bool, bool]:
    """Return whether the window was learned from, and whether a group has a winner."""
    n, m, p = len(all_joints) // len(groups), all_rows.shape[1], estimates.shape[1]
    settled, won = delays.begin(delay[0]), False
    weights, strength, slope = np.empty(m), np.empty(n), np.empty(n)
    hp, whitener = np.empty((m, p)), np.empty((m, m))
    for g, group in enumerate(groups):
        joints, rows, left = all_joints[g * n : (g + 1) * n], all_rows[g], residuals[g, 0]
        w, covariance = estimates[g], covariances[g]
        own = n * COUNT
        for k, unknown in enumerate(unknowns[g, :own]):
            # No wind-up where the motion shows nothing.
            if unknown["changes"] and covariance[k, k] < unknown["scale"] ** 2:
                covariance[k, k] += joints[k // COUNT]["gamma"] * DRIFT * unknown["scale"] ** 2
        unshrink(joints, rows, left, unknowns[g, own:], w[own:], common, shared[g])
        for j in range(n):
            # A joint with little load shows only how its gains feed the sensor's noise back.
            strength[j] = (1 + w[j * COUNT + MOTOR]) * (joints[j]["blur"] < UNLOADED)
            slope[j] = joints[j]["slope"]
            if lateness >= 0:
                shared[g, lateness, j] = strength[j] * slope[j]
        whiten(joints, rows, loose[g], shared[g], noise[g], covariance, left, hp, whitener, white)
        delays.score(delay[0], commands, g * n, strength, slope, whitener, white)
        if not settled:
            continue

        blocks, columns = weigh(rows, n, white, group, weights), whitener.T.copy()
        record_window(joints, rows, columns, white, weights, noise[g])
        whiten_regressors(joints, shared[g], columns, regressors)
        challenge(challengers[g], moves[g], regressors, white, rows, blocks, w)
        group["since_push"] += 1
        group["wins"] = winner = leader(challengers[g], joints)
        if winner < 0:
            correct(w, covariance, hp, whitener, white, weights)
        elif challengers[g, winner]["passing"] and group["since_push"] > 2 * WAITED_OUT:
            group["since_push"], group["wins"] = 0, -1
            clear(challengers[g])
        won |= group["wins"] >= 0
        for k, unknown in enumerate(unknowns[g]):
            w[k] = min(max(w[k], -BOUND * unknown["scale"]), BOUND * unknown["scale"])
    correction = np.nan
    if lateness >= 0:
        correction, estimates[0, n * COUNT + lateness] = estimates[0, n * COUNT + lateness], 0.0
    delays.finish(delay[0], correction, challengers["evidence"].max())
    return settled, won
