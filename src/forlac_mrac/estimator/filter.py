"""A robust Kalman filter over w and g, the changes that `ReferenceModel` defines.

They drift slowly, and `challengers` finds their jumps. docs/method.md has the equations.
"""

from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator import common
from forlac_mrac.estimator import delay as delays
from forlac_mrac.estimator.algebra import correct, whiten, whiten_regressors
from forlac_mrac.estimator.challengers import (
    REOPEN,
    adopt,
    challenge,
    clear,
    leader,
    make_challengers,
)
from forlac_mrac.estimator.confirmation import Confirmation
from forlac_mrac.estimator.evidence import (
    GROUP,
    JOINT,
    LEAST_NOISE,
    WAITED_OUT,
    record_window,
    reopen_limbs,
    weigh,
)
from forlac_mrac.estimator.quantities import COUNT, MOTOR
from forlac_mrac.estimator.regressors import predict, unshrink
from forlac_mrac.estimator.windows import Windows
from forlac_mrac.estimator.second_opinion import SecondOpinion
from forlac_mrac.reference.base import ReferenceModel

# Variances are per window, and in units of the model's `scale`, so that they fit any robot.
BOUND = 6.0  # on |w|
DRIFT = 1e-7  # of w, at `kalman.gamma` = 1
UNLOADED = 0.04  # the `blur` past which a joint has no say in the delay
SUSPECTED = 8.0  # nats of evidence at which a jump is as likely as none
YOUNG, LIKELY = 125, 0.85  # windows, and the odds of a jump that the filter begins again for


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
        for k, unknown in enumerate(unknowns[g]):
            # No wind-up where the motion shows nothing.
            if unknown["changes"] and covariance[k, k] < unknown["scale"] ** 2:
                gamma = joints[k // COUNT]["gamma"] if k < n * COUNT else 1.0
                covariance[k, k] += gamma * DRIFT * unknown["scale"] ** 2
        own = n * COUNT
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
        made = [make_challengers(model, group) for group in range(groups)]
        self.challengers, self._moves, self._opens = map(np.stack, zip(*made, strict=True))
        self._whitened = np.zeros((entries, rows)), np.zeros(rows)  # regressors and residuals
        # Only where the torso's rows check the joints' can a jump be told from a knock.
        self._checked = rows > self._own // COUNT
        self._opinion = SecondOpinion(
            *(self.estimates[0], self.covariances[0]),
            *(self.challengers[0], self._moves[0], self._opens[0]),
        )
        self._confirmation = Confirmation(self._own // COUNT, self._moves[0])
        self.reset()

    def reset(self, earlier: Recollection | None = None) -> None:
        self.estimates[:] = self.joints["information"] = self.delay[:] = self.groups[:] = 0
        self._windows = 0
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
        self.joints["unrest"] = 0
        self._confirmation.w[:] = self.estimates[0, :own].reshape(-1, COUNT)
        self.joints["faint"] = self._model.faint
        self.noise[:] = 4 * LEAST_NOISE
        self.drop_challengers()

    def drop_challengers(self) -> None:
        for field in ("size", "variance", "evidence"):
            self.challengers[field] = 0.0
        self._opinion.active, self._confirmation.evidence[:] = False, 0.0

    def learn(self, windows: Windows) -> None:
        """From a window that the model has explained."""
        model = self._model
        predict(
            *(self.joints, model.rows, model.shared, self.estimates, self.delay),
            *(windows.motion, windows.commands, windows.tick, model.common, self._residuals),
        )
        model.loosen(self._residuals, self.joints, self.noise)
        before = self.estimates[0].copy()
        learned, won = _learn(
            *(self.joints, model.rows, model.loose, model.shared, self._residuals),
            *(self._unknowns, self.estimates, self.covariances, self.noise, self.groups),
            *(self.challengers, self._moves, self.delay, windows.commands, model.common),
            *(model.delay, *self._whitened),
        )
        if learned and self._checked:
            won &= self._check(before)
        for group in np.flatnonzero(self.groups["wins"] >= 0) if won else ():
            self._accept(group, self.groups["wins"][group])
        self._windows += 1
        if self._windows < YOUNG / 3:  # a load is still free to show as the torso's own mass
            loads = (self.challengers["at_a_joint"] == 0) & (self.challengers["passing"] == 0)
            self.challengers["evidence"][loads] = 0.0

    def _check(self, estimate: Array) -> bool:
        """Test the estimate that met this window. Return whether it stands."""
        opinion, margins, replacement = self._opinion, None, None
        if opinion.active:
            opinion.fallback[0][self._own + self._model.delay] = 0.0  # the two share the delay
            window = self.noise[0], self._residuals[0, 0], estimate, *self._whitened
            replacement = opinion.compare(self._model, self.joints, *window)
            margins = opinion.margins
        if replacement is None:
            self._confirmation.test(estimate, self._model.rows[0], *self._whitened, margins)
            return True
        clear(self.challengers[0])
        self.joints["unrest"] = 0.0
        self.last_replacement = replacement, self._windows
        return False

    def _accept(self, group: int, winner: int) -> None:
        challengers, moves = self.challengers[group], self._moves[group]
        estimate = self.estimates[group], self.covariances[group]
        if self._checked:
            self._opinion.before_jump(challengers)
        adopt(challengers, winner, moves, self._opens[group], REOPEN, *estimate)
        clear(challengers)
        self.groups["jumps"][group] += 1
        self.groups["winner"][group] = winner
        if self._checked and challengers[winner]["at_a_joint"]:
            rows, unknowns = self._model.rows[0], self._unknowns[0]
            reopen_limbs(self.joints, rows, unknowns, moves[winner], *estimate)
            if self._windows < YOUNG and challengers[winner]["odds"] >= LIKELY:
                self._begin_again(winner)

    def _begin_again(self, winner: int) -> None:
        """A fault that is found this early was there from the start, and the rest of the estimate
        has been bent to explain it. So all else is learned anew.
        """
        kept = self._from_the_start
        kept |= self._moves[0, winner] != 0
        first, covariance = self._first
        free = np.ones(len(kept))
        free[self._own + self._model.common] = self.g_variance[self._model.common] > 0
        self.estimates[0] = np.where(kept, self.estimates[0], first)
        self.covariances[0] = covariance * np.outer(free, free)
        self.covariances[0] += np.diag(kept * 0.5 * self._unknowns["scale"][0]) ** 2
        fallback, its_covariance = self._opinion.fallback
        fallback[:], its_covariance[:] = first, covariance * np.outer(free, free)

    def settle(self) -> None:
        """Call this now and then."""
        if self._model.common < 0:
            return
        self.joints["faint"] = self._model.faint
        unknowns, c = self._unknowns[0], self._own + self._model.common
        fallbacks = [self._opinion.fallback] * self._opinion.active
        for estimate, covariance in ((self.estimates[0], self.covariances[0]), *fallbacks):
            common.bound_mass(estimate, covariance, unknowns["mass"])
            common.settle(estimate, covariance, unknowns["mass"], len(self.joints), c)
            if not covariance[c, c]:
                common.hold_mass(covariance, unknowns["mass"] * (unknowns["changes"] == 0))

    @property
    def confirmed(self) -> Array:
        """w as far as later windows have borne it out."""
        return self._confirmation.w if self._checked else self.w

    @property
    def believed(self) -> Array:
        """`estimates`, given that the motors' common change is zero until it has been settled."""
        c = self._own + self._model.common
        if self._model.common < 0 or (variance := self.covariances[0, c, c]) <= 0:
            return self.estimates
        return self.estimates - self.covariances[0, c] * (self.estimates[0, c] / variance)

    @property
    def w(self) -> Array:
        """Shape (joints, quantities)."""
        return self.believed[:, : self._own].reshape(-1, COUNT).copy()

    @property
    def w_variance(self) -> Array:
        return self.covariances.diagonal(axis1=1, axis2=2)[:, : self._own].reshape(-1, COUNT)

    @property
    def suspected(self) -> Array:
        """The variance of w that jumps add which may have happened, and have not yet won."""
        odds = np.exp(np.minimum(self.challengers["evidence"] - SUSPECTED, 30))
        squares = odds / (1 + odds.sum(1, keepdims=True)) * self.challengers["size"] ** 2
        return (squares[:, None] @ self._moves[..., : self._own] ** 2).reshape(-1, COUNT)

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
