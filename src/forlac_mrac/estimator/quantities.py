"""What can change in a joint. With the command a that acted, and all in shares of its limit:

    (what the healthy joint would have needed) − a = wᵀx,     x = [a, θ, θ̇, tanh 2θ̇, θ̈, 1]

So each entry of w helps the command, and is zero on a healthy joint.
"""

from typing import NamedTuple


class Quantity(NamedTuple):
    name: str
    unit: str  # of a change, where the profile gives no nominal value


QUANTITIES = (
    Quantity("motor", ""),
    Quantity("stiffness", "N·m/rad"),
    Quantity("damping", "N·m·s/rad"),
    Quantity("dry_friction", "N·m"),
    Quantity("inertia", "kg·m²"),
    Quantity("load", "N·m"),  # a constant torque, as a shifted encoder gives on a spring
)
MOTOR, STIFFNESS, DAMPING, DRY_FRICTION, INERTIA, LOAD = range(len(QUANTITIES))
COUNT = len(QUANTITIES)
# The outer gains make up for these, one each, and each has a health topic.
COMPENSATED = tuple(quantity.name for quantity in QUANTITIES[:INERTIA])
