"""What a reader is given, and what it hands back: a description that may have gaps."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field

from forlac_core.errors import ForlacError
from forlac_core.files import Schema, not_boolean, validate
from forlac_core.profile import Profile
from forlac_lab.importing.graph import Graph

UNBOUNDED = 1e9  # stands for a clip at infinity, since a description holds finite numbers
Index = Annotated[int, BeforeValidator(not_boolean), Field(ge=0)]


def _finite(bound: Any) -> Any:
    return math.copysign(UNBOUNDED, bound) if bound in (math.inf, -math.inf) else bound


Bound = Annotated[float, BeforeValidator(_finite), Field(allow_inf_nan=False)]


class Missing(NamedTuple):
    """A value that only the user can give, as `KEY:=form`."""

    form: str
    what: str


class Questions(ForlacError):
    def __init__(self, path: Path, gaps: Mapping[str, Missing]) -> None:
        pairs = [f"{key}:={gap.form}" for key, gap in gaps.items()]
        width = max(map(len, pairs))
        lines = [f"  {p:{width}}  {gap.what}" for p, gap in zip(pairs, gaps.values(), strict=True)]
        head = f"{path} leaves out what forlac will not guess. Add to the command:"
        super().__init__("\n".join([head, *lines]))


class Foreign(Schema):
    """A part of another trainer's file. It may have keys that are no concern of ours."""

    model_config = ConfigDict(extra="allow", protected_namespaces=())


@dataclasses.dataclass
class Source:
    """The config that the user named, and what is known about it so far."""

    path: Path
    content: dict[str, Any]  # the YAML, or the ONNX file's metadata
    robot: Profile
    graph: Graph | None = None  # the weights, once they are found, if they are ONNX
    motors: Sequence[str] = ()  # the user's answer to `motors`
    notes: list[str] = dataclasses.field(default_factory=list)  # what was not in the file

    def error(self, problem: str) -> ForlacError:
        return ForlacError(f"{self.path}: {problem}")

    def parsed[F: Foreign](
        self, schema: type[F], content: Any, place: str = "", idle: str = ""
    ) -> F:
        """Keys that the schema lacks are reported, but for the `idle` ones, known to be so."""
        source = f"{self.path}: {place}" if place else self.path
        settings = validate(schema, content, source)
        if unread := [str(key) for key in settings.model_extra or () if key not in idle.split()]:
            where = f" of {place}" if place else ""
            self.notes.append(f"keys{where} that forlac does not read: {', '.join(unread)}")
        return settings

    def check_lengths(self, settings: Foreign, size: int, of: str, *keys: str) -> None:
        for key in keys:
            values = getattr(settings, key)
            if isinstance(values, tuple) and len(values) != size:
                raise self.error(f"{key}: has {len(values)} values for {size} {of}")

    def picked(self, key: str, indices: Sequence[int], values: Sequence[Any]) -> list[Any]:
        """The values at the indices that the file lists under this key."""
        for index in indices:
            if index >= len(values):
                raise self.error(f"{key}: has {index}, and should be below {len(values)}")
            if indices.count(index) > 1:
                raise self.error(f"{key}: has {index} twice")
        return [values[index] for index in indices]

    def check_terms(self, names: Iterable[str], known: Iterable[str]) -> None:
        known = list(known)
        if lacking := [str(name) for name in names if name not in known]:
            raise self.error(
                f"the policy observes {', '.join(lacking)}, which forlac cannot give it; of this "
                f"format's terms it has {', '.join(known)}. If it is one of forlac's terms under "
                "another name, write a description (see docs/import.md)"
            )


# The pose, kp and kd that a trainer gives each joint while the policy does not drive it.
Resting = dict[str, tuple[float, float, float]]


@dataclasses.dataclass
class Draft:
    description: dict[str, Any]  # as docs/descriptions.md has it, with `Missing` in the gaps
    resting: Resting = dataclasses.field(default_factory=dict)
    terms: Sequence[dict[str, Any]] = ()  # to choose from, where the observation is `Missing`


def gains(kp: Sequence[float], kd: Sequence[float]) -> dict[str, Any]:
    """Exporters read the simulator's gains, which are zero where the trainer's code does the PD."""
    if all(kp) and (any(kd) or set(kp) != {1.0}):  # MuJoCo's plain motor reads as kp 1, kd 0
        return {"kp": list(kp), "kd": list(kd)}
    cause = "the file's are not real, as with an actuator that is not the simulator's own"
    return {
        "kp": Missing("KP[,KP…]", f"stiffness in N·m/rad; {cause}"),
        "kd": Missing("KD[,KD…]", "damping in N·m·s/rad; one number, or one for each joint"),
    }


def clips(rows: Sequence[tuple[float, float]] | None) -> dict[str, list[float]] | None:
    """From a [low, high] for each joint."""
    return {"low": [low for low, _ in rows], "high": [high for _, high in rows]} if rows else None


LIMIT = Missing("NM[,NM…]", "the torque limits in training, or `robot` for the robot's own")
RANGES = {
    "forward": Missing("LOW,HIGH", "the range of this command in training, in m/s"),
    "sideways": Missing("LOW,HIGH", "likewise, in m/s"),
    "turning": Missing("LOW,HIGH", "likewise, in rad/s"),
}
OWN_LIMITS = "torque limits: the robot's own, since this trainer's deployment code applies none"
