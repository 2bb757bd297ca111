"""The launch description that `launch/*.launch.py` return."""

import inspect
import signal
import sys
from collections.abc import Mapping
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    LogInfo,
    OpaqueFunction,
    Shutdown,
    TimerAction,
    UnsetLaunchConfiguration,
)
from launch_ros.actions import Node
from launch_ros.utilities import prefix_namespace

from forlac_cli.launching.parameter_files import FLAG, near_miss
from forlac_cli.launching.wiring import Mode, Process, arguments, plan
from forlac_core.errors import ForlacError
from forlac_core.parameters import Parameter

_INHERITED = "global_params"  # where SetParameter and SetParametersFromFile leave theirs
_STACKS = "forlac_stacks"  # {namespace: mode} of what this launch has started


def description(mode: Mode) -> LaunchDescription:
    # An empty default means "not given", so that the parameter file can speak.
    declared = [
        DeclareLaunchArgument(p.name, default_value="", description=_help(p))
        for p in arguments(mode)
    ]
    start = OpaqueFunction(function=_actions, args=[mode, _outer_configurations()])
    return LaunchDescription([*declared, start])


def _help(parameter: Parameter) -> str:
    unit = f" [{parameter.unit}]" if parameter.unit else ""
    choices = f": {', '.join(parameter.choices)}" if parameter.choices else ""
    return f"{parameter.text}{unit}{choices}"


def _outer_configurations() -> dict[str, Any]:
    """The including file's own arguments, before the include has written ours over them.

    launch hands a launch file no context as it loads, but the include that loads it holds one.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        for value in frame.f_locals.values():
            if isinstance(value, LaunchContext):
                return dict(value.launch_configurations)
    return {}


def _take_arguments(context: LaunchContext, mode: Mode, outer: Mapping[str, Any]) -> dict[str, str]:
    """The arguments that are meant for us, misspelt ones too, so that `plan` refuses those.

    An include has no scope, and the next one would inherit them. So the outer values go back.
    """
    law = context.launch_configurations.get("law")
    ours = {parameter.name for parameter in arguments(mode, law)}
    direct = {"forlac", f"{mode}.launch.py"} <= set(sys.argv)
    configurations, given = context.launch_configurations, {}
    for name, value in list(configurations.items()):
        # Options of `ros2 launch` itself, and the including file's arguments, arrive here too.
        misspelt = direct or (name not in outer and near_miss(name, ours))
        if name in ours or name.startswith("joints.") or misspelt:
            if name.startswith("launch-prefix") or not isinstance(value, str):
                continue
            given[name] = configurations.pop(name)
            if name in outer:
                configurations[name] = outer[name]
    return {name: value for name, value in given.items() if value}


def _inherited_flags(context: LaunchContext) -> list[str]:
    """As launch_ros would pass them."""
    flags = []
    for entry in context.launch_configurations.get(_INHERITED, []):
        is_pair = isinstance(entry, tuple)
        flags += ["-p", f"{entry[0]}:={entry[1]}"] if is_pair else [FLAG, str(entry)]
    return flags


def _choose_namespace_and_clock(context: LaunchContext, mode: Mode, given: dict[str, str]) -> None:
    """Settle the namespace and the clock of this stack, given those that came before it."""
    pushed = context.launch_configurations.get("ros_namespace")
    namespace = (prefix_namespace(pushed, given.get("namespace")) or "").strip("/")
    stacks = context.get_locals_as_dict().get(_STACKS, {})
    if namespace in stacks:
        raise ForlacError(f"forlac is included twice in /{namespace}; give each its own namespace")
    given["namespace"] = namespace
    if mode == "sim" and "sim" in stacks.values():
        given.setdefault("clock", "clock" if namespace else "simulator/clock")
    context.extend_globals({_STACKS: stacks | {namespace: mode}})


def _actions(context: LaunchContext, mode: Mode, outer: Mapping[str, Any]) -> list[Any]:
    given = _take_arguments(context, mode, outer)
    _choose_namespace_and_clock(context, mode, given)
    launch = plan(mode, given, _inherited_flags(context))
    launch.compile()
    exits = _Exits()
    nodes = [
        Node(
            package="forlac",
            executable=node.name,
            arguments=node.arguments,
            additional_env=launch.environment,
            output="screen",
            on_exit=lambda event, context, node=node: exits.on_process_exit(
                node, event.returncode, context
            ),
        )
        for node in launch.nodes
    ]
    # The plan holds the inherited parameters. Passed again, they would win over the arguments.
    actions = [
        *(LogInfo(msg=note) for note in launch.notes),
        GroupAction([UnsetLaunchConfiguration(_INHERITED), *nodes]),
    ]
    if launch.timeout:
        actions.append(TimerAction(period=launch.timeout, actions=[Shutdown(reason="duration")]))
    return actions


class _Exits:
    """Only an exception makes `ros2 launch` end with a status other than zero, and it ends all."""

    def __init__(self) -> None:
        self._lost = ""  # told at the end

    def on_process_exit(self, node: Process, status: int, context: LaunchContext) -> list[Any]:
        ending = f"{node.name} ended with status {status}"
        if context.is_shutdown:
            if node.on_exit == "report" and status not in (0, -signal.SIGINT, -signal.SIGTERM):
                self._lost = ending
            lost, self._lost = self._lost, ""
            if lost:
                raise ForlacError(lost)
            return []
        if node.on_exit == "report":
            self._lost = f"{ending}, before the run did"
            return [LogInfo(msg=f"{ending}; the robot runs on")]
        if node.on_exit == "go on":
            return []
        if node.on_exit == "finish" and status == 0:
            return [Shutdown(reason="duration")]
        raise ForlacError(ending)
