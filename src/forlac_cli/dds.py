"""How far DDS reaches. It reads its settings from the environment; docs/launching.md explains."""

import importlib.metadata
import os
import re
from collections.abc import Mapping
from pathlib import Path

from forlac_core.errors import ForlacError
from forlac_core.extras import require_ros
from forlac_core.parameters import NETWORK
from forlac_core.resources import shipped

RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PROFILES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # Kilted's, Jazzy's
_TRANSPORTS, _SERVER = "FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER"
# Each would replace our profile, add to it, or have our nodes look for each other elsewhere.
_OFF_LOOPBACK = (
    *_PROFILES,
    _SERVER,
    "FASTDDS_ENVIRONMENT_FILE",
    "RMW_FASTRTPS_USE_QOS_FROM_XML",
    "ROS2_EASY_MODE",
    "ROS_STATIC_PEERS",
)
_LOCAL_SERVERS = re.compile(r"(;*(localhost|127\.0\.0\.1)(:\d+)?(;|$))+")
_NEWCOMERS, _MOST_PEERS = 32, 120  # processes of one domain; it has ports for no more


def set_up(network: str = "loopback") -> None:
    """Call this once in each process, before `rclpy.init`."""
    require_ros()
    wanted = environment(network, os.environ)
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted)
    from rclpy.utilities import get_rmw_implementation_identifier

    _check_middleware(network, get_rmw_implementation_identifier())


def environment(network: str, given: Mapping[str, str]) -> dict[str, str]:
    """`given`, changed so that a ROS process that starts with it reaches as far as `network`."""
    NETWORK.parse(network)
    result = _without_our_profiles(given)
    if network != "environment":
        result.pop("ROS_LOCALHOST_ONLY", None)  # on Jazzy, it would win over the range
    if network == "loopback":
        for name in _ignored_on_loopback(result):
            del result[name]
        # Every other range adds transports that listen on all interfaces, LOCALHOST too.
        result[RANGE] = "SYSTEM_DEFAULT"
        result["SKIP_DEFAULT_XML_FILE"] = "1"  # the profile in the working directory
        result["FORLAC_DDS_PEERS"] = str(_peers(given.get("ROS_DOMAIN_ID", "")))
        return result | _profile("loopback.xml")
    if network == "subnet":
        result[RANGE] = "SUBNET"
    if not any(result.get(name) for name in _PROFILES):
        result = {_TRANSPORTS: "UDPv4"} | result | _profile("fastdds.xml")
    return result


def notes(network: str) -> list[str]:
    """What the user should hear before nodes start with this environment."""
    _check_middleware(network, os.environ.get("RMW_IMPLEMENTATION", ""))
    if network != "loopback":
        return [f"network:={network}: whoever DDS reaches can arm the robot and publish torques"]
    ignored = _ignored_on_loopback(_without_our_profiles(os.environ))
    if theirs := [name for name in ignored if os.environ[name]]:
        return [
            f"DDS stays on loopback, and ignores {', '.join(theirs)}. "
            "To reach other machines, pass network:=subnet"
        ]
    return []


def _without_our_profiles(given: Mapping[str, str]) -> dict[str, str]:
    """Less our own profiles, which a process may have inherited."""
    ours = [str(shipped("config", name)) for name in ("loopback.xml", "fastdds.xml")]
    return {name: value for name, value in given.items() if value not in ours}


def _ignored_on_loopback(given: Mapping[str, str]) -> list[str]:
    """A discovery server on this machine stays: its clients find nobody without it."""
    local = _LOCAL_SERVERS.fullmatch(given.get(_SERVER, ""))
    return [name for name in _OFF_LOOPBACK if name in given and not (name == _SERVER and local)]


def _check_middleware(network: str, middleware: str) -> None:
    """Cyclone listens on every interface, whatever its settings. Others are not known to us."""
    if network == "loopback" and middleware and not middleware.startswith("rmw_fastrtps"):
        raise ForlacError(
            f"{middleware} cannot be held to loopback. Set RMW_IMPLEMENTATION=rmw_fastrtps_cpp, or "
            "let it onto the network with network:=subnet, or network:=environment for your own "
            "discovery settings"
        )


def _profile(name: str) -> dict[str, str]:
    path = shipped("config", name)
    if not path.is_file():  # Fast DDS would go on with its own settings
        raise ForlacError(f"the installation lacks {path}; install forlac again")
    # Kilted warns about Jazzy's variable, and Jazzy ignores Kilted's. In doubt, set both.
    rclpy = next(iter(importlib.metadata.distributions(name="rclpy")), None)
    kilted = rclpy is not None and int(rclpy.version.partition(".")[0]) >= 9
    return dict.fromkeys(_PROFILES[:1] if kilted else _PROFILES, str(path))


def _peers(domain: str) -> int:
    """How many of the domain's processes to greet: those that run now, and some to come.

    Each takes the first free port of 7410 + 250·domain + 2·n. A greeting to all that there could
    be would hold up the loop.
    """
    first = 7410 + 250 * (int(domain) if domain.isdecimal() else 0)
    sockets = Path("/proc/net/udp").read_text().splitlines()[1:]
    ports = {int(line.split()[1].split(":")[1], 16) for line in sockets}
    taken = [n + 1 for n in range(_MOST_PEERS) if first + 2 * n in ports]
    return min(max(taken, default=0) + _NEWCOMERS, _MOST_PEERS)
