"""Calling a running node from the command line, for those without `ros2`."""

import os
from typing import Any

import rclpy
from rcl_interfaces.srv import SetParameters
from rclpy.exceptions import InvalidServiceNameException
from rclpy.parameter import Parameter
from std_srvs.srv import SetBool, Trigger

from forlac_core.errors import ForlacError

_PATIENCE = 8.0  # s; Fast DDS can take 3 s to find a node that lacks our settings


def _call(kind: Any, service: str, request: Any) -> Any:
    service = "/" + service.strip("/")
    rclpy.init(args=[])
    try:
        node = rclpy.create_node(f"_forlac_{os.getpid()}", start_parameter_services=False)
        client = node.create_client(kind, service)
        if not client.wait_for_service(_PATIENCE):
            raise ForlacError(f"no {service} here. Is the node running, on this ROS_DOMAIN_ID?")
        future = client.call_async(request)
        rclpy.spin_until_future_complete(node, future, timeout_sec=_PATIENCE)
        if not future.done():
            raise ForlacError(f"{service} did not answer")
        return future.result()
    except InvalidServiceNameException:
        raise ForlacError(f"{service} is no valid ROS name") from None
    finally:
        rclpy.try_shutdown()


def set_parameter(node: str, name: str, value: str) -> None:
    """The value goes as text: the node knows the type."""
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    (result,) = _call(SetParameters, f"{node.strip('/')}/set_parameters", request).results
    if not result.successful:
        raise ForlacError(f"{node} refused: {result.reason}")


def call_service(service: str, value: bool | None) -> str:
    """Call a SetBool service or, with no value, a Trigger."""
    if value is None:
        response = _call(Trigger, service, Trigger.Request())
    else:
        response = _call(SetBool, service, SetBool.Request(data=value))
    if not response.success:
        raise ForlacError(f"{service} refused: {response.message}")
    return str(response.message)
