"""How much a window counts, and the record of what the windows have shown of each joint."""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.algebra import CORRELATED
from forlac_mrac.estimator.challengers import PUSHED, blocks_of, robust_weight
from forlac_mrac.estimator.quantities import COUNT, DRY_FRICTION, LOAD, MOTOR
from forlac_mrac.reference.fitted import TAIL

# Rates are per window.
NOISE_RATE = 0.005  # at which the noise level follows the residuals
LEAST_NOISE = 0.5  # of the model's spread²
BLUR = 0.1  # the error of a motor whose mean torque is as large as its friction
WAITED_OUT = 14  # windows for which the torso's rows are left out after a push
LONGEST_PUSH = 20  # windows: a surprise in the torso's rows that lasts longer must be explained
# Jump after jump means that none was right. Then their limbs are reopened, by this share of what
# they may have changed by, and the filter weighs them all at once.
UNREST_MEMORY, CONFUSED, REOPENED = 0.98, 0.4, 0.25

JOINT = np.dtype(
    [
        ("x", float, COUNT),  # the last window's regressors
        ("w", float, COUNT),  # and the estimate that it met
        ("slope", float),  # of its command, by a step of delay
        ("information", float, COUNT),  # on each entry of w, from the recent windows alone
        ("faint", float),  # the reference model's
        ("blur", float),  # what errors of that size may do to the motor's estimate
        ("unrest", float),  # 1 after a jump in its limb, and fading
        ("gamma", float),
        ("threshold", float),
    ]
)
GROUP = np.dtype(
    [
        ("pushed", float),  # windows for which the torso's rows have been a surprise
        ("since_push", np.int64),  # windows
        ("jumps", np.int64),  # that were accepted
        ("winner", np.int64),  # the challenger behind the last
        ("wins", np.int64),  # the challenger that this window has put past its threshold, or -1
    ]
)


@njit(cache=True)
def weigh(rows: np.ndarray, n: int, white: Array, group: np.void, weights: Array) -> np.ndarray:
    """Return the blocks, and fill in each row's weight. A pushed torso's rows get none."""
    blocks = blocks_of(rows, white)
    if len(rows) > n:
        torso = blocks[-1]
        surprised = torso["surprise"] > PUSHED * torso["rows"]
        group["pushed"] = min(
            max(group["pushed"] + (1 if surprised else -0.5), 0), 2 * LONGEST_PUSH
        )
        if group["pushed"] < LONGEST_PUSH:
            torso["most"] = PUSHED * torso["rows"]
        if group["since_push"] < WAITED_OUT:
            torso["most"] = 0.0
    for i, row in enumerate(rows):
        block = blocks[row["block"]]
        weights[i] = min(robust_weight(block, block["surprise"]), 1.0)
        weights[i] *= block["surprise"] < block["most"]
    return blocks


@njit(cache=True)
def _blur(joint: np.void) -> None:
    """A motor that works against little but friction reads as weak, however long it is watched."""
    if joint["faint"]:
        information, lost = joint["information"], joint["faint"] + abs(joint["w"][DRY_FRICTION])
        joint["blur"] = min(BLUR * lost**2 * information[LOAD] / (information[MOTOR] + 1e-9), 1.0)


@njit(cache=True)
def record_window(
    joints: np.ndarray, rows: np.ndarray, columns: Array, white: Array, weights: Array, noise: Array
) -> None:
    """Let each row's noise level follow its residual, and add up what the window showed of w."""
    for i in range(len(rows)):
        # This row's residual, less what the other rows can explain of it.
        precision = weighted = score = 0.0
        for later in range(i, len(rows)):
            precision += columns[i, later] ** 2
            weighted += weights[later] * columns[i, later] ** 2
            score += columns[i, later] * white[later]
        squared = CORRELATED * score**2 / precision
        felt = CORRELATED * noise[i] * rows[i]["spread"] ** 2 * precision
        excess = (TAIL + 1) * squared / (TAIL + squared) - 1
        noise[i] = max(LEAST_NOISE, noise[i] * (1 + NOISE_RATE * np.sqrt(felt) * excess))
        if i < len(joints):
            for k in range(COUNT):
                joints[i]["information"][k] += weighted * joints[i]["x"][k] ** 2
            _blur(joints[i])
            joints[i]["unrest"] *= UNREST_MEMORY


@njit(cache=True)
def reopen_limbs(
    joints: np.ndarray,
    rows: np.ndarray,
    unknowns: np.ndarray,
    moved: Array,
    w: Array,
    covariance: Array,
) -> None:
    """After a jump. If another came just before, reopen the limbs of both."""
    n = len(joints)
    confused, struck = False, np.zeros(len(rows) + 1, np.bool_)
    for j in range(n):
        confused |= joints[j]["unrest"] > CONFUSED
        struck[rows[j]["block"]] |= moved[j * COUNT : (j + 1) * COUNT].any()
    for j, joint in enumerate(joints):
        if struck[rows[j]["block"]]:
            joint["unrest"] = 1.0
        for k in range(j * COUNT, (j + 1) * COUNT):
            if confused and joint["unrest"] > CONFUSED and unknowns[k]["changes"]:
                covariance[k, k] += (REOPENED * (unknowns[k]["changes"] + abs(w[k]))) ** 2
