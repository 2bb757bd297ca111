"""The model folder: a policy, its reference models, and a manifest. See docs/profiles.md."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any, Literal

from forlac_core.errors import ForlacError
from forlac_core.files import Schema, read_bytes, read_yaml, to_yaml, validate, write_atomic
from forlac_core.observation import Term
from forlac_core.profile import Control, Profile, Rates
from forlac_core.resources import shipped

FORMAT = 1
MANIFEST, POLICY, REFERENCE_MODELS = "manifest.yaml", "policy.onnx", "reference_models.npz"
MAX_FILE_BYTES = 200_000_000


class TrainedFor(Schema):
    """The part of a profile that a policy and its reference models depend on."""

    joints: tuple[str, ...]
    effort: tuple[float, ...]
    rates: Rates
    observation: tuple[Term, ...]
    control: Control

    @classmethod
    def of(cls, profile: Profile) -> TrainedFor:
        return cls(
            joints=tuple(profile.names),
            effort=tuple(joint.effort for joint in profile.joints.values()),
            rates=profile.rates,
            observation=profile.observation,
            control=profile.control,
        )


class Manifest(Schema):
    format: Literal[1]
    robot: str
    trained_for: TrainedFor
    training: dict[str, Any] = {}  # how the policy was made; for people
    identification: dict[str, Any] = {}  # likewise for the reference models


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

    @classmethod
    def new(cls, profile: Profile, policy: bytes, training: dict[str, Any]) -> Model:
        trained_for = TrainedFor.of(profile)
        manifest = Manifest(
            format=1, robot=profile.name, trained_for=trained_for, training=training
        )
        return cls(manifest, policy)

    def identified(self, reference_models: bytes, how: dict[str, Any]) -> Model:
        manifest = self.manifest.model_copy(update={"identification": how})
        return dataclasses.replace(self, manifest=manifest, reference_models=reference_models)

    def save(self, folder: Path) -> None:
        write_atomic(folder / POLICY, self.policy)
        if self.reference_models:
            write_atomic(folder / REFERENCE_MODELS, self.reference_models)
        write_atomic(folder / MANIFEST, to_yaml(self.manifest.model_dump(mode="json")))


def load_model(profile: Profile, name: str | Path | None = None) -> Model:
    """Load a folder, or a shipped model by name, and check that it fits the profile."""
    given = Path(name or profile.model or profile.name).expanduser()
    bundled = shipped("models", given.name)
    is_name = len(given.parts) == 1 and not (given / MANIFEST).is_file()
    folder = bundled if is_name and bundled.is_dir() else given
    if not (folder / MANIFEST).is_file():
        raise ForlacError(
            f"{folder}: no model folder, for it has no {MANIFEST}. "
            "Name one as the model, or make one with `forlac train`"
        )
    content = read_yaml(folder / MANIFEST)
    check_format(content.get("format"), FORMAT, folder / MANIFEST)
    manifest = validate(Manifest, content, folder / MANIFEST)
    theirs, ours = (
        x.model_dump(mode="json") for x in (manifest.trained_for, TrainedFor.of(profile))
    )
    if differences := [
        f"{key}: the model has {theirs[key]}, the profile {ours[key]}"
        for key in ours
        if theirs[key] != ours[key]
    ]:
        raise ForlacError(
            f"{folder} was not trained for profile {profile.name}. " + "; ".join(differences)
        )
    fitted = folder / REFERENCE_MODELS
    reference_models = read_bytes(fitted, MAX_FILE_BYTES) if fitted.exists() else None
    return Model(manifest, read_bytes(folder / POLICY, MAX_FILE_BYTES), reference_models, folder)
