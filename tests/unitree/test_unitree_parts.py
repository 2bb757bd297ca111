"""The Unitree driver's parts, with no network."""

import hashlib
import itertools

import numpy as np
import pytest

pytest.importorskip("cyclonedds", reason="needs the `unitree` extra")
pytest.importorskip("cmeel", reason="needs the `robots` extra")
from forlac_cli.launching.wiring import plan
from forlac_core.errors import ForlacError
from forlac_core.parameters import Settings
from forlac_core.profile import load_profile
from forlac_core.signals.motors import MotorCommand
from forlac_unitree import messages
from forlac_unitree.hazards import Hazards
from forlac_unitree.interlock import Interlock
from forlac_unitree.parameters import MOTORS, UNITREE
from forlac_unitree.remote import read_remote
from forlac_unitree.robots import make_robot
from forlac_unitree.stamps import Stamps
from forlac_unitree.wire import Record

PROFILES = {name: load_profile(name) for name in MOTORS}


def count_into(fields, numbers):
    if fields.dtype.names:
        for name in fields.dtype.names:
            count_into(fields[name], numbers)
    else:
        fields[...] = np.reshape([next(numbers) % 100 for _ in range(fields.size)], fields.shape)


# The checksum and the bytes' SHA-256 that unitree_sdk2_python 37116c5 gives the same messages.
@pytest.mark.parametrize(
    ("message", "checksum", "digest"),
    [
        (messages.GO_COMMAND, 0x2B3D0285, "36b2b00c0e84872b"),
        (messages.GO_STATE, 0x3736C1AD, "bc91e456d3c1a5b3"),
        (messages.HG_COMMAND, 0xF272E8BD, "b1dedc02d13f4f69"),
        (messages.HG_STATE, 0x9234436C, "68ede4147be4c176"),
    ],
)
def test_bytes_and_checksum_are_the_sdks(message, checksum, digest):
    record, other = Record(message), Record(message)
    count_into(record.fields, itertools.count())
    wire = record.encode()
    assert record.fields["crc"] == checksum
    assert hashlib.sha256(wire).hexdigest().startswith(digest)
    assert other.decode(wire)
    assert other.fields == record.fields
    assert not other.decode(wire[:-4])
    assert not other.decode(b"\0\0" + wire[2:])  # big-endian


# From the headers of unitree_sdk2 21d0a3b. A robot talks to no type that differs from its own.
@pytest.mark.parametrize(
    ("message", "type_id"),
    [
        (messages.GO_COMMAND, "52cc8eb0d427d692aa2b20a90540"),
        (messages.GO_STATE, "08f239c471d3a27e67e7c7723184"),
        (messages.HG_COMMAND, "42b0283aa7e1bb592ec898a0dbed"),
        (messages.HG_STATE, "2be9706c9587e8d8afd8bfc6de7b"),
        (messages.HG_BATTERY, "0cdba6862498f554ba927ba18de0"),
        (messages.REQUEST, "c47a4429fcbf539486498753c48f"),
        (messages.RESPONSE, "d1c32cc02214901a464a6c51325d"),
    ],
)
def test_the_types_are_the_robots(message, type_id):
    assert bytes(message.type_id().value).hex() == type_id


@pytest.mark.parametrize("name", MOTORS)
def test_the_shipped_profiles_have_the_motors_in_the_robots_order(name):
    assert PROFILES[name].names == MOTORS[name]


def test_motors_are_found_by_name_and_those_left_out_are_damped():
    g1 = PROFILES["g1"]
    names = ["right_knee_joint", "left_hip_roll_joint"]
    profile = g1.model_copy(update={"joints": {name: g1.joints[name] for name in names}})
    robot = make_robot(profile)
    robot.state.fields["motor_state"]["q"] = np.arange(35)
    robot.state.fields["imu_state"]["quaternion"] = 1, 2, 3, 4
    assert robot.joints()[0].tolist() == [9, 1]
    assert robot.imu()[:4] == [2, 3, 4, 1]
    robot.encode(MotorCommand(np.arange(1.0, 13).reshape(3, 2, 2)))
    motors = robot.command.fields["motor_cmd"][["q", "kp", "dq", "kd", "tau"]]
    assert motors[9].tolist() == (1, 3, 5, 7, 9)
    assert motors[0]["kd"] > 0 == motors[0]["kp"] == motors[0]["tau"]


def test_the_remote_becomes_joy():
    data = bytearray(40)
    data[2:4] = 0b0010_0010, 0b0001_0001  # L1 and L2; A and up
    data[4:24] = np.float32([0.25, np.nan, 0.75, 9, 1.5]).tobytes()
    remote = read_remote(bytes(data))
    assert remote.joy_axes() == [-0.25, 1, -1, 0, 0.75, 1, 0, 1]
    assert remote.joy_buttons() == [1, 0, 0, 0, 1, 0, 0, 0]
    assert not remote.stops
    data[3] = 0b10  # B
    assert read_remote(bytes(data)).stops


def reviewed(name, change=lambda robot, motors: None, reviews=3):
    robot = make_robot(PROFILES[name])
    hazards = Hazards(robot, MOTORS[name], Settings(UNITREE, []))
    for _ in range(reviews):
        change(robot, robot.state.fields["motor_state"])
        hazards.review()
    return hazards


def put(field, index, value):
    return lambda _, motors: motors[field].__setitem__(index, value)


def losing(packets):
    return lambda _, motors: motors["lost"].__setitem__(2, motors["lost"][2] + packets)


def charged(percent):
    def change(robot, _):
        (robot.battery.fields if robot.battery else robot.state.fields["bms_state"])["soc"] = (
            percent
        )

    return change


@pytest.mark.parametrize(
    ("name", "change", "danger"),
    [
        ("go2", put("temperature", 1, 86), "FR_thigh_joint is at 86 °C"),
        ("go2", put("reserve", (3, 0), 256), "FL_hip_joint reports a lost connection"),
        ("go2", losing(10), "FR_calf_joint is losing its connection"),
        ("go2", charged(9), "battery is at 9%"),
        ("g1", put("temperature", (3, 0), 86), "left_knee_joint is at 86 °C"),
        ("g1", put("temperature", (3, 1), 121), "left_knee_joint is at 121 °C"),
        ("g1", put("motorstate", 28, 1 << 31), "right_wrist_yaw_joint reports a lost connection"),
        ("g1", charged(9), "battery is at 9%"),
    ],
)
def test_a_hazard_is_named(name, change, danger):
    assert danger in reviewed(name, change).danger


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("go2", lambda *_: None),  # a simulator's zeros
        ("g1", lambda *_: None),
        ("go2", put("temperature", 1, 251)),  # −5 °C
        ("go2", put("temperature", 15, 99)),  # there is no such motor
        ("go2", put("lost", 0, 5000)),
        ("go2", losing(1)),
        ("g1", put("temperature", (3, 1), 100)),
        ("g1", put("motorstate", 0, 1 << 30)),
    ],
)
def test_what_sound_robots_report_is_no_hazard(name, change):
    hazards = reviewed(name, change, reviews=30)
    assert (hazards.danger, hazards.warning) == (None, None)


def test_a_warning_comes_first():
    for change in (charged(15), put("temperature", 1, 80)):
        hazards = reviewed("go2", change)
        assert hazards.warning
        assert not hazards.danger


DAMPING, PASSIVE, DRIVE = (MotorCommand.damping(PROFILES["go2"]) for _ in range(3))
DRIVE.kp[:] = 20


@pytest.fixture
def interlock():
    interlock = Interlock(DAMPING, 0.05)
    interlock.watch(0.0, None, False)
    return interlock


def test_nothing_is_sent_before_the_first_command_that_may_drive(interlock):
    assert Interlock(DAMPING, 0.05).take(DRIVE, 0.0) is None  # nothing is known of the robot yet
    assert interlock.take(PASSIVE, 0.0) is None
    assert interlock.watch(1.0, "a rival", True) is None
    assert interlock.take(DRIVE, 1.0) is None
    assert interlock.watch(1.01, None, False) is None
    assert interlock.take(DRIVE, 1.01) is None  # the rival's end arms nothing


def test_silence_damps_after_50_ms_and_a_late_controller_cannot_go_on(interlock):
    assert interlock.take(DRIVE, 1.0) is DRIVE
    assert interlock.watch(1.049, None, False) is None
    assert interlock.watch(1.051, None, False) is DAMPING
    assert interlock.take(DRIVE, 1.06) is None
    assert "50 ms" in interlock.fault
    interlock.take(PASSIVE, 1.07)
    assert interlock.fault is None
    assert interlock.watch(1.07, None, False) is PASSIVE
    assert interlock.take(DRIVE, 1.08) is DRIVE


def test_a_driver_that_was_stalled_itself_damps(interlock):
    interlock.take(DRIVE, 1.0)
    assert interlock.take(DRIVE, 2.0) is DAMPING


def test_it_damps_once_for_a_rival_and_then_gives_way(interlock):
    interlock.take(DRIVE, 1.0)
    assert interlock.watch(1.002, "a rival", True) is DAMPING
    assert interlock.watch(1.004, "a rival", True) is None
    assert interlock.watch(1.2, None, False) is DAMPING


def test_stamps_keep_the_robots_spacing_on_our_clock():
    rng, stamps = np.random.default_rng(0), Stamps(0.002)
    true = 1_800_000_000 * 10**9 + 2_000_000 * np.arange(3000)
    sent = true - 10**17 - 200 * np.arange(3000)  # another date, and 100 ppm slow
    sent[2000:] += 3600 * 10**9
    received = true + rng.exponential(200_000, 3000).astype(int)
    found = np.array(
        [stamps.of(*pair) for pair in zip(sent.tolist(), received.tolist(), strict=True)]
    )
    assert (found <= received).all()
    for settled in (slice(100, 2000), slice(2100, None)):
        assert np.abs(found - true)[settled].max() < 150_000


@pytest.mark.parametrize("robots_clock_runs", [True, False])
def test_states_at_twice_the_rate_are_thinned(robots_clock_runs):
    stamps, times = Stamps(0.002), range(10**9, 2 * 10**9, 1_000_000)
    found = [stamps.of(time * robots_clock_runs, time) for time in times]
    assert [stamp for stamp in found if stamp] == list(times[::2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"driver": "unitree"}, "no Go2 or G1 has the joint bthigh"),
        ({"driver": "unitre"}, "unitree"),
        ({"robot": "go2", "driver": "unitree", "interface": "nowhere0"}, "nowhere0"),
        ({"robot": "go2", "driver": "unitree", "command_form": "effort"}, "only pd"),
        ({"robot": "go2", "interface": "lo"}, "add driver:=unitree"),
    ],
)
def test_a_wrong_launch_is_refused_before_it_starts(arguments, message):
    with pytest.raises(ForlacError, match=message):
        plan("hardware", arguments)
