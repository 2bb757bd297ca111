"""Linear second-order systems under a zero-order hold."""

import numpy as np

from forlac_core.arrays import Array


def sample(stiffness: float, damping: float, gain: float, step: float) -> tuple[Array, Array]:
    """A (2, 2) and B (2,) of θ̈ + damping·θ̇ + stiffness·θ = gain·u, with u held for `step` [s].

    The state is [θ, θ̇]; `stiffness` is in 1/s² and `damping` in 1/s.
    """
    rates = step * np.array([[0, 1, 0], [-stiffness, -damping, gain], [0, 0, 0]])
    # Scaling and squaring, because a critically damped system cannot be diagonalised.
    parts = 1 + int(np.linalg.norm(rates, 1))
    series = term = np.eye(3)
    for order in range(1, 20):
        term = term @ rates / (parts * order)
        series = series + term
    exponential = np.linalg.matrix_power(series, parts)
    return exponential[:2, :2], exponential[:2, 2]
