"""The controller's states, as `controller/state` publishes them."""

import enum


class State(enum.IntEnum):
    DISARMED = 0
    RAMPING = 1
    ACTIVE = 2
    DAMPING = 3  # a fault
    LIMP = 4  # a fault that leaves no velocity to damp with
    STOPPED = 5  # the emergency stop
    RISING = 6
    STANDING = 7
    LOWERING = 8  # it ends disarmed
    HALTING = 9  # the policy is told to stop walking, before the robot stands or lies down


FOLLOWING = frozenset({State.RAMPING, State.ACTIVE, State.HALTING})  # the references drive
POSTURES = frozenset({State.RISING, State.STANDING, State.LOWERING})  # the supervisor does
FAULTS = frozenset({State.DAMPING, State.LIMP, State.STOPPED})
