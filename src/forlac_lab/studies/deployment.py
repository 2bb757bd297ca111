"""The paper's deployment: episodes with resets, gains that persist, and damping that halves."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.model import Model
from forlac_core.profile import Profile
from forlac_mrac.controller import Controller
from forlac_mrac.reference.fitted import FittedModels
from forlac_policy.policy import Policy
from forlac_sim.events import Event
from forlac_sim.plant import Plant

EPISODE = 1000  # steps, each one tick of the controller
FULL_SPEED = 10.0  # m/s, from which a step earns 1


class Deployment(NamedTuple):
    returns: Array  # (episodes,)
    gains: Array  # after each episode: (episodes, 2, joints, 4)


def deploy(
    profile: Profile,
    model: Model,
    settings: Mapping[str, object],
    seed: int,
    before: int,
    after: int,
    log: list[Array] | None = None,
) -> Deployment:
    """Run `before` healthy episodes of `cheetah-paper`, and `after` with half the damping.

    As in the authors' code, `gradient` starts again from K0 at the change. `log` gets the healthy
    episodes, as runs for `fit_linear`.
    """
    law, profile = settings["law"], profile.with_policy(model.description)
    models = None if law == "fixed" else FittedModels.of(model)
    estimating = {"reference_model": "learned" if law == "kalman" else "none"}
    controller = Controller(profile, models, {**estimating, **settings})
    plant, policy, rng = Plant(profile), Policy(profile, model, seed), np.random.default_rng(seed)
    returns, gains = [], []
    for episode in range(before + after):
        changed = episode >= before
        if episode == before and law == "gradient":
            controller.forget()
        plant.start(rng, [Event.of("damping", 0.5)] * changed, supported=False)
        returns.append(_run_episode(plant, policy, controller, None if changed else log))
        gains.append(controller.gains.copy())
    return Deployment(np.array(returns), np.array(gains))


def _run_episode(
    plant: Plant, policy: Policy, controller: Controller, log: list[Array] | None
) -> float:
    """The return that `LocomotionEnv` would give, in a third of its time."""
    controller.interrupt()
    policy.reset()
    speeds, rows = np.empty(EPISODE), []
    for step in range(EPISODE):
        position, velocity = plant.joints()
        controller.reference = reference = policy.references(plant.torso(), position, velocity)
        plant.command(controller.tick(plant.time_ns, position, velocity))
        if log is not None:
            rows.append(
                np.concatenate(([plant.time], position, velocity, controller.command, reference))
            )
        plant.step()
        speeds[step] = plant.centre_of_mass_velocity()[0]
    if log is not None:
        log.append(np.array(rows))
    return float(np.clip(speeds / FULL_SPEED, 0, 1).sum())
