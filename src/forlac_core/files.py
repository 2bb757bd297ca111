"""Reading YAML into validated schemas, and writing files atomically."""

import io
import os
import reprlib
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.representer import SafeRepresenter

from forlac_core.errors import ForlacError

MAX_BYTES = 250_000
MAX_DEPTH = 20
MAX_VALUES = 200_000  # once aliases are expanded
MAX_LIST = 2_000


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


Number = Annotated[float, BeforeValidator(not_boolean), Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]


class Schema(BaseModel):
    """Immutable settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def user_path(text: str | Path) -> Path:
    """With `~` as the home folder. pathlib's own would raise on `~models`, which names no user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise ForlacError(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise ForlacError(f"{path}: larger than the limit of {limit:,} bytes")
    return content


Tags = Mapping[str, Callable[[list[Any]], Any]]


def _constructor(tags: Tags) -> type[SafeConstructor]:
    class Constructor(SafeConstructor):  # or every other reader would get the tags too
        pass

    for tag, make in tags.items():
        Constructor.add_constructor(
            f"tag:yaml.org,2002:{tag}",
            lambda self, node, make=make: make(self.construct_sequence(node, deep=True)),
        )
    return Constructor


class _ShortLists(Composer):
    """Stops at a list that is too long, and does not first spend seconds on reading all of it."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if index == MAX_LIST:
            problem = f"a list may have at most {MAX_LIST:,} entries"
            raise ComposerError(problem=problem, problem_mark=parent.start_mark)
        return super().compose_node(parent, index)


def read_yaml(path: Path, tags: Tags | None = None) -> dict[str, Any]:
    """The mapping in a YAML 1.2 file, where `1e-7` is a number and a repeated key an error.

    `tags` says what to make of a list tagged `!!NAME`. No other tag but YAML's own is accepted.
    """
    yaml = YAML(typ="safe", pure=True)
    if tags:
        yaml.Constructor = _constructor(tags)
    yaml.Composer, yaml.max_depth = _ShortLists, MAX_DEPTH
    data = read_bytes(path, MAX_BYTES)
    try:
        content = yaml.load(data)
    except MarkedYAMLError as error:
        cause = (error.problem or error.context or "").split(" with value")[0]
        cause += "; the file has non-breaking spaces" * ("\xa0".encode() in data)
        cause += "; indent with spaces, not tabs" * ("'\\t'" in cause)
        raise ForlacError(f"{path}: line {error.problem_mark.line + 1}: {cause}") from None
    except ReaderError as error:
        raise ForlacError(f"{path}: is not UTF-8 text, at byte {error.position}") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise ForlacError(f"{path}: {str(error).splitlines()[0]}") from None
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise ForlacError(f"{path}: should hold keys and values, not a {type(content).__name__}")
    _check_values(path, content)
    return content


def _check_values(path: Path, content: dict[str, Any]) -> None:
    """Bound what aliases expand to, and catch `{scale: 0,5}`, which parses as a key `5`."""
    stack: list[tuple[tuple[Any, ...], Any]] = [((), content)]
    seen = 0
    while stack:
        place, value = stack.pop()
        if not isinstance(value, dict | list):
            continue
        seen += len(value)
        if seen > MAX_VALUES or len(place) > MAX_DEPTH:
            raise ForlacError(f"{path}: over {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        before = None
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(value, dict) and isinstance(key, int | float) and item is None:
                raise ForlacError(f"{path}: {_dotted((*place, before))}: {_COMMA}")
            stack.append(((*place, key), item))
            before = key


_COMMA = "write decimals with a point, not a comma"
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60  # what is wrong may be a whole file


def _dotted(place: tuple[Any, ...]) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in place).lstrip(".")


def explain(error: ValidationError) -> str:
    """The first problem as `field: cause`. A misspelt key also leaves one missing: it wins."""
    problem = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    cause = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    given = problem["input"]
    if problem["type"] == "extra_forbidden":
        cause = "unknown key"
    elif problem["type"] == "float_parsing" and "," in given:
        cause = f"{_COMMA} (got {given!r})"
    elif not isinstance(given, dict | list):
        cause += f" (got {_SHORT.repr(given)})"
    return f"{_dotted(problem['loc'])}: {cause}" if problem["loc"] else cause


def validate[S: Schema](schema: type[S], content: Mapping[str, Any], source: Path | str) -> S:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise ForlacError(f"{source}: {explain(error)}") from None


class _Readable(SafeRepresenter):
    """Keeps the keys' order, and puts only a short mapping on one line."""

    def represent_dict(self, data: dict[Any, Any]) -> Any:
        self.sort_base_mapping_type_on_output = False
        flow = None if len(str(data)) < 80 else False
        return self.represent_mapping("tag:yaml.org,2002:map", data, flow)


_Readable.add_representer(dict, _Readable.represent_dict)


def to_yaml(content: Mapping[str, Any]) -> bytes:
    yaml, stream = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.Representer = _Readable
    yaml.width = MAX_BYTES  # it would fold a line inside a key, and could not read that back
    yaml.dump(content, stream)
    return stream.getvalue()


def can_write(folder: Path) -> bool:
    """Whether files can be made in `folder`. This makes the folder if it can."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def write_atomic(path: Path, content: bytes) -> None:
    """After a crash, `path` holds its old content or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
