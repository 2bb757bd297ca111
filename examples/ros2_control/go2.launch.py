"""A Go2 under ros2_control, driven by forlac. See docs/drivers.md.

ros2 launch examples/ros2_control/go2.launch.py model:=DIR plugin:=PACKAGE/CLASS
"""

import os
from pathlib import Path

import xacro
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from forlac_cli import dds
from forlac_core.bodies.packages import body_file
from forlac_core.profile import load_profile
from forlac_core.resources import shipped

HERE = Path(__file__).resolve().parent
SETTINGS = str(HERE / "controllers.yaml")
CONTROLLERS = ["joint_state_broadcaster", "imu_sensor_broadcaster", "effort_controller"]


def ros2_control(context):
    given = context.launch_configurations
    mappings = {"urdf": str(body_file(load_profile("go2").body)), "plugin": given["plugin"]}
    urdf = xacro.process_file(str(HERE / "go2.urdf.xacro"), mappings=mappings).toxml()
    # The same reach as forlac's nodes: by default, the whole subnet could command the motors.
    environment = dds.environment(given["network"], os.environ)
    return [
        Node(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            parameters=[{"robot_description": ParameterValue(urdf, value_type=str)}],
            env=environment,
        ),
        Node(
            package="controller_manager",
            executable="ros2_control_node",
            parameters=[SETTINGS],
            env=environment,
            output="screen",
        ),
        Node(
            package="controller_manager",
            executable="spawner",
            arguments=[*CONTROLLERS, "--param-file", SETTINGS],
            env=environment,
        ),
    ]


def generate_launch_description():
    forlac = {
        "robot": "go2",
        "params_file": SETTINGS,
        "imu": "/imu_sensor_broadcaster/imu",
        "joint_command_array": "/effort_controller/commands",
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument("plugin", default_value="mock_components/GenericSystem"),
            DeclareLaunchArgument("network", default_value="loopback"),
            OpaqueFunction(function=ros2_control),
            IncludeLaunchDescription(
                str(shipped("launch", "hardware.launch.py")), launch_arguments=forlac.items()
            ),
        ]
    )
