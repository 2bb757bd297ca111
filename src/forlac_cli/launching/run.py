"""`forlac run`: start the nodes as processes, where there is no `ros2 launch`."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping

from forlac_cli.launching.wiring import Mode, Process, plan
from forlac_cli.node import catch_signals
from forlac_core.extras import require_ros

_NODE = (sys.executable, "-m", "forlac_cli.node")
_GRACE = 10.0  # s between asking a node to stop and killing it

Running = list[tuple[Process, "subprocess.Popen[bytes]"]]


def run(mode: Mode, arguments: Mapping[str, str]) -> int:
    """Return the exit status: not zero if a node died, or the recording is not whole."""
    require_ros()
    launch = plan(mode, arguments)
    for note in launch.notes:
        _print_status(note)
    launch.compile()
    environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}", **os.environ}
    environment |= launch.environment
    signals = catch_signals()
    running = [
        (node, subprocess.Popen([*_NODE, node.name, *node.arguments], env=environment))
        for node in launch.nodes
    ]
    try:
        failed = _watch(running, signals, time.monotonic() + (launch.timeout or float("inf")))
    finally:
        _stop(running)
    asked = (0, -signal.SIGINT, -signal.SIGTERM)
    for node, process in running:
        if node.on_exit == "report" and (node.name in failed or process.returncode not in asked):
            _print_status(
                f"{node.name} ended with status {process.returncode}, so its work is not whole"
            )
            failed.add(node.name)
    return int(bool(failed))


def _print_status(text: str) -> None:
    print(f"forlac: {text}", file=sys.stderr)


def _watch(running: Running, signals: list[int], deadline: float) -> set[str]:
    """Wait for the end of the run. Return the nodes that ended though they should not have."""
    failed: set[str] = set()
    while not signals and time.monotonic() < deadline:
        for node, process in running:
            if process.poll() is None or node.on_exit == "go on" or node.name in failed or signals:
                continue
            if node.on_exit == "finish" and process.returncode == 0:
                return failed
            failed.add(node.name)
            ending = f"{node.name} ended with status {process.returncode}"
            if node.on_exit != "report":
                _print_status(ending)
                return failed
            _print_status(f"{ending}; the robot runs on")
        time.sleep(0.02)
    return failed


def _stop(running: Running) -> None:
    """The controller goes first, so that the others are there for its last, zero command. The
    recorder goes last, so that it has all that they sent.
    """
    processes = {node.name: process for node, process in running}
    controller, recorder = processes.pop("controller"), processes.pop("recorder", None)
    for group in ([controller], list(processes.values()), [recorder] if recorder else []):
        _stop_together(group)


def _stop_together(processes: list["subprocess.Popen[bytes]"]) -> None:
    for process in processes:
        process.terminate()
        process.send_signal(signal.SIGCONT)
    for process in processes:
        try:
            process.wait(_GRACE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
