"""Where the shipped configuration and models are."""

from pathlib import Path

from forlac_core.errors import ForlacError, unknown
from forlac_core.files import user_path

_ONE_OF = {"robots": "robot", "events": "events file"}


def shipped(*parts: str) -> Path:
    """A path below the checkout, or below `share/forlac` of the prefix that holds this code."""
    for parent in Path(__file__).resolve().parents:
        for root in (parent, parent / "share" / "forlac"):
            if (root / "config" / "robots" / "cheetah.yaml").is_file():
                return root.joinpath(*parts)
    raise ForlacError("the installation lacks share/forlac; install forlac again")


def find_config(kind: str, name: str | Path, relative_to: Path = Path()) -> Path:
    """Resolve a user's YAML path, or the name of a file shipped under `config/<kind>/`."""
    path = relative_to / user_path(name)
    if path.is_file() or path.suffix or len(Path(name).parts) > 1:
        return path
    known = {file.stem: file for file in sorted(shipped("config", kind).glob("*.yaml"))}
    if str(name) not in known:
        raise ForlacError(unknown(_ONE_OF[kind], str(name), known) + " (or give a file's path)")
    return known[str(name)]
