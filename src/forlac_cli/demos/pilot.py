"""A node that does what a user's planner would: `odom` in, `cmd_vel` out."""

import contextlib
import threading
from collections.abc import Iterator

from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from forlac_cli.demos.course import Walk, steer
from forlac_core.ros.client import temporary_node
from forlac_core.ros.reports import Reports
from forlac_core.signals.messages import read_odometry


class Pilot:
    def __init__(self, node: Node) -> None:
        self.walk = Walk()
        self.report: dict[str, str] = {}  # the controller's last words on each joint
        self._reports = Reports(node)
        self._commands = node.create_publisher(Twist, "cmd_vel", 1)
        node.create_subscription(Odometry, "odom", self._on_odometry, qos_profile_sensor_data)

    def _on_odometry(self, message: Odometry) -> None:
        stamp, torso = read_odometry(message)
        twist = Twist()
        twist.linear.x, twist.linear.y, twist.angular.z = steer(torso)
        self._commands.publish(twist)
        self.walk.add(stamp / 1e9, torso)
        self.report = {name: found.text for name, found in self._reports.current().items()}


@contextlib.contextmanager
def piloting() -> Iterator[Pilot]:
    """A pilot that steers from a thread of its own."""
    with temporary_node(own_signals=True) as node:
        pilot, executor, done = Pilot(node), SingleThreadedExecutor(), threading.Event()
        executor.add_node(node)

        def spin() -> None:
            while not done.is_set():
                executor.spin_once(0.1)

        thread = threading.Thread(target=spin)
        thread.start()
        try:
            yield pilot
        finally:
            done.set()
            thread.join()
