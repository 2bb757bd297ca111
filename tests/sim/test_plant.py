import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from forlac_core.policies.short_form import Control
from forlac_core.profile import load_profile
from forlac_lab.env import LocomotionEnv
from forlac_sim.events import Event, Timeline
from forlac_sim.imperfections import DelayLine, Imperfections
from forlac_sim.plant import Plant, UnstableSimulation

TORQUES = Control(k_position=0, share=1, reference_scale=1)  # the action is the command


def on_torques(name):
    return LocomotionEnv(load_profile(name).model_copy(update={"control": TORQUES}))


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_environment_passes_gymnasiums_checker():
    check_env(gym.make("forlac/Locomotion-v0").unwrapped)


def test_cheetah_v5_matches_gymnasium_step_for_step():
    ours, theirs = on_torques("cheetah-v5"), gym.make("HalfCheetah-v5")
    ours.reset(seed=4)
    theirs.reset(seed=4)
    np.testing.assert_array_equal(ours.plant.data.qvel, theirs.unwrapped.data.qvel)
    for action in np.random.default_rng(0).uniform(-1, 1, (30, 6)):
        seen, reward, *_ = ours.step(action)
        expected, expected_reward, *_ = theirs.step(action)
        np.testing.assert_allclose(seen - 0.7 * (np.arange(17) == 0), expected, atol=1e-6)
        assert reward == pytest.approx(expected_reward, abs=1e-6)


def test_cheetah_paper_matches_dm_control_step_for_step(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    suite = pytest.importorskip("dm_control.suite", reason="needs dm_control")
    ours, theirs = on_torques("cheetah-paper"), suite.load("cheetah", "run")
    options = theirs.physics.model.opt
    options.iterations, options.ls_iterations = 4, 8
    with theirs.physics.model.disable("eulerdamp"):
        theirs.task._random = np.random.default_rng(0)
        theirs.reset()
        ours.reset(seed=0)
        for field in ("qpos", "qvel", "qacc_warmstart"):
            getattr(theirs.physics.data, field)[:] = getattr(ours.plant.data, field)
        theirs.physics.forward()
        theirs.physics.data.qacc_warmstart[:] = ours.plant.data.qacc_warmstart
        rewards = []
        for action in np.random.default_rng(0).uniform(-1, 1, (20, 6)).repeat(5, axis=0):
            seen, reward, *_ = ours.step(action)
            step = theirs.step(action)
            expected = np.concatenate(list(step.observation.values()))
            np.testing.assert_allclose(seen - 0.7 * (np.arange(17) == 0), expected, atol=1e-6)
            assert reward == pytest.approx(step.reward, abs=1e-6)
            rewards.append(reward)
    assert max(rewards) > 0.01
    ranges = theirs.physics.model.jnt_range[3:]
    np.testing.assert_allclose(ours.profile.column("range"), ranges, atol=1e-9)


def test_the_twist_is_in_the_torsos_frame(cheetah):
    plant = Plant(cheetah)
    plant.data.qpos[:3], plant.data.qvel[:3] = (1.0, 0.2, np.pi / 2), (3.0, 0.5, 2.0)
    torso = plant.torso()  # nose down: the torso's x points down, and its z forward
    assert torso[:3] + torso[7:] == pytest.approx((1, 0, 0.9, -0.5, 0, 3, 0, 2, 0))
    assert (torso.pitch, torso.forward_speed, torso.vertical_speed) == pytest.approx(
        (np.pi / 2, 3, 0.5)
    )


def test_every_kind_of_event_changes_the_model_and_a_new_run_undoes_it(cheetah):
    plant, nominal = Plant(cheetah), Plant(cheetah).model
    events = [
        Event.of("damping", 0.25),
        Event.of("damping", 0.5, joints=["bthigh"]),  # of nominal, not of the event before
        Event.of("stiffness", 0.6, joints=["ffoot"]),
        Event.of("dry_friction", 8, joints=["bshin", "fshin"]),
        Event.of("motor", 0.5, joints=["bfoot"]),
        Event.of("ground_friction", 0.5),
        Event.of("payload", 2.5),
    ]
    plant.start(np.random.default_rng(0), events)
    plant.command(np.full(6, 100.0))
    plant.step()
    model = plant.model
    assert model.dof_damping[3:].tolist() == [3, 1.125, 0.75, 1.125, 0.75, 0.375]
    assert model.jnt_stiffness[3:].tolist() == [240, 180, 120, 180, 120, 36]
    assert model.dof_frictionloss[3:].tolist() == [0, 8, 0, 0, 8, 0]
    assert plant.data.qfrc_applied[3:].tolist() == [100, 90, 30, 100, 60, 30]
    assert model.geom_friction[:, 0] == pytest.approx(0.2)
    assert model.body_subtreemass[0] == pytest.approx(16.5)
    plant.start(np.random.default_rng(0))
    for field in ("dof_damping", "dof_frictionloss", "geom_friction", "body_subtreemass"):
        np.testing.assert_array_equal(getattr(model, field), getattr(nominal, field))


def test_a_ramp_is_taken_over_where_it_stands():
    later, first = Event.of("motor", 1, 3, ["a"], over=1), Event.of("motor", 0, 1, over=4)
    timeline = Timeline(["a", "b"], [later, first])
    amounts = [timeline.advance(time)["motor"].tolist() for time in (1, 2, 3.5, 4, 5)]
    assert amounts == [[1, 1], [0.75, 0.75], [0.75, 0.375], [1, 0.25], [1, 0]]
    assert timeline.advance(6) == {}


def test_a_late_command_acts_for_its_part_of_the_step():
    line = DelayLine(1)
    line.push(0.003, np.array([8.0]))
    line.push(0.0035, np.array([4.0]))
    means = [line.mean(0.002 * k, 0.002 * (k + 1))[0] for k in range(3)]
    assert means == pytest.approx([0, 8 / 4 + 4 / 4, 4])


def test_sensors_have_their_noise_and_resolution():
    position, velocity = np.zeros((2, 20_000))
    sensors = Imperfections(position_noise=0.002, velocity_noise=0.1, encoder_bits=12)
    sensors.sense(position, velocity, np.random.default_rng(0))
    assert (position.std(), velocity.std()) == pytest.approx((0.00205, 0.1), rel=0.02)
    assert np.diff(np.unique(position)).min() == pytest.approx(2 * np.pi / 4096)


def test_an_unstable_simulation_is_reported(cheetah, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant = Plant(cheetah)
    plant.start(np.random.default_rng(0), [Event.of("stiffness", 1e6)])
    with pytest.raises(UnstableSimulation, match=r"unstable at 0\.0"):
        for _ in range(50):
            plant.step()
    assert not list(tmp_path.iterdir())


def test_rewards_scale_with_the_period(cheetah):
    def one_second(rate):
        task = cheetah.task.model_copy(update={"disturbances": type(cheetah.task.disturbances)()})
        rates = cheetah.rates.model_copy(update={"policy": rate})
        env = LocomotionEnv(cheetah.model_copy(update={"rates": rates, "task": task}))
        env.reset(seed=0)
        return sum(env.step(np.full(6, 0.3))[1] for _ in range(rate))

    assert one_second(25) == pytest.approx(one_second(100), rel=0.05)
