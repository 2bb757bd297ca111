"""The policy node's side of steering: `cmd_vel` and `joy` in, calls to the controller out."""

import math
from collections.abc import Callable

from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import Joy

from forlac_core.ros.node import RobotNode
from forlac_core.ros.requests import Requests
from forlac_policy.gamepad import Gamepad
from forlac_policy.policy import Policy
from forlac_policy.steering import Clocks, Steering, parse_command

_FOLLOW_UP = 0.05  # s


class SteeringTopics:
    def __init__(self, node: RobotNode, policy: Policy, now: Callable[[], Clocks]) -> None:
        self._node, self._policy, self._now = node, policy, now
        self._steering = Steering(policy.commands, policy.description.period)
        self._gamepad = Gamepad(node.settings.values, policy.commands)
        self._requests: Requests | None = None
        self._twist = TwistStamped if node.settings["cmd_vel_stamped"] else Twist
        node.subscribe(self._twist, "cmd_vel", self._on_twist)
        node.subscribe(Joy, "joy", self._on_joy)
        self.configure()

    def configure(self) -> None:
        settings = self._node.settings
        self._steering.configure(
            parse_command(settings["command"]),
            settings["acceleration.linear"],
            settings["acceleration.turning"],
        )

    def steer(self, armed: bool) -> None:
        """Before each step of the policy."""
        if (policy := self._policy).steerable:
            policy.steer(self._steering.step(self._now(), armed and not policy.halting))

    def review(self) -> None:
        """DDS does not match a publisher of the other type, and says nothing."""
        node = self._node
        for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name("cmd_vel")):
            if (kind := publisher.topic_type.rsplit("/", 1)[-1]) != self._twist.__name__:
                node.warn_of_topic(
                    "cmd_vel",
                    f"is published as {kind}, which is not heard; pass "
                    f"cmd_vel_stamped:={str(kind == 'TwistStamped').lower()}",
                )

    def _on_twist(self, message: Twist | TwistStamped) -> None:
        twist, warn_of_topic = getattr(message, "twist", message), self._node.warn_of_topic
        command = twist.linear.x, twist.linear.y, twist.angular.z
        if not self._policy.steerable:
            warn_of_topic("cmd_vel", "does nothing, for this model's policy observes no command")
        elif not math.isfinite(sum(command)):
            warn_of_topic("cmd_vel", "has a value that is not finite")
        else:
            self._steering.take("cmd_vel", command, self._now())

    def _on_joy(self, message: Joy) -> None:
        node = self._node
        if not self._requests:  # no sooner: each client and timer slows every turn of the loop
            self._requests = Requests(node, lambda outcome: node.log.info(f"gamepad: {outcome}"))
            node.call_every(_FOLLOW_UP, self._requests.follow_up)
        reading = self._gamepad.read(message.axes, message.buttons)
        if reading.request:
            self._requests.ask(reading.request)
        if reading.command:
            self._steering.take("joy", reading.command, self._now())
        if reading.flaw:
            node.warn_of_topic("joy", reading.flaw)
