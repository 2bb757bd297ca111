"""Small dense linear algebra. At these sizes plain loops beat a call into BLAS and its threads.

The estimator uses no `fastmath`. With it, a process that compiles a function and one that loads it
from the cache can round differently, and lock-step would no longer equal `evaluate`.
"""

import math

from forlac_core.arrays import Array
from forlac_core.compiled import njit

Vector = tuple[float, float, float]


@njit(cache=True)
def vector(values: Array, first: int = 0) -> Vector:
    return values[first], values[first + 1], values[first + 2]


@njit(cache=True)
def put(values: Array, first: int, a: Vector) -> None:
    values[first], values[first + 1], values[first + 2] = a


@njit(cache=True)
def plus(a: Vector, b: Vector, times: float = 1.0) -> Vector:
    """a + times·b"""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@njit(cache=True)
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True)
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(cache=True)
def turn(matrix: Array, a: Vector) -> Vector:
    """A rotation matrix, as nine numbers row by row, times a."""
    return dot(vector(matrix, 0), a), dot(vector(matrix, 3), a), dot(vector(matrix, 6), a)


@njit(cache=True)
def cholesky(matrix: Array) -> None:
    """Overwrite the lower triangle with the L for which matrix = L·Lᵀ."""
    for i in range(len(matrix)):
        for k in range(i + 1):
            rest = matrix[i, k]
            for other in range(k):
                rest -= matrix[i, other] * matrix[k, other]
            matrix[i, k] = math.sqrt(max(rest, 1e-18)) if i == k else rest / matrix[k, k]


@njit(cache=True)
def invert_lower(lower: Array, out: Array) -> None:
    for i in range(len(lower)):
        out[i] = 0.0
        out[i, i] = 1.0
        for k in range(i):
            for other in range(k + 1):
                out[i, other] -= lower[i, k] * out[k, other]
        for other in range(i + 1):
            out[i, other] /= lower[i, i]


@njit(cache=True)
def solve(lower: Array, values: Array) -> None:
    """Overwrite `values` with (L·Lᵀ)⁻¹·values."""
    for i in range(len(values)):
        for k in range(i):
            values[i] -= lower[i, k] * values[k]
        values[i] /= lower[i, i]
    for i in range(len(values) - 1, -1, -1):
        values[i] /= lower[i, i]
        for k in range(i):
            values[k] -= lower[i, k] * values[i]
