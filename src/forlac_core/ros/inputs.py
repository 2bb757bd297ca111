"""The loop's subscriptions, served straight from the executor's wait."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import CallbackGroup, ReentrantCallbackGroup
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.waitable import NumberOfEntities, Waitable

# Best effort matches every publisher, and never holds one up.
_QOS = QoSProfile(depth=16, reliability=ReliabilityPolicy.BEST_EFFORT)


class _Never(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Inputs(Waitable):
    """Calls back with serialised messages as soon as the wait ends, on the executor's thread.

    For an ordinary subscription the executor first makes a task and afterwards waits twice, which
    takes longer than a whole tick of the controller.
    """

    def __init__(self, node: Node) -> None:
        super().__init__(ReentrantCallbackGroup())
        self.ends_spin = False  # whether `spin_once` should return after a message
        self.info: dict[str, int] = {}  # the middleware's, on the message being served
        self._node, self._hidden = node, _Never()
        self._inputs: list[tuple[Any, type, Callable[[bytes], None]]] = []
        self._places: list[int] = []
        node.add_waitable(self)

    def add(self, kind: type, topic: str, callback: Callable[[bytes], None]) -> None:
        """Messages that are ready together are served in the order of these calls."""
        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        subscription = self._node.create_subscription(
            kind, topic, callback, _QOS, callback_group=self._hidden, event_callbacks=events
        )
        self._inputs.append((subscription.handle, kind, callback))

    def get_num_entities(self) -> NumberOfEntities:
        return NumberOfEntities(len(self._inputs))

    def add_to_wait_set(self, wait_set: Any) -> None:
        self._places = [wait_set.add_subscription(handle) for handle, _, _ in self._inputs]

    def is_ready(self, wait_set: Any) -> bool:
        served = False
        for place, (handle, kind, callback) in zip(self._places, self._inputs, strict=True):
            if wait_set.is_ready("subscription", place) and (
                taken := handle.take_message(kind, True)
            ):
                data, self.info = taken
                callback(data)
                served = True
        return served and self.ends_spin

    def take_data(self) -> None:
        return None

    async def execute(self, taken_data: None) -> None:
        """The work was done in `is_ready`."""

    def __enter__(self) -> None:
        """The subscriptions live as long as the node, so there is nothing to lock."""

    def __exit__(self, *_: object) -> None:
        pass
