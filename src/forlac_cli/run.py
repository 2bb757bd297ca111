"""`forlac run`: start the nodes as processes, where there is no `ros2 launch`."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping

from forlac_cli import dds
from forlac_cli.wiring import Mode, plan
from forlac_core.extras import require_ros

_NODE = (sys.executable, "-m", "forlac_cli.node")
_GRACE = 10.0  # s between asking a node to stop and killing it


def run(mode: Mode, arguments: Mapping[str, str]) -> int:
    """Return the exit status: not zero if a node died."""
    require_ros()
    launch = plan(mode, arguments)
    dds.keep_local()
    environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}", **os.environ}
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))

    environment |= launch.environment
    running = [
        (name, subprocess.Popen([*_NODE, name, *words], env=environment), on_exit)
        for name, words, on_exit in launch.nodes
    ]
    deadline = time.monotonic() + (launch.timeout or float("inf"))
    try:
        while not signals and time.monotonic() < deadline:
            for name, process, on_exit in running:
                if process.poll() is None or on_exit == "go on" or signals:
                    continue
                if on_exit == "finish" and process.returncode == 0:
                    return 0
                print(f"forlac: {name} ended with status {process.returncode}", file=sys.stderr)
                return 1
            time.sleep(0.02)
        return 0
    finally:
        # The controller goes first, so that the others are there for its last, zero command.
        for _, process, _ in sorted(running, key=lambda entry: entry[0] != "controller"):
            process.terminate()
            process.send_signal(signal.SIGCONT)
            try:
                process.wait(_GRACE)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
