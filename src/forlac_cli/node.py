"""The process around a node: signals, errors and the exit status.

Run as `python -m forlac_cli.node NAME --ros-args ...`, or through the package's executables.
"""

import importlib
import os
import signal
import sys
from pathlib import Path

from forlac_core.errors import ForlacError

NODES = {
    "simulator": ("forlac_sim.node", "SimulatorNode"),
    "controller": ("forlac_mrac.node", "ControllerNode"),
    "policy": ("forlac_policy.node", "PolicyNode"),
    "unitree": ("forlac_unitree.node", "UnitreeNode"),
    "viewer": ("forlac_sim.viewer", "ViewerNode"),
    "recorder": ("forlac_lab.bags.recorder", "RecorderNode"),
    "rqt": ("forlac_cli.viewers.rqt", "RqtNode"),
    "rviz": ("forlac_cli.viewers.rviz", "RvizNode"),
}
LAUNCHER = "FORLAC_LAUNCHER"  # set to its process id, so that no node outlives it
_STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def catch_signals() -> list[int]:
    """A list that gains each request to stop."""
    signals: list[int] = []
    for number in _STOPS:
        signal.signal(number, lambda number, _: signals.append(number))
    return signals


def _log_flags() -> list[str]:
    """rcl refuses to start where it cannot make its log file, as in a read-only home."""
    from forlac_core.files import can_write, user_path

    home = os.environ.get("ROS_HOME") or "~/.ros"
    folder = user_path(os.environ.get("ROS_LOG_DIR") or f"{home}/log")
    return [] if can_write(folder) else ["--ros-args", "--disable-external-lib-logs"]


def main(name: str) -> int:
    signals = catch_signals()  # before the slow imports: an early Ctrl-C gives no traceback either
    # A living launcher that is not the parent means a prefix such as gdb stands in between.
    launcher = int(os.environ.get(LAUNCHER, 0))
    watched = launcher if launcher == os.getppid() or not Path(f"/proc/{launcher}").exists() else 0

    def stopping() -> bool:
        return bool(signals) or (watched != 0 and os.getppid() != watched)

    try:
        from forlac_cli import dds
        from forlac_cli.launching import single_node

        typed = single_node.typed_parameters(sys.argv).get("network", "loopback")
        dds.set_up(typed if launcher else single_node.check(name, sys.argv))
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        module, kind = NODES[name]
        node_class = getattr(importlib.import_module(module), kind)
        # rclpy's own handlers would close the context before the last, zero command is sent.
        rclpy.init(args=sys.argv + _log_flags(), signal_handler_options=SignalHandlerOptions.NO)
        try:
            node_class().run(stopping)
        finally:
            rclpy.try_shutdown()
    except ForlacError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
    finally:
        # Python drops its handlers as it exits. `ros2 launch` repeats a Ctrl-C, and would kill us.
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
