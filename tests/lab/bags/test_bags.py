"""Recording with real nodes, and reading bags that rosbags wrote."""

import os
import time
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose
from rosbags.rosbag2 import Reader, StoragePlugin
from small_bags import (
    EPOCH,
    TICK,
    traffic,
    truth,
    wait_until_recorded,
    write,
)

from forlac_cli.demos import cheetah as demo
from forlac_core.errors import ForlacError
from forlac_lab.bags import interfaces
from forlac_lab.bags.runs import read_runs
from forlac_lab.figures.plots import plot_bag, read_curves
from forlac_lab.loop import ClosedLoop


def spans(runs):
    return [(round(run[0, 0] / 0.002), round(run[-1, 0] / 0.002)) for run in runs]


def expected(run):
    return np.array([[t, *np.concatenate(truth(round(t / 0.002)))] for t in run[:, 0]])


@pytest.fixture(scope="module")
def clean():
    return traffic()


@pytest.mark.parametrize("plugin", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_reads_a_folder_or_a_file_under_any_namespace(cheetah, clean, tmp_path, plugin):
    bag = write(tmp_path / "bag", clean, plugin, lambda topic: [f"/lab/cat/{topic}"])
    for path in (bag, next(bag.glob("bag.*"))):
        (run,) = read_runs(cheetah, path, {})
        assert spans([run]) == [(0, 499)]
        assert_allclose(run, expected(run), atol=1e-9)


def test_gathers_shuffled_split_and_repeated_messages(cheetah, tmp_path):
    shuffled = np.random.default_rng(0).permutation
    bag = write(tmp_path / "bag", traffic(parts=lambda: np.split(shuffled(6), [2]) * 2))
    (run,) = read_runs(cheetah, bag, {})
    assert len(run) == 500
    assert_allclose(run, expected(run), atol=1e-9)
    curve = read_curves(bag, {})["joint_commands"]
    assert np.nanmax(curve.values[:, curve.names.index("fshin")]) == pytest.approx(19)


def test_turns_the_drivers_signs_and_offsets_into_the_profiles(cheetah, clean, tmp_path):
    flipped = cheetah.joints["bshin"].model_copy(update={"sign": -1, "offset": 0.2})
    profile = cheetah.model_copy(update={"joints": cheetah.joints | {"bshin": flipped}})
    (run,) = read_runs(profile, write(tmp_path / "bag", clean), {})
    assert_allclose(run[:, 2::6], [0.2, 0, 0, 0.2] - expected(run)[:, 2::6], atol=1e-9)


STAMPS = {
    "zero": lambda topic, tick: 0,
    "other clock": lambda topic, tick: tick * TICK + (EPOCH if topic == "joint_states" else 12345),
    "unaligned": lambda topic, tick: EPOCH + tick * TICK + 777 * (topic != "joint_states"),
}


@pytest.mark.parametrize("stamp", STAMPS.values(), ids=STAMPS)
def test_pairs_by_arrival_when_stamps_do_not_pair(cheetah, tmp_path, stamp):
    (run,) = read_runs(cheetah, write(tmp_path / "bag", traffic(stamp)), {})
    assert spans([run]) == [(1, 499)]
    assert_allclose(run[:, :13], expected(run)[:, :13], atol=1e-9)
    # A command arrives a tenth of the way into its tick, and the one before was 0.01 less.
    assert_allclose(run[:, 13:19], expected(run)[:, 13:19] - 0.001, atol=1e-6)


def test_holds_commands_that_come_at_a_lower_rate(cheetah, clean, tmp_path):
    slow = [m for m in clean if m[0] != "joint_commands" or m[1] % 5 == 0]
    (run,) = read_runs(cheetah, write(tmp_path / "bag", slow), {})
    assert_allclose(run[:, 13], 10 + 0.05 * (np.arange(500) // 5))


def test_cuts_at_gaps_and_bridges_single_losses(cheetah, clean, tmp_path):
    lost = {"joint_states": {50, *range(100, 120)}, "joint_commands": range(200, 210)}
    lost["joint_references"] = {300}
    bag = write(tmp_path / "bag", [m for m in clean if m[1] not in lost[m[0]]])
    runs = read_runs(cheetah, bag, {})
    assert spans(runs) == [(0, 99), (120, 198), (210, 289), (310, 499)]
    assert len(runs[0]) == 99


def test_cuts_at_a_clock_reset(cheetah, tmp_path):
    bag = write(tmp_path / "bag", traffic(lambda _, tick: EPOCH + tick % 300 * TICK))
    assert [len(run) for run in read_runs(cheetah, bag, {})] == [299, 200]


def test_drops_bad_samples_and_idle_stretches(cheetah, tmp_path):
    def change(topic, tick, fields):
        if topic == "joint_states" and tick in (20, 40, 100):
            fields["position"][2] += {20: np.nan, 40: 1e6, 100: 0.4}[tick]
        if topic == "joint_commands" and 200 <= tick < 220:
            fields["effort"] = np.zeros(6)

    states = [
        ("controller/state", tick, EPOCH + tick * TICK + 1000, bytes([0, 1, 0, 0, 2 + damping]))
        for tick in range(0, 501, 10)
        for damping in [300 <= tick <= 350]
    ]
    garbage = [("joint_states", 60, EPOCH + 60 * TICK + 5, b"\0\1\0\0junk")]
    bag = write(tmp_path / "bag", traffic(change=change) + states + garbage)
    runs = read_runs(cheetah, bag, {})
    assert spans(runs) == [(1, 99), (101, 199), (220, 290), (361, 499)]
    for run in runs:
        assert_allclose(run[:, :13], expected(run)[:, :13], atol=1e-9)


def test_asks_which_robot_and_takes_one_name_for_an_answer(cheetah, clean, tmp_path):
    bag = write(tmp_path / "bag", clean, rename=lambda topic: [f"/a/{topic}", f"/b/{topic}"])
    with pytest.raises(ForlacError, match="could be /a/joint_states or /b/joint_states"):
        read_runs(cheetah, bag, {})
    assert spans(read_runs(cheetah, bag, {"joint_states": "b/joint_states"})) == [(0, 499)]
    with pytest.raises(ForlacError, match="did you mean 'joint_states'"):
        read_runs(cheetah, bag, {"joint_state": "/a/joint_states"})
    with pytest.raises(ForlacError, match="unknown topic '/c/joint_states'"):
        read_runs(cheetah, bag, {"joint_states": "/c/joint_states"})


def test_names_what_is_wrong_with_a_bag(cheetah, clean, tmp_path):
    (tmp_path / "text.db3").write_text("no database")
    os.truncate(write(tmp_path / "cut", clean) / "cut.mcap", 5000)
    write(tmp_path / "empty", [])
    write(tmp_path / "states", [m for m in clean if m[0] == "joint_states"])
    write(tmp_path / "five", traffic(parts=lambda: [[0, 1, 2, 3, 4]]))
    write(tmp_path / "slow", [m for m in clean if m[1] % 10 == 0])
    causes = {"absent": "no such file", "..": "not a ROS 2 bag", "empty": "is empty"}
    causes |= {"text.db3": "damaged", "cut": "damaged", "states": "no messages on joint_commands"}
    causes |= {"five": "lacks the joints ffoot", "slow": r"at 50 Hz \(the profile has 500\)"}
    for name, message in causes.items():
        with pytest.raises(ForlacError, match=message):
            read_runs(cheetah, tmp_path / name, {})


def test_plots_whichever_topics_there_are(clean, tmp_path):
    commands = [m for m in clean if m[0] == "joint_commands"]
    bag = write(tmp_path / "bag", commands, rename=lambda _: ["/torques"])
    with pytest.raises(ForlacError, match="the bag has /torques"):
        plot_bag(bag, {}, tmp_path / "out.png")
    plot_bag(bag, {"joint_commands": "/torques"}, tmp_path / "out.png")
    assert imread(tmp_path / "out.png").shape == (280, 900, 4)  # one panel


def test_a_recorded_run_is_the_closed_loops_own(rig, cheetah, model, tmp_path):
    bag = tmp_path / "bag"
    arguments = ["speed:=0", "paused:=true", "duration:=3", "namespace:=cat", "odom:=pose"]
    stack = rig.forlac("run", "sim", *arguments, f"record:={bag}")
    stack.wait_for_output("recording into")
    wait_until_recorded(bag, {"/cat/pose", "/cat/joint_references", "/cat/joint_commands"})
    assert rig.set("cat/simulator", "paused", False).successful
    assert stack.wait(60) == 0, stack.output

    loop, log = ClosedLoop(cheetah, model), []
    loop.start(0)
    while loop.plant.time < 3:
        loop.step(log)
    (run,) = read_runs(cheetah, bag, {})
    assert 0.5 <= run[0, 0] < 1.5  # the ramp is left out
    assert run[-1, 0] > 2.5  # DDS may drop the last messages of a simulator that exits
    assert_allclose(run, log[round(run[0, 0] / 0.002) :][: len(run)], atol=1e-6)
    with Reader(bag) as reader:
        usual = sum(topic.recorded and topic.usual for topic in interfaces.TOPICS)
        assert sum(topic.msgcount > 0 for topic in reader.topics.values()) == usual

    # The demo's comparison rests on this.
    recorded = read_curves(bag, {"odom": "cat/pose"})
    torso = demo.simulate(cheetah, [], "kalman", 2)["odom"].values
    assert_allclose(recorded["odom"].values[:101], torso)
    line = demo.summary({"kalman": recorded}, [(1, 2, "healthy")])
    assert line.split()[-2:] == ["healthy", f"{torso[100, 0, 1] - torso[50, 0, 1]:.2f}"]
    plot_bag(bag, {"odom": "cat/pose"}, tmp_path / "out.png")
    assert imread(tmp_path / "out.png").shape == (1040, 1400, 4)  # all ten panels


def test_what_was_recorded_survives_kill_9_and_is_not_overwritten(rig, cheetah, clean, tmp_path):
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import JointState

    bag, file = tmp_path / "bag", tmp_path / "bag" / "bag_0.mcap"
    recorder = rig.start("recorder", folder=str(bag))
    publishers = {t: rig.node.create_publisher(JointState, t, 2000) for t in {m[0] for m in clean}}
    clock = rig.node.create_publisher(Clock, "/clock", 1)
    recorder.wait_for_output("recording into")
    first = [(publishers[topic], data) for topic, tick, _, data in clean if tick == 0]
    topics = {f"/{topic}" for topic in publishers}
    wait_until_recorded(bag, topics, lambda: [p.publish(data) for p, data in first])
    for topic, tick, _, data in clean:
        publishers[topic].publish(data)
        if tick % 10 == 0:
            time.sleep(0.002)  # a burst, but one that best effort can carry
    wait_until_recorded(bag, {"/clock"}, lambda: clock.publish(Clock()))
    libraries = Path(f"/proc/{recorder.pid}/maps").read_text()
    assert not [heavy for heavy in ("/torch/", "/numba/", "/mujoco/") if heavy in libraries]
    recorder.kill()
    recorder.wait()

    assert not (bag / "metadata.yaml").exists()
    with Reader(file) as reader:
        assert {data for *_, data in reader.messages()} > {data for *_, data in clean}
    (run,) = read_runs(cheetah, bag, {})
    assert_allclose(run[10:], expected(run)[10:], atol=1e-9)
    os.truncate(file, file.stat().st_size - 60)  # as if killed in the middle of a write
    np.testing.assert_array_equal(read_runs(cheetah, bag, {})[0], run)

    content = file.read_bytes()
    again = rig.start("recorder", folder=str(bag))
    assert again.wait(30) == 1
    assert again.output.strip() == f"recorder: {bag} exists already; record into a new folder"
    assert file.read_bytes() == content
