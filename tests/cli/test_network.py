"""How far DDS reaches. The nodes run in network namespaces, in case they do leave loopback."""

import socket
import subprocess
import sys

import pytest
from hosts import two_hosts

from forlac_cli import dds
from forlac_cli.launching.wiring import plan
from forlac_core.errors import ForlacError
from forlac_core.resources import shipped

FORLAC = (sys.executable, "-m", "forlac_cli")
# As `ros2 param set`: rclpy with whatever the environment says.
PLAIN = (
    sys.executable,
    "-c",
    "from forlac_core.ros import client; client.set_parameter('controller', 'dither', '0.1')",
)


@pytest.fixture
def hosts():
    try:
        with two_hosts() as pair:
            yield pair
    except (subprocess.CalledProcessError, FileNotFoundError):
        pytest.skip("needs root and iproute2, for network namespaces")


def plain(**variables):
    from rig import UNMODIFIED

    return UNMODIFIED | {dds.RANGE: variables.pop("range"), **variables}


def listening(host):
    return {line.split()[4].rpartition(":")[0] for line in host.run("ss", "-Hlutn").splitlines()}


def test_the_default_is_loopback_whatever_the_environment_says(rig, hosts, tmp_path, monkeypatch):
    robot, other = hosts
    profile = tmp_path / "DEFAULT_FASTDDS_PROFILES.xml"
    profile.write_text(shipped("config", "fastdds.xml").read_text().replace('"forlac"', '"own"'))
    monkeypatch.chdir(tmp_path)
    sourced = plain(
        range="SUBNET",
        ROS_LOCALHOST_ONLY="1",
        ROS_STATIC_PEERS=other.address,
        ROS_DISCOVERY_SERVER=f"{other.address}:11811",
        FASTDDS_DEFAULT_PROFILES_FILE=str(profile),
        FASTRTPS_DEFAULT_PROFILES_FILE=str(profile),
        FASTDDS_BUILTIN_TRANSPORTS="LARGE_DATA",
    )
    stack = rig.spawn(*robot.prefix, *FORLAC, "run", "hardware", environment=sourced)
    alone = rig.spawn(*robot.prefix, *rig.command("simulator"), environment=sourced)
    for process in (stack, alone):
        process.wait_for_output("ignores FASTDDS_DEFAULT_PROFILES_FILE")
    stack.wait_for_output("disarmed")

    named = plain(range="SUBNET", ROS_STATIC_PEERS=robot.address)
    stranger = rig.spawn(*other.prefix, *PLAIN, environment=named)
    for command, environment in (
        (PLAIN, plain(range="LOCALHOST")),
        (PLAIN, plain(range="SUBNET")),
        ((*FORLAC, "call", "simulator/reset"), sourced),
    ):
        client = rig.spawn(*robot.prefix, *command, environment=environment)
        assert client.wait(30) == 0, client.output
    assert listening(robot) == {"127.0.0.1"}
    assert stranger.wait(30) == 1
    assert "ForlacError" in stranger.output


def test_network_subnet_lets_another_machine_in(rig, hosts):
    robot, other = hosts
    local = plain(range="LOCALHOST", ROS_LOCALHOST_ONLY="1")
    stack = rig.spawn(
        *robot.prefix, *FORLAC, "run", "hardware", "network:=subnet", environment=local
    )
    stack.wait_for_output("disarmed")
    stop = (*FORLAC, "call", "controller/emergency_stop", "network:=subnet")
    for command in (PLAIN, stop):
        client = rig.spawn(*other.prefix, *command, environment=plain(range="SUBNET"))
        assert client.wait(30) == 0, client.output
    stack.wait_for_output("emergency stop")


def test_off_loopback_the_users_settings_count():
    own = {"FASTDDS_DEFAULT_PROFILES_FILE": "own.xml", "ROS_STATIC_PEERS": "a", dds.RANGE: "OFF"}
    assert dds.environment("environment", own) == own
    assert dds.environment("subnet", own) == own | {dds.RANGE: "SUBNET"}
    assert dds.environment("subnet", {})["FASTDDS_DEFAULT_PROFILES_FILE"].endswith("fastdds.xml")


@pytest.mark.parametrize(
    ("servers", "kept"),
    [("127.0.0.1:11811", True), (";localhost", True), ("localhost;robot", False), ("", False)],
)
def test_only_a_discovery_server_on_this_machine_is_kept(servers, kept):
    name = "ROS_DISCOVERY_SERVER"
    assert (name in dds.environment("loopback", {name: servers})) == kept


def test_processes_that_run_already_do_not_use_up_the_greetings():
    with socket.socket(type=socket.SOCK_DGRAM) as fortieth:
        fortieth.bind(("127.0.0.1", 7410 + 250 * 82 + 2 * 39))
        assert dds.environment("loopback", {"ROS_DOMAIN_ID": "82"})["FORLAC_DDS_PEERS"] == "72"


def test_another_middleware_needs_the_users_word(monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    with pytest.raises(ForlacError, match=r"cannot be held to loopback.*network:=subnet"):
        plan("hardware", {})
    (note,) = plan("hardware", {"network": "environment"}).notes
    assert "can arm the robot" in note
