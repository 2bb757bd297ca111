"""Runs through a course of commands, on the closed loop of `evaluate`."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.model import Model
from forlac_core.policies.description import Description
from forlac_core.profile import Profile
from forlac_lab.loop import ClosedLoop
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant, UnstableSimulation

SETTLE = 1.0  # s after each new command, which are not judged
STILL = (0.0, 0.0, 0.0)


class Stage(NamedTuple):
    name: str
    command: tuple[float, ...] | None  # None for a policy that cannot be steered
    seconds: float = 3.0


def course_for(description: Description) -> list[Stage]:
    """Each command that the policy has a range for. It turns while it walks, since many policies
    were never taught to turn on the spot.
    """
    if not (description.uses("command") and description.command):
        return [Stage("start", None, 2.0), Stage("walk", None, 4.0), Stage("walk on", None, 14.0)]
    wishes = [
        ("forward", 0, (0.8, 0, 0)),
        ("turn left", 2, (0.4, 0, 0.8)),
        ("left", 1, (0, 0.4, 0)),
        ("backward", 0, (-0.5, 0, 0)),
        ("right", 1, (0, -0.4, 0)),
        ("turn right", 2, (0.4, 0, -0.8)),
    ]
    cut = description.command.cut
    stages = [
        Stage(name, tuple(cut(wish).tolist())) for name, axis, wish in wishes if cut(wish)[axis]
    ]
    return [Stage("stand", STILL, 2.0), *stages, Stage("stop", STILL)]


class Result(NamedTuple):
    """Of one stage. All but `efforts` have a row for each policy step after it has settled."""

    stage: Stage
    failure: str  # why the run ended in this stage; empty if it did not
    velocity: Array  # forward and sideways in m/s, turning in rad/s
    tilt: Array  # rad
    rocking: Array  # rad/s, of roll and pitch together
    bouncing: Array  # m/s
    power: Array  # W, the joints' mean
    efforts: Array  # N·m, (ticks, joints)


class Hardship(NamedTuple):
    events: Iterable[Event] = ()
    torque_delay: float = 0.0  # s from the controller to the motors
    policy_delay: float = 0.0  # s from a sample to its references


NONE = Hardship()


class Trials:
    """Runs one network under its own description, or under others."""

    def __init__(self, robot: Profile, model: Model) -> None:
        self.robot, self.model = robot, model
        self.plant = Plant(robot.with_policy(model.description))

    def run(
        self,
        course: Sequence[Stage],
        description: Description | None = None,
        hardship: Hardship = NONE,
    ) -> list[Result]:
        """A result for each stage, up to the first fall or safety stop."""
        description, plant = description or self.model.description, self.plant
        # A plant starts in its policy's pose.
        names = self.robot.names
        if any(description.column("pose", names) != self.model.description.column("pose", names)):
            plant = Plant(self.robot.with_policy(description))
        manifest = self.model.manifest.model_copy(update={"policy": description})
        model = dataclasses.replace(self.model, manifest=manifest)
        loop = _LateLoop(self.robot, model, {"reference_model": "none"}, plant)
        loop.start(0, hardship.events, Imperfections(delay=hardship.torque_delay))
        loop.delay(hardship.policy_delay)
        results = []
        for stage in course:
            results.append(_walk(loop, stage))
            if results[-1].failure:
                break
        return results


class _LateLoop(ClosedLoop):
    def delay(self, seconds: float) -> None:
        ticks = round(seconds / self.profile.period)
        steps, self._arrival = divmod(ticks, self.profile.ticks_per_step)
        self._under_way: deque[Array] = deque(maxlen=steps + 1)

    def advance(self, reference: Array, _: int | None = 0, log: list[Array] | None = None) -> None:
        self._under_way.append(reference)
        super().advance(self._under_way[0], self._arrival, log)


def _walk(loop: ClosedLoop, stage: Stage) -> Result:
    loop.steer(stage.command)
    began, failure = loop.plant.time, ""
    rows, efforts = [], [np.zeros((0, len(loop.profile.joints)))]
    while not failure and loop.plant.time < began + stage.seconds - 1e-6:
        try:
            loop.step()
        except UnstableSimulation:
            failure = "shakes the simulation apart"
            break
        efforts.append(loop.efforts)
        torso = loop.torso
        if loop.plant.time > began + SETTLE:
            _, joint_velocity = loop.joints
            power = np.abs(loop.efforts[-1] * joint_velocity).mean()
            rows.append([*loop.velocity, torso.tilt, np.hypot(torso.wx, torso.wy), torso.vz, power])
        if loop.fell:
            failure = "falls"
        elif loop.plant.time > SETTLE and not loop.supervisor.armed:
            failure = f"is stopped by the controller ({loop.supervisor.reason})"
    *by_axis, tilt, rocking, bouncing, powers = np.reshape(rows, (-1, 7)).T
    velocity, efforts_by_tick = np.column_stack(by_axis), np.concatenate(efforts)
    return Result(stage, failure, velocity, tilt, rocking, bouncing, powers, efforts_by_tick)
