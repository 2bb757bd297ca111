"""How a run starts: the robot's pose, and the support that it has until torque has come."""

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError, unknown
from forlac_core.profile import Profile
from forlac_sim.holding import Root
from forlac_sim.world import World

_USUAL_SUPPORT = 0.5  # s, as long as the controller's torque ramp
_DRIVING = 5  # commands in a row that show a controller at work
_STRIDE, _MOST_STRIDES = 0.02, 250  # m, of the search for the ground


class StartingPose:
    """The policy's pose, over the profile's, over the MJCF's keyframe, over the file's zero."""

    def __init__(self, profile: Profile, world: World, root: Root, lying: bool = False) -> None:
        self._world, self._root = world, root
        model, body = world.model, world.body
        key = _keyframe(world, profile)
        self.qpos: Array = (model.qpos0 if key is None else model.key_qpos[key]).copy()
        angles, pose = model.jnt_qposadr[body.joint_ids], profile.column("pose")
        free = (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE).any()
        if profile.policy and profile.policy.action.k_target is None and free:
            pose = np.clip(profile.policy.column("pose", profile.names), *profile.column("range").T)
        if lying:
            if not profile.can_lie:
                raise ForlacError(f"start: profile {profile.name} gives its joints no `lying` pose")
            pose = profile.column("lying")
        if body.is_urdf:  # whose zero can be out of range
            self.qpos[angles] = np.clip(0, *profile.column("range").T)
        given = ~np.isnan(pose)
        self.qpos[angles[given]] = pose[given]
        self._lowered = body.is_urdf or bool(given.any())  # a keyframe has a height of its own
        self.posed = self._lowered or key is not None

    def put_on_ground(self) -> None:
        """Lift the robot out of the ground. Lower it onto it too, if the height was not given."""
        if not (len(self._root.dofs) and (self.posed or not self._world.level)):
            return
        touching = self._touching()
        if not (touching or self._lowered):
            return
        stride = _STRIDE if touching else -_STRIDE
        for _ in range(_MOST_STRIDES):
            self._root.lift(stride)
            if self._touching() != touching:
                break
        else:  # there is no ground
            self._root.lift(-stride * _MOST_STRIDES)
            return
        for halving in range(1, 9):
            self._root.lift(_STRIDE / 2**halving * (1 if self._touching() else -1))

    def _touching(self) -> bool:
        world = self._world
        mujoco.mj_kinematics(world.model, world.data)
        mujoco.mj_collision(world.model, world.data)
        geoms = world.data.contact.geom[world.data.contact.dist < 0]
        return bool((world.ground_geoms[geoms].any(1) & world.robot_geoms[geoms].any(1)).any())


def _keyframe(world: World, profile: Profile) -> int | None:
    model, wanted = world.model, world.body.settings.keyframe
    names = [model.key(i).name for i in range(model.nkey)]
    if wanted is False:
        return None
    if wanted and wanted not in names and world.body.settings is profile.body:
        cause = unknown("keyframe", wanted, names) if names else "the file has no keyframes"
        raise ForlacError(f"profile {profile.name}: {world.body.path}: body.keyframe: {cause}")
    for name in (wanted, "home"):
        if name in names:
            return names.index(name)
    return 0 if len(names) == 1 else None


class Support:
    """Stands for the people and the gantry that keep a legged robot up until it is driven.

    The robot is held still until a controller drives it. Then its weight comes on evenly, as the
    controller's torque does. A controller that only damps the joints, as after a fall, does not
    count.
    """

    def __init__(self, model: mujoco.MjModel, seconds: float | None, posed: bool) -> None:
        self._gravity, self._full = model.opt.gravity, model.opt.gravity.copy()
        self._seconds = _USUAL_SUPPORT * posed if seconds is None else seconds
        self.restart(wanted=False)

    def restart(self, wanted: bool) -> None:
        self._gravity[:] = self._full
        self._driving, self._elapsed = 0, 0.0
        self.holding = self.helping = wanted and self._seconds > 0

    def note_command(self, effort: Array, measured_velocity: Array) -> None:
        drives = ((effort != 0) & (effort * measured_velocity >= 0)).any()
        self._driving = self._driving + 1 if drives else 0
        self.holding = self._driving < _DRIVING

    def ease_off(self, seconds: float) -> None:
        self._elapsed += seconds
        self._gravity[:] = self._full * min(self._elapsed / self._seconds, 1.0)
        self.helping = self._elapsed < self._seconds
