"""A Gymnasium wrapper that puts the adaptive controller under a policy's torque actions."""

import functools
from pathlib import Path
from typing import Any, SupportsFloat, cast

import gymnasium as gym
import numpy as np

from forlac.controllers import LawChoice, Parameters
from forlac.mujoco_controller import MujocoController
from forlac_core.errors import ForlacError


class AdaptiveTorque(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """The controller acts at each physics step of a `MujocoEnv`. The spaces stay as they are.

    `healthy` is by default the environment's own file, so a change to its `model` is a fault. The
    other arguments are `MujocoController`'s. With `forget`, each episode is learned anew.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        *,
        healthy: str | Path | None = None,
        headroom: float = 1.0,
        forget: bool = False,
        law: LawChoice = "kalman",
        parameters: Parameters | None = None,
    ) -> None:
        options: dict[str, Any] = {"headroom": headroom, "law": law, "parameters": parameters}
        gym.utils.RecordConstructorArgs.__init__(self, healthy=healthy, forget=forget, **options)
        gym.Wrapper.__init__(self, env)
        if not hasattr(env.unwrapped, "do_simulation"):
            raise ForlacError(f"{env.unwrapped} is no Gymnasium MujocoEnv")
        self._simulation = cast(Any, env.unwrapped)
        model, data = self._simulation.model, self._simulation.data
        healthy = healthy or self._simulation.fullpath
        self.controller = MujocoController(model, data, healthy, **options)
        self._forgets = forget

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a `MujocoEnv` is made anew from its arguments, and so is this."""
        return functools.partial(type(self), **self._saved_kwargs), (self.env,)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.controller.interrupt()
        if self._forgets:
            self.controller.forget()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        # The environment's `step` runs all its physics steps in this call, with no hook between.
        self._simulation.do_simulation = self._simulate
        try:
            observation, reward, terminated, truncated, info = self.env.step(action)
        finally:
            del self._simulation.do_simulation
        info = {**info, "motor_strength": self.controller.strength}
        return observation, reward, terminated, truncated, info

    def _simulate(self, ctrl: np.ndarray, frames: int) -> None:
        simulation = self._simulation
        for _ in range(frames):
            type(simulation).do_simulation(simulation, self.controller.step(ctrl), 1)
        simulation.data.ctrl[:] = ctrl  # some rewards read it, and the policy pays for its own
