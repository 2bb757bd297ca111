"""Reproductions of published studies. Each `run(out)` writes a picture and its numbers."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from forlac_core.errors import ForlacError
from forlac_core.files import write_atomic
from forlac_lab.figures.pictures import write_picture


def save(out: Path, name: str, figure: Figure, numbers: dict[str, Any]) -> None:
    """Write `<name>.png` and `<name>.json` into the folder `out`, which need not exist."""
    try:
        write_picture(figure, out / f"{name}.png", dpi=80)
        write_atomic(out / f"{name}.json", f"{json.dumps(numbers, indent=2)}\n".encode())
    except OSError as error:
        raise ForlacError(f"{out}: cannot write there ({error.strerror})") from None


def rounded(values: ArrayLike, digits: int = 3) -> Any:
    """A plain float, or nested lists of them, to `digits` significant figures."""
    array = np.asarray(values, dtype=float)
    if array.ndim:
        return [rounded(value, digits) for value in array]
    return float(f"{array:.{digits}g}")


def rms(values: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
