"""robot_description, RViz, rqt's plots and the ros2_control example."""

import json
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from forlac_cli.launching.wiring import plan
from forlac_core.bodies.sharing import shared_urdf
from forlac_core.files import read_yaml
from forlac_core.profile import load_profile

EXAMPLE = Path(__file__).parents[2] / "examples" / "ros2_control"
LINK = '<link name="{}"><visual><geometry><mesh filename="{}"/></geometry></visual></link>'
JOINT = """<joint name="{0}" type="revolute"><parent link="tröss"/><child link="{0}"/>
<limit lower="-2" upper="2" effort="5" velocity="9"/></joint><link name="{0}"/>"""
# Stands in for a program: notes its arguments beside itself, and waits.
PROGRAM = f"""#!{sys.executable}
import json, pathlib, sys, time
pathlib.Path(sys.argv[0] + ".json").write_text(json.dumps(sys.argv[1:]))
time.sleep(300)"""


@pytest.fixture
def robot(tmp_path):
    (tmp_path / "a part.stl").touch()
    joints = "".join(map(JOINT.format, ("knee", "tail", "ear")))
    (tmp_path / "r.urdf").write_text(
        f'<robot name="r">{joints}{LINK.format("tröss", "a part.stl")}</robot>', "utf-8"
    )
    (tmp_path / "r.yaml").write_text(
        "body: {urdf: r.urdf, period: 0.002, fixed: [ear]}\nrates: {controller: 500}\n"
        "joints: {knee: {driver_name: m1, sign: -1, offset: 0.5}}\nobservation: [joint_position]"
    )
    return str(tmp_path / "r.yaml")


def test_a_mesh_keeps_its_address_only_if_ros_can_follow_it(tmp_path, robot, monkeypatch):
    def address():
        return ElementTree.fromstring(shared_urdf(load_profile(robot).body)).find(".//mesh")

    assert address().get("filename") == f"file://{tmp_path}/a%20part.stl"
    (mesh := tmp_path / "share" / "parts" / "b.stl").parent.mkdir(parents=True)
    mesh.touch()
    urdf = tmp_path / "r.urdf"
    urdf.write_text(urdf.read_text("utf-8").replace("a part", "package://parts/b"), "utf-8")
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "share"))
    assert address().get("filename") == mesh.as_uri()
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    assert address().get("filename") == "package://parts/b.stl"
    assert shared_urdf(load_profile("cheetah").body) is None


def test_a_recorder_that_comes_late_gets_the_description_and_latches_it(rig, tmp_path, robot):
    from rosbags.rosbag2 import Reader
    from small_bags import STORE, wait_until_recorded

    from forlac_core.ros.description import publish_description

    publish_description(rig.node, profile := load_profile(robot))
    recorder = rig.start("recorder", folder=str(tmp_path / "bag"))
    recorder.wait_for_output("recording into")
    wait_until_recorded(tmp_path / "bag", {"/robot_description"})
    recorder.terminate()
    assert recorder.wait(30) == 0
    with Reader(tmp_path / "bag") as reader:
        (topic,) = reader.topics["/robot_description"].connections
        ((_, _, data),) = reader.messages([topic])
    assert STORE.deserialize_cdr(data, topic.msgtype).data == shared_urdf(profile.body)
    assert topic.ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"


def test_rviz_gets_the_urdf_and_the_angles_in_its_terms(rig, tmp_path, robot):
    from rig import wait_for
    from sensor_msgs.msg import JointState

    from forlac_cli.launching.parameter_files import FLAG, read_overrides

    name = "robot_state_publisher"
    programs = tmp_path / "bin" / "rviz2", tmp_path / "lib" / name / name
    for program in programs:
        program.parent.mkdir(parents=True)
        program.write_text(PROGRAM)
        program.chmod(0o755)
    rig.environment["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    rig.environment["AMENT_PREFIX_PATH"] = f"{tmp_path}:{os.environ.get('AMENT_PREFIX_PATH', '')}"
    node = rig.spawn(*rig.command("rviz", robot=robot), "-r", "__ns:=/dog")
    angles = rig.collect(JointState, "dog/rviz/joint_states")
    states = rig.node.create_publisher(JointState, "dog/joint_states", 1)
    try:
        state = JointState(name=["tail", "m1"], position=[0.0, 2.0])
        wait_for(lambda: states.publish(state) or angles, 60)
        assert (angles[0].name, list(angles[0].position)) == (["knee", "tail"], [-1.5, 0])
        notes = [Path(f"{program}.json") for program in programs]
        wait_for(lambda: all(note.exists() and note.read_text() for note in notes))
        window, publisher = (json.loads(note.read_text()) for note in notes)

        assert window[2:4] == ["-f", "tröss"] and "Displays" in str(read_yaml(Path(window[1])))
        assert "/robot_description:=/dog/rviz/robot_description" in window
        assert "robot_description:=/dog/rviz/robot_description" in publisher
        given = read_overrides([name], publisher[publisher.index(FLAG) :])[name].values
        assert given["robot_description"] == shared_urdf(load_profile(robot).body)
    finally:
        node.terminate()
        assert node.wait(30) == 0, node.output


def test_rqt_plots_many_joints_limb_by_limb(rig):
    from forlac_cli.viewers.rqt import limbs

    legs = [f"{leg}_{part}" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "knee")]
    assert limbs(legs) == [legs[k : k + 2] for k in (0, 2, 4, 6)]
    assert [*map(len, limbs([f"j{j}" for j in range(29)]))] == [6, 6, 6, 6, 5]


def test_the_ros2_control_example_gives_both_sides_one_order(rig, tmp_path):
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    settings, names = read_yaml(EXAMPLE / "controllers.yaml"), load_profile("go2").names
    assert settings["effort_controller"]["ros__parameters"]["joints"] == names
    launch = plan("hardware", {"params_file": str(EXAMPLE / "controllers.yaml")})
    assert f'array_order:="{",".join(names)}"' in launch.nodes[0].arguments
    assert not launch.notes
