"""`forlac check`: listen to a driver, and print how it keeps each point of its contract.

It publishes nothing, so it cannot move a robot or fight a controller that is running.
"""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

from forlac_core.profile import Profile
from forlac_core.ros.client import temporary_node
from forlac_mrac.driver_contract import JOINTS, Finding, Status, Survey

_KINDS = {JOINTS: JointState, "odom": Odometry, "imu": Imu, "driver_fault": String}
_COMMANDS = ("joint_commands", "motor_commands", "joint_command_array")
_TIMEOUT = 5.0  # s for DDS to find the driver
_WITH_TORQUE = {
    "delay": "needs torque; the controller then shows it on controller/delay",
    "timeout": "needs torque; kill the controller while the robot hangs, and see the torque end",
}
_Heard = tuple[str, Any, Mapping[str, Any]]  # the topic, a message, and DDS's notes on it


def check(profile: Profile, seconds: float, ros_flags: Sequence[str], as_json: bool) -> int:
    """Return the exit status."""
    with temporary_node(ros_flags) as node:
        heard, end = _listen(node, [JOINTS, *profile.sensors], seconds)
        wiring = list(_of_wiring(node, [JOINTS, *profile.sensors]))
    survey, refusal = Survey(profile), ""
    for topic, message, info in sorted(heard, key=lambda one: one[2]["received_timestamp"]):
        if topic == "driver_fault":
            refusal = message.data
        else:
            survey.take(topic, message, info)
    absent = {finding.point for finding in wiring if finding.status is Status.FAILED}
    findings = [finding for finding in survey.findings(end) if finding.point not in absent] + wiring
    if refusal:
        findings.append(Finding(Status.FAILED, "driver_fault", refusal))
    findings += [Finding(Status.UNTESTED, *point) for point in _WITH_TORQUE.items()]

    failed = sum(finding.status is Status.FAILED for finding in findings)
    if as_json:
        rows = [finding._asdict() | {"status": finding.status.lower()} for finding in findings]
        print(json.dumps({"findings": rows}))
    else:
        for status, point, text in findings:
            print(f"{status:9} {point:18} {text}")
        print(f"{failed} failed." if failed else "Nothing failed.")
    return int(failed > 0)


def _listen(node: Node, needed: Sequence[str], seconds: float) -> tuple[list[_Heard], int]:
    """Also return when it ended, in ns. Judging the messages here would upset their timing."""
    heard: list[_Heard] = []
    latest = dict.fromkeys(needed, 0)  # when each topic's last message arrived
    qos = QoSProfile(depth=4000, reliability=ReliabilityPolicy.BEST_EFFORT)
    executor = SingleThreadedExecutor()

    def subscribe(topic: str) -> None:
        def note(message: Any, info: Mapping[str, Any]) -> None:
            heard.append((topic, message, info))
            latest[topic] = info["received_timestamp"]

        node.create_subscription(_KINDS[topic], topic, note, qos)

    def take_until(arrival: int, patience: float) -> None:
        """On a busy machine, messages that arrived in time may still wait in their queues."""
        deadline = time.monotonic() + patience
        while min(latest[topic] for topic in needed) < arrival and time.monotonic() < deadline:
            executor.spin_once(0.05)

    for topic in (*needed, "driver_fault"):
        subscribe(topic)
    executor.add_node(node)
    take_until(1, _TIMEOUT)
    end = time.time_ns() + round(1e9 * seconds)
    take_until(end, (seconds + _TIMEOUT / 2) * bool(heard))
    return heard, end


def _of_wiring(node: Node, inputs: Sequence[str]) -> Iterator[Finding]:
    name = node.resolve_topic_name
    for topic in inputs:
        kinds = [p.topic_type for p in node.get_publishers_info_by_topic(name(topic))]
        wanted = _KINDS[topic].__name__
        if not kinds:
            text = (
                f"{name(topic)} has no publisher. Is the driver running, with this ROS_DOMAIN_ID? "
                f"Pass {topic}:=NAME for another name, or network:=subnet for another machine"
            )
            yield Finding(Status.FAILED, topic, text)
        elif not any(kind.endswith(f"/{wanted}") for kind in kinds):
            yield Finding(Status.FAILED, topic, f"is of type {kinds[0]}, and should be {wanted}")
        elif len(kinds) > 1 and topic != JOINTS:  # joints may be split over several
            yield Finding(Status.FAILED, f"{topic} source", "has a second publisher")
    if taken := [name(topic) for topic in _COMMANDS if node.count_subscribers(name(topic))]:
        yield Finding(Status.OK, "commands", f"there is a subscriber to {', '.join(taken)}")
    else:
        yield Finding(
            Status.FAILED, "commands", f"nothing takes {' or '.join(map(name, _COMMANDS))}"
        )
    if any(node.count_publishers(name(topic)) for topic in _COMMANDS):
        yield Finding(Status.WARNING, "commands", "a controller or another node publishes them now")
