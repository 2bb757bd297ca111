"""`forlac check`: its findings on the simulated robot's messages, and the command itself."""

import json

import numpy as np
import pytest
from drivers import Altering, Driver, held, moving_average, repeating

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from sensor_msgs.msg import JointState

from forlac_core.ros.cdr import pack_imu, unpack_imu
from forlac_core.ros.messages import JointWriter, write_odometry
from forlac_core.signals.joints import STATE
from forlac_mrac.driver_contract import Status, Survey
from forlac_sim.plant import Plant


def survey(cheetah, driver, rate=500, odom_rate=50, shaken=True, alter=lambda message: None):
    """Three seconds in which somebody shakes the robot, as {point: its worst finding}."""
    profile = cheetah.model_copy(update={"sensors": ("odom", "imu")})
    plant, found, writer = Plant(profile, rate), Survey(profile), JointWriter(profile, STATE)
    for tick in range(3 * rate):
        now = plant.time_ns
        info = {"received_timestamp": now}
        found.take("imu", unpack_imu(pack_imu(now, driver.torso(plant.imu()))), info)
        alter(message := writer.write(now, *driver.joints(*plant.joints())))
        found.take("joint_states", message, info)
        if tick % (rate // odom_rate) == 0:
            found.take("odom", write_odometry(now, driver.reference(plant.odom())), info)
        swing = np.sin(9 * plant.time + np.array([0, 0, 0, 1, 1, 1]))
        plant.command(0.4 * shaken * plant.effort_limit * swing)
        plant.step()
    ranks = [Status.OK, Status.UNTESTED, Status.WARNING, Status.FAILED]
    findings = sorted(found.findings(now), key=lambda finding: ranks.index(finding.status))
    return {finding.point: finding for finding in findings}


def test_a_sound_driver_passes_each_point_and_its_filter_is_measured(cheetah):
    findings = survey(cheetah, Altering(joints=moving_average(11)))
    assert {finding.status for finding in findings.values()} == {Status.OK}, findings
    assert findings["joint_states rate"].text.startswith("500 Hz")
    assert findings["velocity"].text.endswith(("lag of 10 ms", "lag of 11 ms"))


def test_a_robot_at_rest_fails_nothing_and_vouches_for_nothing(cheetah):
    findings = survey(cheetah, Altering(joints=lambda p, v: (0 * p + 0.1, 0 * v)), shaken=False)
    assert Status.FAILED not in {finding.status for finding in findings.values()}
    assert findings["velocity"].status is Status.UNTESTED


def odom(change):
    return {"driver": Altering(reference=change)}


def imu(change):
    return {"driver": Altering(torso=change)}


@pytest.mark.parametrize(
    ("flaw", "point", "words"),
    [
        ({"driver": Altering(joints=lambda p, v: (p, -v))}, "velocity", "wrong sign"),
        ({"driver": Altering(joints=lambda p, v: (p, 0 * v))}, "velocity", "reads zero"),
        ({"driver": Altering(joints=lambda p, v: (p + 3, v))}, "range", "past its range"),
        ({"driver": Altering(joints=lambda p, v: (0 * p, 0 * v + 1))}, "values", "repeats"),
        ({"driver": Altering(joints=repeating(slice(2)))}, "velocity", "untested"),
        ({"alter": lambda m: setattr(m, "velocity", [])}, "values", "has no velocity"),
        ({"alter": lambda m: setattr(m, "name", [])}, "joint_states", "has no joint names"),
        ({"alter": lambda m: setattr(m, "name", list("abcdef"))}, "joint_states", "lacks bthigh"),
        ({"alter": lambda m: setattr(m.header.stamp, "nanosec", 0)}, "stamps", "by arrival"),
        ({"rate": 50}, "joint_states rate", "FAILED 50 Hz"),
        ({"rate": 150}, "joint_states rate", "warning 150 Hz"),
        ({"odom_rate": 10}, "odom rate", "FAILED 10 Hz"),
        (odom(held(5)), "odom rate", "comes at 1"),
        (odom(lambda t: t._replace(z=0.0)), "odom pose", "z is exactly 0"),
        (odom(lambda t: t._replace(qy=0.0, qw=0.0)), "odom", "all zeros"),
        (odom(lambda t: t._replace(wy=-t.wy)), "odom twist", "contradicts"),
        (imu(lambda i: i._replace(qx=i.qw, qw=i.qx)), "imu pose", "x, y, z, w"),
        (imu(lambda i: i._replace(az=i.az - 9.81)), "imu acceleration", "at rest should be"),
        (imu(held()), "imu", "repeats"),
    ],
)
def test_each_flaw_is_found_at_its_point(cheetah, flaw, point, words):
    finding = survey(cheetah, **{"driver": Driver(), **flaw})[point]
    assert finding.status is not Status.OK and words in f"{finding.status} {finding.text}"


def test_the_command_hears_a_driver_and_sends_nothing(rig):
    commands = rig.collect(JointState, "/left/joint_commands")
    flags = "-r", "__ns:=/left", "-r", "odom:=/base/odom"
    rig.spawn(*rig.command("simulator", fault__velocity_offset=1.0), *flags).wait_for_output(
        "1.0 s"
    )
    check = rig.forlac("check", "--json", "--duration", "2", "namespace:=left")
    assert check.wait(90) == 1
    found = [" ".join(finding.values()) for finding in json.loads(check.output)["findings"]]
    for words in (
        "ok joint_states has all 6 joints",
        "failed velocity bthigh:",
        "failed odom /left/odom has no publisher",
        "ok commands there is a subscriber to /left/joint_commands",
        "untested timeout",
    ):
        assert any(line.startswith(words) for line in found), found
    assert not commands
