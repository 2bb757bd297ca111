"""The adaptive controller between a MuJoCo simulation's `ctrl` and its motors."""

from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from forlac.controllers import BaseController, LawChoice, Parameters, passing_torque
from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.files import user_path, validate
from forlac_core.profile import Profile
from forlac_mrac.reference.twin import TwinModel
from forlac_sim.inertial import body_motion

_NO_STOP = 1e6  # rad or m: the range of a joint that has none
_ONE_AXIS = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE


class MujocoController(BaseController):
    """Call `step` before each `mj_step`. `healthy` is the MJCF of the robot with no fault.

    With `headroom` above 1, the controller may use that multiple of each motor's `ctrlrange`,
    which is widened in `model`. What you ask for is still cut to the file's range.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        healthy: str | Path,
        *,
        headroom: float = 1.0,
        law: LawChoice = "kalman",
        parameters: Parameters | None = None,
    ) -> None:
        if not 1 <= headroom <= 10:
            raise ForlacError(f"headroom: should be from 1 to 10 (got {headroom})")
        path = user_path(healthy).resolve()
        nominal = _load_alike(path, model)
        self._model, self._data = model, data
        joints = _driven_joints(nominal)
        self._angles, self._dofs = nominal.jnt_qposadr[joints], nominal.jnt_dofadr[joints]
        self._torso = int(nominal.body_rootid[nominal.jnt_bodyid[joints[0]]])
        self._gear = nominal.actuator_gear[:, 0] * nominal.actuator_gainprm[:, 0]  # N·m a `ctrl`
        self._asked, self._allowed = _ctrl_bounds(nominal, 1.0), _ctrl_bounds(nominal, headroom)
        effort = np.abs(self._allowed * self._gear).max(0)
        profile = passing_torque(_profile(nominal, joints, effort, path))

        chosen = "reference_model" in (parameters or {})
        self._twin = None if chosen else TwinModel(profile, nominal, self._dofs)
        super().__init__(profile, law, parameters, reference_model=self._twin)
        self._reads_torso = self._awaits_torso
        if headroom > 1:
            model.actuator_ctrlrange[:] = headroom * nominal.actuator_ctrlrange

    def step(self, ctrl: ArrayLike) -> Array:
        """Write to `data.ctrl` what makes this robot move as the healthy one would under `ctrl`."""
        model, data = self._model, self._data
        share = np.clip(self._per_joint("ctrl", ctrl), *self._asked) * self._gear / self._limit
        torso = body_motion(model, data, self._torso) if self._reads_torso else None
        position, velocity = data.qpos[self._angles], data.qvel[self._dofs]
        torque = self._tick(share, position, velocity, torso, data.time)
        data.ctrl[:] = adapted = np.clip(torque / self._gear, *self._allowed)
        self.inner.correct_effort(adapted * self._gear)  # a lopsided range may have cut it
        if self._twin:
            mujoco.mj_forward(model, data)  # the acceleration that this `ctrl` gives
            self._twin.take_state(self._time_ns / 1e9, data)
        return adapted


def _load_alike(path: Path, model: mujoco.MjModel) -> mujoco.MjModel:
    try:
        nominal = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise ForlacError(f"healthy: {path}: {' '.join(str(error).split())}") from None
    same = "jnt_type", "actuator_trnid", "body_mocapid"
    if not all(np.array_equal(getattr(nominal, name), getattr(model, name)) for name in same):
        raise ForlacError(f"healthy: {path} has other bodies, joints or motors than the simulation")
    nominal.opt.timestep = model.opt.timestep  # the softness of contacts depends on it
    return nominal


def _driven_joints(model: mujoco.MjModel) -> np.ndarray:
    """The joint of each actuator."""
    joints = model.actuator_trnid[:, 0]
    if not len(joints):
        raise ForlacError("the model has no actuator")
    for index, joint in enumerate(joints):
        actuator = model.actuator(index)
        name = f"actuator {actuator.name or index}"
        on_a_joint = actuator.trntype.item() == int(mujoco.mjtTrn.mjTRN_JOINT)
        if not (on_a_joint and mujoco.mjtJoint(int(model.jnt_type[joint])) in _ONE_AXIS):
            raise ForlacError(f"{name} should act on one hinge or slide joint")
        if actuator.dyntype.any() or actuator.gaintype.any() or actuator.biastype.any():
            raise ForlacError(
                f"{name} is no plain `motor`, so its action is no torque. "
                "For position targets there is forlac.Controller"
            )
        if joint in joints[:index]:
            raise ForlacError(f"{name} shares its joint with another actuator")
    return joints


def _ctrl_bounds(model: mujoco.MjModel, headroom: float) -> Array:
    """Shape (2, actuators): where the first of MuJoCo's three limits on a motor is reached."""
    joints, gain = model.actuator_trnid[:, 0], model.actuator_gainprm[:, :1]
    gear = model.actuator_gear[:, :1]
    limits = (
        (model.actuator_ctrllimited, headroom * model.actuator_ctrlrange),
        (model.actuator_forcelimited, model.actuator_forcerange / gain),
        (model.jnt_actfrclimited[joints], model.jnt_actfrcrange[joints] / (gain * gear)),
    )
    ranges = np.sort([np.where(on[:, None], ends, [-np.inf, np.inf]) for on, ends in limits])
    bounds = np.array([ranges[..., 0].max(0), ranges[..., 1].min(0)])
    for index in np.flatnonzero(~np.isfinite(bounds).all(0)):
        raise ForlacError(f"actuator {model.actuator(index).name or index} needs a ctrlrange")
    return bounds


def _profile(model: mujoco.MjModel, joints: np.ndarray, efforts: Array, path: Path) -> Profile:
    described = {}
    for index, effort in zip(joints, efforts.tolist(), strict=True):
        joint = model.joint(index)
        described[joint.name or f"joint {index}"] = {
            "effort": effort,
            "range": joint.range.tolist() if joint.limited.all() else [-_NO_STOP, _NO_STOP],
            "damping": joint.damping.item(),
            "stiffness": joint.stiffness.item(),
        }
    content = {
        "name": path.stem,
        "joints": described,
        "rates": {"controller": 1 / model.opt.timestep},
        "body": {"mjcf": str(path), "period": model.opt.timestep},
    }
    return validate(Profile, content, path)
