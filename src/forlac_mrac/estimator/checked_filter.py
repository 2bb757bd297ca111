"""The filter for a robot whose torso's equations check those of its joints.

Only then can a fault be told from a knock. So each jump gets a `SecondOpinion`, and each change a
`Confirmation`.
"""

from collections.abc import Iterator

import numpy as np

from forlac_core.arrays import Array
from forlac_mrac.estimator.challengers import clear
from forlac_mrac.estimator.confirmation import Confirmation
from forlac_mrac.estimator.evidence import reopen_limbs
from forlac_mrac.estimator.filter import Filter, Recollection
from forlac_mrac.estimator.second_opinion import SecondOpinion
from forlac_mrac.estimator.windows import Windows
from forlac_mrac.reference.base import ReferenceModel

YOUNG, LIKELY = 125, 0.85  # windows, and the odds of a jump that the filter begins again for


def make_filter(model: ReferenceModel) -> Filter:
    """Call its `reset` before it learns."""
    has_torso_rows = model.rows.size > len(model.w)
    return CheckedFilter(model) if has_torso_rows else Filter(model)


class CheckedFilter(Filter):
    """Its model has one group."""

    def __init__(self, model: ReferenceModel) -> None:
        super().__init__(model)
        self._own_estimate = self.estimates[0], self.covariances[0]
        self._opinion = SecondOpinion(
            *self._own_estimate, self.challengers[0], self._moves[0], self._opens[0]
        )
        self._confirmation = Confirmation(len(model.w), self._moves[0])
        self.support = self._confirmation.evidence
        self._before_window = self.estimates[0].copy()

    def reset(self, earlier: Recollection | None = None) -> None:
        super().reset(earlier)
        self._young_for = YOUNG
        self._from_the_start = np.zeros(self.estimates.shape[1], bool)
        self._first = self.estimates[0].copy(), self.covariances[0].copy()
        self._confirmation.w[:] = self.w

    def drop_challengers(self) -> None:
        super().drop_challengers()
        self._opinion.active, self._confirmation.evidence[:] = False, 0.0

    def learn(self, windows: Windows) -> Iterator[None]:
        self._before_window[:] = self.estimates[0]
        yield from super().learn(windows)
        self._young_for -= 1

    def rehearse(self, windows: Windows) -> None:
        super().rehearse(windows)
        self._estimate_stands()  # now with a second opinion

    @property
    def young(self) -> bool:
        return self._young_for > 0

    @property
    def unsettled(self) -> bool:
        return self._opinion.recent

    @property
    def confirmed(self) -> Array:
        return self._confirmation.w

    def _all_estimates(self) -> list[tuple[Array, Array]]:
        return [self._own_estimate, *[self._opinion.fallback] * self._opinion.active]

    def _estimate_stands(self) -> bool:
        opinion, model, estimate = self._opinion, self._model, self._before_window
        rivals = None
        if opinion.active:
            opinion.fallback[0][self._own + model.delay] = 0.0  # the two share the delay
            noise, residuals = self.noise[0], self._residuals[0, 0]
            if opinion.overrules(model, self.joints, noise, residuals, estimate, self._whitened):
                clear(self.challengers[0])
                self.joints["unrest"] = 0.0
                return False
            rivals = opinion.rivals
        self._confirmation.test(estimate, model.rows[0], self._whitened, rivals)
        return True

    def _accept(self, group: int, winner: int) -> None:
        jump = self.challengers[0, winner]
        self._opinion.before_jump(self.challengers[0])
        super()._accept(group, winner)
        if not jump["at_a_joint"]:
            return
        rows, unknowns, moved = self._model.rows[0], self._unknowns[0], self._moves[0, winner]
        self._confirmation.begin_again(winner)
        reopen_limbs(self.joints, rows, unknowns, moved, *self._own_estimate)
        # To begin again forgets that all motors differed, which only other motors can refute.
        all_differed = self._overall_scale and self._overall_scale.all_motors_differed
        refutes = jump["motor"] >= 0 or not all_differed
        if self.young and jump["odds"] >= LIKELY and refutes:
            self._begin_again(moved != 0)

    def _begin_again(self, faulty: np.ndarray) -> None:
        """A fault that is found this early was there from the start, and the rest of the estimate
        has been bent to explain it. So all but the `faulty` entries are learned anew.
        """
        first, first_covariance = self._first
        free = np.ones(len(first))
        free[self._own + self._model.common] = self.g_variance[self._model.common] > 0
        without_it, with_it = self._from_the_start, self._from_the_start | faulty
        pairs = (self._opinion.fallback, without_it), (self._own_estimate, with_it)
        for (estimate, covariance), kept in pairs:
            estimate[:] = np.where(kept, estimate, first)
            covariance[:] = first_covariance * np.outer(free, free)
            covariance += np.diag(kept * 0.5 * self._unknowns["scale"][0]) ** 2
        self._from_the_start = with_it
