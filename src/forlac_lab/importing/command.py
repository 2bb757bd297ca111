"""The import from start to end. Nothing is written until everything has passed."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from forlac_core.errors import ForlacError
from forlac_core.model import MANIFEST, POLICY, REFERENCE_MODELS, Model, check_writable
from forlac_core.profile import Profile
from forlac_lab.importing.check.report import check
from forlac_lab.importing.reading import read_policy


def import_policy(
    config: Path,
    robot: Profile,
    out: Path,
    weights: Path | None = None,
    pairs: Mapping[str, str] | None = None,
    *,
    overwrite: bool = False,
    checked: bool = True,
) -> Model:
    """Print what was read and how the check went, and write the model folder."""
    _check_free(out, overwrite)
    if checked and not robot.body:
        raise ForlacError(
            f"profile {robot.name} has no body to check the policy on; give it one, or --no-check"
        )
    model = read_policy(config, robot, weights, pairs or {})
    _check_free(out, overwrite, *model.external_data)
    print(_summary(model), flush=True)

    imported = model.manifest.training["imported"] | {"check": "skipped"}
    if checked:
        print(f"Check in simulation, on {robot.name} under the law `fixed`:", flush=True)
        report = check(robot, model)
        print(report.text(), flush=True)
        if report.failings:
            verdict = f"the check failed: the robot {', and '.join(report.failings)}."
            last = f"Nothing was written to {out}. To watch it in simulation, add --no-check"
            raise ForlacError("\n".join([verdict, *report.hints, last]))
        imported["check"] = report.written()
    manifest = model.manifest.model_copy(update={"training": {"imported": imported}})
    model = dataclasses.replace(model, manifest=manifest)
    model.save(out)
    return model


def _check_free(out: Path, overwrite: bool, *external_data: str) -> None:
    """`overwrite` replaces a model, and never a file that is no part of one."""
    check_writable(out)
    if not (nearest := next(filter(Path.exists, (out, *out.parents)))).is_dir():
        raise ForlacError(f"{nearest}: is a file; --out names a folder")
    if (out / MANIFEST).exists():
        if not overwrite:
            raise ForlacError(f"{out} has a model already; give a new --out, or --overwrite")
        return
    for name in (POLICY, REFERENCE_MODELS, *external_data):
        if (out / name).exists():
            raise ForlacError(f"{out} is no model folder, and has a {name}; give a new --out")


def _summary(model: Model) -> str:
    imported, description = model.manifest.training["imported"], model.description
    held = f" and holds {len(description.hold.joints)}" if description.hold else ""
    frames = max(len(description.history.ages(term)) for term in description.observation)
    terms = ", ".join(term.term for term in description.observation)
    lines = [
        f"Read {imported['format']}, with {imported['weights']['path']}",
        f"drives {len(description.action.joints)} joints{held}, at {1 / description.period:g} Hz",
        f"observes {terms}" + f", in {frames} frames" * (frames > 1),
        *imported["notes"],
    ]
    return "\n  ".join(lines)
