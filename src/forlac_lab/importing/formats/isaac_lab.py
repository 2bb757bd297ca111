"""Isaac Lab's `io_descriptors/IO_descriptors.yaml`.

It has no torque limits and no command ranges, and its gains are zero for every actuator but the
simulator's own. It clips a term and then scales it. Its history is by term, oldest first.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from forlac_core.files import Number, Positive
from forlac_core.policies.amounts import spread
from forlac_lab.importing.draft import (
    LIMIT,
    RANGES,
    UNBOUNDED,
    Bound,
    Draft,
    Foreign,
    Index,
    Missing,
    Source,
    clips,
    gains,
)
from forlac_lab.importing.formats.unitree_deploy import weights as exported

NAME = "Isaac Lab's IO descriptors"
_TERMS = {
    "base_lin_vel": "linear_velocity",
    "base_ang_vel": "angular_velocity",
    "base_pos_z": "height",
    "projected_gravity": "projected_gravity",
    "generated_commands": "command",
    "joint_pos": "joint_position",
    "joint_pos_rel": "joint_position",
    "joint_vel": "joint_velocity",
    "joint_vel_rel": "joint_velocity",
    "last_action": "last_raw_action",
}


def _first_row(given: Any) -> Any:
    """An amount is one number, one for each entry, or such a row for each environment."""
    rows = isinstance(given, list) and given and isinstance(given[0], list)
    return given[0] if rows else given if isinstance(given, list) else [given]


Amounts = Annotated[tuple[Number, ...], BeforeValidator(_first_row)]


class Action(Foreign):
    name: str
    joint_names: tuple[str, ...] = ()
    scale: Amounts | None = None
    offset: Amounts | None = None
    clip: tuple[tuple[Bound, Bound], ...] | None = None


class Articulation(Foreign):
    joint_names: tuple[str, ...]
    default_joint_pos: tuple[Number, ...]
    default_joint_stiffness: tuple[Number, ...]
    default_joint_damping: tuple[Number, ...]


class Overloads(Foreign):
    scale: Amounts | None = None
    clip: tuple[Bound, Bound] | None = None
    history_length: Index = 0
    flatten_history_dim: bool = True


class Term(Foreign):
    name: str
    shape: tuple[Index, ...] = ()
    overloads: Overloads = Overloads()
    extras: dict[str, Any] = {}
    joint_names: tuple[str, ...] | None = None
    joint_pos_offsets: Amounts | None = None
    joint_vel_offsets: Amounts | None = None


class Observations(Foreign):
    policy: tuple[Term, ...] = Field(min_length=1)


class Scene(Foreign):
    dt: Positive | None = None


class Settings(Foreign):
    actions: tuple[Action, ...] = Field(min_length=1)
    articulations: dict[str, Articulation] = {}
    observations: Observations
    scene: Scene = Scene()


def recognises(content: Mapping[str, Any]) -> bool:
    return isinstance(content.get("actions"), list) and "observations" in content


def weights(source: Source) -> list[Path]:
    return exported(source)


def read(source: Source) -> Draft:
    given = source.parsed(Settings, source.content)
    seen = given.observations.policy
    source.check_terms([term.name for term in seen], _TERMS)
    action = _action(source, given)
    resting: dict[str, tuple[float, float, float]] = {}
    for body in given.articulations.values():
        arrays = "default_joint_pos", "default_joint_stiffness", "default_joint_damping"
        source.check_lengths(body, len(body.joint_names), "joint_names", *arrays)
        rows = zip(*(getattr(body, key) for key in arrays), strict=True)
        resting |= dict(zip(body.joint_names, rows, strict=True))
    # Without `articulations`, as in the first versions, the offset is all that tells the pose.
    defaults = zip(action["joints"], action["offset"], strict=True)
    pose, kp, kd = zip(*(resting.get(name, (q, 0.0, 0.0)) for name, q in defaults), strict=True)
    if list(pose) == action["offset"]:
        del action["offset"]
    flat = all(term.overloads.flatten_history_dim for term in seen)
    description = {
        "period": given.scene.dt or Missing("SECONDS", "between the policy's steps"),
        "action": action | {"pose": pose, **gains(kp, kd), "limit": LIMIT},
        "observation": [_term(source, term, action["joints"]) for term in seen],
        "history": {"order": "by_term" if flat else "by_time"},
        "command": RANGES,
    }
    return Draft(description, resting)


def _action(source: Source, given: Settings) -> dict[str, Any]:
    """The action terms, one after the other."""
    joints, scale, offset, limits = [], [], [], []
    for term in given.actions:
        if term.name != "joint_position_action":
            raise source.error(f"actions: has {term.name}; forlac takes joint_position_action")
        size = len(term.joint_names)
        for key, values in (("scale", term.scale), ("offset", term.offset)):
            if values is None or len(values) not in (1, size):
                raise source.error(f"actions: {key}: should be one number, or {size}")
        source.check_lengths(term, size, "joint_names", "clip")
        joints += list(term.joint_names)
        scale += spread(term.scale, size).tolist()
        offset += spread(term.offset, size).tolist()
        limits += list(term.clip or [(-UNBOUNDED, UNBOUNDED)] * size)
    target_clip = clips(limits) if any(term.clip for term in given.actions) else None
    return {"joints": joints, "scale": scale, "offset": offset, "target_clip": target_clip}


def _term(source: Source, given: Term, driven: list[str]) -> dict[str, Any]:
    if given.extras.get("modifiers"):
        raise source.error(f"{given.name}: has modifiers, which forlac cannot apply")
    if given.name == "generated_commands" and given.shape not in ((), (3,)):
        raise source.error(
            f"generated_commands: has shape {list(given.shape)}; forlac's command is three speeds"
        )
    overloads = given.overloads
    term: dict[str, Any] = {
        "term": _TERMS[given.name],
        "scale": overloads.scale or 1.0,
        "clip": overloads.clip,
        "clip_first": bool(overloads.clip),
        "history": overloads.history_length or None,
    }
    if given.name.startswith("joint_"):
        if given.joint_names and list(given.joint_names) != driven:
            term["joints"] = given.joint_names
        offsets = given.joint_pos_offsets or given.joint_vel_offsets
        term["offset"] = offsets if given.name.endswith("_rel") else 0.0
    return term
