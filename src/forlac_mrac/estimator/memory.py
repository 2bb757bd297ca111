"""What an estimator has learned, as a file to start from. docs/health.md has the format."""

import json
from codecs import BOM_UTF8
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ValidationError

from forlac_core.errors import ForlacError
from forlac_core.files import NonNegative, Number, Schema, explain, read_bytes
from forlac_core.profile import Profile
from forlac_mrac.estimator.estimator import Estimator
from forlac_mrac.estimator.filter import Recollection
from forlac_mrac.estimator.quantities import QUANTITIES

_MOST_BYTES = 2_000_000
Changes = dict[str, dict[str, Number]]  # joint, quantity: a share of the motor, or SI units


class Memory(Schema):
    format: Literal[1]
    reference_model: str
    joints: Changes
    baseline: Changes | None
    body: dict[str, tuple[Number, NonNegative]]  # the entries of g, with standard deviations


def _units(profile: Profile) -> np.ndarray:
    """From w to a change in SI units: shape (joints, quantities)."""
    effort = profile.column("effort")
    return np.column_stack([-effort if q.unit else np.ones(len(effort)) for q in QUANTITIES])


def remember(profile: Profile, estimator: Estimator) -> bytes:
    def written(w: np.ndarray) -> Changes:
        rows = (w * _units(profile) + 0.0).tolist()
        names = [quantity.name for quantity in QUANTITIES]
        return {
            joint: dict(zip(names, row, strict=True))
            for joint, row in zip(profile.names, rows, strict=True)
        }

    g, sigma = estimator.filter.g, np.sqrt(estimator.filter.g_variance)
    content = {
        "format": 1,
        "reference_model": estimator.model.name,
        "joints": written(estimator.filter.w),
        "baseline": None if estimator.baseline is None else written(estimator.baseline),
        "body": {name: [g[k], sigma[k]] for k, name in enumerate(estimator.model.g_names)},
    }
    return json.dumps(content, indent=1).encode()


def recall(profile: Profile, estimator: Estimator, path: Path) -> None:
    """Start from the file, now and after each reset."""
    try:
        memory = Memory.model_validate_json(read_bytes(path, _MOST_BYTES).removeprefix(BOM_UTF8))
    except ValidationError as error:
        raise ForlacError(f"{path}: is no memory of a controller: {explain(error)}") from None
    model = estimator.model
    if memory.reference_model != model.name:
        raise ForlacError(
            f"{path}: was learned with the reference model {memory.reference_model}, "
            f"and this controller has {model.name}"
        )

    def read(changes: Changes) -> np.ndarray:
        if odd := sorted(changes.keys() ^ set(profile.names)):
            raise ForlacError(f"{path}: is of another robot than {profile.name}: joint {odd[0]}")
        rows = [[changes[joint].get(q.name, 0.0) for q in QUANTITIES] for joint in profile.names]
        return np.array(rows) / _units(profile)

    w, baseline = read(memory.joints), read(memory.baseline) if memory.baseline else None
    unknown = 0.0, np.inf
    g, sigma = np.reshape([memory.body.get(name, unknown) for name in model.g_names], (-1, 2)).T
    estimator.baseline = baseline
    estimator.start_from(Recollection(w, g, sigma))
