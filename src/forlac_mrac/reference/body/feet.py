"""Where each foot would touch the ground, and how a load there acts on the equations."""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.linear_algebra import Vector, cholesky, cross, dot, plus, put, turn, vector
from forlac_mrac.reference.body.dynamics import NOTHING, bear

STEP = 0.02  # s between windows. At half of that, noise in θ̈ would swamp a humanoid's slow joints
# Lengths are shares of the robot's standing height.
PATCH = 0.04  # above a foot's lowest point, the sole may touch too
FLAT = 0.05  # a patch whose points lie this far from its middle bears any moment
LEAST_PATCH = 0.008  # by which the point of contact may always be off
ANY_LEVER = 5.0

FOOT = np.dtype(
    [
        ("body", np.int64),  # MuJoCo's
        ("row", np.int64),  # of its last joint
        ("flat", np.int64),  # whether it stands on a sole, and not on a ball
        ("height", float),  # m of its lowest point, above the centre of mass
        ("dip", float),  # m by which the foot may be lower at some time in the window
        ("speed", float, 3),  # m/s of that point, but for the torso's own travel
        ("force", float, 3),  # N: the best guess, were every foot to touch
    ]
)


@njit(cache=True)
def patch(sole: Array, up: Vector, size: float, spread: Array) -> Vector:
    """Where a sole would touch level ground. Fills in that patch's covariance, `spread` (3, 3)."""
    lowest = math.inf
    for ball in sole:
        lowest = min(lowest, dot(vector(ball), up) - ball[3])
    total = peaked_total = 0.0
    middle = deepest = NOTHING
    spread[:] = 0.0
    for ball in sole:
        height = dot(vector(ball), up)
        weight = 1 - (height - ball[3] - lowest) / (PATCH * size)
        if weight > 0:
            point, peaked = plus(vector(ball), up, lowest - height), weight**8
            total, middle = total + weight, plus(middle, point, weight)
            peaked_total, deepest = peaked_total + peaked, plus(deepest, point, peaked)
            for a in range(3):
                for b in range(3):
                    spread[a, b] += weight * point[a] * point[b]
    for a in range(3):
        for b in range(3):
            spread[a, b] = spread[a, b] / total - middle[a] * middle[b] / total**2
    return plus(NOTHING, deepest, 1 / peaked_total)


@njit(cache=True)
def _levers(foot: np.void, size: float, matrix: Array) -> None:
    """Turn a patch's covariance into a root of that of its moment, for a force of 1 N."""
    width = matrix[0, 0] + matrix[1, 1] + matrix[2, 2]
    stress = min(max((width / (FLAT * size) ** 2) ** 4, 0.15), 1e4)
    least = ANY_LEVER if foot["flat"] else LEAST_PATCH
    for a in range(3):
        for b in range(3):
            matrix[a, b] = stress * (width * (a == b) - matrix[a, b])
        matrix[a, a] += (least * size) ** 2
    cholesky(matrix)


@njit(cache=True)
def locate(
    foot: np.void,
    sole: Array,
    size: float,
    rows: np.ndarray,
    axes: Array,
    motion: np.ndarray,
    origin: Vector,
    frame: Array,
    up: Vector,
    spin: Vector,
    jacobian: Array,
) -> None:
    """Fill in the foot's height and speed, and `jacobian` (6, rows): Jᵀ of 1 N along each axis,
    and of the three moments that may come with 1 N. `origin` and `frame` are the foot's.
    """
    back = frame.reshape(3, 3).T.copy().ravel()
    levers, n = np.empty((3, 3)), len(motion)
    point = plus(origin, turn(frame, patch(sole, turn(back, up), size, levers)))
    _levers(foot, size, levers)
    jacobian[:] = 0.0
    for k in range(3):
        force = 1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2)
        moment = levers[0, k] * (k == 0), levers[1, k] * (k <= 1), levers[2, k]
        bear(rows, n, axes, foot["row"], (cross(point, force), force), jacobian[k])
        bear(rows, n, axes, foot["row"], (turn(frame, moment), NOTHING), jacobian[3 + k])
    foot["height"] = dot(point, up)
    put(foot["speed"], 0, cross(spin, point))
    for j in range(n):
        for k in range(3):
            foot["speed"][k] += jacobian[k, j] * rows[j]["unit"] * motion[j]["velocity"]
    turning, row = spin, foot["row"]
    while row >= 0:
        turning = plus(turning, vector(axes[rows[row]["dof"]]), motion[row]["velocity"])
        row = rows[row]["parent"]
    sinking, foot["dip"] = -dot(vector(foot["speed"]), up), 0.0
    for ball in sole:
        arm = plus(plus(origin, turn(frame, vector(ball))), point, -1.0)
        speed = abs(sinking - dot(cross(turning, arm), up))
        foot["dip"] = max(foot["dip"], STEP * speed - max(dot(arm, up) - ball[3], 0.0))
