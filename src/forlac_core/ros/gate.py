"""Keeping a node's services out of the way of its loop."""

from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

_LOOK, _BUSY = 2, 500  # messages of the loop


class Gate(MutuallyExclusiveCallbackGroup):
    """A callback group that the executor attends to only now and then.

    rclpy builds its wait set anew for each message, and every service in it adds to the round
    trip. The gate opens at each timer, and shuts after a few messages unless a request came.
    While no messages come, it stays open.
    """

    def __init__(self) -> None:
        super().__init__()
        self.messages_left = _LOOK

    def open(self) -> None:
        self.messages_left = max(self.messages_left, _LOOK)

    def can_execute(self, entity: Any) -> bool:
        return self.messages_left > 0

    def beginning_execution(self, entity: Any) -> bool:
        self.messages_left = _BUSY
        return super().beginning_execution(entity)
