"""Linear second-order systems under a zero-order hold."""

import numpy as np
from scipy.linalg import expm

from forlac_core.arrays import Array


def sample(stiffness: float, damping: float, gain: float, step: float) -> tuple[Array, Array]:
    """A (2, 2) and B (2,) of θ̈ + damping·θ̇ + stiffness·θ = gain·u, with u held for `step` [s].

    The state is [θ, θ̇]; `stiffness` is in 1/s² and `damping` in 1/s.
    """
    exponential = expm(step * np.array([[0, 1, 0], [-stiffness, -damping, gain], [0, 0, 0]]))
    return exponential[:2, :2], exponential[:2, 2]
