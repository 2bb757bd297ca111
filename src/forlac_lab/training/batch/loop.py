"""Many robots under their controllers, one policy step at a time, with the task's disturbances."""

import math

import numpy as np

from forlac_core.arrays import Array, Arrays
from forlac_core.errors import ForlacError
from forlac_core.profile import Profile, whole_multiple
from forlac_core.rotations import multiply
from forlac_core.signals.torso import Torso
from forlac_lab.training.batch.controllers import Controllers
from forlac_lab.training.batch.plants import Plants
from forlac_lab.training.failures import check_failures, draw_failure
from forlac_sim.events import draw_levels

# What each episode draws, up to the task's limits of the same names.
_DRAWN = ("position_noise", "velocity_noise", "gyro_noise", "orientation_noise", "delay", "jitter")
_FAILURE = np.dtype([("at", float), ("kind", int), ("joint", int), ("amount", float)])


def _at_training_rate(profile: Profile) -> Profile:
    tick = profile.task.tick or profile.period
    if not whole_multiple(profile.policy_period, tick):
        what = "task.tick" if profile.task.tick else "to train a batch, the controller's period"
        raise ForlacError(f"profile {profile.name}: {what} should divide the policy's period")
    if not (profile.task.tick and profile.body):
        return profile
    rates = profile.rates.model_copy(update={"controller": 1 / tick})
    body = profile.body.model_copy(update={"period": tick})
    return profile.model_copy(update={"rates": rates, "body": body})


class BatchLoop:
    def __init__(
        self, profile: Profile, count: int, rng: np.random.Generator, threads: int = 1
    ) -> None:
        check_failures(profile)
        self._profile = profile = _at_training_rate(profile)
        self._rng, self._limits = rng, profile.task.disturbances
        self.plants = Plants(profile, count, rng, threads)
        self.controllers = Controllers(profile, self.plants)
        self.steps = np.zeros(count, int)  # of each one's episode
        self.total = np.zeros((), int)  # steps of all, in all episodes
        self._sizes = {name: np.zeros((count, 1)) for name in _DRAWN}
        self._failures = np.zeros(count, _FAILURE)
        self._effort_limit, joints = profile.column("effort"), len(profile.names)
        self._reference = np.zeros((count, joints))
        self.joints = np.zeros((2, count, joints))  # position and velocity, as measured
        # The last commands, newest first, for as long as one can be delayed.
        self._sent = np.zeros((math.ceil(self._limits.delay / profile.period) + 2, count, joints))

    def arrays(self) -> Arrays:
        own = {"steps": self.steps, "failures": self._failures, "joints": self.joints}
        own |= {
            "reference": self._reference,
            "sent": self._sent,
            "total": self.total,
            **self._sizes,
        }
        return own | self.plants.arrays() | self.controllers.arrays()

    @property
    def failing(self) -> np.ndarray:
        """Which robots have a failure in their next step."""
        return self._failures["at"] <= self.steps * self._profile.policy_period

    @property
    def _harsh(self) -> bool:
        return bool(self.total >= self._limits.after)

    def restart(self, which: np.ndarray) -> None:
        """Begin an episode for the robots at these indices."""
        plants, rng, names = self.plants, self._rng, self._profile.names
        for name, sizes in self._sizes.items():
            sizes[which] = rng.uniform(0, getattr(self._limits, name), (len(which), 1))
        self.steps[which], self._sent[:, which], self._failures["at"][which] = 0, 0.0, math.inf
        for robot in which:
            plants.restart(robot, rng)
            self.controllers.restart(robot, rng)
            drawn = draw_levels(self._limits.faults, len(names), rng) if self._harsh else {}
            for kind in plants.kinds:
                nominal = plants.bench.faults[kind].amount.nominal
                plants.levels[kind][robot] = drawn.get(kind, nominal)
            self._change_faults(robot)
            if self._harsh and (event := draw_failure(self._profile, rng)):
                assert event.joints
                where = plants.kinds.index(event.kind), names.index(event.joints[0])
                self._failures[robot] = event.at, *where, event.amount
        plants.refresh(which)
        self.joints[:, which] = np.array(self._measure())[:, which]

    def advance(self, reference: Array) -> Array:
        """Tick until the next step. Return Σa² over the joints, as a mean over the ticks."""
        ticks, count = self._profile.ticks_per_step, len(reference)
        self._strike()
        self.controllers.estimate()
        arrival = self._disturb()
        # A delay that ends inside a tick mixes two commands, as the simulator's does.
        whole, part = np.divmod(self._sizes["delay"] / self._profile.period, 1)
        age, robots = whole[:, 0].astype(int), np.arange(count)
        effort, sent = np.zeros(count), self._sent
        for tick in range(ticks):
            np.copyto(self._reference, reference, where=arrival == tick)
            acting = command = self.controllers.tick(self._reference, *self.joints)
            effort += np.vecdot(command, command)
            if self._limits.delay:
                sent[1:], sent[0] = sent[:-1], command
                acting = (1 - part) * sent[age, robots] + part * sent[age + 1, robots]
            self.plants.step(acting * self._effort_limit, refresh=tick == ticks - 1)
            self.joints[0], self.joints[1] = self._measure()
        self.steps += 1
        self.total += count
        return effort / ticks

    def seen(self, torso: Torso) -> Torso:
        """With the IMU's noise."""
        if not (self._limits.gyro_noise or self._limits.orientation_noise):
            return torso
        wobble, error = self._rng.standard_normal((2, 3, len(self.steps)))
        turn = multiply(torso[3:7], (*(wobble * self._sizes["orientation_noise"].T / 2), 1.0))
        spin = np.array(torso[10:13]) + error * self._sizes["gyro_noise"].T
        return Torso._make((*torso[:3], *turn, *torso[7:10], *spin))

    def _measure(self) -> tuple[Array, Array]:
        position, velocity = self.plants.joints()
        for values, name in ((position, "position_noise"), (velocity, "velocity_noise")):
            if getattr(self._limits, name):
                values += self._sizes[name] * self._rng.standard_normal(values.shape)
        return self.plants.altered("position", position), self.plants.altered("velocity", velocity)

    def _strike(self) -> None:
        """Let the failures that are due happen."""
        due = self.failing
        for robot in np.flatnonzero(due):
            _, kind, joint, amount = self._failures[robot]
            self.plants.levels[self.plants.kinds[kind]][robot, joint] = amount
            self._change_faults(robot)
        self._failures["at"][due] = math.inf

    def _change_faults(self, robot: int | np.intp) -> None:
        self.plants.apply_faults(int(robot))
        self.controllers.notice(int(robot), self._rng)

    def _disturb(self) -> np.ndarray:
        """Push some torsos. Return the tick at which each reference arrives, shape (count, 1)."""
        limits, profile = self._limits, self._profile
        pushing, dropping, lateness = self._rng.random((3, len(self.steps), 1))
        pushed = pushing < self._harsh * limits.push_rate * profile.policy_period
        self.plants.push(pushed * self._rng.normal(0.0, limits.push_spread, (len(pushed), 6)))
        arrival = np.rint(self._sizes["jitter"] * lateness / profile.period)
        arrival[dropping < limits.drop] = -1
        arrival[self.steps == 0] = 0
        return arrival
