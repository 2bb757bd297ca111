"""Finding a body's files, with or without ROS."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from forlac_core.bodies.schema import Body
from forlac_core.errors import ForlacError
from forlac_core.extras import install_advice
from forlac_core.files import user_path

_IN_PACKAGE = re.compile(r"(?:(?:package|model)://+([^/]+)|(?:file://)?\$\(find (\S+)\))/+(.+)")


def body_file(body: Body) -> Path:
    name = body.urdf or body.mjcf or ""
    return _in_package(body.package, name, None) if body.package else find_file(name)


def names_a_package(name: str) -> bool:
    return bool(_IN_PACKAGE.fullmatch(name))


def find_file(name: str, named_in: Path | None = None) -> Path:
    """Resolve a path, or a `package://` or `file://` address, that the file `named_in` gives."""
    name = name.strip().replace("\\", "/")
    if address := _IN_PACKAGE.fullmatch(name):
        return _in_package(address[1] or address[2], unquote(address[3]), named_in)
    path = user_path(unquote(name[7:]) if name.startswith("file://") else name)
    return named_in.parent / path if named_in else path


def _in_package(package: str, inside: str, named_in: Path | None) -> Path:
    installed = [folder for folder in _installed(package) if folder.is_dir()]
    around = list(named_in.resolve().parents) if named_in else []
    # A checkout wins over an installed copy. Last, its folder may have been given another name.
    for folder in [*(parent / package for parent in around), *installed, *around]:
        if (folder / inside).is_file():
            return folder / inside
    if installed:
        raise ForlacError(f"{installed[0] / inside}: no such file in package {package}")
    if named_in:
        raise ForlacError(
            f"{named_in}: found no {inside} of package {package} around this file, on "
            "AMENT_PREFIX_PATH or ROS_PACKAGE_PATH, or in this Python. Source its workspace, or "
            "put the package's folder beside this file"
        )
    raise ForlacError(
        f"found package {package} neither in ROS nor in Python, and {install_advice(package)}"
    )


def _installed(package: str) -> Iterator[Path]:
    def listed(variable: str) -> list[Path]:
        return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]

    # Wheels of CMake projects, such as example-robot-data, bring a prefix of their own.
    wheels = [Path(entry, "cmeel.prefix") for entry in sys.path]
    for prefix in [*listed("AMENT_PREFIX_PATH"), Path(sys.prefix), *wheels]:
        yield prefix / "share" / package
    for folder in listed("ROS_PACKAGE_PATH"):
        yield folder if folder.name == package else folder / package
    # The module is found, not imported: some take seconds or want a display.
    module = package.replace("-", "_")
    spec = importlib.util.find_spec(module) if module.isidentifier() else None
    if spec:
        yield from map(Path, spec.submodule_search_locations or [])
