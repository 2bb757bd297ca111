"""A second opinion on each jump: for some seconds, a copy of the filter goes on without it.

The filter must act on a jump within a few windows, when a push or a stubbed toe still looks like a
fault, and one fault like another. The copy, the *fallback*, keeps all the challengers running. If
one of them comes to explain the windows better than the filter does, it replaces what the filter
made of the jump. If the fallback alone does, the jump is taken back.
"""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.algebra import Whitened, correct, whiten, whiten_regressors
from forlac_mrac.estimator.challengers import (
    FRESH,
    adopt,
    advance,
    better_by,
    blocks_of,
    is_explained,
    robust_weight,
)
from forlac_mrac.reference.base import ReferenceModel

# Evidence is in nats, and times are in windows.
LASTS = 200  # after the last jump
SAME_EVENT = 50  # a jump that follows another so soon belongs to it
PASSING = 15  # a push or a knock is over by then
LEAD, LEAD_OVER_A_LOAD = 3.0, 12.0  # by which the filter has beaten a challenger
OVERTAKES = 5.0  # the evidence by which the filter must be beaten
# The most that a window can give. After `SAME_EVENT` it is less, so that the filter's own
# challengers come first with a new jump, for which these are ill prepared.
MOST_EVIDENCE, MOST_LATE_EVIDENCE = 10.0, 1.0
UNLIKELY = 20.0  # more evidence that a challenger needs, times the shortfall of its odds
FIT_RATE, OFTEN = 0.15, 0.7  # how fast the shares of `_STATE` follow, and the least that will do
RESTART = 3.0  # what it costs a challenger to forget its size, as when a push has ended
DRIFT = 1e-4  # the variance that a challenger gains, in units of a large jump
REOPEN = 0.1  # of a jump that replaces the filter's, whose size is known well by then

_STATE = np.dtype(
    [
        ("age", np.int64),  # since the last jump
        ("evidence", float),  # for the filter against the fallback, as a challenger's is
        ("lasting", float),  # the part of it that came after `PASSING`
        ("needless", float),  # recent evidence for the fallback against the filter
        # The share of the recent windows that the fallback explains: alone, and with the best
        # challenger. With several faults at once, each of them is only less wrong now and then.
        ("fits_alone", float),
        ("fits", float),
    ]
)


@njit(cache=True)
def _compare(
    state: np.ndarray,
    challengers: np.ndarray,
    ahead: Array,
    behind: Array,
    moves: Array,
    joints: np.ndarray,
    rows: np.ndarray,
    loose: Array,
    shared: Array,
    noise: Array,
    residuals: Array,
    estimate: Array,
    fallback: Array,
    covariance: Array,
    regressors: Array,
    white: Array,
) -> int:
    """Take one window, whose `residuals` are those at the filter's `estimate`.

    Fill in `regressors` and `white` for them. Return the challenger with the most evidence.
    """
    m, own = len(rows), state[0]
    hp, whitener = np.empty((m, len(estimate))), np.empty((m, m))
    whiten(joints, rows, loose, shared, noise, covariance, residuals, hp, whitener, white)
    whiten_regressors(joints, shared, whitener.T.copy(), regressors)
    at_fallback = white.copy()
    for k in range(len(estimate)):
        for i in range(m):
            at_fallback[i] += (estimate[k] - fallback[k]) * regressors[k, i]
    blocks = blocks_of(rows, at_fallback)
    gains = advance(challengers, moves, regressors, at_fallback, rows, blocks, 0.0, DRIFT, RESTART)
    gain = 0.0
    for b, block in enumerate(blocks_of(rows, white)):
        gain += better_by(block, blocks[b]["surprise"], block["surprise"])
    most = MOST_EVIDENCE if own["age"] <= SAME_EVENT else MOST_LATE_EVIDENCE
    kept = most / max(gains.max(), abs(gain), most)
    best = 0
    for c, challenger in enumerate(challengers):
        challenger["evidence"] = max(challenger["evidence"] + kept * gains[c], 0.0)
        ahead[c] = max(ahead[c] + kept * (gains[c] - gain), 0.0)
        behind[c] = max(behind[c] + kept * (gain - gains[c]), 0.0)
        if challenger["evidence"] > challengers[best]["evidence"]:
            best = c
    own["age"], own["evidence"] = own["age"] + 1, own["evidence"] + kept * gain
    own["lasting"] += kept * gain * (own["age"] > PASSING)
    own["needless"] = max(own["needless"] - kept * gain, 0.0)

    own["fits_alone"] += FIT_RATE * (is_explained(blocks) - own["fits_alone"])

    # The fallback goes on learning from what the best challenger leaves.
    for k, move in enumerate(moves[best]):
        for i in range(m * (move != 0)):
            at_fallback[i] -= challengers[best]["size"] * move * regressors[k, i]
    blocks, weights = blocks_of(rows, at_fallback), np.empty(m)
    own["fits"] += FIT_RATE * (is_explained(blocks) - own["fits"])
    for i, row in enumerate(rows):
        block = blocks[row["block"]]
        weights[i] = min(robust_weight(block, block["surprise"]), 1.0) ** 2
    correct(fallback, covariance, hp, whitener, at_fallback, weights)
    return best


class SecondOpinion:
    """For a model with one group. It changes the filter's `estimate` and `covariance` in place."""

    def __init__(
        self,
        estimate: Array,
        covariance: Array,
        challengers: np.ndarray,
        moves: Array,
        opens: Array,
    ) -> None:
        self._filter, self._moves, self._opens = (estimate, covariance), moves, opens
        self.fallback = estimate.copy(), covariance.copy()
        self.challengers = challengers.copy()
        # Each one's recent evidence against the filter, and the filter's against it.
        self._ahead, self._behind = np.zeros((2, len(challengers)))
        self._least_lead = np.where(challengers["at_a_joint"], LEAD, LEAD_OVER_A_LOAD)
        self._state = np.zeros(1, _STATE)
        self.active = False

    @property
    def rivals(self) -> np.ndarray:
        """For each challenger, whether the filter has yet to beat it."""
        lead = np.minimum(self._state["evidence"] - self.challengers["evidence"], self._behind)
        return lead < self._least_lead

    @property
    def recent(self) -> bool:
        """Whether the last jump is still being sorted out."""
        return self.active and bool(self._state["age"][0] <= SAME_EVENT)

    def before_jump(self, challengers: np.ndarray) -> None:
        if not self.active or self._state["age"][0] > SAME_EVENT:
            for own, of_filter in zip(self.fallback, self._filter, strict=True):
                own[:] = of_filter
            self.challengers[:] = challengers
            self.challengers["variance"] += FRESH
            self._state["evidence"] = challengers["evidence"].max()
            self._ahead[:] = 0.0
            self._state[["fits_alone", "fits"]] = OFTEN
        self._state[["age", "lasting", "needless"]] = 0, 0.0, 0.0
        self._behind[:] = 0.0
        self.active = True

    def overrules(
        self,
        model: ReferenceModel,
        joints: np.ndarray,
        noise: Array,
        residuals: Array,
        estimate: Array,
        window: Whitened,
    ) -> bool:
        """Take a window's `residuals` at the filter's `estimate`, and fill in `window` for them.

        Return whether the filter's estimate was changed.
        """
        best = _compare(
            *(self._state, self.challengers, self._ahead, self._behind, self._moves, joints),
            *(model.rows[0], model.loose[0], model.shared[0], noise, residuals, estimate),
            *(*self.fallback, *window),
        )
        state, challenger = self._state[0], self.challengers[best]
        over = state["age"] > LASTS
        self.active = not over
        enough = max(OVERTAKES + UNLIKELY * max(1 - challenger["odds"], 0), state["needless"] + 1)
        if self._ahead[best] > enough and state["fits"] > OFTEN and not challenger["passing"]:
            self._fall_back()
            adopt(self.challengers, best, self._moves, self._opens, REOPEN, *self._filter)
            state["evidence"], state["needless"], self._ahead[:] = challenger["evidence"], 0.0, 0.0
            self._behind[:] = 0.0
            return True
        refuted = state["needless"] > 2 * OVERTAKES and state["fits_alone"] > OFTEN
        if refuted or (over and state["lasting"] < 0):
            self._fall_back()
            self.active = False
            return True
        return False

    def _fall_back(self) -> None:
        for own, of_filter in zip(self.fallback, self._filter, strict=True):
            of_filter[:] = own
