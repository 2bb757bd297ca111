"""A robust Kalman filter over w and g, the changes that `ReferenceModel` defines.

They drift slowly, and `challengers` finds their jumps. docs/method.md has the equations.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_mrac.estimator import delay as delays
from forlac_mrac.estimator.algebra import Whitened
from forlac_mrac.estimator.challengers import REOPEN, adopt, clear, make_challengers
from forlac_mrac.estimator.evidence import GROUP, JOINT, LEAST_NOISE
from forlac_mrac.estimator.overall_scale import OverallScale, given_zero
from forlac_mrac.estimator.quantities import COUNT
from forlac_mrac.estimator.regressors import predict
from forlac_mrac.estimator.update import BOUND, update
from forlac_mrac.estimator.windows import Windows
from forlac_mrac.reference.base import ReferenceModel

SUSPECTED = 8.0  # nats of evidence at which a jump is as likely as none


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
        self._whitened = Whitened(np.zeros((entries, rows)), np.zeros(rows))
        self._overall_scale = OverallScale(model, self._unknowns[0]) if model.common >= 0 else None
        self._last_velocity = np.zeros(len(self.joints))
        # For each joint, the evidence in nats that later windows have given for what is not yet
        # `confirmed`.
        self.support = np.zeros(len(self.joints))

    def reset(self, earlier: Recollection | None = None) -> None:
        self.estimates[:] = self.joints["information"] = self.delay[:] = self.groups[:] = 0
        if self._overall_scale:
            self._overall_scale.reset()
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
        self.groups["since_push"], self.joints["blur"] = 1_000_000, 0.0
        self.joints["unrest"] = 0
        self.joints["faint"] = self._model.faint
        self.noise[:] = 4 * LEAST_NOISE
        self.drop_challengers()

    def drop_challengers(self) -> None:
        for field in ("size", "variance", "evidence"):
            self.challengers[field] = 0.0

    def learn(self, windows: Windows) -> Iterator[None]:
        """From a window that the model has explained. It yields where the work may pause."""
        model = self._model
        predict(
            *(self.joints, model.rows, model.shared, self.estimates, self.delay),
            *(windows.motion, windows.commands, windows.tick, model.common, self._residuals),
        )
        model.loosen(self._residuals, self.joints, self.noise)
        yield
        learned, won = update(
            *(self.joints, model.rows, model.loose, model.shared, self._residuals),
            *(self._unknowns, self.estimates, self.covariances, self.noise, self.groups),
            *(self.challengers, self._moves, self.delay, windows.commands, model.common),
            *(model.delay, *self._whitened),
        )
        yield
        if learned and self._estimate_stands() and won:
            for group in np.flatnonzero(self.groups["wins"] >= 0).tolist():
                self._accept(group, self.groups["wins"][group])
        self._last_velocity = windows.motion["velocity"]

    def rehearse(self, windows: Windows) -> None:
        """Run what only a fault would, so that it is compiled by then. This spoils the estimate."""
        list(self.learn(windows))
        self._estimate_stands()
        self.challengers["variance"] = 1.0
        self._accept(0, int(self.challengers["at_a_joint"][0].argmax()))

    def review(self) -> None:
        """Call this a few times a second."""
        if self._overall_scale:
            self.joints["faint"] = self._model.faint
            self._overall_scale.review(self._all_estimates(), self._last_velocity)

    def _all_estimates(self) -> list[tuple[Array, Array]]:
        """Each estimate of the first group that is kept, with its covariance."""
        return [(self.estimates[0], self.covariances[0])]

    def _estimate_stands(self) -> bool:
        """Test the estimate that met the last window. This filter has nothing to test it by."""
        return True

    def _accept(self, group: int, winner: int) -> None:
        challengers, moves = self.challengers[group], self._moves[group]
        estimate = self.estimates[group], self.covariances[group]
        adopt(challengers, winner, moves, self._opens[group], REOPEN, *estimate)
        clear(challengers)
        self.groups["jumps"][group] += 1
        self.groups["winner"][group] = winner

    @property
    def young(self) -> bool:
        """Whether it is still learning how the healthy robot differs from its model."""
        return False

    @property
    def unsettled(self) -> bool:
        """Whether a jump may be replaced by another at any moment."""
        return False

    @property
    def confirmed(self) -> Array:
        """w as far as later windows have borne it out."""
        return self.w

    @property
    def believed(self) -> Array:
        """`estimates`, with the motors' common change either in w or left out."""
        if not self._overall_scale:
            return self.estimates
        return self._overall_scale.believed(self.estimates[0], self.covariances[0])[None]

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
        scale = self._overall_scale
        if scale and not scale.is_weakness_likely(self.estimates[0], self.covariances[0]):
            g, covariance = given_zero(g, covariance, self._model.common)
        return self._model.payload(g, covariance, as_load)
