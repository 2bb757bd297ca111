"""The form that every law shares. A law is only a way to choose the gains.

For each joint, with s = tanh(2·θ̇) and commands as shares of the joint's effort limit:

    a₀ = clip(k_r·r + k_θ·θ + k_θ̇·θ̇ + k_s·s, ±share)      inner gains: K0, or `gradient`'s
    a  = clip(g·a₀  + w_θ·θ + w_θ̇·θ̇ + w_s·s, ±1)          outer gains: (1, 0, 0, 0), or `kalman`'s

Gains have shape (2, joints, 4): inner then outer, in the order written above.
"""

import math

import numpy as np
from numba import njit

from forlac_core.arrays import Array
from forlac_core.profile import Profile

INNER, OUTER = 0, 1
FRICTION_SLOPE = 2.0  # s/rad: dry friction is smoothed, so that its compensation cannot chatter


def nominal_gains(profile: Profile) -> Array:
    control = profile.control
    gains = np.zeros((2, len(profile.joints), 4))
    gains[INNER, :, :3] = control.k_reference, control.k_position, control.k_velocity
    gains[OUTER, :, 0] = 1.0
    return gains


@njit(cache=True)
def apply_gains(
    gains: Array, share: float, reference: Array, position: Array, velocity: Array, out: Array
) -> None:
    """Write rows a, a₀, s, and a before its clip, into `out` of shape (4, joints)."""
    for j in range(len(reference)):
        k, w = gains[INNER, j], gains[OUTER, j]
        theta, speed = position[j], velocity[j]
        slide = math.tanh(FRICTION_SLOPE * speed)
        inner = k[0] * reference[j] + k[1] * theta + k[2] * speed + k[3] * slide
        inner = min(max(inner, -share), share)
        wanted = w[0] * inner + w[1] * theta + w[2] * speed + w[3] * slide
        out[0, j] = min(max(wanted, -1.0), 1.0)
        out[1, j], out[2, j], out[3, j] = inner, slide, wanted
