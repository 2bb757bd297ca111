"""A batch of robots is the single environment many times over, and trains as repeatably."""

import importlib.metadata

import numpy as np
import pytest

from forlac_cli.main import main
from forlac_core.files import to_yaml
from forlac_core.model import load_robot
from forlac_core.profile import load_profile
from forlac_lab.env import LocomotionEnv
from forlac_lab.loop import ClosedLoop
from forlac_lab.training import run as training
from forlac_lab.training.batch.env import BatchEnv
from forlac_lab.training.run import Job, recipe_for, run_stretch
from forlac_sim.events import Event
from forlac_sim.faults import FAULTS

TINY = {"hidden": "16,16", "batch": "32", "random_steps": "200", "buffer": "700", "robots": "6"}
CALM = dict.fromkeys(("position_noise", "velocity_noise", "gyro_noise", "orientation_noise"), 0)
CALM |= dict.fromkeys(("delay", "jitter", "drop", "push_rate", "rough", "after"), 0)
CALM |= {"faults": None, "failures": []}
EXACT = {"tick": None, "reset": {"position_noise": 0, "velocity_noise": 0}, "disturbances": CALM}


@pytest.fixture
def variant(tmp_path, monkeypatch):
    monkeypatch.setattr("forlac_lab.training.batch.plants._STARTS", 8)

    def make(base, **changes):
        if "go2" in base and not any(importlib.metadata.distributions(name="example-robot-data")):
            pytest.skip("needs the `robots` extra")
        (tmp_path / "robot.yaml").write_bytes(to_yaml({"base": base, **changes}))
        return load_profile(tmp_path / "robot.yaml")

    return make


def exact(**disturbances):
    return EXACT | {"disturbances": CALM | disturbances}


def swing(step, actions):
    return 0.25 * np.sin(0.5 * step + np.arange(actions))


@pytest.mark.parametrize("robot", ["cheetah-blind", "go2-blind"])
def test_each_robot_of_a_batch_moves_and_earns_as_a_single_one_with_its_faults(variant, robot):
    faults = {"motor": [0.5, 0.9], "dry_friction": [0.5, 1], "payload": [1, 3]}
    faults["locked"] = [0.3, 0.3]
    task = exact(faults=faults, delay=0.005) | {"steering": {"beyond": 0}}
    task["reward"] = {"centre_of_mass": False}  # which the two measure at other moments
    profile = variant(robot, task=task)
    batch, single = BatchEnv(profile, 6, seed=1, privileged=False), LocomotionEnv(profile)
    first = batch.observe()
    results = [batch.step(np.tile(swing(k, batch.actions), (6, 1))) for k in range(12)]
    levels = batch.loop.plants.levels
    assert all(np.ptp(levels[kind], axis=0).any() for kind in faults)
    for i in range(6):
        events = [
            Event.of(kind, amount, joints=[name] if FAULTS[kind].per_joint else None)
            for kind in batch.loop.plants.kinds
            for name, amount in zip(profile.names, levels[kind][i], strict=True)
        ]
        seen, _ = single.reset(seed=0, options={"events": events, "command": batch.command[i]})
        delay = {"delay": batch.loop.arrays()["delay"][i, 0]}
        single.plant.imperfections = single.plant.imperfections.model_copy(update=delay)
        np.testing.assert_allclose(first[i], seen, atol=0.02)  # its IMU always has some noise
        for k, result in enumerate(results):
            seen, reward, *_ = single.step(swing(k, batch.actions))
            np.testing.assert_allclose(result.observation[i], seen, atol=0.02)
            assert result.reward[i] == pytest.approx(reward, abs=1e-5)


def test_a_batch_rewards_the_speed_of_the_centre_of_mass(variant):
    reward = {"centre_of_mass": True, "effort": 0, "tilt": 0}
    profile = variant("cheetah", task=EXACT | {"reward": reward})
    batch, single = BatchEnv(profile, 2, seed=0), LocomotionEnv(profile)
    single.reset(seed=0)
    ours = [batch.step(np.tile(swing(k, 6), (2, 1))).reward[0] for k in range(40)]
    theirs = np.array([0.0] + [single.step(swing(k, 6))[1] for k in range(40)])
    # The batch takes the mean over the step, and the single environment the speed at its end.
    np.testing.assert_allclose(ours, (theirs[:-1] + theirs[1:]) / 2, atol=0.1 * np.ptp(theirs))


def test_the_mirror_image_of_a_run_is_the_run_of_the_mirrored_actions(variant):
    observation = ["angular_velocity", "projected_gravity", "joint_position", "last_action"]
    profile = variant(
        "go2", task=EXACT | {"reward": {"gait": 0}}, policy={"observation": observation}
    )
    batch = BatchEnv(profile, 2, seed=0, mirror=True)
    for k in range(8):
        action = swing(k, 12)
        ours, theirs = batch.step(np.array([action, batch.mirror.action(action)])).observation
    assert np.abs(ours - theirs).max() > 0.3
    np.testing.assert_allclose(batch.mirror.observation(ours), theirs, atol=0.06)


def test_a_mirror_swaps_the_command_the_clock_and_the_motors(variant):
    swap = BatchEnv(variant("go2", task=EXACT), 2, seed=0, privileged=False, mirror=True).mirror
    tail = [1, 2, 3, 4, 5, *range(10, 22)]
    image = swap.observation(np.concatenate((np.zeros(42), tail)))[42:]
    assert image.tolist() == [1, -2, -3, -4, -5, 13, 14, 15, 10, 11, 12, 19, 20, 21, 16, 17, 18]


def test_a_failure_strikes_one_joint_and_is_told_late(variant):
    failure = {"kind": "motor", "amount": [0.4, 0.4], "chance": 1}
    estimate = {"delay": 0.2, "noise": 0, "absent": 0}
    task = exact(failures=[failure], estimate=estimate) | {"episode": 1.6}
    batch = BatchEnv(variant("cheetah-aware", task=task), 5, seed=0, privileged=False)
    told, true = [], []
    for _ in range(79):
        told.append(batch.step(np.zeros((5, 6))).observation[:, -6:])
        true.append(batch.loop.plants.levels["motor"].copy())
    assert np.sort(true[-1]).tolist() == [[0.4, 1, 1, 1, 1, 1]] * 5
    np.testing.assert_allclose(told[-1], true[-1], atol=0.01)
    assert (np.array(told) >= true).all() and ((np.array(told) == 1) & (np.array(true) < 1)).any()
    # The law makes up for the weak motor.
    small = np.full((5, 6), 0.1)
    commands = batch.loop.controllers.tick(small, 0 * small, 0 * small)
    np.testing.assert_allclose(commands * true[-1], 0.1, atol=0.002)


def test_faults_begin_only_after_the_steps_that_the_task_gives(variant):
    task = exact(faults={"motor": [0.5, 0.9]}, after=80) | {"episode": 0.1}
    batch, weakest = BatchEnv(variant("cheetah-blind", task=task), 8, seed=0), []
    for _ in range(20):
        batch.step(np.zeros((8, 6)))
        weakest.append(batch.loop.plants.levels["motor"].min())
    assert min(weakest[:9]) == 1 and min(weakest) < 0.9


def test_heights_are_above_rough_ground_and_flat_alike(variant):
    batch = BatchEnv(variant("go2", task=exact(rough=0.5)), 8, seed=0)
    for _ in range(25):
        feet = batch.step(np.zeros((8, 12))).observation[:, -4:]
    assert np.ptp(batch.loop.plants.xpos[:, 1, 2]) > 0.03
    assert np.ptp(batch.torso.z) < 0.01 and np.abs(feet).max() < 0.01


def test_a_batch_resumes_bit_for_bit(variant, monkeypatch):
    monkeypatch.setattr(training, "BATCH_EVALUATIONS", 1)
    profile = variant(
        "go2", task={"episode": 0.9, "steering": {"every": 0.3}, "disturbances": {"after": 100}}
    )
    job = Job(profile=profile, recipe=recipe_for(profile, "default", TINY), steps=1000, seed=0)
    whole, part = run_stretch(job, None, 1e3), run_stretch(job, None, 0)
    for _ in range(2):
        part = run_stretch(job, part.checkpoint, 0)
    assert part.episodes[-1, 0] < 1000
    assert run_stretch(job, part.checkpoint, 1e3).model.policy == whole.model.policy


def test_the_shipped_go2_follows_commands_and_walks_on_when_told_of_a_dead_motor(variant):
    loop = ClosedLoop(variant("go2"), load_robot("go2")[1])
    loop.start(0, [Event.of("motor", 0, 4, ["RL_thigh_joint"])], command=(0.5, 0, 0.5))
    loop.measure(2)
    assert loop.measure(2).velocity == pytest.approx([0.5, 0, 0.5], abs=0.1)
    assert loop.policy.strength.min() > 0.8
    loop.steer((0.5, 0, 0))
    assert loop.measure(4).velocity[0] > 0.35 and not loop.fell
    assert loop.policy.strength[10] < 0.25


def test_the_shipped_cheetah_holds_its_speed_and_runs_on_when_told_of_a_dead_motor():
    loop = ClosedLoop(*load_robot("cheetah-aware"))
    events = [Event.of("motor", 0.75, 1), Event.of("motor", 0, 7, ["bfoot"])]
    loop.start(0, events, command=(6, 0, 0))
    loop.run(4)
    assert loop.run(3) == pytest.approx(6, rel=0.05)
    loop.run(2)
    assert loop.run(3) > 4.5 and not loop.fell
    assert loop.policy.strength[2] < 0.2


def test_a_profile_gives_the_steps_and_the_model_sees_nothing_privileged(variant, tmp_path):
    variant(
        "go2-quick", task={"steps": 400, "episode": 0.4, "recipe": {"hidden": [8], "robots": 6}}
    )
    robot, out = tmp_path / "robot.yaml", tmp_path / "out"
    assert main(["train", "--robot", str(robot), "--out", str(out), "random_steps:=200"]) == 0
    profile, model = load_robot("go2", out)
    assert model.manifest.training["steps"] == 400
    loop = ClosedLoop(profile, model)
    loop.start(0)
    assert loop.measure(0.2).height > 0.2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": {"recipe": {"robots": None}}}, "is for training in a batch"),
        ({"task": {"tick": 0.003}}, "task.tick should divide"),
        ({"task": exact(faults={"frozen_imu": [0, 1]})}, "in a batch: unknown kind 'frozen_imu'"),
        ({"task": exact(failures=[{"kind": "motor", "chance": 1}])}, "needs an `amount`"),
        ({"task": exact(failures=[{"kind": "payload", "chance": 1}])}, "unknown kind 'payload'"),
        ({"task": {"gait": {"feet": {"FR_foot": 0}}}}, "unknown link 'FR_foot'"),
        ({"task": {"gait": {"feet": {"FL_calf": 0}}}}, "the gait of profile robot is not symm"),
        ({"policy": {"action": {"scale": [1] + [0.5] * 11}}}, "the action of profile"),
        ({"policy": {"observation": ["up"]}}, "should observe a `gait_phase`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_task_that_cannot_be_trained_is_refused(variant, tmp_path, capsys, changes, message):
    variant("go2-quick", **changes)
    command = ["train", "--robot", str(tmp_path / "robot.yaml"), "--out", str(tmp_path / "out")]
    assert main([*command, "--steps", "10"]) == 1
    assert message in capsys.readouterr().err
