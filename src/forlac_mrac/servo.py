"""The controller's command in PD form, for motors that close the loop themselves.

The motor gets the inner gains of `forlac_mrac.gains`, times the motor gain g. All the rest of the
law goes into the feed-forward effort, which is chosen so that at the sample the motor gives exactly
the torque of the effort form.

Where a bound or the ramp cuts that torque, kp and kd shrink by the same factor. Whole gains would
need a feed-forward effort that cancels them, and a late command would then drive the joint.
"""

import math

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.profile import Profile
from forlac_core.signals.motors import AT_BOUND, AT_EFFORT, AT_KD, AT_KP, AT_POSITION, MotorCommand
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.gains import FRICTION, FRICTION_SLOPE, INNER, OUTER, POSITION, REFERENCE, VELOCITY


@njit(cache=True)
def _cut(value: float, bound: float) -> float:
    """The share of a value that its bound leaves."""
    return 1.0 if abs(value) <= bound else bound / abs(value)


@njit(cache=True)
def _follow(
    gains: Array,
    reference: Array,
    position: Array,
    velocity: Array,
    commands: np.ndarray,
    strength: float,
    limit: Array,
    table: Array,
    shares: Array,
) -> None:
    kp_shares, kd_shares = shares
    for j in range(len(limit)):
        inner, command = gains[INNER, j], commands[j]
        pull = inner[REFERENCE] * reference[j]
        unclipped = pull + inner[POSITION] * position[j] + inner[VELOCITY] * velocity[j]
        unclipped += inner[FRICTION] * math.tanh(FRICTION_SLOPE * velocity[j])
        scale = gains[OUTER, j, REFERENCE] * strength * limit[j]
        scale *= _cut(unclipped, command["share"]) * _cut(command["wanted"], command["ceiling"])
        kp, kd = max(-scale * inner[POSITION], 0.0), max(-scale * inner[VELOCITY], 0.0)
        # A gain near zero must not put the target out of all reach.
        far = abs(pull) >= -inner[POSITION] * (abs(reference[j]) + math.tau)
        target = reference[j] if far else -pull / inner[POSITION]
        effort = command["sent"] * limit[j] - kp * (target - position[j]) + kd * velocity[j]
        table[AT_POSITION][j], table[AT_EFFORT][j] = target, effort
        table[AT_KP][j], table[AT_KD][j] = kp, kd
        kp_shares[j], kd_shares[j] = kp / limit[j], kd / limit[j]
        table[AT_BOUND][j] = command["ceiling"] * limit[j]


class Servo:
    """`command` answers the last sample. `commands` is an array of `gains.COMMAND`."""

    def __init__(self, profile: Profile) -> None:
        self.command, self._damping = MotorCommand.damping(profile), MotorCommand.damping(profile)
        self._limit = profile.column("effort")
        self.gains = np.zeros((2, len(self._limit)))  # the last kp and kd, as shares of the limit

    def follow(
        self,
        gains: Array,
        reference: Array,
        position: Array,
        velocity: Array,
        commands: np.ndarray,
        strength: float,
    ) -> None:
        results = self.command.table, self.gains
        _follow(gains, reference, position, velocity, commands, strength, self._limit, *results)

    def cut(self, effort: Array, most: Array) -> None:
        """Scale the last command, which gave `effort`, down to at most `most`. Both are in N·m."""
        share = np.minimum(most / np.maximum(np.abs(effort), 1e-9), 1.0)
        for row in (self.command.kp, self.command.kd, self.command.effort):
            row *= share
        np.minimum(self.command.bound, most, out=self.command.bound)

    def damp(self, most_torque: Array, encoders: Encoders) -> None:
        """Not every motor takes a bound, so kd shrinks where the last velocity would pass it."""
        command = self.command
        command.table[:] = self._damping.table
        command.bound *= most_torque
        most_kd = command.bound / np.maximum(np.abs(encoders.prompt_velocity), 1e-9)
        np.minimum(command.kd, most_kd, out=command.kd)
        if encoders.contradiction:  # on a velocity with the wrong sign, it would drive the joint
            command.kd[[j for j in range(len(most_kd)) if encoders.dangerous(j)]] = 0.0
