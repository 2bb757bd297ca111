"""From what a user has, a profile's name or a body's file, to a profile and a simulated robot."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from forlac_core.bodies.joints import complete_joints
from forlac_core.bodies.model import BodyModel
from forlac_core.bodies.schema import Body
from forlac_core.files import user_path, validate
from forlac_core.policies.description import Description
from forlac_core.profile import Profile, Rates, load_profile
from forlac_sim.events import Event, load_events
from forlac_sim.plant import Plant

Robot = Profile | str | Path
_FILE_KINDS = {".xml": "mjcf", ".mjcf": "mjcf", ".urdf": "urdf"}
_MUJOCO_PERIOD = 0.002  # s, MuJoCo's default


def profile_of(robot: Robot, rate: float | None = None) -> Profile:
    """`rate` [Hz] takes the place of the controller's own."""
    if isinstance(robot, Profile):
        profile = robot
    elif Path(robot).suffix.lower() in _FILE_KINDS:
        profile = _of_body_file(user_path(robot).resolve())
    else:
        profile = load_profile(robot)
    if rate is None:
        return profile
    rates = validate(Rates, {"controller": rate, "policy": profile.rates.policy}, "rate")
    body = profile.body
    if body and body.period > 1 / rates.controller:  # no physics step is longer than a tick
        body = body.model_copy(update={"period": 1 / rates.controller})
    return profile.model_copy(update={"rates": rates, "body": body})


def _of_body_file(path: Path) -> Profile:
    """It ticks at each of the file's physics steps, and the file's joints are the healthy ones."""
    body = validate(
        Body, {_FILE_KINDS[path.suffix.lower()]: str(path), "period": _MUJOCO_PERIOD}, path
    )
    joints = complete_joints(None, body, path)
    content = {"name": path.stem, "joints": joints, "rates": {"controller": 1 / body.period}}
    loaded = BodyModel(validate(Profile, content | {"body": body}, path))
    body = body.model_copy(update={"period": loaded.spec.option.timestep})
    model = loaded.compile()
    for name, joint in joints.items():
        joint["damping"] = model.joint(name).damping.item()
        joint["stiffness"] = model.joint(name).stiffness.item()
    return validate(
        Profile, content | {"body": body, "rates": {"controller": 1 / body.period}}, path
    )


def with_gains(profile: Profile, **gains: ArrayLike) -> Profile:
    """The profile under a policy that drives every joint. `gains` are fields of its `action`."""
    action = {name: np.atleast_1d(value).tolist() for name, value in gains.items()}
    pose = np.nan_to_num(profile.column("pose")).tolist()
    content = {
        "period": profile.period,
        "action": {"joints": profile.names, "pose": pose, "scale": 1.0, **action},
        "observation": ["joint_position"],
    }
    return profile.with_policy(validate(Description, content, "gains"))


def simulate(robot: Robot, events: str | Path | Iterable[Event] = (), seed: int = 0) -> Plant:
    """A simulated robot at time zero. `events` are its faults, or their file's name or path."""
    profile = profile_of(robot)
    if isinstance(events, str | Path):
        events = load_events(events, profile.names)
    plant = Plant(profile)
    plant.start(np.random.default_rng(seed), events, supported=False)
    return plant
