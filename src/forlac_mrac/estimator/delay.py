"""The actuation delay: the best of `DELAYS`, refined by a Gauss-Newton step.

A wrong delay looks like wrong joints, so the filter waits while the delay is in doubt.
"""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.windows import DELAYS
from forlac_mrac.reference.fitted import TAIL

MEMORY = 0.99  # per window
WAIT = 12  # windows after the start, or after a leap
LEAP = 2.0  # steps of `DELAYS`
LEAP_EVIDENCE = 8.0  # nats

DELAY = np.dtype(
    [
        ("steps", float),  # of `DELAYS`
        ("information", float),
        ("pull", float),
        ("misfit", float, len(DELAYS)),
        ("steady", np.int64),  # windows since the last leap
        ("leaps", np.int64),
    ]
)


@njit(cache=True)
def begin(delay: np.void) -> bool:
    """Before a window. Return whether the delay is settled."""
    for d in range(len(DELAYS)):
        delay["misfit"][d] *= MEMORY
    delay["information"] *= MEMORY
    delay["pull"] = 0.0
    return delay["steady"] >= WAIT


@njit(cache=True)
def score(
    delay: np.void,
    commands: Array,
    first: int,
    strength: Array,
    slope: Array,
    whitener: Array,
    white: Array,
) -> None:
    """Weigh each delay by one group's residuals. Its joints begin at `first`.

    `white` (rows,) holds them at the present delay, after `whitener` (rows, rows).
    """
    n, m = len(strength), len(white)
    low = min(int(delay["steps"]), len(DELAYS) - 2)
    part = delay["steps"] - low
    for d in range(len(DELAYS)):
        squared = 0.0
        for i in range(m):
            error = white[i]
            for j in range(min(i + 1, n)):
                acted = commands[low, first + j] + part * slope[j]
                error -= whitener[i, j] * strength[j] * (commands[d, first + j] - acted)
            squared += error**2
        delay["misfit"][d] += m * squared / (squared + TAIL * m)
    pull = information = squared = 0.0
    for i in range(m):
        change = 0.0
        for j in range(min(i + 1, n)):
            change += whitener[i, j] * strength[j] * slope[j]
        pull, information = pull + change * white[i], information + change**2
        squared += white[i] ** 2
    delay["pull"] += pull * m / (TAIL * m + squared)
    delay["information"] += information * m / (TAIL * m + squared)


@njit(cache=True)
def finish(delay: np.void, correction: float, rival: float) -> None:
    """After a window. `correction` is the filter's, in steps, or NaN if it has none to give.

    `rival` is the most evidence for a jump, in nats: a motor that fails can pass for a late one.
    """
    margin = (LEAP_EVIDENCE + rival) * 2 / TAIL
    if np.isnan(correction):
        correction, margin = delay["pull"] / (delay["information"] + 1), 1.0
    steps = min(max(delay["steps"] + correction, 0.0), len(DELAYS) - 1.0)
    best = np.argmin(delay["misfit"])
    delay["steady"] += 1
    if delay["misfit"][round(steps)] > delay["misfit"][best] + margin and abs(steps - best) > 1:
        if abs(steps - best) > LEAP:
            delay["leaps"] += delay["steady"] > WAIT
            delay["steady"] = 0
        steps = best
    delay["steps"] = steps
