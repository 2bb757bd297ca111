"""Prints, as JSON, the parameters that rcl gives to the nodes that are named.

python -m forlac_core.ros.overrides NAME... --ros-args ...

`forlac_cli.launching.parameter_files` runs this. Each name gets a pair: all of its parameters, and
the names among them that a wildcard gives to its neighbours too.
"""

import json
import sys
from typing import Any

import rclpy
from rclpy.utilities import remove_ros_args


def _overrides(name: str, *arguments: str) -> dict[str, Any]:
    node = rclpy.create_node(
        name,
        cli_args=["--ros-args", *arguments],
        enable_rosout=False,
        start_parameter_services=False,
        automatically_declare_parameters_from_overrides=True,
    )
    return {key: parameter.value for key, parameter in node.get_parameters_by_prefix("").items()}


if __name__ == "__main__":
    try:
        rclpy.init(args=[*sys.argv, "--ros-args", "--disable-external-lib-logs"])
        shared = list(_overrides("neighbour", "-r", "__node:=forlac_neighbour"))
        found = {name: (_overrides(name), shared) for name in remove_ros_args(sys.argv)[1:]}
    except Exception as error:  # rclpy's errors share no other base class
        sys.exit(str(error))
    print(json.dumps(found, default=list))
