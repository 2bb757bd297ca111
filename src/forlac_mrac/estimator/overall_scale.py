"""The overall scale of the robot's masses and motors, which its motion shows least of all.

A lighter robot with weaker motors moves alike, so the least error of the model would draw the
estimate along that line. What is known of real robots pins it down: none is much lighter than its
file, no motor is stronger than new, and the links keep their mass.

All motors may still have been weak, or strong, from the start. No jump shows that, and it takes
some strides to tell. The filter allows for it in one entry of g, the *common change* c. Once it is
clear, c goes into every motor's w or is set to zero, and the masses follow.
"""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_mrac.estimator.quantities import COUNT, MOTOR
from forlac_mrac.reference.base import ReferenceModel

LEAST_COMMON = 0.18  # a smaller c may come from the masses of a healthy robot
LIKELY_COMMON, LIKELY_SIGMAS = 0.15, 3.0  # a loss that is made up for even before it has settled
SETTLED = 0.025  # c's standard deviation, past which more strides will not help
WEIGHED = 0.012  # the standard deviation of the robot's mass, as a share, at which it is held
LIGHTEST, LIGHTEST_SIGMA = 0.96, 0.01  # of the file's mass
STRONGEST = 0.015  # by which sound motors may read too strong
# Each link's mass is held after so many reviews at this leg speed in rad/s. Later the masses would
# only take up the model's own errors, and draw the motors along.
LINKS_HELD_AFTER, WALKING = 40, 0.25
# Over minutes they would also draw down a motor that the motion hardly shows, as a humanoid's
# waist. So at each such review, a motor this near to nominal forgets a share of its change.
SOUND, FORGOTTEN_IN_LEGS, FORGOTTEN_ELSEWHERE = 0.1, 0.003, 0.015


def mean_given_zero(estimate: Array, covariance: Array, entry: int) -> Array:
    """The estimate, given that one of its entries is zero."""
    if covariance[entry, entry] <= 0:
        return estimate
    return np.asarray(estimate - covariance[entry] * (estimate[entry] / covariance[entry, entry]))


def given_zero(estimate: Array, covariance: Array, entry: int) -> tuple[Array, Array]:
    """As `mean_given_zero`, with the covariance."""
    if covariance[entry, entry] <= 0:
        return estimate, covariance
    explained = np.outer(covariance[entry] / covariance[entry, entry], covariance[entry])
    return mean_given_zero(estimate, covariance, entry), covariance - explained


class OverallScale:
    """`unknowns` has shape (entries,). Each estimate and covariance is changed in place."""

    def __init__(self, model: ReferenceModel, unknowns: np.ndarray) -> None:
        self._common = model.w.size + model.common
        self._masses = unknowns["mass"].copy()  # as shares of the robot's
        self._of_links = (self._masses > 0) & (unknowns["changes"] == 0)
        self._motors = np.arange(len(model.w)) * COUNT + MOTOR
        self._in_legs = model.burden > 0
        self._forgotten = np.where(self._in_legs, FORGOTTEN_IN_LEGS, FORGOTTEN_ELSEWHERE)
        self._loads = model.w.size + np.array(model.loads, int)
        self.reset()

    def reset(self) -> None:
        self.all_motors_differed = False
        self._reviews_walking = 0

    def review(self, estimates: list[tuple[Array, Array]], velocity: Array) -> None:
        """Call this a few times a second. `velocity` is the joints', in rad/s."""
        has_legs = self._in_legs.any()
        walking = has_legs and np.median(np.abs(velocity[self._in_legs])) > WALKING
        self._reviews_walking += int(walking)
        for estimate, covariance in estimates:
            if walking:
                sound = np.abs(estimate[self._motors]) < SOUND
                estimate[self._motors] *= 1 - sound * self._forgotten
            self._bound_mass(estimate, covariance)
            if has_legs:
                self._bound_strength(estimate)
            if covariance[self._common, self._common] > 0:
                self._settle_common_change(estimate, covariance)
            if not covariance[self._common, self._common]:
                self._hold_masses(covariance)

    def is_weakness_likely(self, estimate: Array, covariance: Array) -> bool:
        """Whether an unsettled c is worth acting on. A robot may fall before it has settled."""
        change, variance = estimate[self._common], covariance[self._common, self._common]
        return bool(change < -LIKELY_COMMON and change**2 > LIKELY_SIGMAS**2 * variance)

    def believed(self, estimate: Array, covariance: Array) -> Array:
        """The estimate with c in the motors, or else given that c is zero."""
        if not self.is_weakness_likely(estimate, covariance):
            return mean_given_zero(estimate, covariance, self._common)
        believed = estimate.copy()
        believed[self._motors] += estimate[self._common]
        return believed

    def _bound_mass(self, estimate: Array, covariance: Array) -> None:
        if (lacking := LIGHTEST - 1 - self._masses @ estimate) > 0:
            spread = covariance @ self._masses
            gain = spread / (self._masses @ spread + LIGHTEST_SIGMA**2)
            estimate += gain * lacking
            covariance -= np.outer(gain, spread)

    def _bound_strength(self, estimate: Array) -> None:
        """A load with motors that are stronger than new is a smaller load with sound ones."""
        motors, masses = self._motors[self._in_legs], self._masses
        strongest = np.sort(estimate[motors])[-max(len(motors) // 3, 1) :].mean()
        if strongest > 2 * STRONGEST:
            load, mass = self._loads[estimate[self._loads].argmax()], 1 + masses @ estimate
            room = min(masses[load] * estimate[load], mass - 1) / mass
            share = max(min(1 - (1 + STRONGEST) / (1 + strongest), room), 0.0)
            estimate[motors] -= share * (1 + estimate[motors])
            estimate[load] -= share * mass / masses[load]

    def _settle_common_change(self, estimate: Array, covariance: Array) -> None:
        c, motors = self._common, self._motors
        size, sigma = abs(estimate[c]), math.sqrt(covariance[c, c])
        # Motors are seldom too strong. That is believed only if the robot would else be too light.
        mass_without = 1 + self._masses @ mean_given_zero(estimate, covariance, c)
        if estimate[c] > 0 and mass_without > LIGHTEST:
            size = 0.0
        if size > LEAST_COMMON + 1.5 * sigma or (size > LEAST_COMMON and sigma < SETTLED):
            self.all_motors_differed = True
            estimate[motors] += estimate[c]
            covariance[motors] += covariance[c]
            covariance[:, motors] += covariance[:, c, None]
        elif size + 2 * sigma < LEAST_COMMON or sigma < SETTLED:
            estimate[:], covariance[:] = given_zero(estimate, covariance, c)
        else:
            return
        estimate[c] = covariance[c] = covariance[:, c] = 0.0

    def _hold_masses(self, covariance: Array) -> None:
        """First their sum, as soon as that is known, and later each link's."""
        links = self._masses * self._of_links
        spread = covariance @ links
        if 1e-12 < (variance := links @ spread) < WEIGHED**2:
            covariance -= np.outer(spread, spread) / variance
        if self._reviews_walking > LINKS_HELD_AFTER:
            covariance[self._of_links] = covariance[:, self._of_links] = 0.0
