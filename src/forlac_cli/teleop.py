"""`forlac teleop`: steer from a terminal, and see the state and each joint's verdict."""

import contextlib
import curses
import math
import sys
import time
from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import UInt8

from forlac_cli.node import catch_signals
from forlac_cli.teleop_keys import HELP, Keys
from forlac_core.errors import ForlacError
from forlac_core.ros.client import temporary_node
from forlac_core.ros.node import ERROR, OK, WARN
from forlac_core.ros.reports import UNHEARD, Finding, Reports
from forlac_core.ros.requests import Requests
from forlac_mrac.supervision.states import State
from forlac_policy.steering import Command

_FRAME = 0.05  # s
_SILENCE = 1.0  # s after which the controller's state is not shown
_EXIT_TIME = 1.0  # s at most, for a stop that is still on its way
_COLOURS = {OK: curses.COLOR_GREEN, WARN: curses.COLOR_YELLOW, ERROR: curses.COLOR_RED}
_ESCAPE = 27
_PLAIN = b""  # no level


def teleop(remaps: Sequence[str]) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ForlacError("teleop needs a terminal; a script can publish cmd_vel")
    signals = catch_signals()
    with temporary_node(remaps, own_signals=True) as node:
        console = Console(node)
        try:
            curses.wrapper(console.run, signals)
        except curses.error as error:
            if not signals:  # else the terminal has been closed
                raise ForlacError(f"teleop cannot use this terminal ({error}); set TERM") from None
        finally:
            console.leave()


class Console:
    def __init__(self, node: Node) -> None:
        self._node, self._keys, self._reports = node, Keys(), Reports(node)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._answer, self._state, self._state_at = "", "", -math.inf
        self._requests = Requests(node, self._on_answer)
        self._topic = node.resolve_topic_name("cmd_vel")
        self._publisher: Any = None
        node.create_subscription(UInt8, "controller/state", self._on_state, qos_profile_sensor_data)

    def run(self, screen: curses.window, signals: list[int]) -> None:
        screen.nodelay(True)
        curses.set_escdelay(20)  # ms
        curses.mousemask(curses.ALL_MOUSE_EVENTS)  # or the wheel would send the arrow keys
        with contextlib.suppress(curses.error):  # a plain terminal does without
            curses.use_default_colors()
            for pair, colour in enumerate(_COLOURS.values(), 1):
                curses.init_pair(pair, colour, -1)
            curses.curs_set(0)
        while not signals:
            while (code := screen.getch()) >= 0:
                if code == _ESCAPE:
                    curses.flushinp()  # the rest of an unknown key's code may hold a 2 or a w
                if request := self._keys.press(curses.keyname(code).decode(), time.monotonic()):
                    self._requests.ask(request)
            command = self._keys.command(time.monotonic())
            self._steer(command)
            self._spin()
            self._draw(screen, command)

    def leave(self) -> None:
        if self._keys.command(time.monotonic()):
            self._steer((0.0, 0.0, 0.0))
        end = time.monotonic() + _EXIT_TIME
        self._spin()
        while self._requests.pending == "stop" and time.monotonic() < end:
            self._spin()

    def _spin(self) -> None:
        end = time.monotonic() + _FRAME
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)
        self._requests.follow_up()

    def _steer(self, command: Command | None) -> None:
        """In the type that the policy listens for."""
        if not self._publisher:
            for listener in self._node.get_subscriptions_info_by_topic(self._topic)[:1]:
                kind = TwistStamped if listener.topic_type.endswith("Stamped") else Twist
                self._publisher = self._node.create_publisher(kind, self._topic, 1)
        if command and self._publisher:
            message = self._publisher.msg_type()
            twist = getattr(message, "twist", message)
            twist.linear.x, twist.linear.y, twist.angular.z = command
            if twist is not message:
                message.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(message)

    def _on_answer(self, outcome: str) -> None:
        self._answer = outcome

    def _on_state(self, message: UInt8) -> None:
        names = {int(state): state.name.lower() for state in State}
        self._state, self._state_at = names.get(message.data, "unknown"), time.monotonic()

    def _status(self, command: Command | None) -> list[Finding]:
        """The state comes at once on its own topic, and its reason with the next report."""
        state = self._reports.current().get("state", UNHEARD)
        if time.monotonic() > self._state_at + _SILENCE:
            owner = f"{self._node.get_namespace().rstrip('/')}/controller"
            state = Finding(ERROR, f"no word from {owner}. Same ROS_DOMAIN_ID and namespace?")
        elif not state.text.startswith(self._state):
            state = Finding(_PLAIN, self._state)
        told = "forward {:+.2f} m/s   sideways {:+.2f} m/s   turning {:+.2f} rad/s"
        steering = Finding(_PLAIN, told.format(*command) if command else "none")
        if not (self._publisher and self._publisher.get_subscription_count()):
            steering = Finding(WARN, f"nothing listens to {self._topic}")
        waiting = self._requests.pending and f"{self._requests.pending}: waiting for an answer"
        return [
            Finding(state.level, f"State    {state.text}"),
            Finding(steering.level, f"Command  {steering.text}"),
            Finding(_PLAIN, f"Speed    {self._keys.speed:g} m/s"),
            Finding(_PLAIN, f"Request  {waiting or self._answer}"),
        ]

    def _draw(self, screen: curses.window, command: Command | None) -> None:
        height, width = screen.getmaxyx()
        lines = [*self._status(command), *(Finding(_PLAIN, text) for text in ("", *HELP, ""))]
        cells = [(row, 0, width, line) for row, line in enumerate(lines)]
        joints = {n: found for n, found in self._reports.current().items() if n != "state"}
        cells += table(joints, len(lines), height, width)
        screen.erase()
        for row, column, room, (level, text) in cells:
            pair = [*_COLOURS].index(level) + 1 if level in _COLOURS else 0
            plain = text.encode(screen.encoding, "replace").decode(screen.encoding)
            with contextlib.suppress(curses.error):  # past the edge
                screen.addnstr(row, column, plain, room - 1, curses.color_pair(pair))
        screen.refresh()


def table(
    joints: dict[str, Finding], top: int, height: int, width: int
) -> list[tuple[int, int, int, Finding]]:
    """Row, column, width and text for each joint, in as many columns as the height asks for.

    Joints in trouble come first, and get a whole line for their reason while there is room.
    """
    if not joints:
        return []
    name_width = max(map(len, joints))
    names = sorted(joints, key=lambda name: (joints[name].level not in (WARN, ERROR), name))
    lines = [Finding(joints[n].level, f"{n:{name_width}}  {joints[n].text}") for n in names]
    rows, most_columns = max(height - top, 1), max(width // (name_width + len("  healthy ")), 1)
    whole = 0
    while whole < len(lines) and len(lines) - whole - 1 <= (rows - whole - 1) * most_columns:
        whole += 1
    cells = [(top + row, 0, width, line) for row, line in enumerate(lines[:whole])]
    room = width // most_columns
    for index, (level, text) in enumerate(lines[whole:]):
        row, column = divmod(index, most_columns)
        verdict = text[:name_width] + text[name_width:].partition(":")[0]
        cells.append((top + whole + row, column * room, room, Finding(level, verdict)))
    return cells
