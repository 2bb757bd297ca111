"""The user's `KEY:=VALUE` pairs. They fill a draft's gaps, and replace what a file says.

A key is a path in the description, such as `action.kp`, or a term's name and one of its options,
such as `joint_velocity.scale`.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from forlac_core.errors import ForlacError, unknown
from forlac_core.files import Schema
from forlac_core.policies.description import Action, Commands, Description, History
from forlac_core.policies.terms import QUANTITIES
from forlac_lab.importing.draft import Missing

_PARTS: dict[str, type[Schema]] = {"action": Action, "command": Commands, "history": History}
_LISTS = ("joints", "observation", "motors", "offsets", "waves", "pick")  # even of one entry


def value_of(key: str, text: str) -> Any:
    words = [word.strip(" '\"") for word in text.strip().strip("[]").split(",")]
    if not all(words):
        raise ForlacError(f"{key}: should be a value, or values with commas between (got {text!r})")
    values = [_number(word) for word in words]
    if key.endswith(".limit") and values == ["robot"]:
        return None
    return values if len(values) > 1 or key.split(".")[-1] in _LISTS else values[0]


def _number(word: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(word)
        except ValueError:
            pass
    return word


def answered(
    description: Mapping[str, Any],
    pairs: Mapping[str, str],
    terms: Sequence[dict[str, Any]] = (),
) -> dict[str, Any]:
    """A copy with the answers in it. `observation:=` orders the description's terms, or `terms`."""
    content = copy.deepcopy(dict(description))
    if isinstance(content.get("observation"), list):
        terms = [{"term": t} if isinstance(t, str) else t for t in content["observation"]]
        content["observation"] = terms
    if "observation" in pairs:
        named = {term.get("term"): term for term in terms if isinstance(term, dict)}
        names = value_of("observation", pairs["observation"])
        content["observation"] = [dict(named.get(name, {"term": name})) for name in names]
    for key, text in pairs.items():
        if key != "observation":
            for holder in _holders(content, key):
                holder[key.split(".")[-1]] = value_of(key, text)
    return content


def _holders(content: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """The mappings that the last part of the key belongs to."""
    first, *rest = key.split(".")
    # `command` is both a part of the description and a term.
    if first in QUANTITIES and len(rest) == 1 and _is_option(first, rest[0]):
        if isinstance(content.get("observation"), Missing):
            return []
        if found := [term for term in terms_of(content) if term.get("term") == first]:
            return found
        raise ForlacError(f"{key}: the policy observes no {first}")
    if first not in Description.model_fields:
        known = [*Description.model_fields, "motors", *QUANTITIES]
        meant = [f"{part}.{first}" for part, kind in _PARTS.items() if first in kind.model_fields]
        hint = f"did you mean '{meant[0]}'?" if meant else unknown("key", first, known)
        raise ForlacError(f"{key}: {hint}")
    holder = content
    for part in key.split(".")[:-1]:
        if not isinstance(holder.get(part), dict):
            holder[part] = {}
        holder = holder[part]
    return [holder]


def _is_option(term: str, option: str) -> bool:
    return term != "command" or option in QUANTITIES[term].options.model_fields


def terms_of(content: Mapping[str, Any]) -> list[dict[str, Any]]:
    terms = content.get("observation")
    return [term for term in terms if isinstance(term, dict)] if isinstance(terms, list) else []


def gaps(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Missing]]:
    """What is still missing, by the key that gives it."""
    for key, value in content.items():
        if isinstance(value, Missing):
            yield f"{prefix}{key}", value
        elif isinstance(value, dict):
            yield from gaps(value, f"{prefix}{key}.")
    for term in terms_of(content):
        yield from gaps(term, f"{term.get('term')}.")
