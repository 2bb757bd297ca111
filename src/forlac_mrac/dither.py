"""Random torque that makes a healthy robot show its dynamics, for identification."""

import math

import numpy as np

from forlac_core.arrays import Array

_CORRELATION = 0.04  # s: slow enough to move a joint, fast against a stride
_SPELL = 1.0  # s at one strength


class Dither:
    """Coloured noise. Its strength changes each second, to cover the gait and its surroundings."""

    def __init__(self, joints: int, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 2])
        self._noise = np.zeros(joints)
        self._strength = self._left = 0.0

    def next(self, elapsed: float) -> Array:
        """Shape (joints,), with a standard deviation of at most 1."""
        self._left -= elapsed
        if self._left <= 0:
            self._strength, self._left = self._rng.uniform(0.2, 1.0), _SPELL
        kept = math.exp(-elapsed / _CORRELATION)
        fresh = self._rng.normal(0.0, math.sqrt(1 - kept**2), len(self._noise))
        self._noise = kept * self._noise + fresh
        return self._strength * self._noise
