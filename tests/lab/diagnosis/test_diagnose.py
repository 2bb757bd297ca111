"""`forlac diagnose` on bags of a Go2 that a scripted controller drives."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_bags import ARRAY, DELAY, EPOCH, JOINTS, STORE, Topic, topics_of, trot, write_bag
from matplotlib.image import imread

from forlac_cli.main import main
from forlac_core.errors import ForlacError
from forlac_core.profile import load_profile
from forlac_core.rotations import conjugate, from_rpy
from forlac_core.signals.imu import turned
from forlac_lab.diagnosis import timing
from forlac_lab.diagnosis.command import Examination
from forlac_lab.diagnosis.decoding import Decoder
from forlac_lab.diagnosis.findings import Track, Yardstick, changes
from forlac_mrac.controller import Controller
from forlac_sim.events import Event
from forlac_sim.plant import Plant

KNEE, THIGH, AT = "FL_calf_joint", "RR_thigh_joint", 4.0


@pytest.fixture(scope="module")
def go2():
    return load_profile("go2")


@pytest.fixture(scope="module")
def plant(go2):
    return Plant(go2)


@pytest.fixture(scope="module")
def weak(plant):
    return trot(plant, 7, [Event.of("motor", 0.6, AT, [KNEE])])


@pytest.fixture(scope="module")
def weak_bag(weak, tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("bags") / "$weak_b_c$", topics_of(weak))


@pytest.fixture
def diagnose(go2, tmp_path):
    def run(content, storage="mcap", **options):
        bag = write_bag(tmp_path / f"bag{len(list(tmp_path.iterdir()))}", content, storage)
        return Examination(go2, **options).add(bag)

    return run


def named(report):
    return [(finding["joint"], finding["quantity"]) for finding in report["findings"]]


def assert_weak_knee(report, since=AT):
    assert named(report) == [(KNEE, "motor")]
    assert report["findings"][0]["value"] == pytest.approx(0.6, abs=0.05)
    assert report["findings"][0]["since"] == pytest.approx(since, abs=0.25)


def test_the_command_prints_json_or_text_and_draws(weak_bag, tmp_path, capsys):
    assert main(["diagnose", str(weak_bag), "--robot", "go2", "--json"]) == 0
    (report,) = json.loads(capsys.readouterr().out)["bags"]
    assert_weak_knee(report)
    faulty = [name for name, joint in report["joints"].items() if joint["verdict"] == "faulty"]
    assert faulty == [KNEE]
    assert abs(report["payload"]["value"]) < 0.5
    assert (report["delay"], report["effort"]["kind"]) == (0, "current")

    words = [str(weak_bag), "imu:=imu", "--effort", "measured", "--out", str(tmp_path / "a.png")]
    assert main(["diagnose", *words, "--robot", "go2"]) == 0
    text = capsys.readouterr().out
    assert f"{KNEE}: motor" in text
    assert "since 4.0 s" in text
    assert "hide a weak motor" in " ".join(text.split())
    assert imread(tmp_path / "a.png").std() > 0.05


def renamed(log, joints, imu, rng):
    order = rng.permutation(13)
    names = [*(f"go2/{name.removesuffix('_joint')}" for name in log.names), "lidar"]
    fields = tuple(np.column_stack([x, log.time])[:, order] for x in joints.fields)
    joints = joints._replace(names=[names[k] for k in order], fields=fields)
    return {"dog/state": joints, "dog/imu/data": imu, "dog/camera/imu": imu.where(slice(9))}


def unstamped(log, joints, imu, rng):
    def late(topic):
        arrival = np.maximum.accumulate(topic.arrival + rng.exponential(0.001, len(log.time)))
        return topic._replace(stamp=0 * topic.stamp, arrival=arrival)

    return {"joint_states": late(joints), "imu": late(imu)}


def slow_and_at_the_sample(log, joints, imu, rng):
    effort = (log.effort + np.roll(log.effort, -1, 0)) / 2
    joints = joints._replace(fields=(log.position, log.velocity, effort))
    return {"joint_states": joints.where(slice(0, None, 5)), "imu": imu.where(slice(1, None, 3))}


def imu_late_and_turned(log, joints, imu, rng):
    mounted = np.column_stack(turned(list(log.imu.T), conjugate(from_rpy(np.pi, 0, np.pi / 2))))
    return {"joint_states": joints, "imu": imu._replace(stamp=imu.stamp + 0.03, fields=(mounted,))}


def imu_in_g_and_unoriented(log, joints, imu, rng):
    bare = log.imu * np.repeat([np.nan, 1, 1 / 9.81], [4, 3, 3])
    return {"joint_states": joints, "imu": imu._replace(stamp=imu.stamp + 5000, fields=(bare,))}


def no_velocities_or_accelerations(log, joints, imu, rng):
    bare = imu._replace(fields=(log.imu * np.repeat([1, np.nan], [7, 3]),))
    return {"joint_states": joints._replace(fields=(log.position, None, log.effort)), "imu": bare}


def odometry_on_a_hill(log, joints, imu, rng):
    odom = topics_of(log._replace(odom=log.odom + 30 * np.eye(13)[2]), "odom")
    return {"joint_states": joints, **odom}


def gaps_and_nan(log, joints, imu, rng):
    kept = (rng.random(len(log.time)) > 0.03) & (np.abs(log.time - 2.5) > 0.3)
    position = np.where(rng.random(log.position.shape) < 0.001, np.nan, log.position)
    joints = joints._replace(fields=(position, log.velocity, log.effort))
    return {"joint_states": joints.where(kept), "imu": imu.where(np.roll(kept, 50))}


@pytest.mark.parametrize(
    "driver",
    [
        renamed,
        unstamped,
        slow_and_at_the_sample,
        imu_late_and_turned,
        imu_in_g_and_unoriented,
        no_velocities_or_accelerations,
        odometry_on_a_hill,
        gaps_and_nan,
    ],
)
def test_other_drivers_bags_give_the_same_finding(weak, diagnose, driver):
    topics = driver(weak, *topics_of(weak).values(), np.random.default_rng(0))
    report = diagnose(topics, "sqlite3" if driver is renamed else "mcap")
    assert_weak_knee(report)
    assert 0 <= report["delay"] < 0.002


def test_commands_reveal_a_drive_that_the_current_hides(plant, diagnose):
    log = trot(plant, 7, [Event.of("motor", 0.6, AT, [KNEE])])
    limited = log.effort * np.where(
        (log.time[:, None] > AT) & (np.array(log.names) == KNEE), 0.6, 1
    )
    topics = topics_of(log._replace(effort=limited), "joint_states", "imu", "joint_commands")
    report = diagnose(topics)
    assert_weak_knee(report)
    assert report["effort"]["kind"] == "commanded"
    assert report["delay"] == pytest.approx(DELAY, abs=0.001)
    assert named(diagnose(topics, effort="current")) == []


def test_commands_that_are_only_a_feed_forward_are_not_used(weak, diagnose):
    small = np.random.default_rng(0).normal(0, 1, weak.command.shape)
    report = diagnose(
        topics_of(weak._replace(command=small), "joint_states", "imu", "joint_commands")
    )
    assert_weak_knee(report)
    assert report["effort"]["kind"] == "current"


def test_commands_in_an_array_need_their_order(weak, diagnose):
    topics = topics_of(weak._replace(effort=0 * weak.effort))
    array = Topic(ARRAY, weak.time + EPOCH, weak.time, (weak.command[:, ::-1],))
    topics["effort_controller/commands"] = array
    with pytest.raises(ForlacError, match="array_order:="):
        diagnose(topics)
    assert_weak_knee(diagnose(topics, topics={"array_order": ",".join(weak.names[::-1])}))


def test_a_fault_from_the_start_an_undone_one_and_a_payload(plant, diagnose):
    events = [Event.of("motor", 0.6, 0, [KNEE]), Event.of("payload", 3, 13)]
    events += [Event.of("dry_friction", 2.5, 5, [THIGH]), Event.of("dry_friction", 0, 10, [THIGH])]
    report = diagnose(topics_of(trot(plant, 17, events)))
    assert named(report) == [(KNEE, "motor"), (THIGH, "dry_friction")]
    motor, friction = report["findings"]
    assert (motor["since"], motor["until"]) == (0, None)
    assert (friction["since"], friction["until"]) == pytest.approx((5, 10), abs=0.3)
    assert report["joints"][THIGH]["verdict"] == "healthy"
    assert report["payload"]["value"] == pytest.approx(3, rel=0.15)
    assert report["payloads"][-1]["since"] == pytest.approx(13, abs=0.3)


def test_a_robot_is_judged_against_its_own_earlier_self(go2, plant, tmp_path, capsys):
    nature = [Event.of("dry_friction", 2.0), Event.of("added_damping", 0.4)]
    worn = [*nature, Event.of("dry_friction", 4.0, 0, [KNEE])]
    old, new = (
        str(write_bag(tmp_path / name, topics_of(trot(plant, 6, events))))
        for name, events in (("old", nature), ("new", worn))
    )

    def report(*words):
        assert main(["diagnose", *words, "--robot", "go2", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    memory = tmp_path / "healthy.json"
    (first,) = report(old, "--save-baseline", str(memory))["bags"]
    assert named(first) == []
    assert {"dry_friction", "damping"} <= {x["quantity"] for x in first["unlike_its_file"]}
    both = report(old, new, "--out", str(tmp_path / "trend.svg"))
    for later in (both["bags"][1], report(new, "--memory", str(memory))["bags"][0]):
        assert named(later) == [(KNEE, "dry_friction")]
        assert later["findings"][0]["since"] == 0
    trend = [x["value"] for x in both["trends"][KNEE]["dry_friction"]]
    assert trend == pytest.approx([2.0, 4.0], abs=0.5)
    assert Controller(go2, None, {"memory": str(memory)}).estimator.baseline is not None

    saved = memory.read_bytes()
    assert main(["diagnose", old, new, "--robot", "go2", "--save-baseline", str(memory)]) == 1
    printed = capsys.readouterr()
    assert "Trends" in printed.out
    assert f"{KNEE} is faulty" in printed.err
    assert memory.read_bytes() == saved


def test_a_locked_joint_is_suspect_and_blames_no_other(plant, diagnose):
    report = diagnose(topics_of(trot(plant, 7, [Event.of("locked", 1, AT, [THIGH])])))
    assert named(report) == []
    (suspicion,) = report["suspicions"]
    assert (suspicion["joint"], suspicion["since"]) == (THIGH, pytest.approx(AT, abs=0.3))
    assert report["joints"][THIGH]["verdict"] == "suspect"


def test_being_carried_is_no_fault(plant, diagnose):
    events = [Event.of("hanging", 0.15, 3), Event.of("hanging", 0, 6)]
    report = diagnose(topics_of(trot(plant, 9, events)))
    assert named(report) == report["suspicions"] == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda j, i: {"imu": i}, "no joint states"),
        (lambda j, i: {"joint_states": j}, "no IMU .* and no odometry"),
        (lambda j, i: {"joint_states": j.where(slice(0, None, 10)), "imu": i}, "at 50 Hz"),
        (lambda j, i: {"joint_states": j, "imu": i.where(slice(0, None, 50))}, "IMU comes at 10"),
        (lambda j, i: {"joint_states": j.where(slice(1)), "imu": i}, "less than 1 s"),
        (lambda j, i: {"a/joint_states": j, "b/joint_states": j, "imu": i}, "joint_states:=NAME"),
        (lambda j, i: {"j": j._replace(fields=(*j.fields[:2], None)), "imu": i}, "no efforts"),
        (lambda j, i: {"j": j._replace(names=[*j.names[:-1], "tail"]), "imu": i}, "of RL_calf"),
        (lambda j, i: {"j": j._replace(fields=[57 * x for x in j.fields]), "imu": i}, "radians"),
        (lambda j, i: {"j": j, "imu": i._replace(fields=(0 * i.fields[0],))}, "no angular"),
    ],
)
def test_a_bag_that_lacks_something_gets_the_reason(weak, diagnose, change, reason):
    topics = change(*(topic.where(topic.stamp < 1.2) for topic in topics_of(weak).values()))
    with pytest.raises(ForlacError, match=reason):
        diagnose(topics)


def test_one_bad_bag_leaves_the_report_on_the_others(weak_bag, tmp_path, capsys):
    assert main(["diagnose", str(tmp_path), str(weak_bag), "--robot", "go2"]) == 1
    printed = capsys.readouterr()
    assert KNEE in printed.out
    assert "not a ROS 2 bag" in printed.err


def found_in(shape):
    time = np.arange(0, 60, 0.2)
    track = Track(time, shape(time), 0 * time + 0.02, time * np.nan, least=0.1, harm=-1)
    return list(changes(track, [Yardstick(1.0, 0.1)], 0 * time))


def test_a_ramp_is_dated_from_its_start_and_a_passing_estimate_is_no_finding():
    (ramp,) = found_in(lambda t: np.interp(t, [20, 50], [1, 0.6]))
    assert (ramp.since, ramp.level.value) == (pytest.approx(20, abs=1), pytest.approx(0.6))
    assert found_in(lambda t: 1 - 0.5 * (np.abs(t - 20) < 0.8)) == []
    assert found_in(lambda t: 1 - 0.5 * (t > 20) * np.exp((20 - t) / 4)) == []


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(max_size=9), st.permutations("abc"), st.booleans()), min_size=1))
def test_batches_decode_as_rosbags_does(layouts):
    types, decoder = STORE.types, Decoder(JOINTS, 3, lambda names: ["abc".index(x) for x in names])
    for row, (frame, names, little_endian) in enumerate(layouts):
        header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](row, 7), frame)
        values = np.array(["abc".index(name) + 10.0 * row for name in names])
        message = types[JOINTS](header, list(names), values, np.empty(0), -values)
        data = bytes(STORE.serialize_cdr(message, JOINTS, little_endian=little_endian))
        decoder.add(row, data)
        decoder.add(row, data[:-9])  # damaged
    series, rows = decoder.finish().series, np.arange(len(layouts))
    expected = np.arange(3) + 10.0 * rows[:, None]
    np.testing.assert_equal(series.values, np.stack([expected, np.nan * expected, -expected], 1))
    np.testing.assert_equal(series.stamp, rows * 10**9 + 7)


def test_stamps_in_bursts_are_steadied_and_a_gap_stays():
    true = np.delete(np.arange(3000) * 0.002, slice(1000, 1200))
    error = timing.steadied(np.ceil(true / 0.03 - 1e-9) * 0.03) - true
    assert np.quantile(np.abs(error - np.median(error)), 0.98) < 0.0005
