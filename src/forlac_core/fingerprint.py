"""Text that changes whenever a compiled function would compile to something else."""

import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def of_function(function: FunctionType) -> str:
    """Covers its code, the constants that it reads, and the compiled functions that it calls."""
    return hashlib.sha256("\n".join(_function(function, set())).encode()).hexdigest()


def of_type(numba_type: Any) -> str:
    """numba's own name for a named tuple leaves out the order of its fields."""
    fields = getattr(numba_type, "fields", ()) if hasattr(numba_type, "instance_class") else ()
    members = map(of_type, getattr(numba_type, "types", ()))
    owner = getattr(numba_type, "instance_class", type(None)).__module__
    return " ".join([owner, str(numba_type), *fields, *members])


def _function(function: FunctionType, seen: set[FunctionType]) -> Iterator[str]:
    yield f"{function.__module__}.{function.__qualname__}"
    if function in seen:
        return
    seen.add(function)
    enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
    yield from _value((function.__code__, function.__defaults__, enclosed), seen)
    names = sorted(_names(function.__code__))
    modules = [function.__globals__.get(name) for name in names]
    # A name is either a global, or an attribute of a module that is one.
    for scope in [function.__globals__, *(vars(m) for m in modules if isinstance(m, ModuleType))]:
        for name in names:
            if name in scope:
                yield from _value(scope[name], seen)


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _value(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    if isinstance(value, ModuleType):
        return
    if isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames}"
        yield from _value(value.co_consts, seen)
    elif hasattr(value, "py_func"):  # compiled
        yield str(value.targetoptions)
        yield from _function(value.py_func, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, tuple):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _value(item, seen)
    elif isinstance(value, type):  # a named tuple, or an enum
        yield str([getattr(value, a, None) for a in ("_fields", "_field_defaults", "__members__")])
        yield f"{value.__module__}.{value.__qualname__}"
    elif callable(value):  # a library's, whose repr holds an address
        yield getattr(value, "__name__", "")
    else:
        yield repr(value)
