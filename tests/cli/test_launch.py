"""The launch files under the genuine `ros2 launch`. Build with colcon and source it first."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

# Not `launch`: from the repository's root, that finds the launch/ folder.
pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

from ament_index_python import get_packages_with_prefixes
from rig import UNMODIFIED, wait_for

if not shutil.which("ros2") or "forlac" not in get_packages_with_prefixes():
    pytest.skip("needs `ros2` and a sourced colcon build of forlac", allow_module_level=True)


def launch(rig, mode, *arguments):
    rig.environment["PYTHONUNBUFFERED"] = "1"
    return rig.spawn("ros2", "launch", "forlac", f"{mode}.launch.py", *arguments)


def alive(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_sim_runs_for_its_duration(rig):
    process = launch(rig, "sim", "duration:=1.5", "viewer:=false")
    assert process.wait(90) == 0, process.output
    assert "m/s" in process.output
    assert "ERROR" not in process.output


def test_hardware_takes_a_namespace_a_file_and_arguments_over_it(rig, tmp_path):
    file = tmp_path / "parameters.yaml"
    file.write_text("/*/controller: {ros__parameters: {law: gradient, dither: 0.1, seed: 1}}")
    process = launch(
        rig,
        "hardware",
        "namespace:=left",
        f"params_file:={file}",
        "dither:=1e-7",
        "joints.bshin.kalman.gamma:=2",
    )
    assert rig.get("left/controller", "law") == "gradient"
    assert rig.get("left/controller", "dither") == 1e-7
    assert rig.get("left/controller", "joints.bshin.kalman.gamma") == 2.0
    assert rig.get("left/controller", "start_enabled") is False
    assert set(process.children()) == {"controller", "policy"}


def test_hardware_ends_after_its_duration(rig):
    process = launch(rig, "hardware", "duration:=1")
    assert process.wait(60) == 0, process.output
    assert "Traceback" not in process.output


@pytest.mark.parametrize(
    ("argument", "message"),
    [("lwa:=fixed", "did you mean 'law'"), ("gradient.gamma.velocity:=nan", "finite")],
)
def test_a_bad_argument_starts_nothing(rig, argument, message):
    process = launch(rig, "sim", argument)
    assert process.wait(60) != 0
    assert message in process.output
    assert "process started" not in process.output
    assert "Traceback" not in process.output


def test_an_including_file_keeps_its_own_arguments(rig, tmp_path):
    file = tmp_path / "outer.launch.xml"
    file.write_text(
        '<launch><arg name="colour" default="red"/>'
        '<include file="$(find-pkg-share forlac)/launch/hardware.launch.py">'
        '<arg name="law" value="fixed"/></include></launch>'
    )
    rig.spawn("ros2", "launch", file)
    assert rig.get("controller", "law") == "fixed"


def test_show_args(rig):
    process = launch(rig, "sim", "--show-args")
    assert process.wait(60) == 0
    for text in ("'params_file'", "'gradient.gamma.velocity'", "fixed, gradient, kalman"):
        assert text in process.output


@pytest.mark.parametrize("ending", ["ctrl-c", "sigterm", "killed node"])
def test_no_ending_leaves_a_traceback_or_an_orphan(rig, ending):
    process = launch(rig, "sim")
    process.wait_for_output("m/s", 90)
    nodes = process.children()
    assert set(nodes) == {"simulator", "controller", "policy"}
    if ending == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 0, process.output
    elif ending == "sigterm":
        process.terminate()
        process.wait(30)
    else:
        os.kill(nodes["policy"], signal.SIGKILL)
        assert process.wait(30) != 0
        assert "policy ended with status -9" in process.output
    wait_for(lambda: not any(map(alive, nodes.values())), 10, "a node outlived the launch")
    assert "Traceback" not in process.output


def outer(tmp_path, *parts):
    file = tmp_path / "outer.launch.xml"
    file.write_text(f"<launch>{''.join(parts)}</launch>")
    return file


def include(mode, **arguments):
    pairs = "".join(f'<arg name="{name}" value="{value}"/>' for name, value in arguments.items())
    return f'<include file="$(find-pkg-share forlac)/launch/{mode}.launch.py">{pairs}</include>'


def test_two_includes_stay_apart_and_share_what_the_outer_file_sets(rig, tmp_path):
    file = outer(
        tmp_path,
        '<arg name="seed" default="7"/><arg name="robots" default="2"/>',
        include("sim", namespace="left", law="fixed", dither=0.2, seed=1, speed=0.2),
        '<group><push_ros_namespace namespace="right"/>',
        include("sim", speed=0.2),
        '</group><arg name="law" default="its own"/><log message="law: $(var law)"/>',
    )
    process = rig.spawn("ros2", "launch", file)
    process.wait_for_output("law: its own")
    for side, law, dither, seed in (("left", "fixed", 0.2, 1), ("right", "kalman", 0.0, 7)):
        found = [rig.get(f"{side}/controller", name) for name in ("law", "dither", "seed")]
        assert found == [law, dither, seed]
    wait_for(lambda: all(map(rig.node.count_publishers, ("/left/odom", "/right/odom"))))
    wait_for(lambda: rig.node.count_publishers("/right/clock"))
    assert wait_for(lambda: rig.node.count_publishers("/clock")) == 1


def test_two_includes_need_two_namespaces(rig, tmp_path):
    process = rig.spawn("ros2", "launch", outer(tmp_path, include("hardware") * 2))
    assert process.wait(60) != 0
    assert "give each its own namespace" in process.output


def test_a_parents_parameters_count_but_never_arm_hardware(rig, tmp_path):
    given = {"use_sim_time": True, "colour": "red", "start_enabled": True, "dither": 0.1, "seed": 3}
    parameters = [f'<set_parameter name="{n}" value="{value}"/>' for n, value in given.items()]
    rig.spawn("ros2", "launch", outer(tmp_path, *parameters, include("hardware", seed=4)))
    found = [rig.get("controller", name) for name in given if name != "colour"]
    assert found == [True, False, 0.1, 4]


def test_a_sourced_ros_does_not_open_the_network(rig):
    rig.environment = UNMODIFIED  # under LOCALHOST, DDS would listen on every interface
    process = launch(rig, "hardware")
    process.wait_for_output("disarmed", 90)
    sockets = subprocess.check_output(["ss", "-Hlutnp"], text=True).splitlines()
    ours = [line for line in sockets if f"pid={process.children()['controller']}," in line]
    assert {line.split()[4].split(":")[0] for line in ours} == {"127.0.0.1"}
    tool = rig.spawn("ros2", "param", "get", "--no-daemon", "/controller", "network")
    tool.wait_for_output("loopback")


def test_the_robot_outlives_the_recorder_and_the_exit_status_tells(rig, tmp_path):
    process = launch(rig, "sim", f"record:={tmp_path / 'bag'}", "duration:=1", "paused:=true")
    process.wait_for_output("recording into", 90)
    os.kill(process.children()["recorder"], signal.SIGKILL)
    process.wait_for_output("the robot runs on")
    assert rig.set("simulator", "paused", False).successful
    assert process.wait(60) != 0
    assert "m/s" in process.output
    assert "Traceback" not in process.output


def test_an_include_passes_a_law_of_the_users_and_its_parameter(rig, tmp_path):
    (law := tmp_path / "mine.py").write_text(
        "import forlac\n"
        "class Mine(forlac.Law): parameters = (forlac.Parameter('mine.gain', 1.0, ''),)"
    )
    (file := tmp_path / "outer.launch.xml").write_text(
        '<launch><include file="$(find-pkg-share forlac)/launch/hardware.launch.py">'
        f'<arg name="law" value="{law}"/><arg name="mine.gain" value="2"/></include></launch>'
    )
    rig.spawn("ros2", "launch", str(file))
    assert rig.get("controller", "mine.gain") == 2.0
    assert rig.get("controller", "law") == str(law)
