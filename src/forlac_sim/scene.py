"""A profile's body posed for the eye, with no physics. The viewer and the animation share this."""

from collections.abc import Mapping
from pathlib import Path

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_sim.terrain import Terrain
from forlac_sim.world import World, side_seed

_FLOOR_PATTERN = 2.0  # m; a finer one would seem to stand still or run backwards at speed
_FLOOR_CONTRAST = 0.2  # of the model's own, so that the robot stands out
_ABOVE_ALL = 100.0  # m
_SKY = (176, 200, 222)  # flat, since a gradient breaks into bands in a GIF
_UNSET = (0.5, 0.5, 0.5, 1.0)  # MuJoCo's default colour of a geom

Colour = tuple[float, float, float, float]  # red, green, blue, and how far it hides a link's own
GREEN, ORANGE, RED = (0.1, 0.8, 0.3, 0.35), (1.0, 0.6, 0.0, 0.9), (0.95, 0.05, 0.05, 0.9)


class Scene:
    """`plant`, `terrain` and `seed` are those of the simulator, if there is one."""

    def __init__(
        self,
        profile: Profile,
        plant: str | Path | None = None,
        terrain: Terrain | None = None,
        seed: int = 0,
    ) -> None:
        self._world = world = World(profile, plant, terrain, visual=True)
        world.seed(side_seed(np.random.default_rng(seed)))
        self.model, self.data = model, _ = world.model, world.data
        self._angles, self._torso = model.jnt_qposadr[world.body.joint_ids], world.body.torso_id
        root = model.body(model.body_rootid[self._torso])
        # Root joints other than a free one stay at rest, and the body itself is moved instead.
        # That needs no inverse kinematics, and shows a planar robot that is out of its plane.
        self._root = root.pos, root.quat
        if root.jntnum[0] and model.jnt_type[root.jntadr[0]] == mujoco.mjtJoint.mjJNT_FREE:
            pose = self.data.joint(root.jntadr[0]).qpos
            self._root = pose[:3], pose[3:]

        mujoco.mj_forward(model, self.data)
        body = world.robot_geoms
        offsets = self.data.geom_xpos[body] - self.data.subtree_com[self._torso]
        reach = np.linalg.norm(offsets, axis=1) + model.geom_rbound[body]
        self._radius = float(reach.max(initial=0.1))
        self._style_scenery()
        self._own_colours = model.geom_rgba.copy()
        self._shown_colours = model.geom_rgba.copy()  # a material's, unless the geom has its own
        has_material = (model.geom_matid >= 0) & (model.geom_rgba == _UNSET).all(1)
        self._shown_colours[has_material] = model.mat_rgba[model.geom_matid[has_material]]
        self._links = dict(zip(profile.names, model.jnt_bodyid[world.body.joint_ids], strict=True))

    def tint(self, colours: Mapping[str, Colour]) -> None:
        """Give the link that each of these joints moves a colour, and the others their own.

        Where joints share a link, the later one counts.
        """
        model = self.model
        model.geom_rgba[:] = self._own_colours
        for joint, (*rgb, strength) in colours.items():
            geoms = model.body_weldid[model.geom_bodyid] == self._links[joint]
            own = self._shown_colours[geoms]
            own[:, :3] += strength * (rgb - own[:, :3])
            model.geom_rgba[geoms] = own

    def pose(self, torso: Torso | None, position: Array) -> None:
        """Take joint angles [rad] in the profile's order. With no `torso`, the root stays put."""
        model, data = self.model, self.data
        data.qpos[self._angles] = position
        if torso:
            # The torso need not be the root: root = wanted · (torso as seen from the root)⁻¹.
            place, turn = self._root
            place[:], turn[:] = 0, (1, 0, 0, 0)
            self._world.follow(torso.x, torso.y)
            mujoco.mj_kinematics(model, data)
            ground = self._world.ground_below(np.array([torso.x, torso.y, _ABOVE_ALL]))
            at = np.array([torso.x, torso.y, ground + torso.z])
            inverse = np.empty(3), np.empty(4)
            mujoco.mju_negPose(*inverse, data.xpos[self._torso], data.xquat[self._torso])
            wanted = np.array([torso.qw, torso.qx, torso.qy, torso.qz])
            mujoco.mju_normalize4(wanted)
            mujoco.mju_mulPose(place, turn, at, wanted, *inverse)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)

    def stand(self, imu: Imu, position: Array) -> None:
        """As `pose`, from the orientation alone: the lowest part is put on the floor."""
        torso, robot = Torso(0, 0, 0, *imu.orientation), self._world.robot_geoms
        self.pose(torso, position)
        up = self.data.geom_xmat[robot, 6:]  # the world's z in each geom's frame
        centre, half = np.hsplit(self.model.geom_aabb[robot], 2)
        lowest = self.data.geom_xpos[robot, 2] + (up * centre - np.abs(up) * half).sum(1)
        self.pose(torso._replace(z=-lowest.min(initial=0)), position)

    def follow(self, camera: mujoco.MjvCamera, distance: float) -> None:
        """Make `camera` track the torso from its right, `distance` times the body's radius away."""
        camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, self._torso
        camera.azimuth, camera.elevation, camera.distance = 90, -12, distance * self._radius

    def _style_scenery(self) -> None:
        model = self.model
        floors = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
        model.geom_size[floors, :2] = 0  # MuJoCo draws such a plane without end
        materials = model.geom_matid[floors & (model.geom_matid >= 0)]
        model.mat_texuniform[materials] = True
        model.mat_texrepeat[materials] = 2 / _FLOOR_PATTERN
        model.mat_specular[materials] = 0
        for texture in set(model.mat_texid[materials].flat) - {-1}:
            pixels = model.texture(texture).data
            mean = pixels.mean(axis=(0, 1))
            pixels[:] = mean + _FLOOR_CONTRAST * (pixels - mean)
        for texture in np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX):
            model.texture(texture).data[..., :3] = _SKY
        model.vis.rgba.haze[:3] = np.divide(_SKY, 255)
        # Each of these draws the scene once more, and shadows end where the model's extent does.
        model.mat_reflectance[:] = 0
        model.light_castshadow[:] = False
