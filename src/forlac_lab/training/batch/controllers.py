"""The controllers of a batch, with a stand-in for the estimator.

A policy that observes the estimate is deployed under the `kalman` law, so it trains under that
law too. The estimate is the truth, late and noisy. Other policies train under K0.
"""

import math

import numpy as np

from forlac_core.arrays import Array, Arrays
from forlac_core.parameters import Settings
from forlac_core.profile import Profile
from forlac_lab.training.batch.plants import Plants
from forlac_lab.training.gait import motor_strength
from forlac_mrac.estimator.quantities import COMPENSATED, MOTOR
from forlac_mrac.estimator.trust import DEAD_MOTOR
from forlac_mrac.gains import COMMAND, OUTER, apply_gains, nominal_gains
from forlac_mrac.laws.kalman import cancel
from forlac_mrac.parameters import CONTROLLER

_SETTLING = 0.08  # s: the time constant with which an estimate moves, once its delay is over
_FIELDS = {"damping": "dof_damping", "dry_friction": "dof_frictionloss"}


class Controllers:
    """To the law's code, the joints of all robots are those of one large robot."""

    def __init__(self, profile: Profile, plants: Plants) -> None:
        self._profile, self._plants = profile, plants
        self._shape = count, joints = plants.levels["motor"].shape
        self._aware = bool(profile.described().uses("estimate"))
        self._limit = profile.column("effort")
        self._gains = np.tile(nominal_gains(profile), (1, count, 1))
        self._commands = np.zeros(count * joints, COMMAND)
        self._commands["share"], self._commands["ceiling"] = np.tile(profile.k0.share, count), 1.0
        names = (f"kalman.clamp.{name}" for name in COMPENSATED)
        self._clamp = np.tile(Settings(CONTROLLER, profile.names).of_joints(*names), (count, 1))

        # The w of `forlac_mrac.estimator.quantities`: as estimated now, and where that is heading.
        self._w, self._aim = np.zeros((2, count, joints, len(COMPENSATED)))
        self._wait = np.zeros(count)  # s until the estimate moves
        self._delay, self._noise = np.zeros((2, count))

    def arrays(self) -> Arrays:
        names = ("gains", "w", "aim", "wait", "delay", "noise")
        return {f"controllers.{name}": getattr(self, f"_{name}") for name in names}

    @property
    def strength(self) -> Array:
        """What the policy is told of each motor, shape (count, joints)."""
        return 1 + self._w[..., MOTOR]

    def restart(self, robot: int, rng: np.random.Generator) -> None:
        limits = self._profile.task.disturbances.estimate
        self._w[robot] = self._aim[robot] = 0.0
        absent = rng.random() < limits.absent
        self._delay[robot] = math.inf if absent else rng.uniform(0, limits.delay)
        self._noise[robot] = rng.uniform(0, limits.noise)

    def notice(self, robot: int, rng: np.random.Generator) -> None:
        """The robot's faults have changed."""
        if not self._aware:
            return
        plants, bench = self._plants, self._plants.bench
        aim, joints = self._aim[robot], self._shape[1]
        for column, name in enumerate(COMPENSATED):
            if column != MOTOR:
                field, rows = _FIELDS.get(name, "jnt_stiffness"), bench.dofs
                rows = rows if name in _FIELDS else bench.joint_ids
                loss = getattr(bench.nominal, field)[rows] - plants.field(field)[robot, rows]
                aim[:, column] = loss / self._limit * rng.normal(1, self._noise[robot], joints)
        # A locked joint shows nothing of its motor, so it may read anything.
        anything = rng.choice([0.0, 1.0, rng.random()])
        strength = motor_strength(plants.levels)[robot]
        strength = np.where(plants.levels["locked"][robot], anything, strength)
        aim[:, MOTOR] = np.maximum(rng.normal(strength, self._noise[robot]), 0.0) - 1
        self._wait[robot] = self._delay[robot]

    def estimate(self) -> None:
        """Call once a policy step."""
        if not self._aware:
            return
        period = self._profile.policy_period
        self._wait -= period
        share = (self._wait < 0) * (1 - math.exp(-period / _SETTLING))
        self._w += share[:, None, None] * (self._aim - self._w)
        acted_on = self._w * (self.strength >= DEAD_MOTOR)[..., None]
        cancel(acted_on.reshape(self._clamp.shape), self._clamp, self._gains[OUTER])

    def tick(self, reference: Array, position: Array, velocity: Array) -> Array:
        """The commands, as shares of the limits. All have shape (count, joints)."""
        speeds = velocity.ravel()
        apply_gains(
            self._gains, reference.ravel(), position.ravel(), speeds, speeds, self._commands
        )
        return self._commands["sent"].reshape(self._shape).copy()
