"""What an operator may ask of the controller, from a gamepad or a keyboard."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from std_srvs.srv import SetBool, Trigger

# The service, and its value if it is a SetBool.
REQUESTS: dict[str, tuple[str, bool | None]] = {
    "stop": ("controller/stop", None),
    "release": ("controller/emergency_stop", False),
    "enable": ("controller/enable", True),
    "disable": ("controller/enable", False),
    "stand": ("controller/stand", None),
    "lie_down": ("controller/lie_down", None),
}
_RETRY_PERIOD = 0.25  # s, of a stop: DDS drops a request that comes before discovery's end
_TIMEOUT = 2.0  # s; a robot must not get up long after it was asked to


class Requests:
    """Calls the controller, and never waits for it. Call `follow_up` often.

    `report` gets each outcome in words.
    """

    def __init__(self, node: Node, report: Callable[[str], object]) -> None:
        kinds = {name: Trigger if value is None else SetBool for name, value in REQUESTS.values()}
        self._clients = {name: node.create_client(kind, name) for name, kind in kinds.items()}
        self._report = report
        self.pending: str | None = None  # the newest request, until it is answered
        self._call: Any = None
        self._asked_at = self._sent_at = 0.0

    def ask(self, request: str) -> None:
        """It takes the place of one that is pending, unless that is a stop which may yet arrive."""
        if self.pending in ("stop", request) and time.monotonic() < self._asked_at + _TIMEOUT:
            return
        self._drop_call()
        self.pending, self._asked_at = request, time.monotonic()
        self.follow_up()

    def follow_up(self) -> None:
        if not self.pending:
            return
        service, value = REQUESTS[self.pending]
        client, now, urgent = self._clients[service], time.monotonic(), self.pending == "stop"
        if self._call and self._call.done():
            answer = self._call.result()
            self._finish(answer.message if answer.success else f"refused: {answer.message}")
        elif not urgent and now > self._asked_at + _TIMEOUT:
            self._finish(f"no answer from {service}")
        elif client.service_is_ready() and (
            not self._call or (urgent and now > self._sent_at + _RETRY_PERIOD)
        ):
            self._drop_call()
            request = Trigger.Request() if value is None else SetBool.Request(data=value)
            self._call, self._sent_at = client.call_async(request), now

    def _finish(self, outcome: str) -> None:
        self._report(f"{str(self.pending).replace('_', ' ')}: {outcome}")
        self._drop_call()
        self.pending = None

    def _drop_call(self) -> None:
        if self._call and self.pending:
            self._clients[REQUESTS[self.pending][0]].remove_pending_request(self._call)
        self._call = None
