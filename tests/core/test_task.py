import numpy as np
import pytest

from forlac_core.policies.description import Commands
from forlac_core.reward import Outcome, Reward
from forlac_core.task import Steering


def test_training_draws_commands_beyond_the_ranges():
    commands = Commands(forward=(-1, 2), turning=(-1, 1))
    drawn = Steering(beyond=0.1).draw(commands, np.random.default_rng(0), 5000)
    np.testing.assert_allclose([drawn.min(0), drawn.max(0)], [[-1.1, 0, -1.1], [2.2, 0, 1.1]], 0.01)


@pytest.mark.parametrize(("centre_of_mass", "error"), [(False, 0.5), (True, 0.4)])
def test_a_command_is_followed_by_the_torso_or_by_the_centre_of_mass(centre_of_mass, error):
    outcome = Outcome(*[None] * len(Outcome._fields))._replace(
        speed=1.0, velocity=np.array([1.3, 0.4, 9.0]), command=np.array([1.0, 0.0, 0.0])
    )
    reward = Reward(forward=0, velocity_error=2, centre_of_mass=centre_of_mass)
    assert reward.rate(outcome) == pytest.approx(-2 * error)
