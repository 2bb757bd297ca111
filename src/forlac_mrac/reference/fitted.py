"""What `forlac identify` fits to the healthy robot, as a model folder stores it.

`gradient` uses a linear model of each joint. The `learned` reference model uses the inverse model
h: which command the healthy robot would have needed for a window's motion, and how sure that is.
"""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import NDArray

from forlac_core.arrays import Array, pack, unpack
from forlac_core.errors import ForlacError
from forlac_core.model import REFERENCE_MODELS, Model

Weights = NDArray[np.float32]
TAIL = 4.0  # degrees of freedom of h's Student-t error
LEAST_SPREAD = 0.002  # of h's error, as a share of the effort limit


@dataclasses.dataclass(frozen=True)
class FittedModels:
    """With x = [θ, θ̇, θ̈] of all n joints: [h, log σ] = x·skip + network(x).

    The last row of each layer is its bias.
    """

    linear: Array  # (n, 2, 3): [B A] of each joint, for one tick of the profile
    typical: Array  # (n, 4): root mean squares of a, θ, θ̇ and tanh 2θ̇ while running
    first: Weights  # (3n + 1, width)
    second: Weights  # (width + 1, width)
    third: Weights  # (width + 1, 2n)
    skip: Weights  # (3n + 1, 2n)

    def to_bytes(self) -> bytes:
        return pack(vars(self))

    @classmethod
    def of(cls, model: Model) -> FittedModels | None:
        if model.reference_models is None:
            return None
        source, n = model.folder / REFERENCE_MODELS, len(model.manifest.trained_for.joints)
        arrays = unpack(model.reference_models, source)
        width = np.shape(arrays.get("first", [0]))[-1]
        shapes = {
            "linear": (n, 2, 3),
            "typical": (n, 4),
            "first": (3 * n + 1, width),
            "second": (width + 1, width),
            "third": (width + 1, 2 * n),
            "skip": (3 * n + 1, 2 * n),
        }
        for name, shape in shapes.items():
            if np.shape(arrays.get(name, ())) != shape or not np.isfinite(arrays[name]).all():
                raise ForlacError(f"{source}: {name}: should be finite, of shape {shape}")
        return cls(**{name: np.ascontiguousarray(arrays[name]) for name in shapes})
