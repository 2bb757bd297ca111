"""The closed loop as a Gymnasium environment: the policy's view of robot and controller."""

import math
from pathlib import Path
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.policies.description import Commands
from forlac_core.policies.pipeline import Pipeline
from forlac_core.profile import Profile, load_profile
from forlac_core.reward import Outcome, Stride
from forlac_lab.loop import Loop
from forlac_lab.training.failures import check_failures, draw_failure
from forlac_lab.training.gait import Feet, is_lame
from forlac_mrac.controller import Controller
from forlac_sim.events import draw_faults
from forlac_sim.imperfections import Imperfections


class _Unsupervised:
    """A controller that is always armed, at full strength. It notes its commands."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.commands: list[Array] = []  # shares of the effort limit

    def take_torso(self, _: object) -> None:
        """The task judges falls."""

    take_imu = take_torso

    def take_reference(self, reference: Array) -> None:
        self.controller.reference = reference

    def tick(self, time_ns: int, position: Array, velocity: Array) -> Array:
        effort = self.controller.tick(time_ns, position, velocity)
        self.commands.append(self.controller.command.copy())
        return effort


class LocomotionEnv(gym.Env[Array, np.ndarray]):
    """Actions become joint references as the profile describes, for `controller` to follow.

    The default controller is the fixed K0. Another keeps what it has learned across episodes.
    `reset(options={"events": [...]})` plays events in that episode, and the option `command`
    holds one command in place of drawn ones.
    """

    def __init__(
        self, robot: Profile | str | Path = "cheetah", controller: Controller | None = None
    ) -> None:
        profile = robot if isinstance(robot, Profile) else load_profile(robot)
        description = profile.described()
        self.profile = profile = profile.with_policy(description)
        self.loop = Loop(profile)
        self.plant = self.loop.plant
        check_failures(profile)
        self._feet = Feet(profile, self.plant.model)
        self.controller = controller or Controller(profile, None, {"reference_model": "none"})
        self._control = _Unsupervised(self.controller)
        self._pipeline = pipeline = Pipeline(description, profile.names)
        self._commands = description.command or Commands()
        self._steered = bool(description.uses("command"))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (pipeline.size,), np.float64)
        low, high = np.array([pipeline.actions.low, pipeline.actions.high], np.float32)
        self.action_space = gym.spaces.Box(low, high)
        self._episode_steps = round(profile.task.episode / profile.policy_period)
        self._command_steps = math.ceil(profile.task.steering.every / profile.policy_period)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        rng, limits, options = self.np_random, self.profile.task.disturbances, options or {}
        faults = draw_faults(limits.faults, self.profile.names, rng)
        if failure := draw_failure(self.profile, rng):
            faults.append(failure)
        self.plant.start(rng, [*faults, *options.get("events", ())], supported=False)
        imu: dict[str, Any] = limits.model_dump(include={"gyro_noise", "orientation_noise"})
        self.plant.imperfections = Imperfections(
            position_noise=rng.uniform(0, limits.position_noise),
            velocity_noise=rng.uniform(0, limits.velocity_noise),
            delay=rng.uniform(0, limits.delay),
            **{name: rng.uniform(0, most) for name, most in imu.items() if most},
        )
        self._jitter = rng.uniform(0, limits.jitter)
        self._steps = 0
        self._draws_commands = self._steered and "command" not in options
        self.command = self._commands.cut(options.get("command", self._commands.default))
        self.controller.interrupt()
        self._pipeline.reset()
        self.loop.begin(self._control)
        self._places = self._find_feet()
        return self._observe(), {}

    def step(self, action: np.ndarray) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        loop, task, pipeline = self.loop, self.profile.task, self._pipeline
        before, last_action = loop.torso, pipeline.action.copy()
        self._control.commands.clear()
        loop.advance(pipeline.act(action), self._disturb())
        self._steps += 1

        velocity, commands = loop.velocity, np.array(self._control.commands)
        along_x = task.reward.along == "x"
        speed = (loop.torso.x - before.x) / loop.seconds if along_x else float(velocity[0])
        outcome = Outcome(
            torso=loop.torso,
            speed=self._centre_of_mass_speed(along_x) if task.reward.centre_of_mass else speed,
            velocity=velocity,
            command=self.command,
            effort=float(np.vdot(commands, commands)) / len(commands),
            action_change=pipeline.action - last_action,
            posture=loop.joints[0] - pipeline.actions.pose,
            stride=self._stride(),
            lame=is_lame({kind: fault.level for kind, fault in self.plant.faults.items()}),
        )
        return (
            self._observe(),
            float(task.reward.rate(outcome)) * self.profile.policy_period,
            loop.fallen and task.end_on_fall,
            self._steps >= self._episode_steps,
            {"speed": speed},
        )

    def _observe(self) -> Array:
        if self._draws_commands and self._steps % self._command_steps == 0:
            self.command = self.profile.task.steering.draw(self._commands, self.np_random)
        loop, strength = self.loop, self.controller.strength
        return self._pipeline.observe(loop.seen, *loop.joints, self.command, strength)

    def _find_feet(self) -> Array:
        data = self.plant.data
        mujoco.mj_kinematics(self.plant.model, data)
        return self._feet.places(data.xpos, data.xmat)

    def _stride(self) -> Stride:
        before, self._places = self._places, self._find_feet()
        ground = np.array([self.plant.world.ground_below(place) for place in self._places])
        return self._feet.stride(before, self._places, ground, self._steps, self.command)

    def _centre_of_mass_speed(self, along_x: bool) -> float:
        east, north, _ = self.plant.centre_of_mass_velocity()
        heading = 0.0 if along_x else self.loop.torso.heading
        return float(east * math.cos(heading) + north * math.sin(heading))

    def _disturb(self) -> int | None:
        """Maybe push the torso. Return the tick at which this step's reference arrives."""
        rng, profile = self.np_random, self.profile
        limits = profile.task.disturbances
        if limits.push_rate:
            pushed = rng.random() < limits.push_rate * profile.policy_period
            self.plant.push(rng.normal(0.0, limits.push_spread) if pushed else 0.0)
        if self._steps == 0:
            return 0
        if limits.drop and rng.random() < limits.drop:
            return None
        return round(self._jitter * rng.random() / profile.period) if self._jitter else 0


gym.register("forlac/Locomotion-v0", "forlac_lab.env:LocomotionEnv")
