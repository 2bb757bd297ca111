"""A robust Kalman filter over w and g, the changes that `ReferenceModel` defines.

They drift slowly, and `challengers` finds their jumps. docs/method.md has the equations.
"""

from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator import common
from forlac_mrac.estimator import delay as delays
from forlac_mrac.estimator.algebra import correct, project, whiten_regressors
from forlac_mrac.estimator.challengers import (
    challenge,
    crown,
    dismiss,
    enlist,
    leader,
)
from forlac_mrac.estimator.evidence import (
    CORRELATED,
    GROUP,
    JOINT,
    LEAST_NOISE,
    WAITED_OUT,
    rethink,
    take_stock,
    weigh,
)
from forlac_mrac.estimator.quantities import (
    COUNT,
    MOTOR,
)
from forlac_mrac.estimator.regressors import predict, unshrink
from forlac_mrac.estimator.windows import Windows
from forlac_mrac.linear_algebra import cholesky, invert_lower
from forlac_mrac.reference.base import ReferenceModel

# Variances are per window, and in units of the model's `scale`, so that they fit any robot.
BOUND = 6.0  # on |w|
DRIFT = 1e-7  # of w, at `kalman.gamma` = 1
UNLOADED = 0.04  # the `blur` past which a joint has no say in the delay
YOUNG, LIKELY = 125, 0.85  # windows, and the odds of a jump that the filter begins again for
TIMING = 0.3  # doubt about the delay, in steps of `DELAYS`


@njit(cache=True)
def _learn(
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
    opens: Array,
    delay: np.ndarray,
    commands: Array,
    common: int,
) -> None:
    n, m, p = len(all_joints) // len(groups), all_rows.shape[1], estimates.shape[1]
    settled = delays.begin(delay[0])
    white, weights, strength, slope = np.empty(m), np.empty(m), np.empty(n), np.empty(n)
    hp, regressors, whitener = np.empty((m, p)), np.empty((p, m)), np.empty((m, m))
    for g, group in enumerate(groups):
        joints, rows = all_joints[g * n : (g + 1) * n], all_rows[g]
        w, covariance, total = estimates[g], covariances[g], loose[g].copy()
        for k, unknown in enumerate(unknowns[g]):
            # No wind-up where the motion shows nothing.
            if unknown["changes"] and covariance[k, k] < unknown["scale"] ** 2:
                gamma = joints[k // COUNT]["gamma"] if k < n * COUNT else 1.0
                covariance[k, k] += gamma * DRIFT * unknown["scale"] ** 2
        own = n * COUNT
        unshrink(joints, rows, residuals[g, 0], unknowns[g, own:], w[own:], common, shared[g])
        project(joints, shared[g], covariance, hp, total)
        for i in range(m):
            timing = TIMING * joints[i]["slope"] if i < n else 0.0
            total[i, i] += CORRELATED * (noise[g, i] * rows[i]["spread"] ** 2 + timing**2)
        cholesky(total)
        invert_lower(total, whitener)
        for i in range(m):
            white[i] = 0.0
            for earlier in range(i + 1):
                white[i] += whitener[i, earlier] * residuals[g, 0, earlier]
        for j in range(n):
            # A joint with little load shows only how its gains feed the sensor's noise back.
            strength[j] = (1 + w[j * COUNT + MOTOR]) * (joints[j]["blur"] < UNLOADED)
            slope[j] = joints[j]["slope"]
        delays.score(delay[0], commands, g * n, strength, slope, whitener, white)
        if not settled:
            continue

        blocks, columns = weigh(rows, n, white, group, weights), whitener.T.copy()
        take_stock(joints, rows, columns, white, weights, noise[g])
        whiten_regressors(joints, shared[g], columns, regressors)
        challenge(challengers[g], moves[g], regressors, white, rows, blocks, w)
        group["since_push"] += 1
        winner = leader(challengers[g], joints)
        if winner < 0:
            correct(w, covariance, hp, whitener, white, weights)
        elif challengers[g, winner]["passing"] and group["since_push"] > 2 * WAITED_OUT:
            group["since_push"] = 0
            dismiss(challengers[g])
        else:
            crown(challengers[g], winner, moves[g], opens[g], w, covariance)
            group["jumps"], group["winner"] = group["jumps"] + 1, winner
            if n > 1 and challengers[g, winner]["at_a_joint"]:
                rethink(joints, rows, unknowns[g], moves[g, winner], w, covariance)
        for k, unknown in enumerate(unknowns[g]):
            w[k] = min(max(w[k], -BOUND * unknown["scale"]), BOUND * unknown["scale"])
    delays.finish(delay[0])


class Recollection(NamedTuple):
    """An earlier estimate."""

    w: Array  # (joints, quantities)
    g: Array
    g_sigma: Array


class Filter:
    def __init__(self, model: ReferenceModel) -> None:
        self._model = model
        groups, rows = model.rows.shape
        self._own = model.w.size // groups  # entries of w in a group, before those of g
        self._unknowns = np.hstack([model.w.reshape(groups, -1), model.g])
        entries = self._unknowns.shape[1]
        self.joints, self.groups = np.zeros(len(model.w), JOINT), np.zeros(groups, GROUP)
        self.estimates = np.zeros((groups, entries))
        self.covariances = np.zeros((groups, entries, entries))
        self.noise = np.zeros((groups, rows))  # the residuals' variance over the model's spread²
        self.delay = np.zeros(1, delays.DELAY)
        self._residuals = np.zeros((groups, 2, rows))
        enlisted = [enlist(model, group) for group in range(groups)]
        self.challengers, self._moves, self._opens = map(np.stack, zip(*enlisted, strict=True))
        self.reset()

    def reset(self, earlier: Recollection | None = None) -> None:
        self.estimates[:] = self.joints["information"] = self.delay[:] = self.groups[:] = 0
        self._windows = self._jumps = 0
        self._from_the_start = np.zeros(self.estimates.shape[1], bool)
        prior, own = self._unknowns["prior"].copy(), self._own
        if earlier:
            # What cannot change stays known, and a load may have come or gone since.
            g, bound = self._model.g[0], BOUND * self._unknowns["scale"]
            self.estimates[:, :own] = earlier.w.reshape(len(prior), -1)
            self.estimates[0, own:] = earlier.g
            np.clip(self.estimates, -bound, bound, out=self.estimates)
            known = np.minimum(np.where(earlier.g_sigma, 2 * earlier.g_sigma, np.inf), g["prior"])
            prior[0, own:] = np.where(g["changes"], 0.5 * g["changes"], known)
        self.covariances[:] = prior[:, None] ** 2 * np.eye(prior.shape[1])
        for k, size in () if earlier else self._model.alike:
            together = np.zeros(prior.shape[1])
            together[k:own:COUNT] = size * self._model.scale[:, k] * (self._model.burden > 0)
            self.covariances[0] += np.outer(together, together)
        self._first = self.estimates[0].copy(), self.covariances[0].copy()
        self.groups["since_push"], self.joints["blur"] = 1_000_000, 0.0
        self.joints["unrest"] = self.joints["unconfirmed"] = 0
        self.joints["faint"] = self._model.faint
        self.noise[:] = 4 * LEAST_NOISE
        self.drop_challengers()

    def drop_challengers(self) -> None:
        for field in ("size", "variance", "evidence"):
            self.challengers[field] = 0.0

    def learn(self, windows: Windows) -> None:
        """From a window that the model has explained."""
        model = self._model
        predict(
            *(self.joints, model.rows, model.shared, self.estimates, self.delay),
            *(windows.motion, windows.commands, windows.tick, model.common, self._residuals),
        )
        model.loosen(self._residuals, self.joints, self.noise)
        _learn(
            *(self.joints, model.rows, model.loose, model.shared, self._residuals),
            *(self._unknowns, self.estimates, self.covariances, self.noise, self.groups),
            *(self.challengers, self._moves, self._opens, self.delay, windows.commands),
            model.common,
        )
        self._windows += 1
        if self._windows < YOUNG / 3:  # a load is still free to show as the torso's own mass
            loads = (self.challengers["at_a_joint"] == 0) & (self.challengers["passing"] == 0)
            self.challengers["evidence"][loads] = 0.0
        if self._windows < YOUNG and model.common >= 0 and self.groups["jumps"][0] > self._jumps:
            self._jumps = self.groups["jumps"][0]
            self._begin_again(self.groups["winner"][0])

    def _begin_again(self, winner: int) -> None:
        """A fault that is found this early was there from the start, and the rest of the estimate
        has been bent to explain it. So all else is learned anew.
        """
        challenger, kept = self.challengers[0, winner], self._from_the_start
        if not challenger["at_a_joint"] or challenger["odds"] < LIKELY:
            return
        kept |= self._moves[0, winner] != 0
        first, covariance = self._first
        free = np.ones(len(kept))
        free[self._own + self._model.common] = self.g_variance[self._model.common] > 0
        self.estimates[0] = np.where(kept, self.estimates[0], first)
        self.covariances[0] = covariance * np.outer(free, free)
        self.covariances[0] += np.diag(kept * 0.5 * self._unknowns["scale"][0]) ** 2

    def settle(self) -> None:
        """Call this now and then."""
        if self._model.common < 0:
            return
        estimate, covariance, unknowns = self.estimates[0], self.covariances[0], self._unknowns[0]
        self.joints["faint"] = self._model.faint
        common.keep_heavy(estimate, covariance, unknowns["mass"])
        common.settle(estimate, covariance, len(self.joints), self._own + self._model.common)
        if not self.g_variance[self._model.common]:
            common.weigh_once(covariance, unknowns["mass"] * (unknowns["changes"] == 0))

    @property
    def w(self) -> Array:
        """Shape (joints, quantities)."""
        return self.estimates[:, : self._own].reshape(-1, COUNT).copy()

    @property
    def w_variance(self) -> Array:
        return self.covariances.diagonal(axis1=1, axis2=2)[:, : self._own].reshape(-1, COUNT)

    @property
    def g(self) -> Array:
        return self.estimates[0, self._own :]

    @property
    def g_variance(self) -> Array:
        return self.covariances[0].diagonal()[self._own :]

    @property
    def payload(self) -> tuple[float, float] | None:
        """In kg, with its standard deviation, if the model knows of one."""
        g, covariance = self.g, self.covariances[0, self._own :, self._own :]
        if self._model.common >= 0:
            g, covariance = common.without(g, covariance, self._model.common)
        return self._model.payload(g, covariance)
