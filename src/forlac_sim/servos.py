"""Motors that close the PD loop themselves, at every physics step."""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.signals.motors import MotorCommand


def linear(command: MotorCommand, limit: Array) -> Array:
    """Rows (open, kp, kd, bound) of τ = clip(open − kp·θ − kd·θ̇, ±bound), shape (4, joints).

    A mean of these is the mean of the torques, so a command can begin within a step.
    """
    open_part = command.effort + command.kp * command.position + command.kd * command.velocity
    return np.array([open_part, command.kp, command.kd, np.minimum(command.bound, limit)])


def current(held: Array, position: Array, velocity: Array) -> Array:
    """What the motors ask of their windings [N·m], given the rows of `linear`."""
    open_part, kp, kd, bound = held
    return np.minimum(np.maximum(open_part - kp * position - kd * velocity, -bound), bound)
