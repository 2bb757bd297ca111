"""The task of `LocomotionEnv` for many robots at once, as the trainer's `Environments`."""

import json
import math
from collections.abc import Mapping

import numpy as np

from forlac_core.arrays import Array, Arrays
from forlac_core.policies.description import Commands
from forlac_core.policies.pipeline import Pipeline
from forlac_core.profile import Profile
from forlac_core.reward import Outcome, Stride
from forlac_core.signals.torso import Torso
from forlac_lab.training.batch.loop import BatchLoop
from forlac_lab.training.batch.mirror import find_mirror
from forlac_lab.training.gait import Feet, is_lame
from forlac_policy.sac.environments import Actor, Mirror, Result


def _harsh_at_once(profile: Profile) -> Profile:
    disturbances = profile.task.disturbances.model_copy(update={"after": 0})
    task = profile.task.model_copy(update={"disturbances": disturbances})
    return profile.model_copy(update={"task": task})


class BatchEnv:
    """A robot whose episode has ended spends its next step on the reset."""

    def __init__(
        self,
        profile: Profile,
        count: int,
        seed: int,
        privileged: bool = True,
        mirror: bool = False,
        threads: int = 1,
    ) -> None:
        description = profile.described()
        self._profile = profile = profile.with_policy(description)
        self.count, self._shows_truth = count, privileged
        self._rng = np.random.default_rng([seed, 1])
        self.loop = BatchLoop(profile, count, self._rng, threads)
        self._plants = plants = self.loop.plants
        self._feet = Feet(profile, plants.bench.model)
        self._pipeline = Pipeline(description, profile.names, count)
        self._commands = description.command or Commands()
        self._steered = bool(description.uses("command"))
        self._episode_steps = round(profile.task.episode / profile.policy_period)
        self._command_steps = math.ceil(profile.task.steering.every / profile.policy_period)

        self.command = np.tile(self._commands.cut(self._commands.default), (count, 1))
        # The levels of milder faults would mostly tell the critics which episode it is.
        self._grave = sorted({failure.kind for failure in profile.task.disturbances.failures})
        self._over = np.zeros(count, bool)
        self.loop.restart(np.arange(count))
        self._locate()
        self._observation = self._observe(self._stride(self._places))
        self.observations, self.actions = self._observation.shape[1], self._pipeline.actions.size
        self.privileged = self.observations - self._pipeline.size
        self.mirror: Mirror | None = None
        if mirror:
            self.mirror = find_mirror(profile, plants.bench, self._feet, self._grave, self._truth)

    def observe(self) -> Array:
        return self._observation

    def step(self, action: np.ndarray) -> Result:
        loop, pipeline, task = self.loop, self._pipeline, self._profile.task
        period = self._profile.policy_period
        before, places, last_action = self.torso, self._places, pipeline.action.copy()
        centre = self._plants.centre_of_mass()
        effort = loop.advance(pipeline.act(action))
        valid, ended = ~self._over, np.flatnonzero(self._over)
        if len(ended):
            loop.restart(ended)
            pipeline.reset(ended)
        self._locate()

        torso, stride = self.torso, self._stride(places)
        velocity = np.transpose(torso.travel_since(before)) / period
        along_x = task.reward.along == "x"
        speed = (torso.x - before.x) / period if along_x else velocity[:, 0]
        if task.reward.centre_of_mass:
            east, north, _ = (self._plants.centre_of_mass() - centre).T / period
            heading = 0.0 if along_x else torso.heading
            speed = east * np.cos(heading) + north * np.sin(heading)
        outcome = Outcome(
            torso=torso,
            speed=speed,
            velocity=velocity,
            command=self.command,
            effort=effort,
            action_change=pipeline.action - last_action,
            posture=loop.joints[0] - pipeline.actions.pose,
            stride=stride,
            lame=is_lame(self._plants.levels),
        )
        reward = valid * task.reward.rate(outcome) * period
        terminated = valid & self._profile.safety.fallen(torso) & task.end_on_fall
        truncated = valid & (loop.steps >= self._episode_steps)
        self._over[:] = terminated | truncated
        self._observation = self._observe(stride)
        changing = loop.failing | (self._steered & ((loop.steps + 1) % self._command_steps == 0))
        return Result(self._observation, reward, terminated, truncated, valid, changing)

    def state(self) -> Arrays:
        state = self._arrays() | {"rng": np.array(json.dumps(self._rng.bit_generator.state))}
        return {f"batch.{name}": array for name, array in state.items()}

    def restore(self, state: Arrays) -> None:
        for name, array in self._arrays().items():
            array[...] = state[f"batch.{name}"]
        self._rng.bit_generator.state = json.loads(state["batch.rng"].item())
        self._plants.refresh()
        self._locate()

    def mean_return(self, actor: Actor, seed: int, episodes: int) -> float:
        trial = BatchEnv(_harsh_at_once(self._profile), episodes, seed, self._shows_truth)
        returns, running = np.zeros(episodes), np.ones(episodes, bool)
        while running.any():
            result = trial.step(actor(trial.observe()))
            returns += running * result.reward
            running &= ~(result.terminated | result.truncated)
        return float(returns.mean())

    def _arrays(self) -> Arrays:
        own = {"observation": self._observation, "command": self.command, "over": self._over}
        return own | self._pipeline.memory | self.loop.arrays()

    def _locate(self) -> None:
        self.torso = self._plants.torso()
        self._places = self._feet.places(self._plants.xpos, self._plants.xmat)

    def _stride(self, before: Array) -> Stride:
        ground = self._plants.ground_below(self._places)
        return self._feet.stride(before, self._places, ground, self.loop.steps, self.command)

    def _observe(self, stride: Stride) -> Array:
        loop, steering = self.loop, self._profile.task.steering
        due = loop.steps % self._command_steps == 0
        if self._steered and due.any():
            self.command[due] = steering.draw(self._commands, self._rng, due.sum())
        (position, velocity), strength = loop.joints, loop.controllers.strength
        torso = loop.seen(self.torso)
        seen = self._pipeline.observe(torso, position, velocity, self.command, strength)
        return np.hstack([seen, *self._truth(self.torso, stride.height, self._plants.levels)])

    def _truth(self, torso: Torso, feet: Array, levels: Mapping[str, Array]) -> list[Array]:
        """For the critics: the torso's velocity and height, the feet's heights, and failures."""
        if not self._shows_truth:
            return []
        faults = [levels[kind] for kind in self._grave]
        return [np.transpose([torso.vx, torso.vy, torso.vz, torso.z]), feet, *faults]
