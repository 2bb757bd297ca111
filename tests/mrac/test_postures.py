"""Standing up and lying down, and every state against every request and every fault."""

import numpy as np
import pytest
from drivers import Altering, Run, held, repeating

from forlac_core.errors import ForlacError
from forlac_core.profile import load_profile
from forlac_mrac.supervision.states import FOLLOWING, POSTURES, State
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant

FORMS = pytest.mark.parametrize("form", ["effort", "pd"])
DRIVEN = sorted(FOLLOWING | POSTURES)


@pytest.fixture
def lying(bobbing):
    def start(form="effort", robot="go2", **options):
        settings = {"start_enabled": False, "command_form": form}
        run = Run(robot, bobbing("go2"), settings, lying=True, **options)
        run.go(0.1)
        return run

    return start


def until(run, state, seconds=8):
    for _ in range(round(seconds / 0.02)):
        if run.supervisor.state is state:
            return run
        run.go(0.02)
    pytest.fail(f"{run.supervisor.state.name}: {run.supervisor.reason}")


def brought_to(run, state):
    """From lying."""
    supervisor = run.supervisor
    if state in POSTURES:
        supervisor.stand()
        run.go(1)
        if state is State.LOWERING:
            supervisor.lie_down()
    elif state is not State.DISARMED:
        supervisor.enable()
    if state in (State.HALTING, State.DAMPING, State.LIMP):
        until(run, State.ACTIVE).go(0.3)
        if state is State.HALTING:
            supervisor.stand()
        else:
            run.go(0.14, FAULTS["no references" if state is State.DAMPING else "no states"][0]())
            run.go(1)
    return until(run, state)


@FORMS
@pytest.mark.parametrize("delay", [0, 0.01])
def test_enable_rises_smoothly_to_the_policy_and_lie_down_undoes_it(lying, form, delay):
    run = lying(form, imperfections=Imperfections(delay=delay, velocity_noise=0.05))
    run.go(1)
    assert run.plant.torso().z < 0.1 and run.supervisor.enable() is None
    until(run, State.RAMPING)
    assert run.plant.torso().z > 0.28
    until(run, State.ACTIVE).go(1)
    assert run.supervisor.lie_down() is None
    halting = len(run.efforts)
    until(run, State.DISARMED).go(0.5)
    path = "disarmed rising standing ramping active halting rising standing lowering disarmed"
    assert [state.name.lower() for state in run.states] == path.split()
    assert run.plant.torso().z < 0.1 and run.plant.torso().tilt < 0.15
    assert np.abs(run.efforts).max() < 20 and not run.efforts[-1].any()
    assert np.abs(np.diff(run.efforts[:1200], axis=0)).max() < 1  # N·m a tick
    assert (
        np.ptp(run.efforts[halting + 600 : halting + 700], axis=0).max() < 2
    )  # the gait has ended


def test_it_gets_up_from_sprawling_and_with_a_weak_leg(lying):
    leg = ["FL_hip_joint", "FL_thigh_joint", "FL_calf_joint"]
    run = lying(events=[Event.of("motor", 0.4, joints=leg)])
    for _ in range(500):  # the legs are pulled out to the sides
        run.plant.command(np.repeat([-8.0, 8, -8, 8], 3) * np.tile([1, 0, 0], 4))
        run.plant.step()
    run.go(1)
    assert np.abs(run.plant.joints()[0][::3]).max() > 0.6
    assert run.supervisor.stand() is None
    until(run, State.STANDING).go(1)
    assert run.plant.torso().z > 0.27 and run.supervisor.state is State.STANDING


ENDS = {"enable": State.ACTIVE, "stand": State.STANDING, "lie_down": State.DISARMED}


@pytest.mark.parametrize("request_", ENDS)
@pytest.mark.parametrize(
    "state", [s for s in State if s is not State.STOPPED], ids=lambda s: s.name
)
def test_each_request_is_met_from_each_state(lying, state, request_):
    run = brought_to(lying(), state)
    assert getattr(run.supervisor, request_)() is None
    until(run, ENDS[request_]).go(0.3)
    torso = run.plant.torso()
    assert run.supervisor.state is ENDS[request_] and torso.tilt < 0.2
    assert torso.z < 0.1 if request_ == "lie_down" else torso.z > 0.24


def on_its_side(imu):
    return imu._replace(qx=0.7 + imu.qx / 9, qw=0.7)


FAULTS = {
    "no states": (lambda: Altering(deliver=lambda *_: []), State.LIMP, "stale"),
    "repeated states": (lambda: Altering(joints=repeating()), State.LIMP, "repeats"),
    "not finite": (lambda: Altering(joints=lambda p, v: (p, v * np.nan)), State.LIMP, "velocity"),
    "too fast": (lambda: Altering(joints=lambda p, v: (p, v + 70)), State.DAMPING, "too fast"),
    "out of range": (lambda: Altering(joints=lambda p, v: (p + 2.6, v)), State.DAMPING, "range"),
    "no imu": (lambda: Altering(torso=lambda _: None), State.DAMPING, "imu is stale"),
    "repeated imu": (lambda: Altering(torso=held()), State.DAMPING, "imu is stale"),
    "a fall": (lambda: Altering(torso=on_its_side), State.DAMPING, "fallen"),
    "no references": (lambda: Altering(reference=lambda _: None), State.DAMPING, "references"),
    "the driver's": (Altering, State.DAMPING, "too hot"),
    "a stop": (Altering, State.STOPPED, "emergency stop"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("state", DRIVEN, ids=lambda state: state.name)
def test_each_fault_in_each_state_ends_in_the_motors_damping(lying, state, fault):
    run = brought_to(lying("pd"), state)
    supervisor, (driver, end, words) = run.supervisor, FAULTS[fault]
    supervisor.driver_fault = "too hot" * (fault == "the driver's")
    if fault == "a stop":
        supervisor.stop()
    run.go(0.1, driver())
    if fault == "no references" and state in POSTURES:  # a posture needs none
        assert supervisor.state is state and words in supervisor.enable()
        return
    assert supervisor.state is end and words in supervisor.reason
    command = run.controller.servo.command
    safe = [not run.controller.encoders.dangerous(j) for j in range(12)]
    assert not command.drives and (command.kd[safe] > 0.3).all()
    assert all(safe) or fault == "too fast"
    assert supervisor.enable()
    if fault != "no references":
        assert supervisor.stand() and supervisor.lie_down()
    supervisor.driver_fault = ""
    run.go(0.3)  # nothing that was asked for before the fault goes on after it
    assert not supervisor.driving and not command.drives


def test_a_robot_that_cannot_get_up_is_not_handed_to_the_policy(lying):
    run = lying(events=[Event.of("motor", 0, joints=["RL_calf_joint"])])
    run.supervisor.enable()
    until(run, State.DAMPING)
    assert "cannot stand: RL_calf_joint" in run.supervisor.reason
    assert State.RAMPING not in run.states


@pytest.mark.parametrize(
    ("robot", "delay", "end"),
    [("go2", 0.008, State.STANDING), ("go2", 0.02, State.LIMP), ("g1", 0.004, State.DAMPING)],
)
def test_gains_that_shake_a_hung_robot_are_given_up(bobbing, robot, delay, end):
    hung = {"events": [Event.of("hanging", 0.3)], "imperfections": Imperfections(delay=delay)}
    run = Run(robot, bobbing(robot), {"start_enabled": False}, **hung)
    run.go(0.1)
    run.supervisor.stand()
    run.go(3)
    assert run.supervisor.state is end
    assert end is State.STANDING or "shakes" in run.supervisor.reason
    assert np.abs(run.efforts[-500:]).max() < 3


def test_a_policy_that_dies_on_the_way_up_leaves_the_robot_standing(lying):
    run = lying()
    run.supervisor.enable()
    run.go(3, FAULTS["no references"][0]())
    run.go(0.3)
    assert run.supervisor.state is State.STANDING and "references" in run.supervisor.reason


def test_lying_is_no_fall_to_a_robot_with_odometry(lying, tmp_path):
    (tmp_path / "mine.yaml").write_text("base: go2\nsensors: [imu, odom]")
    run = lying(robot=tmp_path / "mine.yaml")
    assert run.supervisor.enable() is None
    until(run, State.ACTIVE).supervisor.lie_down()
    until(run, State.DISARMED)


def test_a_robot_that_is_held_in_its_pose_ramps_in_as_any_other(bobbing):
    run = Run("go2", bobbing("go2"))
    run.go(1)
    assert run.states == [State.DISARMED, State.RAMPING, State.ACTIVE]


@FORMS
def test_the_g1_stands_but_neither_lies_down_nor_leaves_its_policy(bobbing, form):
    run = Run("g1", bobbing("g1"), {"start_enabled": False, "command_form": form})
    run.go(0.1)
    assert "no `lying` pose" in run.supervisor.lie_down()
    assert run.supervisor.stand() is None
    run.go(5)
    assert run.supervisor.state is State.STANDING and run.plant.torso().tilt < 0.05
    assert run.supervisor.enable() is None
    assert "would fall without its policy" in run.supervisor.stand()


def test_a_profile_without_postures_refuses(cheetah):
    run = Run()
    run.go(1)
    assert "has no `postures`" in run.supervisor.stand()
    assert "no `lying` pose" in run.supervisor.lie_down()
    assert run.supervisor.state is State.ACTIVE
    with pytest.raises(ForlacError, match="no `lying` pose"):
        Plant(cheetah, lying=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("postures: {kp: 10, kd: 1}", "joints.bthigh.pose: `postures` needs it"),
        ("postures: {kp: [1, 2], kd: 1}", "postures.kp: has 2 numbers for 6 joints"),
        ("postures: {kp: 0, kd: 1}", "kp should be above zero"),
        ("joints: {bshin: {lying: 0.1}}", "needs their gains"),
        ("joints: {bshin: {lying: 30}}", "lying 30 is outside the range .* degrees"),
    ],
)
def test_postures_that_are_not_whole_are_refused(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(f"base: cheetah\n{text}")
    with pytest.raises(ForlacError, match=message):
        load_profile(tmp_path / "mine.yaml")
