"""The stack on the wall clock and on the shipped `safety.timeout`, under a driver that goes wrong.

A busy machine may stall a process for longer than that. The stop that follows is right, so these
tests enable the robot again, and go on until they have seen what they wait for.
"""

import time

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import Odometry
from rig import wait_for
from sensor_msgs.msg import JointState
from std_msgs.msg import UInt8
from std_srvs.srv import SetBool, Trigger

from forlac_core.signals.messages import stamp_of
from forlac_mrac.supervision.states import State


def enable(rig):
    return rig.call(SetBool, "/controller/enable", data=True)


def refused(rig, words):
    wait_for(lambda: words in enable(rig).message, what=f"`enable` did not say {words!r}")


def running(rig, states):
    def started():
        rig.call(Trigger, "/simulator/reset")
        rig.call(Trigger, "/controller/reset")
        time.sleep(0.1)
        if enable(rig).success:
            states.clear()
            wait_for(lambda: states[-1].data > State.RAMPING)
        return states[-1].data == State.ACTIVE

    wait_for(started, 60)


def time_to_limp(samples, commands):
    """From the first of the equal samples to the first command of zero, on the driver's clock."""
    frozen = next(stamp_of(m) for m in samples if m.position == samples[-1].position)
    return (max(stamp_of(m) for m in commands if any(m.effort)) - frozen) / 1e9


def test_a_driver_process_that_goes_wrong_in_turn(rig):
    rig.start("simulator", rate=250)
    stack = rig.forlac("run", "hardware")
    states, odometry = rig.collect(UInt8, "controller/state"), rig.collect(Odometry, "odom")
    samples, commands = (rig.collect(JointState, t) for t in ("joint_states", "joint_commands"))
    stack.wait_for_output("disarmed")

    def limp_in_time():
        running(rig, states)
        rig.set("simulator", "fault.frozen_encoder", 1.0)
        refused(rig, "joint_states is stale: it repeats one sample")
        wait_for(lambda: states[-1].data == State.LIMP and not any(commands[-1].effort))
        taken = time_to_limp(samples[:], commands[:])
        rig.set("simulator", "fault.frozen_encoder", 0.0)
        return 0 < taken < 0.1

    wait_for(limp_in_time, 90)
    for fault, amount, sound, words in (
        ("frozen_odom", 1.0, 0.0, "odom is stale: it repeats one sample"),
        ("velocity_scale", -1.0, 1.0, "the velocity sensor has the wrong sign"),
    ):

        def damped(fault=fault, amount=amount, sound=sound, words=words):
            running(rig, states)
            rig.set("simulator", f"fault.{fault}", amount)
            wait_for(lambda: states[-1].data != State.ACTIVE)
            rig.set("simulator", f"fault.{fault}", sound)
            return any(
                line.count("damping: ") and words in line for line in stack.output.split("\n")
            )

        wait_for(damped, 90)

    # A joint_state_publisher beside the driver: zeros at 50 Hz, with no velocity.
    stranger = rig.node.create_publisher(JointState, "joint_states", 1)
    zeros = JointState(name=samples[-1].name, position=[0.0] * 6)
    rig.node.create_timer(0.02, lambda: stranger.publish(zeros))
    stack.wait_for_output("/joint_states has a second publisher")

    def runs():
        if states[-1].data != State.ACTIVE:
            running(rig, states)
        return odometry[-1].twist.twist.linear.x > 5

    wait_for(runs, 90)


def test_each_flaw_of_a_message_is_refused_in_its_own_words(rig, cheetah):
    rig.start("controller")
    reports = rig.collect(DiagnosticArray, "/diagnostics")
    report = wait_for(lambda: [s for m in reports[:] for s in m.status if "bshin" in s.name])[0]
    assert report.level == DiagnosticStatus.STALE and "unknown" in report.message

    state = JointState(name=cheetah.names, position=[0.1] * 6, velocity=[0.0] * 6)
    odom = Odometry()
    odom.pose.pose.position.z = 0.6
    for kind, topic, message, every in (
        (JointState, "joint_states", state, 0.004),
        (JointState, "joint_references", JointState(name=cheetah.names, position=[0.1] * 6), 0.02),
        (Odometry, "odom", odom, 0.02),
    ):
        publish = rig.node.create_publisher(kind, topic, 1).publish
        timer = rig.node.create_timer(every, lambda publish=publish, m=message: publish(m))
    wait_for(lambda: enable(rig).success)
    pose = odom.pose.pose
    for owner, field, wrong, words in (
        (state, "velocity", [], "joint_states has no velocity"),
        (state, "name", [], "joint_states has no joint names"),
        (pose.orientation, "w", 0.0, "odom has a quaternion of all zeros"),
        (pose.position, "z", 0.0, "odom's z is exactly 0"),
        (timer, "timer_period_ns", 80_000_000, "odom comes at 1"),
    ):
        right = getattr(owner, field)
        setattr(owner, field, wrong)
        refused(rig, words)
        setattr(owner, field, right)
        wait_for(lambda: enable(rig).success)

    empty = rig.call(SetBool, "/controller/emergency_stop")
    assert not empty.success and "Nothing was stopped" in empty.message
    assert rig.call(Trigger, "/controller/stop").message == "stopped"


def test_a_lying_robot_is_stood_up_driven_and_laid_down_by_the_services(rig, bobbing):
    model = f"model:={bobbing('go2')}"
    rig.forlac(
        "run", "sim", "robot:=go2", model, "start:=lying", "start_enabled:=false", "speed:=0"
    )
    states, odometry = rig.collect(UInt8, "controller/state"), rig.collect(Odometry, "odom")
    references = rig.collect(JointState, "joint_references")
    halting = rig.collect(JointState, "controller/armed")
    wait_for(lambda: states and references, 90)
    wait_for(lambda: odometry[-1].pose.pose.position.z < 0.1)
    for call, state, height in (
        (lambda: rig.call(Trigger, "/controller/stand"), State.STANDING, 0.3),
        (lambda: enable(rig), State.ACTIVE, 0.29),
        (lambda: rig.call(Trigger, "/controller/lie_down"), State.DISARMED, 0.085),
    ):
        assert call().success
        wait_for(lambda state=state: states[-1].data == state, 60)
        assert odometry[-1].pose.pose.position.z == pytest.approx(height, abs=0.05)
    halted = {stamp_of(m) for m in halting[:] if m.position[1]}
    thighs = [m.position[1] for m in references[:] if stamp_of(m) in halted]
    assert thighs[-5:] == pytest.approx([0.8] * 5)  # the policy has stopped its gait
