"""The simulated IMU."""

import math

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.profile import Profile
from forlac_core.rotations import from_rpy, multiply, rotate
from forlac_core.signals.torso import Torso
from forlac_sim.imperfections import Imperfections

_BLOCK = 1024  # ticks whose errors are drawn at once

# Orientation (x, y, z, w), angular velocity and specific force.
Sample = tuple[float, ...]
_multiply, _rotate = njit(multiply), njit(rotate)


class InertialSensor:
    """Reads the orientation and the angular velocity now, and the last tick's mean acceleration.

    Its errors depend on the seed and the tick alone: not on how often it is read, nor on any other
    use of random numbers.
    """

    def __init__(
        self,
        profile: Profile,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        torso: int,
        period: float,
    ) -> None:
        self._model, self._data, self._torso, self._period = model, data, torso, period
        self._place, self._mounting = profile.imu.position, from_rpy(*profile.imu.rpy)
        self._gravity = model.opt.gravity.copy()
        self._qvel = data.qvel
        self.qvel_before = data.qvel.copy()  # a tick ago; the plant keeps it so
        self._sizes = Imperfections()  # of the errors that were drawn last
        self._free = None
        if (joint := free_joint(model, torso)) is not None:
            view, first = data.joint(joint), model.jnt_dofadr[joint]
            constants = np.array([*self._gravity, *self._place, period])
            self._free = view.qpos, view.qvel, self.qvel_before[first : first + 6], constants

    def seed(self, seed: int) -> None:
        self._seed, self._block = seed, -1

    def read(self, tick: int, imperfections: Imperfections) -> Sample:
        """In the sensor's frame."""
        if tick // _BLOCK != self._block or imperfections is not self._sizes:
            self._draw(tick // _BLOCK, imperfections)
        if self._free:
            return _read_free_torso(self._errors, tick, *self._free)
        return _measured(self._errors, tick, self._on_any_torso())

    def _draw(self, block: int, sizes: Imperfections) -> None:
        """A row for each tick: the errors of its `Sample`, then the sensor's turn on the torso."""
        self._block, self._sizes = block, sizes
        gyro, accelerometer, axis = np.random.default_rng([self._seed, 0]).normal(size=(3, 3))
        noise = np.random.default_rng([self._seed, 1, block]).normal(size=(3, _BLOCK, 3))
        of_orientation, of_gyro, of_accelerometer = noise
        wobble = np.column_stack([of_orientation * sizes.orientation_noise / 2, np.ones(_BLOCK)])
        half = sizes.imu_misalignment / 2
        askew = *(axis / np.linalg.norm(axis) * math.sin(half)).tolist(), math.cos(half)
        errors = [
            wobble / np.linalg.norm(wobble, axis=1, keepdims=True),
            of_gyro * sizes.gyro_noise + gyro * sizes.gyro_bias,
            of_accelerometer * sizes.accelerometer_noise + accelerometer * sizes.accelerometer_bias,
            np.tile(multiply(self._mounting, askew), (_BLOCK, 1)),
        ]
        self._errors = np.hstack(errors)

    def _on_any_torso(self) -> Sample:
        """f = Rᵀ(J·v̇ + J̇·v − g), with J of shape (3, nv) at the sensor's place."""
        model, data, torso, period = self._model, self._data, self._torso, self._period
        update_motion(model, data)
        axes: Array = data.xmat[torso].reshape(3, 3)
        place = data.xpos[torso] + axes @ self._place
        moving, turning, changing = np.empty((3, 3, model.nv))
        mujoco.mj_jac(model, data, moving, turning, place, torso)
        mujoco.mj_jacDot(model, data, changing, None, place, torso)
        acceleration = moving @ (self._qvel - self.qvel_before) / period + changing @ self._qvel
        w, x, y, z = data.xquat[torso].tolist()
        spin, force = turning @ self._qvel @ axes, (acceleration - self._gravity) @ axes
        return x, y, z, w, *spin.tolist(), *force.tolist()


@njit(cache=True)
def _read_free_torso(
    errors: Array, tick: int, pose: Array, now: Array, before: Array, constants: Array
) -> Sample:
    """f = Rᵀ(a − g) + α × r + ω × (ω × r), straight from the free joint's coordinates."""
    _, _, _, w, x, y, z = pose
    vx, vy, vz, wx, wy, wz = now
    ux, uy, uz, ox, oy, oz = before
    gx, gy, gz, rx, ry, rz, period = constants
    in_world = (vx - ux) / period - gx, (vy - uy) / period - gy, (vz - uz) / period - gz
    fx, fy, fz = _rotate((-x, -y, -z, w), in_world)
    ax, ay, az = (wx - ox) / period, (wy - oy) / period, (wz - oz) / period
    along, squared = wx * rx + wy * ry + wz * rz, wx * wx + wy * wy + wz * wz
    fx += ay * rz - az * ry + wx * along - rx * squared
    fy += az * rx - ax * rz + wy * along - ry * squared
    fz += ax * ry - ay * rx + wz * along - rz * squared
    return _measured(errors, tick, (x, y, z, w, wx, wy, wz, fx, fy, fz))


@njit(cache=True)
def _measured(errors: Array, tick: int, truth: Sample) -> Sample:
    """From the torso's frame to the sensor's, and with this tick's errors."""
    dqx, dqy, dqz, dqw, dwx, dwy, dwz, dax, day, daz, x, y, z, w = errors[tick % len(errors)]
    qx, qy, qz, qw, wx, wy, wz, ax, ay, az = truth
    orientation = _multiply(_multiply((qx, qy, qz, qw), (x, y, z, w)), (dqx, dqy, dqz, dqw))
    wx, wy, wz = _rotate((-x, -y, -z, w), (wx, wy, wz))
    ax, ay, az = _rotate((-x, -y, -z, w), (ax, ay, az))
    qx, qy, qz, qw = orientation
    return qx, qy, qz, qw, wx + dwx, wy + dwy, wz + dwz, ax + dax, ay + day, az + daz


def free_joint(model: mujoco.MjModel, body: int) -> int | None:
    """If a body has one, its coordinates are the body's pose and velocity: no kinematics needed."""
    joint = int(model.body_jntadr[body])
    return joint if joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE else None


def update_motion(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """After a step, the bodies' poses and velocities are still those from before it."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_comVel(model, data)


def body_motion(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> Torso:
    """A body's pose in the world, and its twist in its own frame."""
    update_motion(model, data)
    twist = np.empty(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, twist, 1)
    w, x, y, z = data.xquat[body].tolist()
    wx, wy, wz, vx, vy, vz = twist.tolist()
    return Torso._make([*data.xpos[body].tolist(), x, y, z, w, vx, vy, vz, wx, wy, wz])
