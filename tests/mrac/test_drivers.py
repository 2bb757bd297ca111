"""Each kind of faulty driver in several forms, and sound ones that must not be taken for them."""

import numpy as np
import pytest
from drivers import (
    Altering,
    Run,
    differenced,
    held,
    in_bursts,
    moving_average,
    repeating,
    second_order,
)
from scipy.spatial.transform import Rotation

from forlac_core.rotations import rotate
from forlac_core.signals.torso import Torso
from forlac_mrac.checks import twist
from forlac_mrac.checks.encoders import UNTESTED, Encoders
from forlac_mrac.controller import Controller
from forlac_mrac.supervision.supervisor import State, Supervisor
from forlac_sim.events import Event, load_events
from forlac_sim.imperfections import Imperfections

ROBOTS = pytest.mark.parametrize("robot", ["cheetah", "hopper"])
NOISY = Imperfections(position_noise=0.002, velocity_noise=0.1, encoder_bits=12)
STAMPS = {
    "fresh": lambda now: now,
    "jittered": lambda now: now + now * 7919 % 1_000_003,
    "zero": lambda now: 0,
    "repeated": lambda now: 10**9,
}


def running(robot="cheetah", **options):
    run = Run(robot, **options)
    run.go(2)
    assert run.supervisor.state is State.ACTIVE
    return run


def blamed(run):
    return {name: text for name, text in run.verdicts.items() if text.startswith(("sus", "fau"))}


@ROBOTS
@pytest.mark.parametrize(
    ("stamps", "zeroed"),
    [("fresh", False), ("jittered", True), ("zero", True), ("repeated", False)],
)
@pytest.mark.parametrize("which", [slice(None), slice(1, 3)], ids=["all", "one bus"])
def test_a_repeated_sample_ends_limp_within_the_timeout(robot, stamps, zeroed, which):
    run = running(robot)
    driver = Altering(
        joints=repeating(which, zeroed), deliver=lambda now, s: [(STAMPS[stamps](now), now, s)]
    )
    assert run.go(0.2, driver) < 0.097
    assert run.supervisor.state is State.LIMP and not np.any(run.efforts[-50:])
    assert "repeats one sample" in run.supervisor.reason
    assert "repeats one sample" in run.supervisor.enable()
    assert all(text.startswith("unknown") for text in run.verdicts.values())


@ROBOTS
@pytest.mark.parametrize("topic", ["odom", "joint_references"])
def test_other_inputs_that_repeat_with_fresh_stamps_end_in_damping(robot, topic):
    run = running(robot)
    assert run.go(0.3, Altering(**{"torso" if topic == "odom" else "reference": held()})) < 0.125
    assert run.supervisor.state is State.DAMPING
    assert f"{topic} is stale: it repeats" in run.supervisor.reason


def test_a_sample_that_repeats_while_damping_gets_zero():
    run = running("hopper")
    run.go(0.14, Altering(torso=held()))
    assert run.supervisor.state is State.DAMPING and run.efforts[-1].any()
    run.go(0.1, Altering(joints=repeating()))
    assert run.supervisor.state is State.LIMP and not run.efforts[-1].any()


def in_world_frame(torso):
    return Torso(*torso[:7], *rotate(torso[3:7], torso[7:10]), *torso[10:])


@ROBOTS
@pytest.mark.parametrize(
    ("lie", "words"),
    [
        (lambda: {"joints": lambda p, v: (p, -v)}, "wrong sign"),
        (lambda: {"joints": lambda p, v: (p, np.degrees(v))}, "degrees per second"),
        (lambda: {"torso": lambda t: t._replace(wy=np.degrees(t.wy))}, "angular velocity"),
        (lambda: {"torso": lambda t: t._replace(wy=0.0)}, "angular velocity repeats or is zero"),
        (lambda: {"torso": lambda t: t._replace(qy=0.0, qw=1.0)}, "orientation repeats"),
        (lambda: {"joints": lambda p, v: (p, v + 101)}, "too fast: 10"),
        (lambda: {"torso": in_world_frame}, "in the world's frame"),
        (lambda: {"torso": held(3)}, "odom comes at"),
        (lambda: {"torso": lambda t: t._replace(z=0.0)}, "z is exactly 0"),
        (lambda: {"torso": lambda t: t._replace(qy=0.0, qw=0.0)}, "quaternion of all zeros"),
        (lambda: {"joints": lambda p, v: (p, v * np.nan)}, "has no velocity"),
    ],
)
def test_a_wrong_signal_stops_the_robot_and_is_named(robot, lie, words):
    run, driver, said = Run(robot), Altering(**lie()), set()
    for _ in range(30):
        run.go(0.1, driver)
        supervisor = run.supervisor
        said |= {supervisor.reason, supervisor.obstacle(State.ACTIVE)}
    assert not run.supervisor.armed and words in str(said)


def gyro_is_contradicted(misread, seconds):
    """A torso that rocks by 0.1 rad about x and y, sampled at 50 Hz."""
    agreements, frames = np.zeros(2, twist.AGREEMENT), np.zeros(2, twist.FRAME)
    for time in np.arange(0, seconds, 0.02):
        angles = 0.1 * np.array([np.sin(8 * time), np.cos(8 * time), 0])
        spin = 0.8 * np.array([np.cos(8 * time), -np.sin(8 * time), 0])
        sample = np.array([*Rotation.from_rotvec(angles).as_quat(), *misread(spin, time)])
        if twist.cross_check(agreements, frames, sample, 0.02):
            return True
    return False


def test_jolts_that_a_slow_gyro_sees_as_a_turn_stop_nothing_but_wrong_axes_do():
    jolts = np.array([0, 1.0, 0])
    assert not gyro_is_contradicted(lambda spin, time: spin + jolts * (time % 2 > 0.8), 20)
    assert gyro_is_contradicted(lambda spin, _: -spin, 1)
    assert gyro_is_contradicted(lambda spin, _: np.array([spin[1], -spin[0], 0]), 3)


def test_a_filter_is_undone_without_the_noise_of_the_positions():
    run = Run(imperfections=NOISY, events=[Event.of("velocity_filter", 0.01)])
    run.go(3)
    errors = []
    for _ in range(200):
        true = run.plant.data.qvel[run.plant.dofs]
        run.go(0.002)
        errors.append(run.controller.encoders.prompt_velocity - true)
    assert np.std(errors) < 0.5  # differenced, the positions give 1.4 rad/s
    assert run.controller.encoders.joints["lag"] == pytest.approx(0.01, abs=0.002)


def test_joints_that_barely_move_take_the_others_lag(bobbing):
    events = [Event.of("velocity_filter", 0.01), Event.of("locked", 1, 0, ["FR_hip_joint"])]
    run = Run("go2", bobbing("go2"), events=events)
    run.go(2)
    joints = run.controller.encoders.joints
    assert (joints["finding"] == UNTESTED).any()
    assert joints["lag"] == pytest.approx(0.011, abs=0.0015)


def test_one_joint_among_prompt_ones_is_not_taken_to_lag_by_a_little():
    encoders, lags = Encoders(6), np.array([0, 0, 0, 0, 0.004, 0.012])
    for tick in range(500):
        time = 0.002 * tick
        encoders.compare(np.full(6, 0.5 * np.sin(10 * time)), 5 * np.cos(10 * (time - lags)), 0.002)
    assert encoders.joints["lagging"].tolist() == [False] * 5 + [True]


def lossy(share):
    rng = np.random.default_rng(0)
    return lambda now, sample: [(now, now, sample)] * (rng.random() > share)


SOUND = {
    "moving average": lambda: {"joints": moving_average(10)},
    "long moving average": lambda: {"joints": moving_average(20)},
    "second order": lambda: {"joints": second_order(0.02)},
    "publishes each sample twice": lambda: {"joints": held(2)},
    "loses 5%": lambda: {"deliver": lossy(0.05)},
    "four times slower": lambda: {"wall_time": lambda now: 4 * now},
    "twice as fast": lambda: {"wall_time": lambda now: now // 2},
    "odom has no x": lambda: {"torso": lambda t: t._replace(x=0.0, y=0.0)},
}


@ROBOTS
@pytest.mark.parametrize("kind", SOUND)
def test_an_awkward_driver_is_neither_stopped_nor_blamed(robot, kind):
    run = Run(robot, imperfections=Imperfections(velocity_noise=0.1, encoder_bits=14))
    run.go(6, Altering(**SOUND[kind]()))
    assert run.supervisor.state is State.ACTIVE, run.supervisor.reason
    assert not blamed(run)


@pytest.mark.parametrize("stamps", ["true", "arrival", "zero"])
@pytest.mark.parametrize("count", [4, 10])
def test_nothing_is_learned_from_bursts(stamps, count):
    run = running()
    driver = Altering(deliver=in_bursts(count, stamps))
    run.go(0.1, driver)
    before = run.controller.estimator.filter.w.copy()
    assert run.go(3, driver) is None
    np.testing.assert_array_equal(run.controller.estimator.filter.w, before)
    assert not blamed(run)


@pytest.mark.parametrize(("armed", "bits"), [(False, 12), (True, 0), (True, 12)])
def test_ten_minutes_at_rest_are_not_stale(cheetah, armed, bits):
    """Now and then a quantised encoder flips a count, which the driver differences at 1 kHz."""
    supervisor = Supervisor(
        Controller(cheetah, None, {"start_enabled": armed, "reference_model": "none"})
    )
    rng, count = np.random.default_rng(0), 2 * np.pi / 2**bits * bool(bits)
    pose, still, torso = np.linspace(-0.2, 0.2, 6), np.zeros(6), Torso(z=0.6)
    position, flips = pose, set(rng.integers(0, 120_000, 3000).tolist())
    for tick in range(120_000):
        now, before = tick * 5_000_000, position
        if tick in flips:
            position = pose + count * (rng.random(6) < 0.2)
        if tick % 4 == 0:
            supervisor.take_torso(torso)
            supervisor.take_reference(position, now)
        supervisor.receive(
            now, now, position, still if position is before else (position - before) / 1e-3
        )
    assert supervisor.state is (State.ACTIVE if armed else State.DISARMED), supervisor.reason
    assert supervisor.enable() is None


@ROBOTS
def test_a_reset_of_the_simulator_is_no_fault(robot):
    run = running(robot)
    for seed in range(2):
        run.plant.reset(np.random.default_rng(seed))
        for _ in range(5):
            assert run.go(0.2) is None, run.supervisor.reason
            assert not blamed(run)


@ROBOTS
def test_a_bus_that_reads_zeros_is_dead(robot):
    run = running(robot)
    assert run.go(0.2, Altering(joints=lambda p, v: (0 * p, 0 * v))) < 0.1
    assert run.supervisor.state is State.LIMP


@pytest.mark.parametrize("robot", ["go2", "g1"])
@pytest.mark.parametrize("imperfections", [None, NOISY], ids=["exact", "noisy"])
@pytest.mark.parametrize("what", ["joints", "one leg", "imu"])
def test_a_robot_that_only_stands_shows_a_frozen_sensor_too(bobbing, robot, imperfections, what):
    run = Run(robot, bobbing(robot), {"start_enabled": False}, imperfections=imperfections)
    run.go(0.1)
    assert run.supervisor.stand() is None
    assert run.go(1) is None
    leg = slice(3 if what == "one leg" else None)
    driver = Altering(torso=held()) if what == "imu" else Altering(joints=repeating(leg))
    assert run.go(0.2, driver) < 0.105
    assert "repeats one sample" in run.supervisor.reason


def test_a_coarse_encoder_that_flickers_and_rests_is_not_stale(bobbing):
    coarse = Imperfections(encoder_bits=12)
    run = Run("go2", bobbing("go2"), {"start_enabled": False}, True, imperfections=coarse)
    supervisor, driver = run.supervisor, Altering(joints=differenced())
    for request in supervisor.disable, supervisor.stand, supervisor.lie_down, supervisor.stand:
        assert request() is None
        run.go(4, driver)
    assert supervisor.state is State.STANDING and State.LIMP not in run.states


def test_a_saturated_policy_may_repeat_itself():
    run = Run(
        "hopper", events=[Event.of("hanging", 0.5)], imperfections=Imperfections(encoder_bits=12)
    )
    run.go(4, Altering(joints=differenced()))
    assert run.supervisor.state is State.ACTIVE, run.supervisor.reason


def test_eased_joints_get_their_torque_back_with_the_power():
    run = Run(events=[Event.of("lost_power", 1, 2), Event.of("lost_power", 0, 5)])
    run.go(5)
    stalled = run.supervisor.strain.stalled
    assert np.abs(run.efforts[-1] / run.plant.effort_limit)[stalled].min() == pytest.approx(0.2)
    run.go(0.5)
    assert not run.supervisor.strain.stalled.any()
    run.go(3)
    assert run.plant.torso().vx > 4 and not blamed(run)


def test_a_joint_that_carries_a_load_is_not_eased(bobbing):
    run = Run("go2", bobbing("go2"), {"start_enabled": False})
    run.plant.push([0, 0, -450, 0, 0, 0])
    run.go(0.1)
    run.supervisor.postures.gains[0] *= 2
    run.supervisor.stand()
    run.go(6)
    assert np.abs(run.efforts[-1] / run.plant.effort_limit).max() > 0.5
    assert run.supervisor.state is State.STANDING and not run.supervisor.strain.stalled.any()


@ROBOTS
@pytest.mark.parametrize("torque", [1.0, 0.2])
def test_a_first_run_in_the_air_goes_on_gently(robot, torque):
    names = Run(robot).plant.profile.names
    run = Run(robot, events=load_events("hanging", names), settings={"safety.torque": torque})
    run.go(6)
    assert run.supervisor.state is State.ACTIVE, run.supervisor.reason
    shares = np.abs(run.efforts) / run.plant.effort_limit
    assert shares.max() <= torque + 1e-9
    stalled = run.controller.encoders.joints["still"] > 2
    assert (shares[-500:, stalled] <= 0.3).all(), shares[-1]
