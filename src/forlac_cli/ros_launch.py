"""The launch description that `launch/*.launch.py` return."""

import difflib
import sys
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown, TimerAction
from launch_ros.actions import Node

from forlac_cli.wiring import Mode, Process, arguments, plan
from forlac_core.errors import ForlacError
from forlac_core.parameters import Parameter


def description(mode: Mode) -> LaunchDescription:
    # An empty default means "not given", so that the parameter file can speak.
    declared = [
        DeclareLaunchArgument(p.name, default_value="", description=_help(p))
        for p in arguments(mode)
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_actions, args=[mode])])


def _help(parameter: Parameter) -> str:
    unit = f" [{parameter.unit}]" if parameter.unit else ""
    choices = f": {', '.join(parameter.choices)}" if parameter.choices else ""
    return f"{parameter.text}{unit}{choices}"


def _given(context: LaunchContext, mode: Mode) -> dict[str, str]:
    """The arguments that are meant for us, misspelt ones too, so that `plan` refuses those."""
    ours = [parameter.name for parameter in arguments(mode)]
    direct = {"forlac", f"{mode}.launch.py"} <= set(sys.argv)

    def meant(name: str) -> bool:
        if direct:
            return not name.startswith("launch-prefix")  # options of `ros2 launch` itself
        # A launch file that includes this one passes its own arguments down too.
        return name.startswith("joints.") or any(difflib.get_close_matches(name, ours, 1, 0.85))

    return {
        name: value
        for name, value in context.launch_configurations.items()
        if isinstance(value, str) and value and meant(name)
    }


def _actions(context: LaunchContext, mode: Mode) -> list[Any]:
    launch = plan(mode, _given(context, mode))
    actions: list[Any] = [
        Node(
            package="forlac",
            executable=node.name,
            arguments=node.arguments,
            additional_env=launch.environment,
            output="screen",
            on_exit=lambda event, context, node=node: _on_exit(node, event.returncode, context),
        )
        for node in launch.nodes
    ]
    if launch.timeout:
        actions.append(TimerAction(period=launch.timeout, actions=[Shutdown(reason="duration")]))
    return actions


def _on_exit(node: Process, status: int, context: LaunchContext) -> list[Any]:
    if context.is_shutdown or node.on_exit == "go on":
        return []
    if node.on_exit == "finish" and status == 0:
        return [Shutdown(reason="duration")]
    # Only an exception makes `ros2 launch` end with a status other than zero.
    raise ForlacError(f"{node.name} ended with status {status}")
