"""The messages through rclpy's serialiser, and the mapping of a driver's joints."""

import numpy as np
import pytest

from forlac_core.profile import load_profile
from forlac_core.signals.clock import SampleClock
from forlac_core.signals.joints import COMMAND, STATE, JointReader
from forlac_core.signals.messages import read_odometry
from forlac_core.signals.torso import Torso

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState

from forlac_core.ros.messages import JointWriter, write_odometry


def sent(message):
    return deserialize_message(serialize_message(message), type(message))


def test_odometry_has_each_value_in_its_field():
    torso = Torso(*map(float, range(1, 14)))
    message = sent(write_odometry(12_000_000_034, torso))
    pose, twist = message.pose.pose, message.twist.twist
    assert (pose.position.z, pose.orientation.w, twist.linear.x, twist.angular.y) == (3, 7, 8, 12)
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (12, 34)
    assert read_odometry(message) == (12_000_000_034, torso)


def state(names, position, velocity=None):
    velocity = position if velocity is None else velocity
    return JointState(name=names, position=position, velocity=velocity)


def test_joints_are_matched_by_name_across_messages(cheetah):
    reader = JointReader(cheetah, STATE)
    assert reader.read(state(["ffoot", "gripper", "bshin"], [6.0, np.nan, 2.0])) is None
    assert reader.read(state(["gripper"], [9.0])) is None
    assert reader.missing == ["bthigh", "bfoot", "fthigh", "fshin"]
    _, (position, velocity) = reader.read(state(reader.missing, [1.0, 3.0, 4.0, 5.0], []))
    assert position.tolist() == [1, 2, 3, 4, 5, 6]
    assert np.isnan(velocity).tolist() == [True, False, True, True, True, False]


def test_split_messages_fall_back_into_phase_after_a_loss(cheetah):
    reader, samples = JointReader(cheetah, STATE), []
    for cycle in range(1, 7):
        for names in (cheetah.names[:3], cheetah.names[3:])[cycle == 2 :]:
            message = JointState(name=names, position=[float(cycle)] * 3, velocity=[0.0] * 3)
            message.header.stamp.sec = cycle
            if sample := reader.read(message):
                samples.append(set(sample[1][0]))
    assert samples == [{1}, {2, 3}, {4}, {5}, {6}]


def test_names_signs_and_offsets_map_both_ways(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text("base: cheetah\njoints: {bthigh: {driver_name: hip, sign: -1, offset: 0.5}}")
    profile = load_profile(path)
    message = sent(JointWriter(profile, STATE).write(0, np.full(6, 0.2), np.full(6, 3.0)))
    assert (message.name[0], message.position[0], message.velocity[0]) == ("hip", 0.3, -3)
    np.testing.assert_allclose(JointReader(profile, STATE).read(message)[1], [[0.2] * 6, [3] * 6])
    command = sent(JointWriter(profile, COMMAND).write(0, np.ones(6)))
    assert list(command.effort) == [-1, 1, 1, 1, 1, 1]


MS = 1_000_000


@pytest.mark.parametrize(
    "stamp",
    [
        lambda k: 0,
        lambda k: k // 5 * 10 * MS,
        lambda k: 10**18 + 2 * MS * k,
        lambda k: k % 100 * 2 * MS,
        lambda k: 2 * MS * k + (k > 100) * 10**12,
    ],
    ids=["zero", "repeated", "another clock", "jumps back", "jumps ahead"],
)
def test_the_sample_clock_keeps_time_whatever_the_stamps(stamp):
    clock = SampleClock()
    times = [clock.advance(stamp(k), 77 * MS + 2 * MS * k) for k in range(300)]
    assert set(np.diff(times)) == {2 * MS}


def test_good_stamps_hide_the_jitter_of_arrival():
    clock = SampleClock()
    times = [clock.advance(2 * MS * k, k // 3 * 6 * MS) for k in range(30)]
    assert set(np.diff(times)) == {2 * MS}
