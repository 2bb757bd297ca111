"""Whether all motors were weak, or strong, from the start.

That moves a robot much as other masses would, so no jump shows it, and it takes some strides to
tell. The filter allows for it in one entry of g, c. Once it is clear, c goes into every motor's w
or is set to zero, and the masses follow.
"""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_mrac.estimator.quantities import COUNT, MOTOR

LEAST = 0.18  # a smaller c may come from the masses of a healthy robot
SETTLED = 0.025  # its standard deviation, past which more strides will not help
WEIGHED = 0.012  # the standard deviation of the robot's mass, as a share, at which it is held
LIGHTEST, LIGHTEST_SIGMA = 0.96, 0.01  # of the file's mass
STRONGEST = 0.015  # by which sound motors may read too strong


def without(estimate: Array, covariance: Array, c: int) -> tuple[Array, Array]:
    """The estimate, given that its entry c is zero."""
    if covariance[c, c] <= 0:
        return estimate, covariance
    gain = covariance[c] / covariance[c, c]
    return estimate - gain * estimate[c], covariance - np.outer(gain, covariance[c])


def settle(estimate: Array, covariance: Array, masses: Array, joints: int, c: int) -> bool:
    """Return whether c has just gone into the motors."""
    if covariance[c, c] <= 0:
        return False
    size, sigma = abs(estimate[c]), math.sqrt(covariance[c, c])
    # Motors are seldom too strong. That is believed only if the robot would else be too light.
    if estimate[c] > 0 and 1 + masses @ without(estimate, covariance, c)[0] > LIGHTEST:
        size = 0.0
    if real := size > LEAST + 1.5 * sigma or (size > LEAST and sigma < SETTLED):
        motors = np.arange(joints) * COUNT + MOTOR
        estimate[motors] += estimate[c]
        covariance[motors] += covariance[c]
        covariance[:, motors] += covariance[:, c, None]
    elif size + 2 * sigma < LEAST or sigma < SETTLED:
        estimate[:], covariance[:] = without(estimate, covariance, c)
    else:
        return False
    estimate[c] = covariance[c] = covariance[:, c] = 0.0
    return bool(real)


def hold_mass(covariance: Array, masses: Array) -> None:
    """Hold the robot's own mass where it is, once that is known. `masses` (entries,) are shares.

    Nothing in the motion tells the scale of masses and motors together, so the least bias would
    move both, on and on.
    """
    spread = covariance @ masses
    if 1e-12 < (variance := masses @ spread) < WEIGHED**2:
        covariance -= np.outer(spread, spread) / variance


def bound_strength(estimate: Array, masses: Array, motors: np.ndarray, loads: np.ndarray) -> None:
    """A load with motors that are stronger than new is a smaller load with sound ones.

    `motors` and `loads` are the places in the estimate of the legs' motors and of point masses.
    """
    strongest = np.sort(estimate[motors])[-max(len(motors) // 3, 1) :].mean()
    if strongest > 2 * STRONGEST:
        load, mass = loads[estimate[loads].argmax()], 1 + masses @ estimate
        room = min(masses[load] * estimate[load], mass - 1) / mass
        share = max(min(1 - (1 + STRONGEST) / (1 + strongest), room), 0.0)
        estimate[motors] -= share * (1 + estimate[motors])
        estimate[load] -= share * mass / masses[load]


def bound_mass(estimate: Array, covariance: Array, masses: Array) -> None:
    """The model's errors draw the estimate towards a lighter robot with weaker motors, and no robot
    is much lighter than its file.
    """
    if (lacking := LIGHTEST - 1 - masses @ estimate) > 0:
        spread = covariance @ masses
        gain = spread / (masses @ spread + LIGHTEST_SIGMA**2)
        estimate += gain * lacking
        covariance -= np.outer(gain, spread)
