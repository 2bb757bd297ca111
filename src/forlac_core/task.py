"""What training asks of a policy: its commands, rewards, resets and disturbances."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from forlac_core.arrays import Array
from forlac_core.files import NonNegative, Number, Positive, Schema
from forlac_core.policies.description import Commands
from forlac_core.reward import Reward

Chance = Annotated[NonNegative, Field(le=1)]


class Reset(Schema):
    position_noise: NonNegative = 0.0  # uniform, on every coordinate
    velocity_noise: NonNegative = 0.0  # Gaussian
    joints_anywhere: bool = False  # draw the joints uniformly in their ranges
    settle: Annotated[NonNegative, Field(le=100)] = 0.0  # s without torque before the start


class Steering(Schema):
    """How training draws commands from the ranges in the policy's description."""

    every: Positive = 5.0  # s between draws
    still: Chance = 0.1  # share of the draws that are zero
    # Share by which the ranges are widened, since a network fits worst at the edge of its data.
    beyond: Chance = 0.0
    gentle: Chance = 0.0  # share of the draws that are halved: a lame robot can follow those

    def draw(self, commands: Commands, rng: np.random.Generator, *robots: int) -> Array:
        """Shape (3,), or (robots, 3)."""
        chance = rng.random((*robots, 1))
        size = np.select([chance < self.still, chance < self.still + self.gentle], [0, 0.5], 1)
        low, high = (1 + self.beyond) * commands.ranges.T
        return size * rng.uniform(low, high, (*robots, 3))


class Gait(Schema):
    """Each foot is to be lift·max(sin 2π(φ + its phase), 0) above the ground, where φ is the clock
    of the policy's `gait_phase` term.
    """

    feet: Annotated[dict[str, Number], Field(min_length=1)]  # each one's link, and phase in cycles
    at: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)  # m: the foot's centre in its link's frame
    radius: NonNegative = 0.0  # m
    lift: Positive = 0.08  # m


class Failure(Schema):
    """A fault that strikes one joint, in the first half of an episode."""

    kind: str
    amount: tuple[Number, Number] = (1.0, 1.0)  # its range; 1 is "on"
    chance: Chance  # in each episode


class Estimate(Schema):
    """How the stand-in for the estimator errs. Each episode draws up to these."""

    delay: NonNegative = 0.4  # s from a change until it is known
    noise: NonNegative = 0.1  # of nominal, standard deviation
    absent: Chance = 0.1  # share of the episodes in which nothing becomes known


class Disturbances(Schema):
    """What training meets. Each episode draws its noise and delay between zero and these."""

    position_noise: NonNegative = 0.0  # rad
    velocity_noise: NonNegative = 0.0  # rad/s
    gyro_noise: NonNegative = 0.0  # rad/s
    orientation_noise: NonNegative = 0.0  # rad, of the IMU
    delay: NonNegative = 0.0  # s, of the commands
    jitter: NonNegative = 0.0  # s by which each reference may be late
    drop: Annotated[NonNegative, Field(lt=1)] = 0.0  # share of the references lost
    push_rate: NonNegative = 0.0  # 1/s; a push lasts one policy period
    push_force: NonNegative = 0.0  # N, standard deviation
    push_torque: NonNegative = 0.0  # N·m, standard deviation
    # Ranges of the simulator's faults, by kind. `null` drops those of a base profile.
    faults: Annotated[dict[str, tuple[Number, Number]], BeforeValidator(lambda x: x or {})] = {}
    failures: Annotated[tuple[Failure, ...], Field(max_length=100)] = ()  # one an episode at most
    rough: Chance = 0.0  # share of the episodes on rough ground
    estimate: Estimate = Estimate()
    after: Annotated[int, Field(ge=0)] = 0  # steps of a batch with no fault, failure or push

    @property
    def push_spread(self) -> list[float]:
        """Of a wrench's six entries."""
        return [self.push_force] * 3 + [self.push_torque] * 3

    @model_validator(mode="after")
    def _one_failure(self) -> Self:
        if sum(failure.chance for failure in self.failures) > 1 + 1e-9:
            raise ValueError("failures: their chances should add up to 1 at most")
        return self


class Task(Schema):
    steps: Annotated[int, Field(gt=0)] = 1_000_000  # unless `--steps` says otherwise
    tick: Annotated[Number, Field(ge=1e-4)] | None = None  # s: a coarser controller and physics
    episode: Positive = 10.0  # s
    horizon: Positive = 2.0  # s: the discount is 1 − period/horizon
    end_on_fall: bool = True
    reset: Reset = Reset()
    steering: Steering = Steering()
    reward: Reward = Reward()
    gait: Gait | None = None
    disturbances: Disturbances = Disturbances()
    recipe: dict[str, Any] = {}  # changes to the default SAC recipe

    @model_validator(mode="after")
    def _rewards_have_their_aims(self) -> Self:
        if (self.reward.gait or self.reward.slip) and not self.gait:
            raise ValueError("reward: `gait` and `slip` need the feet; list them in `gait`")
        if self.reward.height and not self.reward.torso_height:
            raise ValueError("reward: `height` needs a `torso_height`")
        return self
