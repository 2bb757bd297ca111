"""What the equations cannot be held to: the ground, the joints' stops, stiction, and noise in θ̈.

None of these is estimated. Each adds σ²·Jᵀ·J to the covariance `loose`, where J (rows,) says how it
acts on the rows, so the filter learns only from the combinations of rows that it leaves alone.
Only lower triangles are filled in.
"""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.estimator.quantities import DRY_FRICTION, INERTIA
from forlac_mrac.linear_algebra import Vector, cholesky, dot, plus, put, solve, turn, vector
from forlac_mrac.reference.body.feet import STEP, locate

# Forces are shares of the robot's weight, and lengths of its standing height. Of a pair, the first
# is where a foot begins to count as touching, and the second where it counts in full.
ANY_FORCE = 20.0  # far above any real force, since a tighter bound would read as weak motors
TOUCHING, BEARING = 0.04, 0.14  # by its force
ABOVE, LEVEL = 0.05, 0.025  # by its height beside the foot that bears most,
PASSING, RESTING = 1.0, 0.5  # and by its speed beside that foot, a second
CLEAR, NEAR = 0.12, 0.07  # by its height above the ground, where odometry gives that

TORSO_DOUBT = 0.1  # of the torso's rows, while the feet's forces are guessed from the legs'
CARRIED = 0.45  # of the load that the feet leave to something else, as when hung or lying
CROUCHED = 0.45  # with its feet no lower than this, the torso may lie on the ground
HELD_FOR = 0.4  # s after the last sign of either

INEXACT = 0.03  # of θ̈: a window's means are not those of any one instant
TIMING = 0.001  # s between the torso's samples and the joints'
AT_STOP = 0.03  # rad
LEAST_STICTION = 4.0  # times a joint's spread: one that seldom moves has not shown its friction
STICKS = 0.15  # s: what a joint shows while still is one sample of its friction, however long


@njit(cache=True)
def _add_outer(matrix: Array, column: Array, variance: float) -> None:
    for i in range(len(column)):
        if column[i] != 0:
            scaled = variance * column[i]
            for k in range(i + 1):
                matrix[i, k] += scaled * column[k]


@njit(cache=True)
def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


@njit(cache=True)
def _add_noise(
    rows: np.ndarray,
    equations: np.ndarray,
    motion: np.ndarray,
    torso: np.void,
    noises: np.ndarray,
    joints: np.ndarray,
    sensitivities: Array,
    loose: Array,
) -> Array:
    """The errors of the accelerations, and stiction. Return the variance of each joint's."""
    n = len(motion)
    for k in range(6):
        variance = torso["doubt"][k] ** 2 + (TIMING * torso["jerk"][k]) ** 2
        _add_outer(loose, sensitivities[n + k], variance)
    stiction = np.empty(n)
    for j in range(n):
        w, mean = joints[j]["w"], motion[j]
        sensitivities[j, j] -= w[INERTIA]
        variance = noises[j]["variance"] + (INEXACT * mean["acceleration"]) ** 2
        _add_outer(loose, sensitivities[j], variance)
        friction = rows[j]["friction"] / rows[j]["unit"] - w[DRY_FRICTION]
        stiction[j] = friction**2 + (LEAST_STICTION * equations[j]["spread"]) ** 2
        stiction[j] *= 1 - mean["slide"] ** 2
        loose[j, j] += 0.5 * stiction[j]
    return stiction


@njit(cache=True)
def _at_stops(rows: np.ndarray, motion: np.ndarray) -> Array:
    """1 for each joint that may have met a stop in this window, else 0."""
    found = np.zeros(len(motion))
    for j, mean in enumerate(motion):
        reach = AT_STOP + STEP * abs(mean["velocity"]) + STEP**2 * abs(mean["acceleration"])
        found[j] = not rows[j]["low_stop"] + reach < mean["position"] < rows[j]["high_stop"] - reach
    return found


@njit(cache=True)
def _guess_forces(weight: float, factor: Array, residuals: Array, jacobians: Array) -> Array:
    """Shape (feet, 3). `factor` is the Cholesky factor of the covariance with every foot loose."""
    pull, forces = residuals.copy(), np.zeros((len(jacobians), 3))
    solve(factor, pull)
    for f in range(len(jacobians)):
        for k in range(3):
            for i in range(len(pull)):
                forces[f, k] += weight**2 * jacobians[f, k, i] * pull[i]
    return forces


@njit(cache=True)
def _carried(
    robot: np.void, upward: Array, if_healthy: Array, jacobians: Array, at_stop: Array
) -> float:
    """By the feet, in N: as estimated or with healthy joints, whichever is more."""
    total = total_if_healthy = 0.0
    for f in range(len(upward)):
        # A hanging leg that pushes against its stop feels as if it stood on the ground.
        stopped = 0.0
        for j in range(len(at_stop)):
            stopped += at_stop[j] * abs(jacobians[f, 2, j])
        if robot["held"] <= 0 or stopped == 0:
            # The ground cannot pull. A foot that seems to has a faulty joint above it.
            total += max(upward[f], 0.0)
            total_if_healthy += max(if_healthy[f], 0.0)
    return max(total, total_if_healthy)


@njit(cache=True)
def _touching(robot: np.void, foot: np.void, main: np.void, up: Vector, ground: float) -> float:
    """From 0 to 1. `main` is the foot that bears most; `ground` the centre of mass's height."""
    weight, size, force = robot["weight"], robot["height"], vector(foot["force"])
    if not math.isnan(ground):
        lowest = ground + foot["height"] - foot["dip"]
        return _ramp(lowest / size, CLEAR, NEAR)
    # Only the ground pushes a foot upwards; a fault goes both ways.
    pressed = max(dot(force, up), 0.5 * math.sqrt(dot(force, force)))
    share = _ramp(pressed / weight, TOUCHING, BEARING)
    if dot(vector(main["force"]), up) > BEARING * weight:  # a foot may rest or drag lightly
        passing = plus(vector(foot["speed"]), vector(main["speed"]), -1.0)
        share = max(share, _ramp(math.sqrt(dot(passing, passing)) / size, PASSING, RESTING))
        share = max(share, _ramp(abs(foot["height"] - main["height"]) / size, ABOVE, LEVEL))
    return share


@njit(cache=True)
def _split_errors(noisy: Array, total: Array, residuals: Array, equations: np.ndarray) -> None:
    """Fill in each row's `error`: the part of its residual that `noisy` explains within `total`."""
    pull = residuals.copy()
    cholesky(total)
    solve(total, pull)
    for i in range(len(pull)):
        error, most = 0.0, 3 * math.sqrt(noisy[i, i])
        for k in range(len(pull)):
            error += noisy[max(i, k), min(i, k)] * pull[k]
        equations[i]["error"] = min(max(error, -most), most)


@njit(cache=True)
def write_looseness(
    robots: np.ndarray,
    rows: np.ndarray,
    feet: np.ndarray,
    soles: Array,
    axes: Array,
    origins: Array,
    frames: Array,
    middles: Array,
    motion: np.ndarray,
    torsos: np.ndarray,
    noises: np.ndarray,
    sensitivities: Array,
    equations: np.ndarray,
    joints: np.ndarray,
    residuals: Array,
    level: Array,
    loose: Array,
) -> None:
    """`residuals` (2, rows): what is left to the ground by the estimate, and by healthy joints."""
    robot, torso, n, m = robots[0], torsos[0], len(motion), len(rows)
    weight, size, middle = robot["weight"], robot["height"], vector(middles[robot["root"]])
    up = turn(frames[robot["torso"]], vector(torso["up"]))
    spin = turn(frames[robot["torso"]], vector(torso["spin"]))
    loose[:] = 0.0
    stiction = _add_noise(rows, equations, motion, torso, noises, joints, sensitivities, loose)
    noisy, at_stop = loose.copy(), _at_stops(rows, motion)
    for i in range(m):
        noisy[i, i] += level[i] * equations[i]["spread"] ** 2

    # The forces at the feet that would best explain the residuals, were every foot to touch.
    total, jacobians, load = noisy.copy(), np.empty((len(feet), 6, m)), 0.0
    for f, foot in enumerate(feet):
        origin, frame = plus(vector(origins[foot["body"]]), middle, -1.0), frames[foot["body"]]
        locate(foot, soles[f], size, rows, axes, motion, origin, frame, up, spin, jacobians[f])
        for column in jacobians[f]:
            _add_outer(total, column, weight**2)
    for j in range(n):
        total[j, j] += at_stop[j] * ANY_FORCE**2
    for i in range(n, m):
        turning, moving = vector(axes[rows[i]["dof"]]), vector(axes[rows[i]["dof"]], 3)
        slides = dot(turning, turning) == 0
        total[i, i] += (TORSO_DOUBT * weight * (1.0 if slides else size)) ** 2
        load += slides * residuals[0, i] * dot(moving, up)  # N, upwards
    cholesky(total)
    forces = _guess_forces(weight, total, residuals[0], jacobians)
    if_healthy = _guess_forces(weight, total, residuals[1], jacobians)

    upward, upward_if_healthy, lowest = np.zeros(len(feet)), np.zeros(len(feet)), 0.0
    for f, foot in enumerate(feet):
        put(foot["force"], 0, vector(forces[f]))
        upward[f], upward_if_healthy[f] = dot(vector(forces[f]), up), dot(vector(if_healthy[f]), up)
        lowest = min(lowest, foot["height"])
    carried = _carried(robot, upward, upward_if_healthy, jacobians, at_stop)
    allowed = CARRIED * max(load, weight) + 2 * torso["doubt"][5] * weight / 9.81
    borne = load - carried > allowed
    robot["held"] = HELD_FOR if borne or lowest > -CROUCHED * size else robot["held"] - STEP

    ground = torso["height"] + dot(plus(middle, vector(origins[robot["torso"]]), -1.0), up)
    for f, foot in enumerate(feet):
        share = _touching(robot, foot, feet[upward.argmax()], up, ground)
        if share > 0:
            strength = math.sqrt(dot(vector(forces[f]), vector(forces[f])))
            for k in range(3):
                _add_outer(loose, jacobians[f, k], (share**3 * ANY_FORCE * weight) ** 2)
                _add_outer(loose, jacobians[f, 3 + k], (share * strength) ** 2)
    for j in range(n):
        sticking = min(noises[j]["still"] / STICKS, 1e3) ** 4
        loose[j, j] += stiction[j] * sticking + at_stop[j] * ANY_FORCE**2
    for i in range(n, m):
        loose[i, i] += (robot["held"] > 0) * (ANY_FORCE * weight) ** 2

    for i in range(m):
        for k in range(m):  # `total[:] = loose` takes seconds to compile
            total[i, k] = loose[i, k]
        total[i, i] += level[i] * equations[i]["spread"] ** 2
    _split_errors(noisy, total, residuals[0], equations)
