"""The `rviz` node: opens RViz with forlac's view, and robot_state_publisher to feed it."""

import json
import os
import shutil
import time
from xml.etree import ElementTree

import numpy as np
from sensor_msgs.msg import JointState

from forlac_cli.viewers.window import WindowNode
from forlac_core.bodies.sharing import shared_urdf
from forlac_core.errors import ForlacError
from forlac_core.resources import shipped
from forlac_core.ros.messages import JointStates
from forlac_core.signals.joints import JointReader

_PUBLISHER = "robot_state_publisher"
_FRAME = 1 / 30  # s
_DISCOVERY = 1.5  # s in which a robot_state_publisher that runs already is found


class RvizNode(WindowNode):
    def __init__(self) -> None:
        super().__init__("rviz")
        if not (urdf := shared_urdf(self.profile.body)):
            raise ForlacError(f"profile {self.profile.name} has no URDF for RViz; try viewer:=true")
        prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
        folders = os.pathsep.join(f"{prefix}/lib/{_PUBLISHER}" for prefix in prefixes)
        if not ((publisher := shutil.which(_PUBLISHER, path=folders)) and shutil.which("rviz2")):
            raise ForlacError(f"RViz needs rviz2 and {_PUBLISHER}, from a ROS 2 desktop install")
        self._publisher, self._urdf = publisher, urdf
        self._opens_at = time.monotonic() + _DISCOVERY

        robot = ElementTree.fromstring(urdf)
        children = {child.get("link") for child in robot.findall("joint/child")}
        links = [link.get("name", "") for link in robot.findall("link")]
        self._root = next(link for link in links if link not in children)
        self._messages = JointStates(self.profile.names, ["position"])
        self._reader = JointReader(self.profile, ["position"])
        self._angles, self._published_at = self.add_publisher(JointState, "~/joint_states"), 0.0
        self.subscribe(JointState, "joint_states", self._on_state)

    def open(self) -> None:
        if time.monotonic() < self._opens_at:
            return
        # As in Nav2, a robot in a namespace has its transforms there.
        namespace = self.get_namespace()
        shared = _remaps({"__ns": namespace, "/tf": "tf", "/tf_static": "tf_static"})
        if (_PUBLISHER, namespace) not in self.get_node_names_and_namespaces():
            values = {"robot_description": self._urdf, "publish_frequency": 100.0}
            file = self.folder / "parameters.yaml"  # a URDF may be too long for an argument
            content = json.dumps({"/**": {"ros__parameters": values}}, ensure_ascii=False)
            file.write_text(content, "utf-8")
            topics = {
                "joint_states": self.resolve_topic_name("~/joint_states"),
                "robot_description": self.resolve_topic_name("~/robot_description"),
            }
            self.start(
                self._publisher, "--ros-args", "--params-file", file, *shared, *_remaps(topics)
            )
            description = topics["robot_description"]
        else:
            description = self.resolve_topic_name("robot_description")
        # A copy, so that "Save" cannot change the shipped one.
        view = shutil.copy(shipped("config", "forlac.rviz"), self.folder)
        rules = _remaps({"__node": "rviz2", "/robot_description": description})
        self.start("rviz2", "-d", view, "-f", self._root, "--ros-args", *shared, *rules)

    def _on_state(self, message: JointState) -> None:
        """robot_state_publisher needs the URDF's names, signs and zeros, and stamps that grow."""
        sample, now = self._reader.read(message), time.monotonic()
        if not sample or now <= self._published_at + _FRAME:
            return
        _, (position,) = sample
        if np.isfinite(position).all():
            self._published_at = now
            self._angles.publish(self._messages.write(time.time_ns(), position))


def _remaps(rules: dict[str, str]) -> list[str]:
    return [word for old, new in rules.items() for word in ("-r", f"{old}:={new}")]
