"""Commands for motors that close the PD loop themselves."""

from array import array
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from forlac_core.profile import load_profile
from forlac_core.signals.motors import MotorCommand, MotorConvention, MotorReader, row_names
from forlac_lab.loop import ClosedLoop
from forlac_mrac.controller import Controller
from forlac_mrac.estimator.windows import DELAYS, Form, Windows
from forlac_mrac.gains import OUTER
from forlac_mrac.supervision.supervisor import State, Supervisor
from forlac_sim.plant import Plant

PD = {"command_form": "pd", "reference_model": "none"}


@pytest.fixture
def mirrored(tmp_path):
    path = tmp_path / "mirrored.yaml"
    path.write_text("base: cheetah\njoints: {bthigh: {driver_name: hip, sign: -1, offset: 0.3}}")
    return load_profile(path)


def random_command(rng, joints=6):
    command = MotorCommand(rng.uniform(0, 1, (3, 2, joints)))
    command.bound[:] = 100
    return command


@pytest.mark.parametrize("most", [1.0, 0.2])
@pytest.mark.parametrize("strength", [1.0, 0.3])
def test_at_the_sample_the_motor_gives_the_effort_and_never_more_than_allowed(
    cheetah, most, strength
):
    rng, limit = np.random.default_rng(0), cheetah.column("effort")
    controller = Controller(cheetah, None, {**PD, "safety.torque": most, "dither": 0.1})
    command = controller.servo.command
    for tick in range(200):
        controller.gains[OUTER] = rng.normal((1.5, 0, 0, 0), 0.1, (6, 4))
        controller.reference, position, velocity = rng.normal(0, (0.5, 0.5, 3), (6, 3)).T.copy()
        effort = controller.tick(tick * 2_000_000, position, velocity, strength)
        unbounded = command.kp * (command.position - position) - command.kd * velocity
        assert_allclose(unbounded + command.effort, effort, atol=1e-9)
        assert_allclose(command.bound, most * limit)
        assert command.kp.min() > 0
        assert command.kd.min() >= 0


def test_gains_grow_for_a_weak_motor_and_shrink_at_the_limit_with_no_feed_forward(cheetah):
    controller, zero = Controller(cheetah, None, PD), np.zeros(6)
    command, kp = controller.servo.command, -cheetah.k0.position * cheetah.column("effort")
    controller.gains[OUTER, :, 0] = 2.0
    controller.reference = np.full(6, 0.01)
    controller.tick(0, zero, zero)
    assert_allclose(command.kp, 2 * kp)
    controller.reference = np.full(6, 3.0)
    assert_allclose(controller.tick(2_000_000, zero, zero), cheetah.column("effort"))
    assert (command.kp < kp).all()
    assert_allclose(command.effort, 0, atol=1e-9)


@pytest.mark.parametrize(
    ("end", "state"),
    [
        (Supervisor.stop, State.STOPPED),
        (Supervisor.disable, State.DISARMED),
        (lambda s: s.tick(10**9, np.full(6, np.nan), np.zeros(6)), State.LIMP),
        (lambda s: s.tick(10**9, np.full(6, 0.01), np.zeros(6)), State.DAMPING),
    ],
)
def test_every_end_leaves_the_motors_damping(cheetah, end, state):
    supervisor = Supervisor(Controller(cheetah, None, {**PD, "start_enabled": True}))
    command = supervisor.controller.servo.command
    assert not command.drives
    for tick in range(5):
        supervisor.take_reference(np.full(6, 0.3))
        supervisor.tick(tick * 2_000_000, np.full(6, tick * 1e-4), np.full(6, 0.05))
    assert command.drives
    end(supervisor)
    assert supervisor.state is state
    assert not command.drives
    assert_allclose(command.kd, cheetah.safety.damping * cheetah.column("effort"))


def test_damping_keeps_within_the_allowed_torque_on_motors_that_take_no_bound(cheetah):
    controller, limit = (
        Controller(cheetah, None, {**PD, "safety.torque": 0.1}),
        cheetah.column("effort"),
    )
    velocity = np.array([0.0, 1, -1, 5, -20, 50])
    controller.idle(0, np.zeros(6), velocity)
    wanted = np.clip(cheetah.safety.damping * velocity, -0.1, 0.1) * limit
    assert_allclose(controller.servo.command.kd * velocity, wanted)


def test_only_a_velocity_that_would_drive_its_joint_goes_undamped(cheetah):
    controller, scales = Controller(cheetah, None, PD), np.array([1, 1.6, 0, -1, 1, 1])
    for tick in range(400):
        phase = 10 * tick * 0.002
        controller.idle(
            tick * 2_000_000, np.full(6, 0.3 * np.sin(phase)), 3 * np.cos(phase) * scales
        )
    assert (controller.servo.command.kd > 0).tolist() == [True, True, True, False, True, True]


def test_a_drivers_fault_damps_and_refuses_to_arm(cheetah, model):
    loop = ClosedLoop(cheetah, model)
    loop.start(0)
    loop.run(0.1)
    loop.supervisor.driver_fault = "it is on fire"
    loop.step()
    assert loop.supervisor.state is State.DAMPING
    assert "on fire" in loop.supervisor.enable()
    loop.supervisor.driver_fault = ""
    assert loop.supervisor.enable() is None


def test_the_drivers_torque_is_ours_whatever_the_signs_and_offsets(mirrored):
    rng, convention = np.random.default_rng(0), MotorConvention(mirrored)
    ours, (position, velocity) = random_command(rng), rng.normal(size=(2, 6))
    sign, theirs = mirrored.column("sign"), convention.to_driver(ours)
    torque = theirs.torque(sign * position + mirrored.column("offset"), sign * velocity)
    assert_allclose(sign * torque, ours.torque(position, velocity))
    assert_allclose(convention.from_driver(theirs).table, ours.table)


def test_rows_are_matched_by_name_and_a_flawed_message_is_refused_whole(mirrored):
    command, reader = random_command(np.random.default_rng(0)), MotorReader(mirrored)

    def read(table, rows):
        position, velocity, effort = (array("d", x.ravel()[rows]) for x in table)
        names = np.array(row_names(mirrored))[rows].tolist()
        return reader.read(
            SimpleNamespace(name=names, position=position, velocity=velocity, effort=effort)
        )

    assert_allclose(read(command.table, np.arange(12)[::-1]).table, command.table)
    assert read(command.table, np.arange(11)) is None
    for place, value in (((0, 0, 2), np.nan), ((2, 0, 0), np.inf), ((1, 1, 5), -0.1)):
        table = command.table.copy()
        table[place] = value
        assert read(table, np.arange(12)) is None


def test_simulated_motors_close_the_loop_between_commands_within_their_bound(cheetah):
    plant, command = Plant(cheetah, rate=100), MotorCommand.damping(cheetah)
    plant.faults["hanging"].level[:] = 1
    plant.faults["hanging"].apply()
    command.position[:], command.kp[:], command.kd[:] = 0.2, 3000, 30
    command.bound[0] = 5
    plant.servo(command)
    for _ in range(100):
        position, _ = plant.joints()
        plant.step()
    assert_allclose(position[1:], 0.2, atol=0.02)
    assert plant.effort()[0] == pytest.approx(5)


def test_the_simulator_node_takes_the_pd_form(rig, cheetah, model):
    from rig import wait_for
    from sensor_msgs.msg import JointState

    states = rig.collect(JointState, "joint_states")
    motors = rig.collect(JointState, "motor_commands")
    launcher = rig.forlac("run", "sim", "command_form:=pd", "duration:=0.6")
    assert launcher.wait(120) == 0, launcher.output
    loop, log = ClosedLoop(cheetah, model, {"command_form": "pd"}), []
    loop.start(0)
    while loop.plant.time < 0.7:
        loop.step(log)
    last = wait_for(lambda: states[-1].header.stamp.nanosec > 3e8 and states[-1])
    assert_allclose(last.position, log[last.header.stamp.nanosec // 2_000_000][1:7], atol=1e-6)
    assert any(MotorReader(cheetah).read(message).drives for message in motors)


def test_a_window_holds_the_torque_that_late_commands_and_prompt_motors_gave():
    def motion(time):
        return np.sin(40 * time), 40 * np.cos(40 * time)

    windows, gains = Windows(1, 0.002, Form(tapered=True, step=0.02)), np.zeros((2, 1))
    windows.follow_servo(gains)
    times = np.arange(60) * 0.002
    kp, kd, target = np.random.default_rng(0).uniform(0, (2, 0.05, 1), (len(times), 3)).T
    for row, time in enumerate(times):
        position, velocity = motion(np.array([time]))
        gains[:, 0] = kp[row], kd[row]
        windows.add(
            time, position, velocity, kp[row] * (target[row] - position) - kd[row] * velocity
        )
    assert windows.cut()
    fine = np.linspace(windows.shape[0], windows.shape[2], 40_001)
    (position, velocity), weight = motion(fine), np.interp(fine, windows.shape, (0, 1, 0))
    for delay, found in zip(DELAYS, windows.commands[:, 0], strict=True):
        row = np.searchsorted(times, fine - delay) - 1
        torque = kp[row] * (target[row] - position) - kd[row] * velocity
        assert found == pytest.approx(np.average(torque, weights=weight), abs=0.002)


def test_a_command_that_is_repeated_keeps_within_a_bound_that_was_lowered_since(cheetah):
    supervisor = Supervisor(Controller(cheetah, None, {**PD, "start_enabled": True}))
    still, limit = np.zeros(6), cheetah.column("effort")
    for tick in range(300):
        supervisor.take_reference(np.full(6, 0.4))
        effort = supervisor.tick(tick * 2_000_000, still, still)
    assert (effort > 0.3 * limit).all()
    supervisor.controller.configure({"safety.torque": 0.1})
    assert_allclose(supervisor.tick(600_000_000, still + np.nan, still), 0.1 * limit)
    command = supervisor.controller.servo.command
    assert_allclose(command.kp * command.position + command.effort, 0.1 * limit)
