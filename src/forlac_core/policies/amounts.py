"""Amounts in a description: one number for every entry, or a list with one for each."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, PlainSerializer, model_validator

from forlac_core.arrays import Array
from forlac_core.files import Number, Schema


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _shortest(values: tuple[float, ...]) -> float | list[float]:
    return values[0] if len(set(values)) == 1 else list(values)


Amounts = Annotated[tuple[Number, ...], BeforeValidator(_listed), PlainSerializer(_shortest)]


def spread(amounts: tuple[float, ...] | None, size: int, default: Any = np.nan) -> Array:
    """One number for each of `size` entries."""
    return np.full(size, default if amounts is None else amounts, dtype=float)


class Clip(Schema):
    """Written as `5` for ±5, as `[low, high]`, or as `{low: …, high: …}` with amounts."""

    low: Amounts
    high: Amounts

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, int | float) and not isinstance(given, bool):
            return {"low": -given, "high": given}
        if isinstance(given, list | tuple) and len(given) == 2 and np.isscalar(given[0]):
            return {"low": given[0], "high": given[1]}
        if not isinstance(given, dict | Clip):
            raise ValueError("should be a number, [low, high] or {low: …, high: …}")
        return given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        size = max(len(self.low), len(self.high))
        check_sizes(size, "entries", low=self.low, high=self.high)
        if np.any(spread(self.low, size) > spread(self.high, size)):
            raise ValueError("low should not be above high")
        return self


def bounds(clip: Clip | None, size: int) -> Array:
    """Rows low and high, shape (2, size); infinite without a clip."""
    low, high = (clip.low, clip.high) if clip else ((-np.inf,), (np.inf,))
    return np.array([spread(low, size), spread(high, size)])


def check_sizes(size: int, of: str, **given: tuple[float, ...] | Clip | None) -> None:
    for name, amounts in given.items():
        for values in (amounts.low, amounts.high) if isinstance(amounts, Clip) else [amounts]:
            if values is not None and len(values) not in (1, size):
                raise ValueError(f"{name}: has {len(values)} numbers for {size} {of}")
