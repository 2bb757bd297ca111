"""Calling a running node from the command line, for those without `ros2`."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import rclpy
from rcl_interfaces.srv import SetParameters
from rclpy.exceptions import InvalidServiceNameException
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from rclpy.validate_full_topic_name import validate_full_topic_name
from std_srvs.srv import SetBool, Trigger

from forlac_core.errors import ForlacError, unknown

_TIMEOUT = 8.0  # s; Fast DDS can take 3 s to find a node that lacks our settings
_TRIES = 8  # within that time, of a call that does no harm twice
_SWITCH, _TRIGGER = "std_srvs/srv/SetBool", "std_srvs/srv/Trigger"


@contextlib.contextmanager
def temporary_node(flags: Sequence[str] = (), own_signals: bool = False) -> Iterator[Node]:
    """A hidden node with these ROS flags. With `own_signals`, Ctrl-C does not shut ROS down."""
    # No log file: a full or read-only disk must not keep anyone from stopping the robot.
    arguments = ["--ros-args", "--disable-external-lib-logs", *flags]
    handlers = SignalHandlerOptions.NO if own_signals else SignalHandlerOptions.ALL
    rclpy.init(args=arguments, signal_handler_options=handlers)
    try:
        yield rclpy.create_node(f"_forlac_{os.getpid()}", start_parameter_services=False)
    finally:
        rclpy.try_shutdown()


def _find(node: Node, service: str) -> list[str]:
    """The service's types, as the graph has them."""
    try:
        validate_full_topic_name(service, is_service=True)
    except InvalidServiceNameException:
        raise ForlacError(f"{service} is no valid ROS name") from None
    deadline = time.monotonic() + _TIMEOUT
    while service not in (services := dict(node.get_service_names_and_types())):
        if time.monotonic() > deadline:
            ours = f"/{node.get_name()}/"
            others = [name for name in services if not name.startswith(ours)]
            hint = unknown("service", service, others) if others else f"no {service} here."
            raise ForlacError(
                f"{hint} Is the node running, on this ROS_DOMAIN_ID? "
                "If it is on another machine, add network:=subnet"
            )
        time.sleep(0.01)
    return services[service]


def _call(node: Node, kind: Any, service: str, request: Any, repeatable: bool) -> Any:
    """ROS drops a request or a reply that it has before DDS has matched both ends."""
    client, tries = node.create_client(kind, service), _TRIES if repeatable else 1
    if not client.wait_for_service(_TIMEOUT):
        raise ForlacError(f"{service} is out of reach. Is its node running?")
    for _ in range(tries):
        future = client.call_async(request)
        rclpy.spin_until_future_complete(node, future, timeout_sec=_TIMEOUT / tries)
        if future.done():
            return future.result()
    raise ForlacError(f"{service} did not answer, but may have acted. Is its node running?")


def set_parameter(owner: str, name: str, value: str) -> None:
    """The value goes as text: the node knows the type."""
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    service = f"/{owner.strip('/')}/set_parameters"
    with temporary_node() as node:
        _find(node, service)
        (result,) = _call(node, SetParameters, service, request, repeatable=True).results
    if not result.successful:
        raise ForlacError(f"{owner} refused: {result.reason}")


def call_service(service: str, value: bool | None) -> str:
    """Call a SetBool service with a value, or a Trigger with none."""
    service = "/" + service.strip("/")
    if value is None and service.endswith("/emergency_stop"):
        value = True  # whoever types that in a hurry means it
    stops = service.endswith(("/stop", "/emergency_stop")) and value is not False
    with temporary_node() as node:
        kinds = _find(node, service)
        if _SWITCH in kinds and value is not None:
            response = _call(node, SetBool, service, SetBool.Request(data=value), stops)
        elif _TRIGGER in kinds and value is None:
            response = _call(node, Trigger, service, Trigger.Request(), stops)
        elif _SWITCH in kinds:
            raise ForlacError(f"{service} needs a value: true or false")
        elif _TRIGGER in kinds:
            raise ForlacError(f"{service} takes no value, and was not called")
        else:
            raise ForlacError(f"{service} is a {kinds[0]}; this calls only SetBool and Trigger")
    if not response.success:
        raise ForlacError(f"{service} refused: {response.message}")
    return str(response.message)
