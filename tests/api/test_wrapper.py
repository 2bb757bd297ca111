"""`AdaptiveTorque` on Gymnasium's own environments."""

import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import forlac

NAMES = "Ant HalfCheetah Hopper Humanoid InvertedDoublePendulum Pusher Reacher Swimmer Walker2d"


def flail(env, steps, seed=0):
    """Return each step's observation and reward, under random actions."""
    env.reset(seed=seed)
    env.action_space.seed(seed)
    rows = []
    for _ in range(steps):
        observation, reward, fell, ended, _ = env.step(env.action_space.sample())
        rows.append([*observation, reward])
        if fell or ended:
            env.reset()
    return np.array(rows)


@pytest.mark.parametrize("name", NAMES.split())
def test_it_leaves_a_healthy_robot_alone_and_finds_a_weak_motor(name):
    env = forlac.AdaptiveTorque(gym.make(f"{name}-v5"))
    assert_allclose(flail(env, 5), flail(gym.make(f"{name}-v5"), 5), atol=1e-5)
    flail(env, 40)
    assert_array_equal(env.controller.strength, 1)
    env.unwrapped.model.actuator_gear[0] *= 0.6
    flail(env, 100)
    first, *others = env.controller.strength
    assert first == pytest.approx(0.6, abs=0.02)
    assert_allclose(others, 1, atol=0.02)


def test_with_headroom_a_faulty_robot_moves_as_the_healthy_one():
    def faulty(**options):
        env = gym.make("Swimmer-v5")
        env.unwrapped.model.actuator_gear[0] *= 0.5
        env.unwrapped.model.dof_damping[-1] += 3
        flail(env := forlac.AdaptiveTorque(env, **options), 60, seed=1)
        return np.abs(flail(env, 20) - flail(gym.make("Swimmer-v5"), 20)).mean()

    unadapted = faulty(law="fixed")
    assert faulty(headroom=3) < 0.05 * unadapted < faulty() < unadapted


def test_a_heavier_torso_and_a_slippery_floor_are_not_blamed_on_the_joints():
    env = forlac.AdaptiveTorque(gym.make("HalfCheetah-v5"))
    env.unwrapped.model.body("torso").mass *= 1.5
    env.unwrapped.model.geom_friction[:, 0] *= 0.5
    flail(env, 200)
    assert not [text for text in env.controller.health().values() if "faulty" in text]


def test_it_can_be_copied_and_made_again_and_can_forget():
    env = forlac.AdaptiveTorque(gym.make("Reacher-v5"), forget=True)
    env.unwrapped.model.actuator_gear[0] *= 0.5
    first = flail(env, 40)
    assert env.controller.strength[0] < 0.6
    assert_allclose(flail(env, 40), first, atol=1e-9)
    for other in copy.deepcopy(env), gym.make(env.spec):
        other.unwrapped.model.actuator_gear[:] = env.unwrapped.model.actuator_gear
        assert_allclose(flail(other, 40), first, atol=1e-9)


def edited(tmp_path, old, new):
    text = Path(gym.make("InvertedPendulum-v5").unwrapped.fullpath).read_text()
    assert old in text
    (tmp_path / "edited.xml").write_text(text.replace(old, new))
    return gym.make("InvertedPendulum-v5", xml_file=str(tmp_path / "edited.xml"))


def test_a_fault_in_the_file_is_found_against_the_healthy_one(tmp_path):
    healthy = gym.make("InvertedPendulum-v5").unwrapped.fullpath
    env = forlac.AdaptiveTorque(edited(tmp_path, 'gear="100"', 'gear="70"'), healthy=healthy)
    flail(env, 300)
    assert env.controller.strength == pytest.approx([0.7], abs=0.02)


def test_a_one_sided_motor_that_saturates_is_not_blamed(tmp_path):
    env = forlac.AdaptiveTorque(edited(tmp_path, 'ctrlrange="-3 3"', 'ctrlrange="-0.3 3"'))
    env.unwrapped.model.actuator_gear[0] *= 0.5
    flail(env, 300)
    assert env.controller.strength == pytest.approx([0.5], abs=0.02)


def test_what_is_no_torque_is_refused(tmp_path):
    reacher, other = gym.make("Reacher-v5"), gym.make("Hopper-v5").unwrapped.fullpath
    for env, options, cause in (
        (gym.make("Pendulum-v1"), {}, "is no Gymnasium MujocoEnv"),
        (
            edited(tmp_path, '<motor ctrllimited="true"', '<position ctrllimited="true"'),
            {},
            "no torque",
        ),
        (reacher, {"healthy": other}, "has other bodies, joints or motors"),
        (reacher, {"headroom": 0.5}, "headroom: should be from 1"),
    ):
        with pytest.raises(forlac.ForlacError, match=cause):
            forlac.AdaptiveTorque(env, **options)
