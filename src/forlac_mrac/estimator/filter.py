"""A robust Kalman filter over w and g, the changes that `ReferenceModel` defines.

They drift slowly, and `challengers` finds their jumps. docs/method.md has the equations.
"""

from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_mrac.estimator import common
from forlac_mrac.estimator import delay as delays
from forlac_mrac.estimator.challengers import REOPEN, adopt, clear, make_challengers
from forlac_mrac.estimator.confirmation import Confirmation
from forlac_mrac.estimator.evidence import GROUP, JOINT, LEAST_NOISE, reopen_limbs
from forlac_mrac.estimator.quantities import COUNT, MOTOR
from forlac_mrac.estimator.regressors import predict
from forlac_mrac.estimator.second_opinion import SecondOpinion
from forlac_mrac.estimator.update import BOUND, update
from forlac_mrac.estimator.windows import Windows
from forlac_mrac.reference.base import ReferenceModel

SUSPECTED = 8.0  # nats of evidence at which a jump is as likely as none
# The links' masses are held after so many calls of `settle` at this leg speed in rad/s. Later they
# would only take up the model's own errors, and draw the motors along.
WEIGHED_AFTER, WALKING = 40, 0.25
YOUNG, LIKELY = 125, 0.85  # windows, and the odds of a jump that the filter begins again for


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
        self._leg_motors = np.flatnonzero(model.burden) * COUNT + MOTOR
        self._loads = self._own + np.array(model.loads, int)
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
        self._young_for, self._all_differed = YOUNG, False
        self._walked, self._last_velocity = 0, np.zeros(len(self.joints))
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
        learned, won = update(
            *(self.joints, model.rows, model.loose, model.shared, self._residuals),
            *(self._unknowns, self.estimates, self.covariances, self.noise, self.groups),
            *(self.challengers, self._moves, self.delay, windows.commands, model.common),
            *(model.delay, *self._whitened),
        )
        if learned and self._checked:
            won &= self._check(before)
        for group in np.flatnonzero(self.groups["wins"] >= 0).tolist() if won else ():
            self._accept(group, self.groups["wins"][group])
        self._young_for -= 1
        self._last_velocity = windows.motion["velocity"]

    def rehearse(self, windows: Windows) -> None:
        """Run what only a fault would, so that it is compiled by then. This spoils the estimate."""
        self.learn(windows)
        if self._checked:
            self._check(self.estimates[0].copy())
        self.challengers["variance"] = 1.0
        self._accept(0, int(self.challengers["at_a_joint"][0].argmax()))
        if self._checked:  # now with a second opinion
            self._check(self.estimates[0].copy())

    def _check(self, estimate: Array) -> bool:
        """Test the estimate that met this window. Return whether it stands."""
        opinion, rivals, changed = self._opinion, None, False
        if opinion.active:
            opinion.fallback[0][self._own + self._model.delay] = 0.0  # the two share the delay
            window = self.noise[0], self._residuals[0, 0], estimate, *self._whitened
            changed = opinion.compare(self._model, self.joints, *window)
            rivals = opinion.rivals
        if not changed:
            self._confirmation.test(estimate, self._model.rows[0], *self._whitened, rivals)
            return True
        clear(self.challengers[0])
        self.joints["unrest"] = 0.0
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
            # To begin again forgets that all motors differed, which only other motors can refute.
            refutes = challengers[winner]["motor"] >= 0 or not self._all_differed
            if self._young_for > 0 and challengers[winner]["odds"] >= LIKELY and refutes:
                self._begin_again(winner)

    def _begin_again(self, winner: int) -> None:
        """A fault that is found this early was there from the start, and the rest of the estimate
        has been bent to explain it. So all else is learned anew.
        """
        first, covariance = self._first
        free = np.ones(len(first))
        free[self._own + self._model.common] = self.g_variance[self._model.common] > 0
        with_it = self._from_the_start | (self._moves[0, winner] != 0)
        filters = self._opinion.fallback, (self.estimates[0], self.covariances[0])
        for (estimate, own), kept in zip(filters, (self._from_the_start, with_it), strict=True):
            estimate[:] = np.where(kept, estimate, first)
            own[:] = covariance * np.outer(free, free)
            own += np.diag(kept * 0.5 * self._unknowns["scale"][0]) ** 2
        self._from_the_start = with_it

    def settle(self) -> None:
        """Call this now and then."""
        if self._model.common < 0:
            return
        self.joints["faint"] = self._model.faint
        unknowns, c = self._unknowns[0], self._own + self._model.common
        self._walked += np.median(np.abs(self._last_velocity[self._model.burden > 0])) > WALKING
        own_masses = (unknowns["mass"] > 0) & (unknowns["changes"] == 0)
        fallbacks = [self._opinion.fallback] * self._opinion.active
        for estimate, covariance in ((self.estimates[0], self.covariances[0]), *fallbacks):
            common.bound_mass(estimate, covariance, unknowns["mass"])
            common.bound_strength(estimate, unknowns["mass"], self._leg_motors, self._loads)
            if common.settle(estimate, covariance, unknowns["mass"], len(self.joints), c):
                self._all_differed = True
            if not covariance[c, c]:
                common.hold_mass(covariance, unknowns["mass"] * own_masses)
                if self._walked > WEIGHED_AFTER:
                    covariance[own_masses] = covariance[:, own_masses] = 0.0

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

    def payload(self, as_load: bool = True) -> tuple[float, float] | None:
        """As `ReferenceModel.payload`."""
        g, covariance = self.g, self.covariances[0, self._own :, self._own :]
        if self._model.common >= 0:
            g, covariance = common.without(g, covariance, self._model.common)
        return self._model.payload(g, covariance, as_load)
