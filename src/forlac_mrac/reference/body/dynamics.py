"""The robot's inverse dynamics, link by link, by the recursive Newton-Euler method.

MuJoCo gives each joint's axis S (6,) and each link's inertia I, both about the centre of mass and
in the root's frame. A six-vector is an angular part, then a linear one. Outwards from the root,

    V = V_parent + S·θ̇        A = A_parent + S·θ̈ + V × S·θ̇        F = I·A + V ×* I·V

and a row needs S·F summed over the links beyond it. The accelerometer measures the acceleration
less gravity, so no weight is added; the root's place and speed play no part.
"""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.linear_algebra import Vector, cross, dot, plus, put, turn, vector

Six = tuple[Vector, Vector]
NOTHING = 0.0, 0.0, 0.0


@njit(cache=True)
def six(values: Array) -> Six:
    return vector(values, 0), vector(values, 3)


@njit(cache=True)
def _put_six(values: Array, a: Six) -> None:
    put(values, 0, a[0])
    put(values, 3, a[1])


@njit(cache=True)
def _add(a: Six, b: Six, times: float = 1.0) -> Six:
    return plus(a[0], b[0], times), plus(a[1], b[1], times)


@njit(cache=True)
def momentum(inertia: Array, motion: Six) -> Six:
    """`inertia` as in MuJoCo's `cinert`: xx, yy, zz, xy, xz, yz, mass times offset, mass."""
    (spin, speed), lever = motion, vector(inertia, 6)
    xx, yy, zz, xy, xz, yz = inertia[0], inertia[1], inertia[2], inertia[3], inertia[4], inertia[5]
    turning = dot((xx, xy, xz), spin), dot((xy, yy, yz), spin), dot((xz, yz, zz), spin)
    return plus(turning, cross(lever, speed)), plus(cross(spin, lever), speed, inertia[9])


@njit(cache=True)
def wrench(inertia: Array, velocity: Array, acceleration: Array) -> Six:
    (spin, speed), (angular, linear) = six(velocity), momentum(inertia, six(velocity))
    whirl = plus(cross(spin, angular), cross(speed, linear)), cross(spin, linear)
    return _add(momentum(inertia, six(acceleration)), whirl)


@njit(cache=True)
def bear(rows: np.ndarray, joints: int, axes: Array, last: int, load: Six, out: Array) -> None:
    """Add Jᵀ·load to `out` (rows,), in the rows' units, for a load beyond the joint `last`."""
    row = last
    while row >= 0:
        axis = axes[rows[row]["dof"]]
        share = dot(vector(axis, 0), load[0]) + dot(vector(axis, 3), load[1])
        out[row] += share / rows[row]["unit"]
        row = rows[row]["parent"]
    for row in range(joints, len(rows)):
        axis = axes[rows[row]["dof"]]
        out[row] += dot(vector(axis, 0), load[0]) + dot(vector(axis, 3), load[1])


@njit(cache=True)
def at_sensor(frame: Array, sensor: Vector, motion: Array) -> Six:
    """A motion that is given in the torso's `frame` (9,) at the sensor's place, as a six-vector."""
    angular, linear = turn(frame, vector(motion, 0)), turn(frame, vector(motion, 3))
    return angular, plus(linear, cross(sensor, angular))


@njit(cache=True)
def move(
    rows: np.ndarray,
    order: np.ndarray,
    axes: Array,
    motion: np.ndarray,
    torso_row: int,
    spin: Six,
    acceleration: Six,
    velocities: Array,
    accelerations: Array,
) -> None:
    """Fill in V and A after each joint, (joints + 1, 6), given the torso's. The root is last."""
    velocities[-1] = accelerations[-1] = 0.0
    for j in order:
        axis, parent = six(axes[rows[j]["dof"]]), rows[j]["parent"]
        _put_six(velocities[j], _add(six(velocities[parent]), axis, motion[j]["velocity"]))
    _shift(velocities, torso_row, spin)
    for j in order:
        axis, parent = six(axes[rows[j]["dof"]]), rows[j]["parent"]
        turning, moving = six(velocities[j])
        swept = cross(turning, axis[0]), plus(cross(turning, axis[1]), cross(moving, axis[0]))
        own = _add(six(accelerations[parent]), axis, motion[j]["acceleration"])
        _put_six(accelerations[j], _add(own, swept, motion[j]["velocity"]))
    _shift(accelerations, torso_row, acceleration)


@njit(cache=True)
def _shift(motions: Array, row: int, measured: Six) -> None:
    """Give the root the motion with which this row's is the measured one."""
    of_root = _add(measured, six(motions[row]), -1.0)
    for motion in motions:
        _put_six(motion, _add(six(motion), of_root))


@njit(cache=True)
def point_mass(place: Vector, inertia: Array) -> None:
    """Fill in the `inertia` (10,) of 1 kg at this place."""
    x, y, z = place
    put(inertia, 0, (y * y + z * z, x * x + z * z, x * x + y * y))
    put(inertia, 3, (-x * y, -x * z, -y * z))
    put(inertia, 6, place)
    inertia[9] = 1.0
