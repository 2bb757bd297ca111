"""Optional dependencies, and the command that installs each."""

import importlib.util
import sys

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
