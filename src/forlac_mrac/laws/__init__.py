"""The laws, by name. A new one is a subclass of `base.Law` in a file of its own, and a line here.

Nothing is imported until it is asked for, so that the names can be listed without numba.
"""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from forlac_core.errors import ForlacError, unknown
from forlac_core.files import user_path

if TYPE_CHECKING:
    from forlac_mrac.laws.base import Law

LAWS = {
    "fixed": "forlac_mrac.laws.base:Law",
    "gradient": "forlac_mrac.laws.gradient:GradientLaw",
    "kalman": "forlac_mrac.laws.kalman:KalmanLaw",
}
ENTRY_POINTS = "forlac.laws"  # the group in which other packages name theirs


def law_name(law: object) -> str:
    """In Python, a class may stand in the place of a name."""
    return law.__name__ if isinstance(law, type) else str(law)


def load_laws(chosen: object = "fixed") -> dict[str, type[Law]]:
    """Those that a controller can switch between: the shipped ones, and the one it starts with.

    Loading a law runs its code, so a running node never loads another.
    """
    laws = {name: find_law(name) for name in LAWS}
    return laws | {law_name(chosen): find_law(chosen)}


def find_law(law: object) -> type[Law]:
    """By a shipped or installed name, `FILE.py`, `FILE.py:CLASS` or `MODULE:CLASS`."""
    from forlac_mrac.laws.base import Law

    found = law if isinstance(law, type) else _resolve(LAWS.get(str(law), str(law)), Law)
    if not (isinstance(found, type) and issubclass(found, Law)):
        raise ForlacError(f"law: {law_name(law)} is no subclass of forlac.Law")
    return found


def _resolve(name: str, kind: type) -> object:
    file, _, wanted = (name, "", "") if name.endswith(".py") else name.rpartition(":")
    if file.endswith(".py"):
        return _in_file(user_path(file).resolve(), wanted, kind)
    if file:
        try:
            return pkgutil.resolve_name(name)
        except (ModuleNotFoundError, AttributeError, ValueError) as error:
            raise ForlacError(f"law: {name}: {error}. A file is named as FILE.py:CLASS") from None
    installed = importlib.metadata.entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        cause = unknown("law", name, [*LAWS, *installed.names])
        raise ForlacError(f"{cause} (your own is FILE.py, FILE.py:CLASS or MODULE:CLASS)")
    return installed[name].load()


def _in_file(path: Path, wanted: str, kind: type) -> type:
    module = _import_file(path)
    laws = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, kind)
        if value.__module__ == module.__name__
    }
    if not laws:
        raise ForlacError(f"law: {path} defines no subclass of forlac.Law")
    if not wanted and len(laws) > 1:
        raise ForlacError(f"law: {path} defines {', '.join(laws)}; name one, as FILE.py:CLASS")
    if wanted and wanted not in laws:
        raise ForlacError(f"{path}: {unknown('law', wanted, laws)}")
    return laws[wanted or next(iter(laws))]


@functools.cache
def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise ForlacError(f"law: {path}: no such file")
    # Under a prefix, so that a file named `random.py` takes no other module's place.
    spec = importlib.util.spec_from_file_location(f"forlac_law_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
