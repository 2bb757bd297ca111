"""From a trainer's config and weights to a model, in memory."""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from forlac_core.errors import ForlacError
from forlac_core.extras import require
from forlac_core.files import Tags, read_bytes, read_yaml, validate
from forlac_core.folders import MAX_FILE_BYTES, checksum
from forlac_core.model import Model
from forlac_core.policies.description import Description
from forlac_core.policies.pipeline import Pipeline
from forlac_core.profile import Profile
from forlac_lab.importing import unitree
from forlac_lab.importing.answers import answered, gaps, terms_of, value_of
from forlac_lab.importing.draft import Draft, Missing, Questions, Source
from forlac_lab.importing.formats import FORMATS, Format
from forlac_lab.importing.graph import Graph, WrongInput
from forlac_lab.importing.weights import kind_of
from forlac_policy.network import Network


def _slice(bounds: list[Any]) -> Any:
    return None if bounds == [None, None, None] else {"slice": bounds}


# Python's dumper tags these two. They are read as plain data, and any other tag is an error.
_TAGS: Tags = {"python/tuple": list, "python/object/apply:builtins.slice": _slice}

_IS_CODE = "is TorchScript, which is code: opening it runs whatever its author put there."
# Where trainers keep a config, from a folder or a file that one might name in its place.
_NEARBY = (
    "config.yaml",
    "*/config.yaml",
    "params/deploy.yaml",
    "../params/deploy.yaml",
    "io_*/*.yaml",
)


class NotAsked(ForlacError):
    """TorchScript was found beside the config, and the user has not named it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} {_IS_CODE} If you trust it, name it with --weights")
        self.path = path


def _user_trusts(torchscript: Path) -> bool:
    """Only a person can agree: not a pipe, and not silence."""
    if not sys.stdin.isatty():
        return False
    print(f"{torchscript} {_IS_CODE} Open it? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def read_policy(
    config: Path, robot: Profile, weights: Path | None, pairs: Mapping[str, str]
) -> Model:
    """Its manifest's `training.imported` says where it came from, and has the notes."""
    form, source = _recognised(config, robot)
    answers = dict(pairs)
    if "motors" in answers:
        source.motors = [str(name) for name in value_of("motors", answers.pop("motors"))]
    places = [weights] if weights else form.weights(source)
    path = weights or next(filter(Path.is_file, places), None)
    content = read_bytes(path, MAX_FILE_BYTES) if path else b""
    kind = kind_of(path, content) if path else None
    if path and kind == "onnx":
        source.graph = Graph(path, content)

    # What is wrong with the config comes first, so that nobody trusts a file in vain.
    description = _complete_description(source, form.read(source), answers)
    if not path:
        looked = f" in {places[0].parent}" if len({p.parent for p in places}) == 1 else " near it"
        raise source.error(f"found no weights{looked}; name the file with --weights")
    if not kind:
        raise ForlacError(f"{path}: is neither ONNX nor TorchScript")
    if kind == "torchscript" and not weights and not _user_trusts(path):
        raise NotAsked(path)
    graph, description = _matching_graph(source, description, path, content)

    imported = {
        "format": form.NAME,
        "config": _origin(config, read_bytes(config, MAX_FILE_BYTES)),
        "weights": _origin(path, content),
        "answers": shlex.join(f"{key}:={value}" for key, value in pairs.items()),
        "notes": list(dict.fromkeys(source.notes)),
    }
    profile = robot.with_policy(description)
    model = Model.new(profile, graph.content, {"imported": imported}, graph.external_data)
    Network(model, Pipeline(description, robot.names).size)  # refuses a graph that does not run
    return model


def _origin(path: Path, content: bytes) -> dict[str, str]:
    return {"path": str(path.resolve()), "sha256": checksum(content)}


def _recognised(config: Path, robot: Profile) -> tuple[Format, Source]:
    if config.is_dir():
        raise ForlacError(
            f"{config}: is a folder; name the trainer's config in it{_nearby_configs(config)}"
        )
    content = read_bytes(config, MAX_FILE_BYTES)
    if not content.strip():
        raise ForlacError(f"{config}: is empty")
    kind = kind_of(config, content)
    settings: dict[str, Any] = {}
    if kind == "onnx":
        settings = Graph(config, content).metadata
    elif kind is None:
        settings = read_yaml(config, _TAGS)
    for form in FORMATS:
        if form.recognises(settings):
            return form, Source(config, settings, robot)
    if kind:
        raise ForlacError(
            f"{config}: holds weights, and nothing that says what they observe. Give the trainer's "
            "config or a description (see docs/import.md), and this file as --weights"
            + _nearby_configs(config)
        )
    raise ForlacError(
        f"{config}: is none of {', '.join(form.NAME for form in FORMATS)}. "
        "For another trainer, write a description (see docs/import.md)" + _nearby_configs(config)
    )


def _nearby_configs(named: Path) -> str:
    folder = named if named.is_dir() else named.parent
    found = {os.path.normpath(path) for pattern in _NEARBY for path in folder.glob(pattern)}
    others = sorted(found - {os.path.normpath(named)})
    return f". Did you mean {' or '.join(others[:4])}?" if others else ""


def _complete_description(source: Source, draft: Draft, answers: Mapping[str, str]) -> Description:
    content = answered(draft.description, answers, draft.terms)
    _use_profile_names(content, source.robot)
    content["hold"] = _hold_section(source, draft, content)
    if not any(term.get("term") == "command" for term in terms_of(content)) and not isinstance(
        content.get("observation"), Missing
    ):
        content.pop("command", None)
    if missing := dict(gaps(content)):
        raise Questions(source.path, missing)
    description = validate(Description, content, source.path)
    try:
        profile = source.robot.with_policy(description)
    except ForlacError as error:
        raise source.error(str(error)) from None
    limits = description.column("limit", profile.names)
    if (limits > profile.column("effort") * 1.001).any():
        source.notes.append("torque limits: cut to the robot's own where the file's are higher")
    return description


def _use_profile_names(content: dict[str, Any], robot: Profile) -> None:
    """A trainer names a joint as the robot's URDF does, which a profile may keep as driver_name."""
    ours = dict(zip(robot.driver_names, robot.names, strict=True)) | {n: n for n in robot.names}
    for part in (content.get("action"), content.get("hold"), *terms_of(content)):
        if isinstance(part, dict) and type(part.get("joints")) in (list, tuple):
            part["joints"] = [ours.get(str(name), name) for name in part["joints"]]


def _hold_section(source: Source, draft: Draft, content: Mapping[str, Any]) -> Any:
    """The `hold` of the robot's other joints: the user's, else the file's, else Unitree's."""
    action, given = content.get("action"), content.get("hold") or {}
    driven = action.get("joints") if isinstance(action, dict) else None
    if not isinstance(driven, list) or not isinstance(given, dict) or "joints" in given:
        return given or None
    idle = [name for name in source.robot.names if name not in driven]
    if not idle or any(name not in source.robot.names for name in driven):
        return given or None
    stated = {name: row for name, row in draft.resting.items() if row[1]}  # a kp of 0 is not real
    known = unitree.upper_body(source.robot) | stated
    hold: dict[str, Any] = {
        "pose": Missing("RAD[,RAD…]", f"for the joints that it does not drive: {', '.join(idle)}"),
        "kp": Missing("KP[,KP…]", "that holds them there, in N·m/rad"),
        "kd": Missing("KD[,KD…]", "likewise, in N·m·s/rad"),
    }
    if all(name in known for name in idle):
        hold = dict(zip(hold, zip(*(known[name] for name in idle), strict=True), strict=True))
        if not given and (others := [name for name in idle if name not in stated]):
            source.notes.append(
                f"the {len(others)} joints that the file leaves out: held at zero, with the gains "
                "of unitree_rl_gym's code for the real robot"
            )
    return {"joints": idle} | hold | given


def _matching_graph(
    source: Source, description: Description, path: Path, content: bytes
) -> tuple[Graph, Description]:
    """The weights as ONNX, and the description with their recurrent state."""
    observations = Pipeline(description, source.robot.names).size
    try:
        graph = source.graph or _converted(source, path, content, observations)
        state = description.recurrent or graph.state()
        graph.check_sizes(observations, len(description.action.joints), state)
    except WrongInput as error:
        raise ForlacError(f"{error}: {_sizes(description, error.takes, observations)}") from None
    if state and not description.recurrent:
        fed = ", ".join(f"{name} from {output}" for name, output in state.items())
        source.notes.append(f"recurrent state, zero on arming: {fed}")
    return graph, description.model_copy(update={"recurrent": state})


def _converted(source: Source, path: Path, content: bytes, observations: int) -> Graph:
    require("torch", "onnx")
    from forlac_lab.importing import torchscript

    graph, difference = torchscript.convert(path, content, observations)
    source.notes.append(
        f"TorchScript, which is code, was run once and converted to ONNX; over {torchscript.STEPS} "
        f"steps their actions differ by at most {difference:.1g}"
    )
    return Graph(path, graph)


def _sizes(description: Description, takes: int, makes: int) -> str:
    parts = []
    for term in description.observation:
        frames = len(description.history.ages(term))
        size = len(description.entries(term, description.joints))
        parts.append(f"{term.term} {size}" + f"×{frames}" * (frames > 1))
    text = ", ".join(parts)
    if takes % makes == 0:
        text += f". For a history, add history.frames:={takes // makes} (see docs/import.md)"
    return text
