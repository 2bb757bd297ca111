"""numba's `njit`, with a cache that never goes stale. Import it from here, not from numba."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from forlac_core import fingerprint
from forlac_core.files import can_write

__all__ = ["njit"]


def _private_cache() -> str:
    """The cache holds code, so a folder that somebody else made or can write to will not do."""
    folder = Path(tempfile.gettempdir(), f"forlac-numba-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    ours = status.st_uid == os.getuid() and not status.st_mode & 0o077
    return str(folder) if ours else tempfile.mkdtemp(prefix="forlac-numba-")


# numba caches beside the code or in the home folder, and refuses to run if it can do neither.
_user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
if not (can_write(Path(__file__).parent / "__pycache__") or can_write(Path(_user_cache, "numba"))):
    os.environ.setdefault("NUMBA_CACHE_DIR", _private_cache())

# numba's import fails beside coverage 7.4, which colcon brings on Ubuntu 24.04. It needs none.
_hidden = "coverage" not in sys.modules
if _hidden:
    sys.modules["coverage"] = None  # type: ignore[assignment]
try:
    import numba
    from numba.core.caching import FunctionCache
finally:
    if _hidden:
        del sys.modules["coverage"]


class _Cache(FunctionCache):
    """numba's own cache follows the function's file, and misses what it uses from other files."""

    def _index_key(self, signature: Any, codegen: Any) -> object:
        arguments = tuple(map(fingerprint.of_type, getattr(signature, "args", signature)))
        return arguments, codegen.magic_tuple(), fingerprint.of_function(self._py_func)


def njit(function: Any = None, *, cache: bool = False, **options: Any) -> Any:
    """Use as `@njit(cache=True)` or as `njit(function)`. The options are numba's."""

    def decorate(plain: Any) -> Any:
        compiled = numba.njit(plain, **options)
        if cache:
            compiled._cache = _Cache(plain)
        return compiled

    return decorate(function) if function else decorate
