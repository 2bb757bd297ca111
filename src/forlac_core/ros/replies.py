"""Service replies that wait for a slow client, while the loop does not."""

import functools
import time
import warnings
from collections import deque
from collections.abc import Callable

_PATIENCE = 5.0  # s for DDS to match a client whose request has come
_MOST = 20  # replies kept


class Replies:
    """A request can arrive before DDS has matched the client that is to get the reply.

    rclpy then drops the reply with a warning, and the client waits for ever.
    """

    def __init__(self) -> None:
        self._unsent: deque[tuple[Callable[[], None], float]] = deque(maxlen=_MOST)

    def sender(self, send: Callable[..., None]) -> Callable[..., None]:
        """Wrap a service's `send_response`."""
        return lambda *reply: self._try(
            functools.partial(send, *reply), time.monotonic() + _PATIENCE
        )

    def retry(self) -> None:
        """One at a time, since each try may block for a moment."""
        if self._unsent:
            self._try(*self._unsent.popleft())

    def _try(self, send: Callable[[], None], deadline: float) -> None:
        with warnings.catch_warnings(record=True, action="always", category=RuntimeWarning) as lost:
            send()
        if lost and time.monotonic() < deadline:
            self._unsent.append((send, deadline))
