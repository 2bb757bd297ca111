"""The controller and the policy, for your own driver or `driver:=unitree`. It starts disarmed."""

from forlac_cli.launching.ros_launch import description


def generate_launch_description():
    return description("hardware")
