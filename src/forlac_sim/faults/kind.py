"""What every kind of fault declares, and the two ways in which it can act."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np

from forlac_core.arrays import Array

if TYPE_CHECKING:  # reading an events file must not load MuJoCo
    from forlac_sim.plant import Plant

# On the way in, a command becomes the `current` (in N·m) and that the `torque` at the joint.
# The others are readings on their way out.
Signal = Literal["current", "torque", "position", "velocity", "effort", "odom", "imu"]


class Amount(NamedTuple):
    """How much of a fault there is."""

    key: str  # in an events file
    unit: str
    nominal: float  # on the healthy robot
    range: tuple[float, float]  # of the parameter; an events file may go further from zero

    @property
    def signed(self) -> bool:
        return self.range[0] < 0

    def describe(self, amount: float) -> str:
        if self is SWITCH:
            return "" if amount else " ended"
        return f" ×{amount:g}" if self.key == "scale" else f" {amount:g} {self.unit}"


SWITCH = Amount("active", "", 0, (0, 1))


def scale(most: float, least: float = 0.0) -> Amount:
    return Amount("scale", "of nominal", 1.0, (least, most))


class Fault:
    """One kind of fault on one plant. It changes the model in `apply`, or signals in `alter`."""

    kind: ClassVar[str]
    text: ClassVar[str]  # for the parameter and the manual
    amount: ClassVar[Amount]
    per_joint: ClassVar[bool] = True
    signals: ClassVar[tuple[Signal, ...]] = ()  # those that pass through `alter`

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        # Shape (joints,). A fault of the whole body has the same level in every place.
        self.level: Array = np.full(len(plant.dofs), float(self.amount.nominal))

    @property
    def active(self) -> bool:
        return bool((self.level != self.amount.nominal).any())

    def why_no_effect(self, joints: list[int]) -> str | None:
        """If this kind can do nothing to these joints of this body, the reason."""
        return None

    def apply(self) -> None:
        """`level` has changed."""

    def alter(self, signal: Signal, values: Array) -> Array:
        """What becomes of a signal while the fault is active. `values` must stay as they are."""
        return values

    def before_step(self) -> None:
        """Runs at every tick while the fault is active."""

    def after_reset(self) -> None:
        """The robot was put back on its feet while the fault is active."""
