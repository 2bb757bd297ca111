"""Verdicts need evidence: what the report says under faults that the law cannot cure, or hides."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from drivers import Altering, Run

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_mrac.controller import Controller
from forlac_mrac.health import Health
from forlac_mrac.supervision.supervisor import Supervisor
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant

ROBOTS = pytest.mark.parametrize("robot", ["cheetah", "hopper"])


def run(robot="cheetah", events=(), seconds=8, settings=None, plant=None, **imperfections):
    profile, model = load_robot(robot)
    loop = ClosedLoop(profile, model, settings, Plant(profile, plant=plant))
    loop.start(0, events, Imperfections(**imperfections))
    loop.run(seconds)
    return loop


def report(loop):
    return Health(loop.supervisor).estimates()["joints"]


def named(loop, *verdicts):
    return {name for name, joint in report(loop).items() if joint["verdict"] in verdicts}


def test_with_no_robot_every_joint_is_unknown(cheetah, models):
    texts = Health(Supervisor(Controller(cheetah, models))).texts()
    assert set(texts.values()) == {"unknown: there are no usable joint states"}


@ROBOTS
@pytest.mark.parametrize("at", [0, 3])
@pytest.mark.parametrize(
    ("kind", "amount"), [("dry_friction", 250), ("motor", 0), ("velocity_scale", 0)]
)
def test_no_joint_is_healthy_when_all_are_seized_unpowered_or_unmeasured(robot, at, kind, amount):
    assert not named(run(robot, [Event.of(kind, amount, at)]), "healthy")


@ROBOTS
def test_a_driver_at_150_hertz_is_vouched_for_by_no_verdict(robot):
    slow = Run(robot, rate=150)
    slow.go(6)
    assert slow.supervisor.armed
    assert all("150 Hz, too seldom" in text for text in slow.verdicts.values()), slow.verdicts


@pytest.mark.parametrize(("threshold", "verdict"), [(0.1, "faulty"), (0.25, "healthy")])
def test_slightly_weak_motors_are_named_down_to_the_threshold(threshold, verdict):
    settings = {"law": "fixed", "health.threshold": threshold}
    joints = report(run(events=[Event.of("motor", 0.86, 5)], seconds=15, settings=settings))
    assert {joint["verdict"] for joint in joints.values()} == {verdict}, joints
    assert all("motor" in joint["reason"] for joint in joints.values()) == (verdict == "faulty")


@pytest.mark.parametrize("scale", [1.2, 0.85])
def test_the_intervals_hold_the_truth_when_the_masses_are_not_the_models(tmp_path, scale):
    body = Path(gymnasium.__file__).parent / "envs/mujoco/assets/half_cheetah.xml"
    text = body.read_text().replace('settotalmass="14"', f'settotalmass="{14 * scale}"')
    (tmp_path / "heavy.xml").write_text(text)
    loop = run(plant=tmp_path / "heavy.xml", seconds=12)
    assert loop.plant.model.body_mass.sum() == pytest.approx(14 * scale)
    for name, joint in report(loop).items():
        for quantity in ("motor", "stiffness", "damping"):
            found = joint[quantity]
            assert abs(found["value"] - 1) < 2 * found["sigma"], (name, quantity, found)
    assert not named(loop, "faulty")


@pytest.mark.parametrize("clear", [Supervisor.disable, Supervisor.forget])
def test_a_spent_reserve_is_cleared(clear):
    loop = run(events=[Event.of("motor", 0.4, 1)], seconds=6)
    assert "torque reserve spent" in str(report(loop))
    clear(loop.supervisor)
    assert "torque reserve spent" not in str(report(loop))


@pytest.mark.parametrize(
    ("lag", "delay"), [(0.01, 0), (0.02, 0), (0, 0.015), (0, 0.025), (0.01, 0.01)]
)
def test_a_real_fault_is_found_behind_a_filter_or_a_delay_and_nothing_else(lag, delay):
    events = [Event.of("velocity_filter", lag), Event.of("motor", 0.6, 4, ["bshin"])]
    loop = run(events=events, seconds=10, delay=delay)
    assert named(loop, "faulty", "suspect") == {"bshin"}, report(loop)
    assert report(loop)["bshin"]["motor"]["value"] == pytest.approx(0.6, abs=0.07)
    assert loop.controller.estimator.delay == pytest.approx(delay, abs=0.0025)


@pytest.mark.parametrize("kind", ["frozen_encoder", "frozen_position", "frozen_velocity", "locked"])
@pytest.mark.parametrize("joint", ["bthigh", "fshin"])
def test_one_broken_joint_is_named_alone_and_gets_no_more_torque(kind, joint):
    loop = run(events=[Event.of(kind, 1, 3, [joint])], seconds=6)
    assert named(loop, "faulty", "suspect") == {joint}, report(loop)
    commands = loop.controller.commands[loop.profile.names.index(joint)]
    assert abs(commands["sent"]) <= abs(commands["inner"]) + 1e-9


def test_a_dead_velocity_sensor_is_named_and_trips_no_hopper():
    loop = run("hopper", [Event.of("velocity_scale", 0, 2, ["foot_joint"])])
    assert "velocity sensor reads zero" in report(loop)["foot_joint"]["reason"]
    assert named(loop, "faulty", "suspect") == {"foot_joint"} and not loop.fell


@pytest.mark.parametrize("stopped", [False, True])
def test_the_gains_are_unwound_before_the_power_returns(stopped):
    loop = run(events=[Event.of("lost_power", 1, 3)], seconds=5)
    if stopped:
        loop.supervisor.stop()
        loop.run(0.2)
        assert not (loop.supervisor.release() or loop.supervisor.enable())
        loop.run(0.1)
    np.testing.assert_allclose(loop.controller.gains[1], [[1, 0, 0, 0]] * 6, atol=0.03)


def test_a_joint_that_is_too_fast_damps_the_robot_at_once():
    fast = Run()
    fast.go(1)
    assert fast.go(0.02, Altering(joints=lambda p, v: (p, v + 130 * np.eye(6)[2]))) < 0.005
    assert fast.supervisor.reason.startswith("bfoot is too fast")


@pytest.mark.parametrize("joint", ["thigh_joint", "leg_joint", "foot_joint"])
def test_an_encoder_that_slips_is_named_until_it_slips_back(joint):
    slip = Event.of("position_offset", 0.15, 3, [joint])
    loop = run("hopper", [slip, Event.of("position_offset", 0, 3.3, [joint])], seconds=3.2)
    assert report(loop)[joint]["reason"] == "the encoder has shifted by +0.15 rad"
    assert not named(loop, "faulty")
    loop.run(2)
    assert "shifted" not in report(loop)[joint]["reason"]
