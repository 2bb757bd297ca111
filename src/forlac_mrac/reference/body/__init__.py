"""The `body` reference model: the robot's own rigid-body dynamics, from its URDF or MJCF."""

import math

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.estimator.quantities import DAMPING, DRY_FRICTION
from forlac_mrac.estimator.windows import MOTION, Form, Windows
from forlac_mrac.reference.base import Jump, ReferenceModel
from forlac_mrac.reference.body import unknowns
from forlac_mrac.reference.body.contacts import write_looseness
from forlac_mrac.reference.body.equations import NOISE, ROBOT, calibrate, write_equations
from forlac_mrac.reference.body.feet import FOOT, STEP
from forlac_mrac.reference.body.skeleton import skeleton_of
from forlac_mrac.reference.body.track import Track

JOINT_SPREAD = 0.07  # of the yardstick torque: the least error of a joint's row
TORSO_SPREAD = 0.008  # of the weight, or of the weight times the height: that of the torso's rows
FAINT = 0.2  # of the yardstick torque
UNWEIGHED = 0.04  # a surplus that is less sure than this share of the mass is left out
FILE_ERROR = 0.025  # of the robot's mass, by which its file is usually off
PAYLOAD_ERROR = 0.02  # of its reading, which rests on the motors' strength


class BodyReference(ReferenceModel):
    """M(q)·v̇ + c(q, v) + the joints' own springs and friction, with a row for each joint and for
    each of the root's degrees of freedom. They share their errors, so they are one group.
    """

    name = "body"
    entangled, uses_torso = False, True
    resemblance, inflation, floor = 0.3, 1.0, 0.05
    alike = (DAMPING, 2.0), (DRY_FRICTION, 0.6)
    margin = 1.0
    sharpness = 4.0

    def __init__(self, profile: Profile, encoders: Encoders) -> None:
        # Odometry gives the torso's mean acceleration exactly from one of its samples to another,
        # and says little of its course in between.
        odometry = "imu" not in profile.sensors
        self.form = Form(tapered=not odometry, step=STEP, follows_torso=odometry)
        self._skeleton = skeleton = skeleton_of(profile)
        self._shared = shared = unknowns.Shared(skeleton)
        n, m = skeleton.joints, len(skeleton.rows)
        super().__init__(groups=1, joints=n, rows=m, shared=len(shared.g))
        self.w[:], self.tolerance[:], self.variety[:] = unknowns.of_joints(skeleton)
        self.g[0], self.g_names = shared.g, shared.names
        self.common, self.delay = shared.common, shared.delay
        self.loads = [shared.surplus, *shared.payloads]
        self._track, self.known_until = Track(skeleton.gravity), -math.inf
        self._lagging = encoders.joints["lagging"]
        self._noises, self._sensitivities = np.zeros(n, NOISE), np.zeros((n + 6, m))
        self._noises["roughness"] = 0.15
        self._motion = np.zeros(n, MOTION)  # of the last window that was explained
        self._feet, links = np.zeros(len(skeleton.feet), FOOT), skeleton.links[skeleton.feet]
        self._feet["body"], self._feet["row"] = links["body"], links["row"]
        self._feet["flat"] = skeleton.flat
        self.burden[[row for foot in skeleton.feet for row in skeleton.chain(foot)]] = (
            1 / skeleton.mass
        )
        self._faint = FAINT * unknowns.yardstick(skeleton) / skeleton.rows["unit"][:n]
        self._kd = np.abs(profile.k0.velocity)
        self._robot = self._describe(profile)

        self._data = data = mujoco.MjData(skeleton.model)
        self._place(np.zeros(n))
        self._set_rows()
        # Views, because each attribute of `data` costs a call into the bindings.
        self._frames = data.cdof, data.xpos, data.xmat, data.subtree_com
        self._inertias = data.cdof, data.cinert, data.xpos, data.xipos, data.xmat, data.subtree_com

    @property
    def faint(self) -> Array:
        """With the torque that the gains make of the velocity's noise."""
        return self._faint + 0.5 * self._kd * self._noises["roughness"]

    @property
    def jitter(self) -> Array:
        inertias = self._sensitivities.diagonal()[: self._skeleton.joints]
        return inertias * np.sqrt(self._noises["variance"])

    def jumps(self, group: int) -> list[Jump]:
        return self._shared.jumps(self.scale)

    def take_torso(self, time: float, sample: Imu | Torso) -> None:
        if time > self.known_until:
            self._track.add(time, sample)
            self.known_until = time

    def explain(self, windows: Windows) -> bool:
        if not self._track.mean(windows.shape):
            return False
        skeleton, self._motion = self._skeleton, windows.motion
        calibrate(
            *(self._noises, self._lagging, windows.log, *windows.rows, windows.tick),
            *(self.form.tapered, self._motion),
        )
        self._place(self._motion["position"])
        write_equations(
            *(self._robot, skeleton.rows, skeleton.order, skeleton.links, self._shared.parts),
            *(*self._inertias, self._motion, self._track.torso),
            *(self.rows[0], self.shared[0], self._sensitivities),
        )
        return True

    def loosen(self, residuals: Array, joints: np.ndarray, noise: Array) -> None:
        write_looseness(
            *(self._robot, self._skeleton.rows, self._feet, self._skeleton.soles, *self._frames),
            *(self._motion, self._track.torso, self._noises, self._sensitivities, self.rows[0]),
            *(joints, residuals[0], noise[0], self.loose[0]),
        )

    def payload(self, g: Array, covariance: Array, as_load: bool) -> tuple[float, float]:
        shared, mass = self._shared, self._skeleton.mass
        # A load that was on from the start shows both in the torso and in the whole robot's mass.
        # Either alone may be the links' own errors.
        in_torso, in_all = np.eye(len(g))[shared.surplus], mass * self.g[0]["mass"]
        in_all[shared.payloads] = 0.0
        surplus = in_torso if in_torso @ g < in_all @ g else in_all
        part = np.interp(surplus @ g / mass, unknowns.SURPLUS_COUNTS, (0, 1))
        if surplus @ covariance @ surplus > (UNWEIGHED * mass) ** 2:
            part = 0.0
        counts, left_out = part * surplus, (1 - part) * surplus @ g
        counts[shared.payloads] = 1.0
        variance = max(counts @ covariance @ counts, 0.0) + (0.5 * left_out) ** 2
        variance += as_load * (part * FILE_ERROR * mass) ** 2
        return float(counts @ g), math.sqrt(variance + (PAYLOAD_ERROR * counts @ g) ** 2)

    def _place(self, angles: Array) -> None:
        model, data = self._skeleton.model, self._data
        data.qpos[self._skeleton.angles] = angles
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)

    def _describe(self, profile: Profile) -> np.ndarray:
        skeleton, robot = self._skeleton, np.zeros(1, ROBOT)
        robot["torso"], robot["root"] = skeleton.torso, skeleton.root
        robot["torso_row"] = skeleton.links["row"][skeleton.link_of[skeleton.torso]]
        robot["sensor"] = profile.imu.position if "imu" in profile.sensors else 0.0
        robot["spring_lag"], robot["damper_lag"] = skeleton.spring_lag, skeleton.damper_lag
        robot["weight"], robot["height"] = skeleton.mass * skeleton.gravity, skeleton.height
        robot["held"] = STEP
        return robot

    def _set_rows(self) -> None:
        """Each limb is a block, and the torso's rows are the last."""
        skeleton, rows = self._skeleton, self.rows[0]
        n, weight = skeleton.joints, skeleton.mass * skeleton.gravity
        turning = self._data.cdof[skeleton.rows["dof"][n:], :3].any(1)
        rows["spread"][:n] = JOINT_SPREAD * unknowns.yardstick(skeleton) / skeleton.rows["unit"][:n]
        rows["spread"][n:] = TORSO_SPREAD * weight * np.where(turning, skeleton.height, 1.0)
        for block, end in enumerate(skeleton.ends):
            rows["block"][skeleton.chain(end)] = block
        rows["block"][n:] = len(skeleton.ends)
