"""A process that joins the ROS graph must neither hold up the loop nor wait long for it."""

import signal
import sys
import time

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from rig import wait_for
from sensor_msgs.msg import JointState
from std_msgs.msg import UInt8
from std_srvs.srv import SetBool

from forlac_mrac.supervision.supervisor import State

# A client with this durability gets its requests through, but no service's replies match it.
HALF_MATCHED = QoSProfile(depth=50, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def test_replies_to_a_client_that_is_not_matched_do_not_hold_up_the_loop(rig):
    rig.start("controller")
    rig.start("simulator")
    commands, states = (
        rig.collect(JointState, "joint_commands"),
        rig.collect(UInt8, "controller/state"),
    )
    wait_for(lambda: commands and states)
    client = rig.node.create_client(SetBool, "/controller/emergency_stop", qos_profile=HALF_MATCHED)
    time.sleep(1)
    commands.clear()
    for _ in range(10):
        client.call_async(SetBool.Request(data=True))
        time.sleep(0.1)
    wait_for(lambda: states[-1].data == State.STOPPED)
    stamps = [m.header.stamp.sec + m.header.stamp.nanosec / 1e9 for m in commands[:]]
    assert (np.diff(stamps) > 0.05).sum() < 5  # not one for each call; a busy machine has its own


def test_a_stop_whose_reply_is_lost_is_called_again_and_an_enable_is_not(rig):
    calls = []

    def slow_at_first(request, response):
        calls.append(request.data)
        time.sleep(1.5 * (len(calls) == 1))
        response.success = True
        return response

    for name, repeated in (("emergency_stop", True), ("enable", False)):
        calls.clear()
        rig.node.create_service(SetBool, f"/controller/{name}", slow_at_first)
        call = rig.forlac("call", f"controller/{name}", "true")
        assert call.wait(60) == 0, call.output
        assert (len(calls) > 1) == repeated


# A node that takes up `odom` only on SIGUSR1, as a publisher or as a subscriber.
LATE_TO_ODOM = """
import signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
import rclpy
from nav_msgs.msg import Odometry
rclpy.init(args=[])
node = rclpy.create_node(sys.argv[1])
while not {"publisher", "subscriber"} <= set(node.get_node_names()):
    time.sleep(0.02)
print("met", flush=True)
signal.sigwait([signal.SIGUSR1])
if sys.argv[1] == "subscriber":
    node.create_subscription(Odometry, "odom", print, 1)
    signal.pause()
publisher = node.create_publisher(Odometry, "odom", 1)
while True:
    publisher.publish(Odometry())
    time.sleep(0.02)
"""


def test_a_process_that_dies_while_it_is_discovered_cuts_nobody_else_off(rig):
    """Fast DDS 3 would ask the dead one for the message's type, and make all others wait for it."""
    publisher, subscriber = (
        rig.spawn(sys.executable, "-c", LATE_TO_ODOM, role) for role in ("publisher", "subscriber")
    )
    publisher.wait_for_output("met")
    subscriber.wait_for_output("met")
    publisher.send_signal(signal.SIGSTOP)  # so that it hears of the subscription only too late
    subscriber.send_signal(signal.SIGUSR1)
    wait_for(lambda: rig.node.count_subscribers("/odom"))
    subscriber.kill()
    subscriber.wait()
    publisher.send_signal(signal.SIGCONT)
    received = rig.collect(Odometry, "odom")
    time.sleep(0.5)  # it should hear of this subscription too before it knows the type itself
    publisher.send_signal(signal.SIGUSR1)
    wait_for(lambda: received, 10)
