"""The paper's deployment: episodes with resets, gains that persist, and damping that halves."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.model import Model
from forlac_core.profile import Profile
from forlac_lab.env import LocomotionEnv
from forlac_mrac.controller import Controller
from forlac_mrac.reference.fitted import FittedModels
from forlac_policy.policy import Policy
from forlac_sim.events import Event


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
    """Run `before` healthy episodes and `after` with half the damping.

    As in the paper, `gradient` starts at the change. `log` gets the healthy episodes, as runs for
    `forlac_mrac.reference.fitting`; that needs a profile with one tick a step.
    """
    law, profile = settings["law"], profile.with_policy(model.description)
    models = None if law == "fixed" else FittedModels.of(model)
    first = {**settings, "law": "fixed" if law == "gradient" else law}
    controller = Controller(profile, models, first)
    env, policy = LocomotionEnv(profile, controller), Policy(profile, model, seed)
    env.reset(seed=seed)
    returns, gains = np.zeros(before + after), []
    for episode in range(before + after):
        changed = episode >= before
        observation, _ = env.reset(options={"events": [Event.of("damping", 0.5)] * changed})
        if episode == before:
            controller.configure(settings)
        rows, over = [], False
        while not over:
            sample = (env.plant.time,), *env.loop.joints
            observation, reward, fell, ended, _ = env.step(policy.action(observation))
            returns[episode], over = returns[episode] + reward, fell or ended
            if log is not None and not changed:
                rows.append(np.concatenate((*sample, controller.command, controller.reference)))
        if log is not None and rows:
            log.append(np.array(rows))
        gains.append(controller.gains.copy())
    return Deployment(returns, np.array(gains))
