"""The PD form of a command, for motors that close the loop themselves. See docs/drivers.md.

    τ = clip(kp·(position − θ) + kd·(velocity − θ̇) + effort, ±bound)

On `motor_commands` it is one JointState, so that no part can arrive without the rest. The row JOINT
holds position, velocity and effort. The row JOINT/gains holds kp, kd and bound in those fields.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from forlac_core.arrays import Array
from forlac_core.parameters import Parameter
from forlac_core.profile import Profile
from forlac_core.signals.joints import Convention
from forlac_core.signals.messages import Message

FIELDS = ("position", "velocity", "effort")
# Where each number of a joint stands in a command's table: (field, row).
TARGETS, GAINS = 0, 1
AT_POSITION, AT_VELOCITY, AT_EFFORT = ((field, TARGETS) for field in range(len(FIELDS)))
AT_KP, AT_KD, AT_BOUND = ((field, GAINS) for field in range(len(FIELDS)))
COMMAND_FORM = Parameter(
    "command_form",
    "effort",
    "pd: the motors close the PD loop, from motor_commands",
    choices=("effort", "pd"),
    live=False,
)


class MotorCommand:
    """Named views, each of shape (joints,), into a table of shape (3 fields, 2 rows, joints)."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self.position = table[AT_POSITION]  # rad
        self.velocity = table[AT_VELOCITY]  # rad/s
        self.effort = table[AT_EFFORT]  # N·m
        self.kp = table[AT_KP]  # N·m/rad
        self.kd = table[AT_KD]  # N·m·s/rad
        self.bound = table[AT_BOUND]  # N·m

    @classmethod
    def damping(cls, profile: Profile) -> MotorCommand:
        """What every stop ends in."""
        command = cls(np.zeros((len(FIELDS), 2, len(profile.joints))))
        command.bound[:] = profile.column("effort")
        command.kd[:] = profile.safety.damping * command.bound
        return command

    @property
    def drives(self) -> bool:
        """Whether it can set a joint in motion, as damping cannot."""
        return any(map(np.count_nonzero, (self.kp, self.effort, self.velocity)))

    def torque(self, position: Array, velocity: Array) -> Array:
        pd = self.kp * (self.position - position) + self.kd * (self.velocity - velocity)
        return np.minimum(np.maximum(pd + self.effort, -self.bound), self.bound)


class MotorConvention:
    """Between the profile's signs and offsets and the driver's. Gains have neither."""

    def __init__(self, profile: Profile) -> None:
        self._targets = Convention(profile, FIELDS)

    def to_driver(self, command: MotorCommand) -> MotorCommand:
        if self._targets.same:
            return command
        return _with_targets(command, self._targets.to_driver(list(command.table[:, TARGETS])))

    def from_driver(self, command: MotorCommand) -> MotorCommand:
        if self._targets.same:
            return command
        return _with_targets(command, self._targets.from_driver(list(command.table[:, TARGETS])))


def _with_targets(command: MotorCommand, targets: Sequence[Array]) -> MotorCommand:
    table = command.table.copy()
    table[:, TARGETS] = targets
    return MotorCommand(table)


def row_names(profile: Profile) -> list[str]:
    return [*profile.driver_names, *(f"{name}/gains" for name in profile.driver_names)]


class MotorReader:
    """Reads `motor_commands` in the driver's terms, with the joints in the profile's order."""

    def __init__(self, profile: Profile) -> None:
        self._rows = row_names(profile)
        self._match = functools.lru_cache(maxsize=16)(self._find)

    def read(self, message: Message) -> MotorCommand | None:
        """None unless every row is there and finite, and no gain is negative."""
        names = tuple(message.name)
        fields = message.position, message.velocity, message.effort
        if (order := self._match(names)) is None or set(map(len, fields)) != {len(names)}:
            return None
        table = np.frombuffer(b"".join(fields)).reshape(len(FIELDS), -1).take(order, 1)
        usable = np.isfinite(table).all() and table[:, GAINS].min() >= 0
        return MotorCommand(table) if usable else None

    def _find(self, names: tuple[str, ...]) -> np.ndarray | None:
        if not set(self._rows) <= set(names):
            return None
        return np.array([names.index(row) for row in self._rows]).reshape(2, -1)
