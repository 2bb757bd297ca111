"""The controllers of `import forlac`, in a loop of the user's."""

import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose

import forlac

CHEETAH_FILE = Path(gymnasium.__file__).parent / "envs/mujoco/assets/half_cheetah.xml"
ZERO, STILL = np.zeros(6), forlac.Imu()


def bob(controller, events=(), change=None, seconds=4):
    """Return the joints' positions. `change` stands between the controller and the motors."""
    robot, positions = forlac.simulate(controller.profile, events), []
    size = (
        0.5
        if isinstance(controller, forlac.Controller)
        else 0.4 * controller.profile.column("effort")
    )
    while robot.time < seconds:
        position, velocity = robot.joints()
        wanted = size * np.sin(9 * robot.time + np.arange(6))
        torque = controller.step(wanted, position, velocity, robot.imu(), robot.time)
        robot.command(change(torque) if change else torque)
        robot.step()
        positions.append(position)
    return np.array(positions)


def test_it_imports_neither_ros_nor_torch():
    code = "import sys, forlac; assert not {'rclpy', 'torch'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_healthy_robot_gets_the_plain_pd_torque_within_its_limits():
    controller = forlac.Controller("cheetah", kp=[10, 20, 30, 40, 50, 60], kd=2)
    torque = controller.step([1] * 6, ZERO + 0.25, ZERO + 1, STILL)
    assert_allclose(torque, [5.5, 13, 20.5, 28, 35.5, 30])
    passed = forlac.TorqueController("cheetah").step(ZERO - 70, ZERO + 1, ZERO + 1, STILL)
    assert_allclose(passed, [-70, -70, -60, -70, -60, -30])
    assert_allclose(forlac.Controller("cheetah").step(ZERO + 9, ZERO, ZERO)[0], 0.75 * 120)


@pytest.mark.parametrize(
    "make",
    [
        lambda law: forlac.Controller("cheetah", kp=60, kd=1, rate=250, law=law),
        lambda law: forlac.TorqueController(CHEETAH_FILE, rate=500, law=law),
    ],
    ids=["targets, at another rate", "torques, from a body's file"],
)
def test_a_weak_robot_moves_as_the_healthy_one(make):
    weak = [forlac.Event.of("motor", 0.6, at=1.5)]
    healthy = bob(make("fixed"))[-100:]
    fixed, kalman = (np.std(bob(make(law), weak)[-100:] - healthy) for law in ("fixed", "kalman"))
    assert kalman < 0.3 * fixed


@pytest.mark.parametrize(("tells", "strength"), [(True, 1.0), (False, 0.6)])
def test_the_estimator_goes_by_the_torque_that_was_sent(tells, strength):
    controller = forlac.Controller("cheetah", kp=100, kd=2, law="fixed")

    def cut(torque):
        if tells:
            controller.sent(0.6 * torque)
        return 0.6 * torque

    bob(controller, change=cut)
    assert controller.estimates()["joints"]["bthigh"]["motor"]["value"] == pytest.approx(
        strength, abs=0.08
    )


def test_it_goes_on_learning_after_the_callers_clock_starts_again():
    controller = forlac.Controller("cheetah", kp=100, kd=2)
    bob(controller, seconds=5)
    bob(controller, [forlac.Event.of("motor", 0.6, at=1, joints=["bthigh"])], seconds=3)
    assert_allclose(controller.strength, [0.6, 1, 1, 1, 1, 1], atol=0.08)
    controller.forget()
    assert (controller.strength == 1).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda c: c.step(ZERO, ZERO, ZERO), "torso: should be a forlac.Imu"),
        (lambda c: c.step(ZERO, ZERO, ZERO, forlac.Imu(qw=0)), "unit quaternion"),
        (lambda c: c.step(ZERO[:5], ZERO, ZERO, STILL), "target: .* each of bthigh"),
        (lambda c: c.step(ZERO, ZERO, ZERO + np.nan, STILL), "velocity: should be a finite"),
        (lambda c: c.step(ZERO, ZERO, ZERO, STILL, np.inf), "time: should be finite"),
        (lambda c: c.configure({"kalman.gama": 1}), "did you mean 'kalman.gamma'"),
        (lambda c: c.configure({"reference_model": "none"}), "when the controller is made"),
        (lambda c: c.configure({"law": "gradient"}), "needs reference models"),
        (lambda _: forlac.Controller("cheetah", kp=10), "either kp and kd"),
        (lambda _: forlac.Controller(CHEETAH_FILE), "either kp and kd"),
        (lambda _: forlac.Controller("cheetah", kp=[1, 2], kd=1), "kp"),
        (lambda _: forlac.TorqueController("cheetah", rate=0), "rate"),
        (lambda _: forlac.Controller("cheetah", parameters={"command_form": "pd"}), "of the nodes"),
        (lambda _: forlac.TorqueController("absent.xml"), "absent.xml"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(forlac.ForlacError, match=cause):
        call(forlac.Controller("cheetah", kp=100, kd=2))
