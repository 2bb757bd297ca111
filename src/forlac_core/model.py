"""A model folder: a policy, its description and its reference models. See docs/descriptions.md."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import field_serializer

from forlac_core.errors import ForlacError
from forlac_core.files import Schema, read_yaml, user_path, validate
from forlac_core.folders import MANIFEST, checksum, read_part, write_parts
from forlac_core.policies.description import Description
from forlac_core.policies.short_form import Control, expand
from forlac_core.policies.terms import AnyTerm
from forlac_core.profile import Profile, Rates, load_profile
from forlac_core.resources import shipped

__all__ = ["MANIFEST", "Model", "load_model", "load_robot"]

FORMAT = 2
POLICY, REFERENCE_MODELS = "policy.onnx", "reference_models.npz"
# How protobuf encodes the entry `location: NAME` of a tensor that is kept outside the graph.
_EXTERNAL = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


class TrainedFor(Schema):
    """What a model asks of the profile. Reference models depend on the first three fields.

    The other two are there if the policy was trained on a profile's short form.
    """

    joints: tuple[str, ...]
    effort: tuple[float, ...]
    rates: Rates
    observation: tuple[AnyTerm, ...] | None = None
    control: Control | None = None

    @classmethod
    def of(cls, profile: Profile) -> TrainedFor:
        short = profile.has_short_form
        return cls(
            joints=tuple(profile.names),
            effort=tuple(joint.effort for joint in profile.joints.values()),
            rates=profile.rates if short else Rates(controller=profile.rates.controller),
            observation=profile.observation if short else None,
            control=profile.control if short else None,
        )


class Manifest(Schema):
    format: Literal[2]
    robot: str
    policy: Description
    trained_for: TrainedFor
    checksums: dict[str, str] = {}  # SHA-256 of each file; together they make one model
    training: dict[str, Any] = {}  # how the policy was made; for people
    identification: dict[str, Any] = {}  # likewise for the reference models

    @field_serializer("policy")
    def _briefly(self, policy: Description) -> dict[str, Any]:
        return policy.written()


def check_format(found: object, supported: int, source: Path | str) -> None:
    if isinstance(found, int) and found > supported:
        raise ForlacError(
            f"{source}: format: version {found} is newer than this forlac reads ({supported}); "
            "upgrade forlac"
        )


@dataclasses.dataclass(frozen=True)
class Model:
    """A model folder's content, in memory, so that it can travel to a worker."""

    manifest: Manifest
    policy: bytes
    reference_models: bytes | None = None
    folder: Path = Path()  # for messages
    external_data: Mapping[str, bytes] = dataclasses.field(default_factory=dict)  # of the graph

    @classmethod
    def new(
        cls,
        profile: Profile,
        policy: bytes,
        training: dict[str, Any],
        external_data: Mapping[str, bytes] | None = None,
    ) -> Model:
        """A model of the policy that the profile describes; see `Profile.with_policy`."""
        external_data = dict(external_data or {})
        if lacking := set(external_names(policy)) - set(external_data):
            raise ForlacError(
                f"the graph keeps its weights in {', '.join(sorted(lacking))}; "
                "pass that as `external_data`, or export to one file"
            )
        manifest = Manifest(
            format=2,
            robot=profile.name,
            policy=profile.described(),
            trained_for=TrainedFor.of(profile),
            checksums={POLICY: checksum(policy)},
            training=training,
        )
        return cls(manifest, policy, external_data=external_data)

    @property
    def description(self) -> Description:
        return self.manifest.policy

    def identified(self, profile: Profile, reference_models: bytes, how: dict[str, Any]) -> Model:
        """With reference models that were fitted on this profile, under this policy."""
        old = self.manifest.trained_for
        robot = TrainedFor.of(profile)
        trained_for = old if _differences(old, robot, False) == [] else robot
        changes = {"trained_for": trained_for, "checksums": {POLICY: checksum(self.policy)}}
        manifest = self.manifest.model_copy(update=changes | {"identification": how})
        return dataclasses.replace(self, manifest=manifest, reference_models=reference_models)

    def save(self, folder: Path | str) -> None:
        """Replace the folder's model as a whole. Reference models of another policy are dropped."""
        folder, parts = user_path(folder), {POLICY: self.policy, **self.external_data}
        check_writable(folder)
        content = self.manifest.model_dump(mode="json", exclude_none=True)
        if self.reference_models and self.manifest.checksums.get(POLICY) == checksum(self.policy):
            parts[REFERENCE_MODELS] = self.reference_models
        else:
            content["identification"] = {}
        write_parts(folder, parts, content, obsolete=[REFERENCE_MODELS])


def external_names(graph: bytes) -> list[str]:
    """The files that hold an ONNX graph's external data, relative to the graph."""
    found = (graph[m.end() : m.end() + m[1][0]] for m in _EXTERNAL.finditer(graph))
    names = sorted({name.decode(errors="replace") for name in found})
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise ForlacError(f"the graph's external data should lie beside it (got {name})")
    return names


def check_writable(folder: Path) -> None:
    """Refuse the shipped models' folders, by whatever path they are reached."""
    target, models = user_path(folder).resolve(), shipped("models").resolve()
    own = [models / profile.stem for profile in shipped("config", "robots").glob("*.yaml")]
    if target == models or any(map(target.is_relative_to, own)):
        raise ForlacError(f"{folder} belongs to the shipped models; give --out a folder of yours")
    if target.is_file():
        raise ForlacError(f"{folder} is a file; a model needs a folder")


def find_model(profile: Profile, name: str | Path | None = None) -> Path:
    """The folder that `name` means, or the profile's own. It may not exist."""
    given = user_path(name or profile.model or profile.name)
    bundled = shipped("models", given.name)
    is_name = len(given.parts) == 1 and not (given / MANIFEST).is_file()
    return bundled if is_name and bundled.is_dir() else given


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise ForlacError(
            f"{folder}: no model folder, for it has no {MANIFEST}. Name one as the model, "
            "or make one with `forlac train` or `forlac import`"
        )
    content = read_yaml(path)
    check_format(content.get("format"), FORMAT, path)
    if content.get("format") == 1:
        old = validate(TrainedFor, content.get("trained_for", {}), f"{path}: trained_for")
        policy = expand(old.joints, old.effort, old.rates.policy, old.observation, old.control)
        content |= {"format": 2, "policy": policy}
    elif not content.get("checksums"):
        raise ForlacError(f"{path}: has no checksums; is its end cut off?")
    return validate(Manifest, content, path)


def load_model(
    profile: Profile, name: str | Path | None = None, reference_models: bool = True
) -> Model:
    """Load a folder, or a shipped model by name, and check that it fits the profile."""
    folder = find_model(profile, name)
    if not (name or profile.model or folder.exists()):
        raise ForlacError(
            f"profile {profile.name} comes with no policy. Name a model, with --model or model:=, "
            "or make one with `forlac import` or `forlac train`"
        )
    manifest = read_manifest(folder)
    sums, identified = manifest.checksums, (folder / REFERENCE_MODELS).exists()
    policy = read_part(folder, POLICY, sums)
    external = {name: read_part(folder, name, sums) for name in external_names(policy)}
    fitted = None
    if reference_models and (identified or REFERENCE_MODELS in sums):
        fitted = read_part(folder, REFERENCE_MODELS, sums)

    theirs, ours = manifest.trained_for, TrainedFor.of(profile)
    # A short form that differs would be ignored, and it may have been written to spare the robot.
    both_short = bool(theirs.control and ours.control)
    if (both_short or fitted) and (differences := _differences(theirs, ours, both_short)):
        raise ForlacError(
            f"{folder} was not {'trained' if both_short else 'identified'} for profile "
            f"{profile.name}. {'; '.join(differences)}"
        )
    try:
        profile.with_policy(manifest.policy)
    except ForlacError as error:
        raise ForlacError(f"{folder}: {error}") from None
    manifest = manifest.model_copy(update={"checksums": sums or {POLICY: checksum(policy)}})
    return Model(manifest, policy, fitted, folder, external)


def _differences(theirs: TrainedFor, ours: TrainedFor, short_form: bool) -> list[str]:
    skipped: Any = (
        None if short_form else {"observation": True, "control": True, "rates": {"policy"}}
    )
    model, profile = (x.model_dump(mode="json", exclude=skipped) for x in (theirs, ours))
    return [
        f"{key}: the model has {model[key]}, the profile {profile[key]}"
        for key in model
        if model[key] != profile[key]
    ]


def load_robot(robot: str | Path, name: str | Path | None = None) -> tuple[Profile, Model]:
    """A profile with the model's description folded in, and the model."""
    profile = load_profile(robot)
    model = load_model(profile, name)
    return profile.with_policy(model.description), model


def fold_model(profile: Profile, name: str | Path | None = None) -> Profile:
    """The profile with the description of that model, or of its own if it has one."""
    folder = find_model(profile, name)
    if not name and (profile.has_short_form or not (folder / MANIFEST).is_file()):
        return profile
    return profile.with_policy(read_manifest(folder).policy)
