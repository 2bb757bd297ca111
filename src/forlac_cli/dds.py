"""Defaults for DDS. It reads them from the environment, where the user's own settings win."""

import importlib.metadata
import os

from forlac_core.resources import shipped

_PROFILES, _JAZZY_PROFILES = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"
_TRANSPORTS = "FASTDDS_BUILTIN_TRANSPORTS"


def keep_local() -> None:
    """DDS would otherwise announce the robot to the whole subnet."""
    if os.environ.get("ROS_LOCALHOST_ONLY") != "0":  # Kilted ignores a 1 there
        os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")


def keep_responsive() -> None:
    """config/fastdds.xml gives the reasons."""
    if os.environ.keys() & {_PROFILES, _JAZZY_PROFILES, _TRANSPORTS}:
        return
    jazzy = any(d.version.startswith("7.") for d in importlib.metadata.distributions(name="rclpy"))
    os.environ[_JAZZY_PROFILES if jazzy else _PROFILES] = str(shipped("config", "fastdds.xml"))
    os.environ[_TRANSPORTS] = "UDPv4"  # the range LOCALHOST adds shared memory all the same
