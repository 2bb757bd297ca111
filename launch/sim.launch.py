"""The simulator, the controller and the policy."""

from forlac_cli.launching.ros_launch import description


def generate_launch_description():
    return description("sim")
