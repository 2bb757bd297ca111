"""Reading ROS messages with no ROS: rclpy's and a bag's have the same fields."""

from typing import Any

from forlac_core.signals.torso import Torso

Message = Any


def stamp_of(message: Message) -> int:
    """The header's stamp, in ns."""
    stamp = message.header.stamp
    return stamp.sec * 1_000_000_000 + min(stamp.nanosec, 999_999_999)


def read_odometry(message: Message) -> tuple[int, Torso]:
    pose, twist = message.pose.pose, message.twist.twist
    p, q, v, w = pose.position, pose.orientation, twist.linear, twist.angular
    return stamp_of(message), Torso(p.x, p.y, p.z, q.x, q.y, q.z, q.w, v.x, v.y, v.z, w.x, w.y, w.z)
