"""One window's equations of motion, and how each of the body's unknowns would change them."""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.linear_algebra import Vector, plus, put, turn, vector
from forlac_mrac.reference.body.dynamics import (
    NOTHING,
    at_sensor,
    bear,
    momentum,
    move,
    point_mass,
    six,
    wrench,
)
from forlac_mrac.reference.body.feet import STEP

# The kinds of entry of g, with their units.
LINK_MASS = 0  # a share of a link's mass and inertia
POINT_MASS = 1  # kg at a link's centre of mass
MASS_MOMENT = 2  # kg·m: an offset of that centre along one of the link's axes
LINK_INERTIA = 3  # kg·m² about one of the link's axes
PULL = 4  # N on the torso along one of its axes, as from a tether
BIAS = 5  # m/s² that the accelerometer reads too little; a misalignment looks the same
LAG = 6  # s by which the torso's samples trail the joints'
MOTORS = 7  # see `ReferenceModel.common`
DELAY = 8  # and `ReferenceModel.delay`
NAMES = (
    *("mass", "surplus", "moment", "inertia", "pull"),
    *("accelerometer_bias", "imu_lag", "motors", "delay"),
)
PART = np.dtype([("kind", np.int64), ("link", np.int64), ("axis", np.int64)])

# What the kernels need to know of the robot as a whole.
ROBOT = np.dtype(
    [
        ("torso", np.int64),  # MuJoCo's body
        ("torso_row", np.int64),
        ("root", np.int64),
        ("sensor", float, 3),  # m, in the torso's frame
        ("spring_lag", float),  # s
        ("damper_lag", float),
        ("weight", float),  # N
        ("height", float),  # m of the centre of mass, standing
        ("held", float),  # s for which the torso still counts as held by more than its feet
    ]
)


@njit(cache=True)
def _axis(frame: Array, k: int) -> Vector:
    return frame[k], frame[3 + k], frame[6 + k]


@njit(cache=True)
def _inertia_of(part: np.void, nominal: Array, place: Vector, frame: Array, out: Array) -> None:
    """Of one unit of this part, as in MuJoCo's `cinert`."""
    along = _axis(frame, part["axis"])
    if part["kind"] == LINK_MASS:
        for k in range(10):  # `out[:] = nominal` takes seconds to compile
            out[k] = nominal[k]
    elif part["kind"] == POINT_MASS:
        point_mass(place, out)
    elif part["kind"] == MASS_MOMENT:  # ½ kg a metre ahead, less ½ kg a metre behind
        behind = np.empty(10)
        point_mass(plus(place, along), out)
        point_mass(plus(place, along, -1.0), behind)
        for k in range(10):
            out[k] = 0.5 * (out[k] - behind[k])
    else:
        x, y, z = along
        out[:] = 0.0
        put(out, 0, (x * x, y * y, z * z))
        put(out, 3, (x * y, x * z, y * z))


@njit(cache=True)
def _sensitivities(
    rows: np.ndarray,
    order: np.ndarray,
    links: np.ndarray,
    axes: Array,
    inertias: Array,
    frame: Array,
    sensor: Vector,
    out: Array,
) -> None:
    """Fill in `out` (joints + 6, rows): the mass matrix, by each θ̈ and the torso's acceleration."""
    n = len(order)
    beyond = np.zeros((n + 1, 10))  # of all that lies past each joint, and of the whole robot
    for link in links:
        for k in range(10):
            beyond[link["row"], k] += inertias[link["body"], k]
    for j in order[::-1]:
        for k in range(10):
            beyond[rows[j]["parent"], k] += beyond[j, k]
    out[:] = 0.0
    unit = np.eye(6)
    for j in range(n):
        bear(rows, n, axes, j, momentum(beyond[j], six(axes[rows[j]["dof"]])), out[j])
        out[j, j] += rows[j]["armature"] / rows[j]["unit"]
    for j in range(n):
        above = rows[j]["parent"]
        while above >= 0:
            out[above, j] = out[j, above] * rows[above]["unit"] / rows[j]["unit"]
            above = rows[above]["parent"]
    for k in range(6):
        angular, linear = at_sensor(frame, sensor, unit[k])
        for i in range(len(rows)):
            moment, force = momentum(beyond[min(i, n)], six(axes[rows[i]["dof"]]))
            for along in range(3):
                out[n + k, i] += moment[along] * angular[along] + force[along] * linear[along]
            out[n + k, i] /= rows[i]["unit"]


@njit(cache=True)
def write_equations(
    robots: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    links: np.ndarray,
    parts: np.ndarray,
    axes: Array,
    inertias: Array,
    origins: Array,
    centres: Array,
    frames: Array,
    middles: Array,
    motion: np.ndarray,
    torsos: np.ndarray,
    equations: np.ndarray,
    shared: Array,
    sensitivities: Array,
) -> None:
    """`axes` to `middles` are MuJoCo's cdof, cinert, xpos, xipos, xmat and subtree_com."""
    robot, torso, n = robots[0], torsos[0], len(order)
    middle, frame = vector(middles[robot["root"]]), frames[robot["torso"]]
    sensor = plus(vector(origins[robot["torso"]]), turn(frame, vector(robot["sensor"])))
    sensor = plus(sensor, middle, -1.0)
    spin = np.zeros(6)
    spin[:3] = torso["spin"]
    measured = at_sensor(frame, sensor, spin), at_sensor(frame, sensor, torso["acceleration"])
    velocities, accelerations = np.empty((n + 1, 6)), np.empty((n + 1, 6))
    move(rows, order, axes, motion, robot["torso_row"], *measured, velocities, accelerations)
    _sensitivities(rows, order, links, axes, inertias, frame, sensor, sensitivities)

    # `shared` gets what each unknown adds to the need, and then the other sign.
    shared[:] = 0.0
    needed, inertia = np.zeros(len(rows)), np.empty(10)
    for index in range(len(parts)):
        part, column = parts[index], shared[index]
        body, row = links[part["link"]]["body"], links[part["link"]]["row"]
        place = plus(vector(centres[body]), middle, -1.0)
        if part["kind"] <= LINK_INERTIA:
            _inertia_of(part, inertias[body], place, frames[body], inertia)
            bear(rows, n, axes, row, wrench(inertia, velocities[row], accelerations[row]), column)
        elif part["kind"] == PULL:
            point_mass(place, inertia)
            push = momentum(inertia, (NOTHING, plus(NOTHING, _axis(frame, part["axis"]), -1.0)))
            bear(rows, n, axes, row, push, column)
        elif part["kind"] == BIAS:
            column[:] = sensitivities[n + 3 + part["axis"]]
        elif part["kind"] == LAG:
            for k in range(6):
                for i in range(len(rows)):
                    column[i] += sensitivities[n + k, i] * torso["jerk"][k]
        for i in range(len(rows)):
            needed[i] += column[i] * (part["kind"] == LINK_MASS)
            column[i] = -column[i]

    for j in range(n):
        row, mean = rows[j], motion[j]
        stretch = mean["position"] - robot["spring_lag"] * mean["velocity"] - row["relaxed"]
        own = row["armature"] * mean["acceleration"] + row["stiffness"] * stretch
        own += row["damping"] * (mean["velocity"] - robot["damper_lag"] * mean["acceleration"])
        needed[j] += (own + row["friction"] * mean["slide"]) / row["unit"]
    for i in range(len(rows)):
        equations[i]["needed"] = needed[i]


# Of one joint's velocity sensor.
NOISE = np.dtype(
    [
        ("roughness", float),  # rad/s: the median size of its second difference
        ("power", float),  # the recent mean of θ̈²
        ("variance", float),  # of the noise that is left in θ̈
        ("rest", float),  # rad: where the joint last stopped,
        ("still", float),  # and for how many s it has been there
    ]
)
_ROUGHNESS_STEP, _LEAST_ROUGHNESS = 1.025, 1e-3
_POWER_MEMORY = 0.02  # per window
_CREEP, _MOVED = 0.03, 0.01  # rad/s and rad
_MEDIAN = 0.6745  # of |x| for a standard normal x


@njit(cache=True)
def calibrate(
    noises: np.ndarray,
    lagging: np.ndarray,
    log: np.ndarray,
    first: int,
    last: int,
    tick: float,
    tapered: bool,
    motion: np.ndarray,
) -> None:
    """Shrink each θ̈ by the share of its power that is noise, and sharpen the sign of θ̇.

    Noise in θ̈ would read as a rotor that is too light, and through that as a wrong motor.
    """
    count, size = 0.5 * (last - first), len(log)
    half = count * tick  # s
    for j in range(len(noises)):
        noise, mean = noises[j], motion[j]
        for row in range(first + 2, last + 1, 2):
            bend = log[row % size, j]["velocity"] + log[(row - 2) % size, j]["velocity"]
            bend = abs(bend - 2 * log[(row - 1) % size, j]["velocity"])
            step = _ROUGHNESS_STEP if bend > noise["roughness"] else 1 / _ROUGHNESS_STEP
            noise["roughness"] = max(noise["roughness"] * step, _LEAST_ROUGHNESS)
        variance = (noise["roughness"] / _MEDIAN) ** 2
        creep = max(math.sqrt(variance / 6), _CREEP)  # a slower joint may well be stuck
        if lagging[j]:  # this velocity is a difference of positions, and the noise is theirs
            variance *= tick**2 / 20 * (6 / half**4 if tapered else 1 / (tick * half) ** 2)
        else:
            variance *= (max(2 * count - 1.5, 0.5) / count**2 if tapered else 0.5) / (6 * half**2)
        squared = mean["acceleration"] ** 2
        noise["power"] += _POWER_MEMORY * (squared - noise["power"])
        kept = max(1 - variance / max(noise["power"], 0.25 * squared, 1e-9), 0.0)
        mean["acceleration"] *= kept
        noise["variance"] = variance * max(kept, 0.1)
        # The mean sign of a velocity that changes evenly. The samples' own signs are too noisy.
        blur = math.hypot(0.45 * half * mean["acceleration"], creep)
        mean["slide"] = math.tanh(mean["velocity"] / blur)
        noise["still"] += STEP
        if abs(mean["position"] - noise["rest"]) > _MOVED:
            noise["rest"], noise["still"] = mean["position"], 0.0
