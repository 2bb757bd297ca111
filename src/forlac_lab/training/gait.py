"""Where the feet are, and where the task's gait wants them. For one robot or for many."""

import math
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError, unknown
from forlac_core.policies.terms import GaitPhase
from forlac_core.profile import Profile
from forlac_core.reward import Stride
from forlac_core.task import Gait

LAME = 0.25  # of a motor's strength: with less, the robot counts as lame
_GROUNDED = 0.01  # m of height over which a foot's slip fades to 1/e


def motor_strength(levels: Mapping[str, Array]) -> Array:
    """The share of each motor that is left, from the levels of the faults by kind."""
    return levels["motor"] * (1 - levels["lost_power"])


def is_lame(levels: Mapping[str, Array]) -> Any:
    return ((motor_strength(levels) < LAME) | (levels["locked"] > 0)).any(-1)


class Feet:
    """A task with no `gait` has none."""

    def __init__(self, profile: Profile, model: mujoco.MjModel) -> None:
        self._gait = gait = profile.task.gait or Gait.model_construct(feet={})
        self._period, where = profile.policy_period, f"profile {profile.name}: task.gait"
        links = [model.body(i).name for i in range(model.nbody)]
        for name in gait.feet.keys() - set(links):
            raise ForlacError(f"{where}.feet: {unknown('link', name, links)}")
        self._links = np.array([links.index(name) for name in gait.feet], np.intp)
        self.phases = np.array(list(gait.feet.values()), float)
        clocks = [term for term in profile.described().observation if isinstance(term, GaitPhase)]
        if profile.task.reward.gait and not clocks:
            raise ForlacError(f"{where}: the policy should observe a `gait_phase` to follow it")
        self._clock = clocks[0] if clocks else GaitPhase(term="gait_phase", period=1)

    def places(self, xpos: Array, xmat: Array) -> Array:
        """Of the feet's centres in the world, (…, feet, 3), from those fields of MuJoCo's."""
        axes = xmat[..., self._links, :].reshape(*xmat.shape[:-2], len(self._links), 3, 3)
        return xpos[..., self._links, :] + axes @ self._gait.at

    def stride(
        self, before: Array, after: Array, ground: Array, steps: Any, command: Array
    ) -> Stride:
        """From the places around an episode's step number `steps`, and the ground's height."""
        gait, clock = self._gait, self._clock
        height = after[..., 2] - ground - gait.radius
        cycles = np.add.outer((steps * self._period + clock.start) / clock.period, self.phases)
        moving = np.square(command).sum(-1, keepdims=True) >= clock.still_below**2
        wanted = moving * np.maximum(np.sin(math.tau * cycles), 0.0)
        speed = np.linalg.norm((after - before)[..., :2], axis=-1) / self._period
        slip = speed * np.exp(-np.maximum(height, 0.0) / _GROUNDED)
        return Stride(height, height / gait.lift - wanted, slip)
