"""Which part of the estimate may be acted on.

A joint in trouble gets no compensation. The others then keep what was trusted before the trouble,
because the model explains each joint by the motion of all.
"""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.profile import Profile
from forlac_mrac.checks.encoders import CONTRADICTS
from forlac_mrac.estimator import stuck
from forlac_mrac.estimator.filter import Filter
from forlac_mrac.estimator.quantities import (
    COUNT,
    DAMPING,
    DRY_FRICTION,
    INERTIA,
    LOAD,
    MOTOR,
    STIFFNESS,
)
from forlac_mrac.reference.base import ReferenceModel

# The strength below which a motor counts as dead, and gets no gain. A higher gain would bring
# nothing but wind-up. Several failing motors mean that the power is gone, which may return at any
# moment. If most are failing, the estimates of the rest may only lag behind.
DEAD_MOTOR, FAILING_MOTOR, UNPOWERED_MOTOR = 0.06, 0.2, 0.6
# A knock can pass for a weak or a strong motor for a moment. So a gain may differ from the
# confirmed one only by this factor, which doubles with so many nats of support from later windows.
UNCONFIRMED_GAIN, DOUBLED_BY = 1.5, 2.0
REVERSED_MOTOR, STRONGEST_MOTOR = -0.4, 2.6
# A joint that is still for longer than a stance, in s, may have locked. It gets what is confirmed.
# One that also ignores its command gets, much sooner, only what was confirmed while it moved.
STILL_FOR, IGNORES_FOR = 0.5, 0.08
CALM = 0.5  # s without a sign of trouble, before it is over
FADE, FOLLOW = 0.06, 0.01  # s: time constants of the trusted part, after trouble and otherwise
FAINT, CLEAR = 0.08, 0.16  # of a large change: where compensation begins, and is whole

# The first two spoil every joint's residual, so nothing is learned while they last.
NONE, SIGNALS, STUCK, DEAD, IMPOSSIBLE = range(5)
JOINT = np.dtype(
    [
        ("trouble", np.int64),
        ("quantity", np.int64),  # the impossible one
        ("calm", float),  # s since the last sign of trouble
        ("confirmed_moving", float, COUNT),  # w as it was confirmed when the joint last moved
        ("lowest", float, COUNT),  # that w can be, physically
        ("highest", float, COUNT),
        ("scale", float, COUNT),
    ]
)


@njit(cache=True)
def _dead_below(estimates: Array, joints: int, entangled: bool) -> float:
    """An `entangled` model knows nothing of how a robot moves on a failing motor."""
    in_group, failing = joints // len(estimates), 0
    for j in range(joints):
        failing += 1 + estimates[j // in_group, j % in_group * COUNT + MOTOR] < FAILING_MOTOR
    if failing > max(joints / 2, 1):
        return UNPOWERED_MOTOR
    return FAILING_MOTOR if entangled or failing > 1 else DEAD_MOTOR


@njit(cache=True)
def _find_trouble(
    joints: np.ndarray,
    encoders: np.ndarray,
    watches: np.ndarray,
    estimates: Array,
    covariances: Array,
    blurs: Array,
    elapsed: float,
    entangled: bool,
) -> tuple[bool, bool, bool]:
    in_group, dead = len(joints) // len(estimates), _dead_below(estimates, len(joints), entangled)
    troubled = blind = doubtful = False
    # A model that leaves a still joint's equation out needs no haste.
    stuck_from = stuck.STUCK_FOR_NOW if entangled else stuck.STUCK_FOR_LONG
    doubt_from = stuck.STICKING if entangled else stuck.STUCK_FOR_LONG
    for j in range(len(joints)):
        joint, group, first = joints[j], j // in_group, j % in_group * COUNT
        sign = DEAD if 1 + estimates[group, first + MOTOR] < dead and blurs[j] < 0.25 else NONE
        for k in range(COUNT):
            w = estimates[group, first + k]
            excess = max(joint["lowest"][k] - w, w - joint["highest"][k], 0.0)
            if excess**2 > 4 * covariances[group, first + k, first + k] and (
                sign == NONE or k == MOTOR
            ):
                sign, joint["quantity"] = IMPOSSIBLE, k
        if watches[j]["state"] >= stuck_from:
            sign = STUCK
        if encoders[j]["finding"] == CONTRADICTS or encoders[j]["shift"]:
            sign = SIGNALS
        joint["calm"] = 0.0 if sign else joint["calm"] + elapsed
        if sign or joint["calm"] > CALM:
            joint["trouble"] = sign
        troubled |= joint["trouble"] != NONE and (entangled or joint["trouble"] != DEAD)
        blind |= SIGNALS <= joint["trouble"] <= STUCK
        doubtful |= encoders[j]["doubt"] > 0 or watches[j]["state"] >= doubt_from
    return troubled, blind, doubtful


@njit(cache=True)
def _hold_to_confirmed(found: Array, confirmed: Array, support: float, still: bool) -> None:
    """Bound one joint's w. The way back to nominal gains is always open."""
    for k in range(COUNT):
        lowest, highest = min(confirmed[k], 0.0), max(confirmed[k], 0.0)
        if k == MOTOR and not still:
            factor = UNCONFIRMED_GAIN * 2 ** (support / DOUBLED_BY)
            lowest, highest = (1 + lowest) / factor - 1, (1 + highest) * factor - 1
        if k == MOTOR or still:
            found[k] = min(max(found[k], lowest), highest)


@njit(cache=True)
def _follow_estimate(
    joints: np.ndarray,
    encoders: np.ndarray,
    watches: np.ndarray,
    estimates: Array,
    confirmed: Array,
    support: Array,
    blurs: Array,
    held: Array,
    trusted: Array,
    elapsed: float,
    troubled: bool,
) -> None:
    in_group = len(joints) // len(estimates)
    for j in range(len(joints)):
        joint, group, first = joints[j], j // in_group, j % in_group * COUNT
        found = estimates[group, first : first + COUNT].copy()
        still = encoders[j]["still"]
        for k in range(COUNT * (still <= elapsed)):
            joint["confirmed_moving"][k] = confirmed[j, k]
        _hold_to_confirmed(found, confirmed[j], support[j], still > STILL_FOR)
        if still > IGNORES_FOR and watches[j]["state"] != stuck.FOLLOWS:
            _hold_to_confirmed(found, joint["confirmed_moving"], 0.0, True)
        # An estimate that the model's own error could explain is left alone.
        size = 0.0
        for k in range(INERTIA):
            size = max(size, abs(found[k]) / joint["scale"][k])
        share = min(max((size - FAINT) / (CLEAR - FAINT), 0.0), 1.0)
        step = min(elapsed / (FADE if troubled or joint["calm"] < 2 * CALM else FOLLOW), 1.0)
        for k in range(COUNT):
            wanted = share * found[k]
            if k == MOTOR and blurs[j]:
                wanted *= min(max(abs(found[k]) / blurs[j] - 2, 0.0), 1.0)
            if troubled or joint["trouble"]:
                wanted = 0.0 if joint["trouble"] else held[j, k]
            trusted[j, k] += step * (wanted - trusted[j, k])
            if abs(wanted - trusted[j, k]) < 1e-3 * joint["scale"][k]:
                trusted[j, k] = wanted


class Trust:
    def __init__(self, profile: Profile, model: ReferenceModel) -> None:
        scale, self._entangled = model.scale, model.entangled
        self.joints = joints = np.zeros(len(scale), JOINT)
        self.w = np.zeros(scale.shape)  # the part that may be acted on
        self.held = np.zeros(scale.shape)  # that part before the trouble
        self.version = 0  # grows when `w` may have changed
        self._watches, joints["scale"] = stuck.make_watches(profile), scale
        # A joint cannot lose more of a spring, a damper or its friction than it has.
        lowest, highest = joints["lowest"], joints["highest"]
        lowest[:], highest[:] = -np.inf, np.inf
        lowest[:, MOTOR], highest[:, MOTOR] = REVERSED_MOTOR - 1, STRONGEST_MOTOR - 1
        for k, name in ((STIFFNESS, "stiffness"), (DAMPING, "damping")):
            highest[:, k] = profile.column(name) / profile.column("effort") + scale[:, k]
        highest[:, DRY_FRICTION] = scale[:, DRY_FRICTION]
        highest[:, LOAD] = np.maximum(scale[:, LOAD], 2 * model.tolerance[:, LOAD])
        lowest[:, LOAD] = -highest[:, LOAD]
        self.reset()

    def reset(self) -> None:
        self.w[:] = self.held[:] = 0.0
        self.joints["trouble"], self.joints["calm"] = NONE, np.inf
        self.joints["confirmed_moving"] = 0.0
        self._watches[["least_command", "most_command", "ignoring"]] = 0.0
        self.troubled = False  # whether a joint's trouble puts the others' estimates in doubt
        self.blind = False  # whether that trouble spoils the residuals
        self.doubtful = False  # whether a joint's signals have just begun to part
        self.version += 1

    def assess(
        self, encoders: np.ndarray, commands: np.ndarray, kalman: Filter, elapsed: float
    ) -> None:
        """`encoders` and `commands` hold a record for each joint."""
        estimates, blurs = kalman.believed, kalman.joints["blur"]
        stuck.watch_joints(self._watches, encoders, commands, elapsed)
        self.troubled, self.blind, self.doubtful = _find_trouble(
            *(self.joints, encoders, self._watches, estimates, kalman.covariances, blurs),
            *(elapsed, self._entangled),
        )
        _follow_estimate(
            *(self.joints, encoders, self._watches, estimates, kalman.confirmed, kalman.support),
            *(blurs, self.held, self.w, elapsed, self.troubled),
        )
        self.version += 1
