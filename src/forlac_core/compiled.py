"""numba's `njit`, with a cache that never goes stale. Import it from here, not from numba."""

import fcntl
import functools
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from forlac_core import fingerprint
from forlac_core.files import can_write

__all__ = ["has_announced_compiling", "njit"]

_NOTICEABLE = 1.0  # s of compiling, after which the user is told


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

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = super().load_overload(signature, context)
        if found is None and time.monotonic() > _first_miss() + _NOTICEABLE:
            _announce_compiling()
        return found


_first_miss = functools.cache(time.monotonic)


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("forlac").warning(
        "forlac: compiling for this machine, which takes under a minute. Later starts skip this"
    )


def has_announced_compiling() -> bool:
    """Whether this process has said that it compiles."""
    return _announce_compiling.cache_info().currsize > 0


def _one_at_a_time(compile_: Callable[[Any], Any], lock: Path) -> Callable[[Any], Any]:
    """A process waits for another that is compiling this function, and then loads the result.

    Otherwise both would do the work, and each could overwrite the other's entry in the cache.
    """

    def compile_in_turn(signature: Any) -> Any:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(lock, os.O_RDONLY | os.O_CREAT, 0o644)) as file:  # may be root's
            fcntl.flock(file, fcntl.LOCK_EX)
            return compile_(signature)

    return compile_in_turn


def njit(function: Any = None, *, cache: bool = False, **options: Any) -> Any:
    """Use as `@njit(cache=True)` or as `njit(function)`. The options are numba's."""

    def decorate(plain: Any) -> Any:
        compiled = numba.njit(plain, no_cfunc_wrapper=True, **options)
        if cache:
            compiled._cache = _Cache(plain)
            lock = Path(compiled._cache.cache_path, f"{plain.__module__}.{plain.__name__}.lock")
            compiled.compile = _one_at_a_time(compiled.compile, lock)
        return compiled

    return decorate(function) if function else decorate
