"""Bootstrap intervals over seeds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from forlac_core.arrays import Array


def interval(values: Array, statistic: Callable[..., Any]) -> tuple[Any, Any, Any]:
    """The statistic over axis 0, and the ends of its 95% percentile interval."""
    draws = np.random.default_rng(0).integers(len(values), size=(1000, len(values)))
    low, high = np.percentile([statistic(values[draw], axis=0) for draw in draws], [2.5, 97.5], 0)
    return statistic(values, axis=0), low, high
