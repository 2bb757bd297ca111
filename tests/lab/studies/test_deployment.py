"""Figure 3's deployment, with the shipped policy."""

import numpy as np
import pytest

from forlac_core.model import load_robot
from forlac_lab.env import LocomotionEnv
from forlac_lab.studies.deployment import deploy
from forlac_mrac.gains import INNER, VELOCITY
from forlac_policy.policy import Policy

pytest.importorskip("dm_control", reason="needs dm_control")


def test_an_episode_returns_what_the_environment_gives():
    profile, model = load_robot("cheetah-paper", None)
    env, policy = LocomotionEnv(profile), Policy(profile, model)
    (seen, _), total, over = env.reset(seed=1), 0.0, False
    while not over:
        seen, reward, _, over, _ = env.step(policy.action(seen))
        total += reward
    assert deploy(profile, model, {"law": "fixed"}, 1, 1, 0).returns == pytest.approx([total], 0.02)


def test_only_the_printed_law_drifts_on_a_healthy_robot_and_both_add_the_lost_damping():
    profile, model = load_robot("cheetah-paper", None)
    gains = {}
    for as_printed in (False, True):
        settings = {"law": "gradient", "gradient.as_printed": as_printed}
        result = deploy(profile, model, settings, 0, 4, 4)
        gains[as_printed] = result.gains[:, INNER, :, VELOCITY].mean(1)
        assert gains[as_printed][-1] < -0.003
    assert gains[True][3] < -3 * np.abs(gains[False][3])
