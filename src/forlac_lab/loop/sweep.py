"""`forlac evaluate` with lists of values: every combination of them, in one table."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from forlac_core.errors import ForlacError
from forlac_mrac.laws import find_law

MAX_COMBINATIONS = 100
# Such as 0,3 or 2,05 or 1,5e-7: one number with a decimal comma, or two numbers.
_AMBIGUOUS = re.compile(r"[-+]?(0?,\d+|\d+,0\d*|\d+,\d+[eE][-+]?\d+)")
_PATHS = ("memory",)  # a comma in one of these is part of a file's name
# A shipped law's parameters are the controller's. These do nothing under another law.
_ONLY_UNDER = {"gradient": "gradient.", "kalman": "kalman.clamp."}


class Sweep(NamedTuple):
    varied: list[str]  # the names that have several values
    combinations: list[dict[str, str]]  # each holds the other settings too


def expand(settings: Mapping[str, str]) -> Sweep:
    """A value may be a list, `A,B` or `[A, B]`. A law's own parameters vary only under that law."""
    lists = {name: _values(name, text) for name, text in settings.items()}
    varied = [name for name, values in lists.items() if len(values) > 1]
    if math.prod(map(len, lists.values())) > MAX_COMBINATIONS:
        raise ForlacError(f"the lists should make at most {MAX_COMBINATIONS} combinations")
    for name, law in itertools.product(varied, _ONLY_UNDER):
        if _belongs_to(name, law) and law not in lists.setdefault("law", [law]):
            raise ForlacError(f"{name}: acts only under the law {law}; add that to --law")
    laws = lists.get("law", [])
    owners = {name: [law for law in laws if _belongs_to(name, law)] for name in lists}
    combinations: list[dict[str, str]] = []
    for values in itertools.product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        acting = {k: v for k, v in chosen.items() if not owners[k] or chosen["law"] in owners[k]}
        if acting not in combinations:
            combinations.append(acting)
    return Sweep(varied, combinations)


def _values(name: str, text: str) -> list[str]:
    text = text.strip()
    if name in _PATHS or not ("," in text or text.startswith("[")):
        return [text]
    if _AMBIGUOUS.fullmatch(text):
        raise ForlacError(
            f"{name}: write decimals with a point, as {text.replace(',', '.')}, "
            f"or a list in brackets, as [{text}]"
        )
    values = [value.strip() for value in text.removeprefix("[").removesuffix("]").split(",")]
    if "" in values:
        raise ForlacError(f"{name}: the list has an empty value (got {text})")
    return list(dict.fromkeys(values))


def _belongs_to(name: str, law: str) -> bool:
    """`name` may be that of one joint's override."""
    if law in _ONLY_UNDER:
        return bool(re.match(rf"(joints\..+\.)?{re.escape(_ONLY_UNDER[law])}", name))
    own = [parameter.name for parameter in find_law(law).parameters]
    return any(re.fullmatch(rf"(joints\..+\.)?{re.escape(each)}", name) for each in own)


def labelled(sweep: Sweep, results: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each result with `settings`: its law, and the varied values that act under it."""
    return [
        {"settings": {"law": result["law"]} | {k: given[k] for k in sweep.varied if k in given}}
        | result
        for given, result in zip(sweep.combinations, results, strict=True)
    ]


def late_means(result: Mapping[str, Any], key: str) -> np.ndarray:
    """For each seed, the mean of a figure over the later half of the run's whole seconds."""
    values = np.array(result[key])
    return values[:, values.shape[1] // 2 :].mean(1)


def table(results: Sequence[Mapping[str, Any]]) -> str:
    """Of `labelled` results, with one row for each."""
    names = list(dict.fromkeys(name for result in results for name in result["settings"]))
    figures = [_figures(result) for result in results]
    rows = [[*names, *figures[0]]] + [
        [*(result["settings"].get(name, "-") for name in names), *cells.values()]
        for result, cells in zip(results, figures, strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    seconds, seeds = len(results[0]["speed"][0]), len(results[0]["seeds"])
    spread = f" ± the standard deviation of {seeds} seeds" * (seeds > 1)
    title = f"{results[0]['robot']}: means from {seconds // 2} to {seconds} s{spread}"
    return "\n".join([title, *lines])


def _figures(result: Mapping[str, Any]) -> dict[str, str]:
    forward, sideways, turning = late_means(result, "velocity").T
    means = {"speed [m/s]": forward}
    if result["command"]:
        means |= {"sideways [m/s]": sideways, "turning [rad/s]": turning}
    means |= {"height [m]": late_means(result, "height"), "tilt [rad]": late_means(result, "tilt")}
    cells = {"falls": f"{result['falls']} of {len(forward)}"}
    for title, values in means.items():
        spread = f" ± {values.std(ddof=1):.3f}" if len(values) > 1 else ""
        cells[title] = f"{values.mean():z.3f}{spread}"
    verdicts = [joint["verdict"] for run in result["estimates"] for joint in run["joints"].values()]
    return cells | {"faulty joints": f"{verdicts.count('faulty') / len(forward):.3g}"}
