"""Sudden changes. Beside the filter, a scalar challenger for each kind of jump asks whether it has
just happened, and sums its log-likelihood ratio against "no jump" (CUSUM).

A winner moves the estimate, and reopens the covariance around it.
"""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.quantities import COUNT, INERTIA, MOTOR
from forlac_mrac.reference.base import Jump, ReferenceModel
from forlac_mrac.reference.fitted import TAIL

# Sizes are in units of a large jump, and rates are per window.
JUMP = 2e-3  # the variance that a challenger gains
LEAK = 0.02
REOPEN = 0.7  # a jump adds this share of its size to the standard deviations
RIVAL = 0.5  # of the winner's evidence: who has this much is reopened with it
FRESH = 1.0  # the variance of a jump that begins in this very window
MOST_EVIDENCE = 5.5  # that a window can give, so that no single knock passes for a fault
RARE_ODDS = 0.7  # of a quantity that seldom changes
FITS = 2.5  # a row's mean square surprise, up to which a window counts as explained
PUSHED = 12.0  # a row's mean square surprise past which the torso is taken to be pushed

CHALLENGER = np.dtype(
    [
        ("entry", np.int64),  # of w or g, if it moves only one; else -1
        ("scale", float),  # of that entry
        ("joint", np.int64),  # whose threshold it must pass
        ("at_a_joint", np.int64),  # whether it moves w at all
        ("motor", np.int64),  # the first entry of w that it moves, if that is a motor's; else -1
        ("passing", np.int64),
        ("odds", float),
        ("size", float),  # its estimate of the jump,
        ("variance", float),
        ("evidence", float),  # and its log-likelihood ratio
    ]
)
# A block of rows in one window, after whitening.
BLOCK = np.dtype([("rows", float), ("surprise", float), ("most", float)])


def make_challengers(model: ReferenceModel, group: int) -> tuple[np.ndarray, Array, Array]:
    """A group's challengers, and their `moves` and `opens` of shape (challengers, entries)."""
    w = model.w.reshape(len(model.rows), -1)[group]
    entries, jumps = len(w) + model.g.shape[1], []
    for entry in np.flatnonzero(w["changes"]):
        # The winner may only resemble the true change, so its joint's other quantities open too.
        # The rarer ones would only slow the rest down.
        moves, opens, first = np.zeros(entries), np.zeros(entries), entry // COUNT * COUNT
        moves[entry] = w["scale"][entry]
        opens[first : first + INERTIA] = w["scale"][first : first + INERTIA]
        opens[entry] = 0.0
        odds = RARE_ODDS if w["changes"][entry] < w["scale"][entry] else 1.0
        jumps.append(Jump(moves, model.resemblance * opens, odds))
    jumps += model.jumps(group)
    challengers = np.zeros(len(jumps), CHALLENGER)
    for challenger, jump in zip(challengers, jumps, strict=True):
        moved = np.flatnonzero(jump.moves)
        challenger["entry"], challenger["odds"] = moved[0] if len(moved) == 1 else -1, jump.odds
        challenger["scale"] = jump.moves[moved[0]]
        challenger["at_a_joint"], challenger["passing"] = moved[0] < len(w), jump.passing
        of_motor = moved[0] < len(w) and moved[0] % COUNT == MOTOR
        challenger["motor"] = moved[0] if of_motor else -1
        challenger["joint"] = moved[0] // COUNT * challenger["at_a_joint"]
    return challengers, np.array([j.moves for j in jumps]), np.array([j.opens for j in jumps])


@njit(cache=True)
def robust_weight(block: np.void, surprise: float) -> float:
    """Student-t: the larger the surprise, the noisier this window is taken to be."""
    return (TAIL + block["rows"]) / (TAIL + surprise)


@njit(cache=True)
def blocks_of(rows: np.ndarray, white: Array) -> np.ndarray:
    blocks = np.zeros(rows["block"].max() + 1, BLOCK)
    for i, row in enumerate(rows):
        block = blocks[row["block"]]
        block["rows"], block["most"] = block["rows"] + 1, np.inf
        block["surprise"] += white[i] ** 2
    return blocks


@njit(cache=True)
def is_explained(blocks: np.ndarray) -> bool:
    for block in blocks:  # noqa: SIM110
        if block["surprise"] > FITS * block["rows"]:
            return False
    return True


@njit(cache=True)
def better_by(block: np.void, before: float, after: float) -> float:
    """The log-likelihood that a block gains when its surprise falls from `before` to `after`."""
    before, after = min(before, block["most"]), min(after, block["most"])
    return 0.5 * (TAIL + block["rows"]) * math.log((TAIL + before) / (TAIL + after))


@njit(cache=True)
def _step(
    blocks: np.ndarray, scores: Array, precisions: Array, size: float, variance: float
) -> tuple[float, float, float]:
    """One window's step from a jump of `size` ± √`variance`: the evidence, and the two anew."""
    pull = information = 0.0
    for b, block in enumerate(blocks):
        if precisions[b]:
            left = block["surprise"] - size * (2 * scores[b] - size * precisions[b])
            expected = 1 + variance * precisions[b]
            unexplained = left - (scores[b] - size * precisions[b]) ** 2 * variance / expected
            weight = min(robust_weight(block, unexplained), 1.25)
            pull += weight * (scores[b] - size * precisions[b])
            information += weight * precisions[b]
    narrowed = 1 + variance * information
    step = variance * pull / narrowed
    size, evidence = size + step, -0.5 * (step**2 / variance + math.log(narrowed))
    for b, block in enumerate(blocks):
        if precisions[b]:
            left = block["surprise"] - size * (2 * scores[b] - size * precisions[b])
            evidence += better_by(block, block["surprise"], left)
    return evidence, size, variance / narrowed


@njit(cache=True)
def advance(
    challengers: np.ndarray,
    moves: Array,
    regressors: Array,
    white: Array,
    rows: np.ndarray,
    blocks: np.ndarray,
    leak: float,
    drift: float,
    restart: float,
) -> Array:
    """Update each challenger's size, and return the evidence that this window gives it.

    `regressors` (entries, rows) and the residuals `white` (rows,) are whitened. A challenger may
    forget its size, which costs all its evidence, or `restart` of it if that is less.
    """
    scores, precisions, mixed = np.empty(len(blocks)), np.empty(len(blocks)), np.empty(len(white))
    gains = np.empty(len(challengers))
    for c, challenger in enumerate(challengers):
        if challenger["entry"] >= 0:
            for i in range(len(white)):
                mixed[i] = challenger["scale"] * regressors[challenger["entry"], i]
        else:
            mixed[:] = 0.0
            for entry, move in enumerate(moves[c]):
                if move:
                    for i in range(len(white)):
                        mixed[i] += move * regressors[entry, i]
        scores[:] = precisions[:] = 0.0
        for i in range(len(white)):
            scores[rows[i]["block"]] += mixed[i] * white[i]
            precisions[rows[i]["block"]] += mixed[i] ** 2
        for b in range(len(blocks)):
            if precisions[b] < 1e-3:  # it would change nothing, and logarithms are dear
                precisions[b] = 0.0
        size = challenger["size"] * (1 - leak)
        variance = challenger["variance"] * (1 - leak) ** 2 + drift
        gain, size, variance = _step(blocks, scores, precisions, size, variance)
        if len(blocks) > 1 and scores.sum() ** 2 > 9 * precisions.sum():
            anew = _step(blocks, scores, precisions, 0.0, FRESH)
            cost = min(challenger["evidence"], restart)
            if anew[0] > gain + cost:
                gain, size, variance = anew
                challenger["evidence"] -= cost
        gains[c], challenger["size"], challenger["variance"] = gain, size, variance
    return gains


@njit(cache=True)
def challenge(
    challengers: np.ndarray,
    moves: Array,
    regressors: Array,
    white: Array,
    rows: np.ndarray,
    blocks: np.ndarray,
    estimate: Array,
) -> None:
    """Add one window to each challenger's evidence."""
    gains = advance(challengers, moves, regressors, white, rows, blocks, LEAK, JUMP, math.inf)
    for c, challenger in enumerate(challengers):
        odds, motor = challenger["odds"], challenger["motor"]
        if len(blocks) > 1 and motor >= 0 and challenger["size"] > 0 and estimate[motor] > -0.05:
            odds *= RARE_ODDS  # a sound motor seldom grows stronger, and a load is often put down
        gains[c] *= odds if gains[c] > 0 else 1.0
    # Scaled together, so that the best explanation stays ahead of those that resemble it.
    kept = MOST_EVIDENCE / max(gains.max(), MOST_EVIDENCE)
    for c, challenger in enumerate(challengers):
        challenger["evidence"] = max(challenger["evidence"] + kept * gains[c], 0.0)


@njit(cache=True)
def leader(challengers: np.ndarray, joints: np.ndarray) -> int:
    """The challenger that is furthest past its threshold, or -1."""
    winner, lead = -1, 1.0
    for c, challenger in enumerate(challengers):
        passed = challenger["evidence"] / max(joints[challenger["joint"]]["threshold"], 1e-9)
        if passed > lead:
            winner, lead = c, passed
    return winner


@njit(cache=True)
def clear(challengers: np.ndarray) -> None:
    for challenger in challengers:
        challenger["size"] = challenger["evidence"] = 0.0


@njit(cache=True)
def adopt(
    challengers: np.ndarray,
    winner: int,
    moves: Array,
    opens: Array,
    reopen: float,
    estimate: Array,
    covariance: Array,
) -> None:
    """Accept the winner's jump, and add the share `reopen` of it to the standard deviations."""
    estimate += challengers[winner]["size"] * moves[winner]
    for c, challenger in enumerate(challengers):
        rival = challenger["evidence"] > RIVAL * challengers[winner]["evidence"]
        # With joints and masses open at once, the two could slide together.
        if c == winner or (rival and challenger["at_a_joint"] == challengers[winner]["at_a_joint"]):
            variance = (reopen * challenger["size"]) ** 2
            moved = np.flatnonzero(moves[c])
            for k in moved:
                for other in moved:
                    added = (variance + challenger["variance"]) * moves[c, k] * moves[c, other]
                    covariance[k, other] += added
            for entry, size in enumerate(opens[c]):
                covariance[entry, entry] += variance * size**2
