"""Which part of the estimate later windows have borne out. Only that part is called a fault.

Each joint's estimate is tested on windows that it has not yet seen, against the same estimate with
that joint as it was last confirmed.
"""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.algebra import Whitened
from forlac_mrac.estimator.challengers import FITS, better_by, blocks_of
from forlac_mrac.estimator.quantities import COUNT

# In nats.
ENOUGH = 12.0
MOST_EVIDENCE = 2.0  # that a window can give
MISFIT = 2.0  # what a window costs that the estimate does not explain either


@njit(cache=True)
def _confirm(
    confirmed: Array,
    evidence: Array,
    contested: np.ndarray,
    estimate: Array,
    rows: np.ndarray,
    regressors: Array,
    white: Array,
) -> None:
    blocks = blocks_of(rows, white)
    without, surprises = np.empty(len(white)), np.empty(len(blocks))
    for j in range(len(confirmed)):
        for i in range(len(white)):  # a slice assignment takes seconds to compile
            without[i] = white[i]
        for k in range(COUNT):
            change = estimate[j * COUNT + k] - confirmed[j, k]
            for i in range(len(white)):
                without[i] += change * regressors[j * COUNT + k, i]
        surprises[:] = 0.0
        for i, row in enumerate(rows):
            surprises[row["block"]] += without[i] ** 2
        gain = 0.0
        for b, block in enumerate(blocks):
            gain += better_by(block, surprises[b], block["surprise"])
        for block in (blocks[rows[j]["block"]], blocks[-1]):
            if block["surprise"] > FITS * block["rows"]:
                gain = min(gain, -MISFIT)
        evidence[j] = min(max(evidence[j] + min(gain, MOST_EVIDENCE), 0.0), ENOUGH)
        if evidence[j] >= ENOUGH and not contested[j]:
            evidence[j] = 0.0
            for k in range(COUNT):
                confirmed[j, k] = estimate[j * COUNT + k]


class Confirmation:
    def __init__(self, joints: int, moves: Array) -> None:
        self.w = np.zeros((joints, COUNT))
        self.evidence = np.zeros(joints)
        own = moves[:, : joints * COUNT].reshape(len(moves), joints, COUNT)
        self._spares = ~np.asarray(own.any(2))  # (challengers, joints)
        self._uncontested = np.zeros(joints, bool)

    def begin_again(self, jump: int) -> None:
        """What spoke for the estimate before a challenger's jump says nothing of it after."""
        self.evidence[~self._spares[jump]] = 0.0

    def test(
        self,
        estimate: Array,
        rows: np.ndarray,
        window: Whitened,
        rivals: np.ndarray | None,
    ) -> None:
        """`window` holds the residuals at `estimate`. `rivals` are a second opinion's, while there
        is one. A joint is not confirmed while one of them would spare it.
        """
        contested = self._uncontested if rivals is None else self._spares[rivals].any(0)
        _confirm(self.w, self.evidence, contested, estimate, rows, *window)
