"""Errors that the user can put right. They are shown as one message, with no traceback."""

import difflib
from collections.abc import Iterable

_LISTED = 30


class ForlacError(Exception):
    """Bad input or a missing part. The message names the cause."""


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is no valid `what`, and offer the nearest name or list them all."""
    names = list(valid)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"unknown {what} '{name}'; did you mean '{nearest[0]}'?"
    more = f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)
    return f"unknown {what} '{name}'; valid: {', '.join(names[:_LISTED])}{more}"
