"""Optional dependencies, and the command that installs each."""

import importlib.util
import os
import sys
from pathlib import Path

from forlac_core.errors import ForlacError

_EXTRAS = {
    "rclpy": "ros",
    "torch": "train",
    "onnx": "train",
    "dm_control": "paper",
    "distributed": "cluster",
}


def require(*modules: str) -> None:
    """Stop with the install command unless every top-level module can be imported."""
    for module in modules:
        if "." in module or importlib.util.find_spec(module) is None:
            what = f'".[{_EXTRAS[module]}]"' if module in _EXTRAS else module
            where = " in a clone of forlac" if module in _EXTRAS else ""
            command = f"{sys.executable} -m pip install {what}"
            raise ForlacError(f"this needs {module}; run{where}: {command}")


def require_ros() -> None:
    """As `require`, and refuse the wheels of rclpy beside a sourced ROS: together they crash."""
    require("rclpy")
    if importlib.util.find_spec("ros_wheels_bootstrapper") is None:
        return
    for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep):
        outside = prefix and Path(prefix).resolve() != Path(sys.prefix).resolve()
        if outside and Path(prefix, "lib", "librcl.so").exists():
            raise ForlacError(
                f"this environment has forlac's `ros` extra, and the ROS in {prefix} is sourced "
                "too. Use a shell without that ROS, or an environment without the extra"
            )
