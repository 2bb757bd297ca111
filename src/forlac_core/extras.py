"""Optional dependencies, and the command that installs each."""

import importlib.metadata
import importlib.util
import os
import shlex
import sys
from pathlib import Path

from forlac_core.errors import ForlacError

_EXTRAS = {
    "rclpy": "ros",
    "cyclonedds": "unitree",
    "torch": "train",
    "onnx": "train",
    "distributed": "cluster",
    "example-robot-data": "robots",
}
# forlac reads only a model file of dm_control, which depends on a package that has no build for
# Python 3.13 or later. An extra cannot leave that out.
_WITHOUT_DEPENDENCIES = {"dm_control": ["--no-deps", "dm_control"]}


def require(*modules: str) -> None:
    """Stop with the install command unless every top-level module can be imported."""
    for module in modules:
        if "." in module or importlib.util.find_spec(module) is None:
            raise ForlacError(install_advice(module))


def install_advice(name: str) -> str:
    """It names the extra's packages, which works however forlac itself was installed."""
    extra, packages = _EXTRAS.get(name), list(_WITHOUT_DEPENDENCIES.get(name, ()))
    for installed in importlib.metadata.distributions(name="forlac"):
        requirements = (line.partition("; ") for line in installed.requires or ())
        packages += [package for package, _, when in requirements if when == f'extra == "{extra}"']
    command = [sys.executable, "-m", "pip", "install", *dict.fromkeys(packages or [name])]
    what = f"{name}, of forlac's extra `{extra}`" if extra else name
    return f"this needs {what}; run: {shlex.join(command)}"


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
