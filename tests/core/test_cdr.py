"""The quick conversions of JointState and Imu, against rclpy's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu, JointState

from forlac_core.ros.cdr import JointStatePacker, JointStateUnpacker, pack_imu, unpack_imu
from forlac_core.ros.messages import time_message
from forlac_core.signals.imu import ImuReader
from forlac_core.signals.messages import stamp_of
from forlac_core.signals.motors import FIELDS

TEXT = st.text("ab/é_", max_size=9)
NUMBERS = st.lists(st.floats(allow_nan=False), max_size=3)
STAMPS = st.integers(-(10**18), 2 * 10**18)
UNPACK = JointStateUnpacker()  # one for all, since it remembers the names


@given(STAMPS, TEXT, st.lists(TEXT, max_size=3), st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS)))
def test_any_joint_state_reads_as_it_was_sent(stamp, frame, names, samples):
    for sample in samples[:3]:
        message = JointState(name=names, **dict(zip(FIELDS, sample, strict=True)))
        message.header.stamp, message.header.frame_id = time_message(stamp), frame
        found = UNPACK(serialize_message(message))
        assert (stamp_of(found), list(found.name)) == (stamp, names)
        assert tuple(list(getattr(found, field)) for field in FIELDS) == sample


@given(STAMPS, st.lists(TEXT, min_size=1, max_size=4), st.sets(st.sampled_from(FIELDS)))
def test_rclpy_reads_our_joint_states(stamp, names, filled):
    values = {f: np.arange(len(names), dtype="f4") + k for k, f in enumerate(FIELDS) if f in filled}
    data = JointStatePacker(names, list(values)).pack(stamp, *values.values())
    expected = JointState(name=names, **{field: x.tolist() for field, x in values.items()})
    expected.header.stamp = time_message(stamp)
    assert deserialize_message(data, JointState) == expected


@given(STAMPS, TEXT, st.sampled_from(["orientation", "angular_velocity", "linear_acceleration"]))
def test_an_imu_goes_both_ways(cheetah, stamp, frame, unmeasured):
    read, reading = ImuReader(cheetah).read, tuple(map(float, range(10)))
    message = deserialize_message(pack_imu(stamp, reading), Imu)
    assert (message.header.frame_id, *read(message)) == ("imu", stamp, reading)
    message.header.frame_id = frame
    getattr(message, f"{unmeasured}_covariance")[0] = -1
    np.testing.assert_equal(read(unpack_imu(serialize_message(message))), read(message))
