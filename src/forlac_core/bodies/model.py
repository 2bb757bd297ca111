"""MuJoCo's model of a profile's body, for the simulator and for whoever needs its dynamics."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import mujoco
import numpy as np

from forlac_core.bodies.joints import check_hinge, file_joints
from forlac_core.bodies.packages import body_file
from forlac_core.bodies.schema import Body
from forlac_core.bodies.urdf import FileJoint, for_mujoco, mimics, read_urdf, urdf_joints
from forlac_core.errors import ForlacError, unknown

if TYPE_CHECKING:
    from forlac_core.profile import Profile

# MuJoCo would print its warnings, and leave a log file in the working directory.
mujoco.set_mju_user_warning(lambda _: None)

_KINDS = ("free", "ball", "slide", "hinge")  # in the order of mjtJoint
_ON_A_JOINT = int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)
# A larger mesh was made for the eye. A coarse hull of it is found in a third of the time.
_DETAILED_MESH, _COARSE_HULL = 100_000, 64  # bytes, vertices


class BodyModel:
    """A body's file as MuJoCo's `spec`, which may be added to before `compile`.

    `plant` is a file in the place of the profile's. Only with `visual` are the meshes read that
    nothing collides with.
    """

    def __init__(self, profile: Profile, plant: str | Path | None = None, visual: bool = False):
        self._profile, self._is_plant = profile, bool(plant)
        self.settings = _plant_body(profile, str(plant)) if plant else body_of(profile)
        self.path = path = body_file(self.settings)
        robot = read_urdf(path, self.settings.fixed)
        self.is_urdf = robot is not None
        self._urdf_joints = None if robot is None else urdf_joints(robot, path)
        with _errors_naming(path):
            self.spec = (
                _from_mjcf(path, visual) if robot is None else self._from_urdf(robot, visual)
            )
        self._links = [body.name for body in self.spec.bodies[1:] if body.name]
        self.joint_names = profile.names
        # Another MJCF keeps its own rotors: to differ from the profile is what it is for.
        for name, joint in zip(self.joint_names, profile.joints.values(), strict=True):
            if joint.armature is not None and self.spec.joint(name) and (self.is_urdf or not plant):
                self.spec.joint(name).armature = joint.armature

    def compile(self) -> mujoco.MjModel:
        """With the profile's solver options. Torque is applied at the joints directly."""
        with _errors_naming(self.path):
            model = self.spec.compile()
        self._check_joints(self._urdf_joints or _joints_of(model))
        self.joint_ids = np.array([model.joint(name).id for name in self.joint_names])
        self.torso_id = self._find_torso(model)

        body, off = self.settings, mujoco.mjtDisableBit
        model.opt.timestep = body.period
        # MuJoCo's default dry friction is soft and leads the velocity by 10 ms; Coulomb's does not.
        # MuJoCo raises this time constant to the least that is stable, two steps.
        model.dof_solref[:, 0] = 1e-4
        model.opt.iterations = body.iterations or model.opt.iterations
        model.opt.ls_iterations = body.ls_iterations or model.opt.ls_iterations
        model.opt.disableflags |= int(off.mjDSBL_ACTUATION) | int(off.mjDSBL_SENSOR)
        if not body.eulerdamp:
            model.opt.disableflags |= int(off.mjDSBL_EULERDAMP)
        return model

    def _from_urdf(self, robot: ElementTree.Element, visual: bool) -> mujoco.MjSpec:
        text, converted = for_mujoco(robot, self.path, visual)
        spec = mujoco.MjSpec.from_string(text, assets=converted)
        if not spec.worldbody.bodies:
            raise ValueError("has no link")
        spec.compiler.balanceinertia = True  # CAD programs round them until they are impossible
        spec.compiler.boundmass, spec.compiler.boundinertia = 1e-6, 1e-12
        if robot.find("link/inertial") is not None:  # a link without one has no mass
            spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
        for joint in spec.joints:
            if joint.type == mujoco.mjtJoint.mjJNT_HINGE:
                joint.armature = self.settings.armature
        root = spec.worldbody.bodies[0]
        if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in spec.joints):
            root.add_freejoint()
        if (
            self.settings.torso
            and self.settings.torso != root.name
            and spec.body(self.settings.torso)
        ):
            # Rigid links are merged into their parents, unless something refers to them.
            spec.add_exclude(bodyname1=root.name, bodyname2=self.settings.torso)
        for follower, leader, offset, multiplier in mimics(robot, self.path):
            tie = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=follower, name2=leader)
            tie.data[:5] = offset, multiplier, 0, 0, 0
        # Links touch the ground and not each other: MuJoCo fills meshes out to their convex hulls,
        # and those of neighbours overlap.
        for geom in spec.geoms:
            geom.conaffinity = 0
        for mesh in spec.meshes:
            size = len(converted.get(mesh.file, b"")) or Path(mesh.file).stat().st_size
            if size > _DETAILED_MESH:
                mesh.maxhullvert = _COARSE_HULL
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # open meshes have no volume
        return spec

    def _check_joints(self, present: dict[str, FileJoint]) -> None:
        profile = self._profile
        if self._is_plant:
            lacking = [name for name in self.joint_names if name not in present]
            extra = [
                n for n, joint in present.items() if joint.driven and n not in self.joint_names
            ]
            if extra and profile.body:  # the profile may leave some of its own body's joints alone
                extra = [name for name in extra if name not in file_joints(profile.body)]
            problems = [f"lacks the joints {', '.join(lacking)}"] * bool(lacking)
            problems += [f"drives {', '.join(extra)}, which the profile lacks"] * bool(extra)
            if problems:
                cause = "; it ".join(problems)
                raise ForlacError(f"{self.path} does not fit profile {profile.name}: it {cause}")
        for name in self.joint_names:
            check_hinge(name, present, f"profile {profile.name}: {self.path}")

    def _find_torso(self, model: mujoco.MjModel) -> int:
        names = [model.body(i).name for i in range(model.nbody)]
        wanted = self.settings.torso or "torso"
        if wanted in names[1:]:
            return names.index(wanted)
        if self.settings.torso and not self._is_plant:
            cause = unknown("torso", wanted, self._links)
            raise ForlacError(f"profile {self._profile.name}: {self.path}: {cause}")
        return int(model.body_rootid[model.jnt_bodyid[self.joint_ids[0]]])


def body_of(profile: Profile) -> Body:
    if profile.body is None:
        raise ForlacError(f"profile {profile.name} has no `body`, so it cannot be simulated")
    return profile.body


def _plant_body(profile: Profile, file: str) -> Body:
    """Another file, with those of the profile's settings that are not about its own."""
    body = profile.body or Body(mjcf=file, period=min(profile.period, 0.002))
    changes = {"mjcf": file, "urdf": None, "package": None}
    return body.model_copy(update=changes)


def actuators_of(model: mujoco.MjModel, joint: int) -> list[int]:
    on_it = np.isin(model.actuator_trntype, _ON_A_JOINT) & (model.actuator_trnid[:, 0] == joint)
    return np.flatnonzero(on_it).tolist()


def mjcf_joints(path: Path) -> dict[str, FileJoint]:
    with _errors_naming(path):
        return _joints_of(_from_mjcf(path, visual=False).compile())


def _joints_of(model: mujoco.MjModel) -> dict[str, FileJoint]:
    joints = {}
    for joint in range(model.njnt):
        actuators = actuators_of(model, joint)
        effort = sum(_most_torque(model, actuator) for actuator in actuators) or np.inf
        if model.jnt_actfrclimited[joint]:
            effort = min(effort, np.abs(model.jnt_actfrcrange[joint]).min())
        low, high = model.jnt_range[joint].tolist()
        # With no actuators at all, every joint but the root's counts as driven.
        on_root = model.body_parentid[model.jnt_bodyid[joint]] == 0
        joints[model.joint(joint).name] = FileJoint(
            kind=_KINDS[model.jnt_type[joint]],
            driven=bool(actuators) if len(model.actuator_trntype) else not on_root,
            effort=float(effort) if 0 < effort < np.inf else None,
            range=(low, high) if model.jnt_limited[joint] else None,
        )
    joints.pop("", None)
    return joints


def _most_torque(model: mujoco.MjModel, actuator: int) -> float:
    """In both directions, in N·m. A servo's `ctrlrange` bounds its target, not its torque."""
    view, force = model.actuator(actuator), np.inf
    if view.forcelimited.all():
        force = np.abs(view.forcerange).min()
    if view.ctrllimited.all() and view.biastype[0] == mujoco.mjtBias.mjBIAS_NONE:
        force = min(force, np.abs(view.ctrlrange * view.gainprm[0]).min())
    return float(force * abs(view.gear.flat[0]))


def _from_mjcf(path: Path, visual: bool) -> mujoco.MjSpec:
    name = f"{path.absolute()}.xml"  # MuJoCo goes by the suffix, and knows no .mjcf or .XML
    spec = mujoco.MjSpec.from_file(name, include={name: path.read_bytes()})
    for sensor in spec.sensors:  # forlac has its own
        spec.delete(sensor)
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    folder = Path(spec.modelfiledir, spec.meshdir)
    absent = {_mesh_name(m) for m in spec.meshes if m.file and not (folder / m.file).is_file()}
    weighs_shapes = (
        spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    )
    for geom in spec.geoms:
        touches = geom.contype or geom.conaffinity or geom.name in paired
        weightless = geom.mass == 0 or geom.density == 0
        weighs = not weightless and (weighs_shapes or not geom.parent.explicitinertial)
        if geom.meshname and not (touches or weighs) and (not visual or geom.meshname in absent):
            spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in spec.meshes:
        if _mesh_name(mesh) not in used:
            spec.delete(mesh)
    return spec


def _mesh_name(mesh: mujoco.MjsMesh) -> str:
    return str(mesh.name or Path(mesh.file).stem)


@contextlib.contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of what the file's maker could modernise
            yield
    except ValueError as error:
        raise ForlacError(f"{path}: {' '.join(str(error).split())}") from None
