"""Loading a profile's MuJoCo model."""

import importlib.util
from pathlib import Path

import mujoco

from forlac_core.errors import ForlacError, unknown
from forlac_core.extras import require
from forlac_core.profile import Body, Profile

# MuJoCo would print its warnings, and leave a log file in the working directory.
mujoco.set_mju_user_warning(lambda _: None)


def body_of(profile: Profile) -> Body:
    if profile.body is None:
        raise ForlacError(f"profile {profile.name} has no `body`, so it cannot be simulated")
    return profile.body


def load_body(profile: Profile) -> mujoco.MjModel:
    """The model with the profile's solver options. Torque is applied at the joints directly."""
    body = body_of(profile)
    path = Path(body.mjcf)
    if body.package:
        require(body.package)
        # The package is found, not imported: some take seconds or want a display.
        spec = importlib.util.find_spec(body.package)
        path = Path(spec.origin or "").parent / path if spec else path
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise ForlacError(f"{path}: {error}") from None

    hinges = [i for i in range(model.njnt) if model.jnt_type[i] == mujoco.mjtJoint.mjJNT_HINGE]
    for what, wanted, present in (
        ("hinge", profile.names, [model.joint(i).name for i in hinges]),
        ("torso", [body.torso], [model.body(i).name for i in range(1, model.nbody)]),
    ):
        for name in wanted:
            if name not in present:
                raise ForlacError(f"profile {profile.name}: {path}: {unknown(what, name, present)}")

    model.opt.timestep = body.period
    # MuJoCo's default dry friction is soft and leads the velocity by 10 ms; Coulomb's does not.
    # MuJoCo raises this time constant to the least that is stable, two steps.
    model.dof_solref[:, 0] = 1e-4
    model.opt.iterations = body.iterations or model.opt.iterations
    model.opt.ls_iterations = body.ls_iterations or model.opt.ls_iterations
    off = mujoco.mjtDisableBit
    model.opt.disableflags |= int(off.mjDSBL_ACTUATION) | int(off.mjDSBL_SENSOR)
    if not body.eulerdamp:
        model.opt.disableflags |= int(off.mjDSBL_EULERDAMP)
    return model
