"""Bodies as users bring them: URDF and MJCF, their joints, and how they start."""

import importlib.metadata

import numpy as np
import pytest

from forlac_core.bodies.meshes import read_mesh
from forlac_core.errors import ForlacError
from forlac_core.profile import load_profile
from forlac_sim.events import Event, load_events
from forlac_sim.plant import Plant
from forlac_sim.scene import Scene

INERTIAL = (
    '<inertial><mass value="1"/>'
    '<inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>'
)
URDF = f"""<?xml version="1.0"?>
<robot name="leg">
  <link name="base"/>
  <joint name="mount" type="fixed"><parent link="base"/><child link="trunk"/></joint>
  <link name="trunk">{INERTIAL}
    <visual><geometry><mesh filename="package://leg/meshes/absent.dae"/></geometry></visual>
    <collision><geometry><mesh filename="package://leg/meshes/part.stl"/></geometry></collision>
  </link>
  <joint name="hip" type="revolute"><parent link="trunk"/><child link="thigh"/>
    <axis xyz="0 1 0"/><limit lower="-1" upper="1" effort="20" velocity="9"/></joint>
  <link name="thigh">{INERTIAL}</link>
  <joint name="knee" type="revolute"><parent link="thigh"/><child link="calf"/>
    <origin xyz="0 0 -.2"/><axis xyz="0 1 0"/>
    <limit lower="-2" upper="-.5" effort="30" velocity="9"/></joint>
  <link name="calf">{INERTIAL}
    <collision><origin xyz="0 0 -.2"/><geometry><sphere radius=".02"/></geometry></collision>
  </link>
</robot>"""
ODD = """<mujoco><worldbody><geom name="floor" type="plane" size="5 5 1"/>
  <body name="torso" pos="0 0 .6"><freejoint/><geom name="ball" size=".1"/>
    <body><joint name="knee" axis="0 1 0" range="-150 -50"/><geom size=".02" pos="0 0 -.05"/></body>
    <body><joint name="left/hip-1" axis="0 1 0"/><geom size=".02" pos=".05 0 0"/></body>
    <body><joint name="shock" type="slide" range="0 .1"/><geom size=".02"/></body>
    <body><joint name="tail" axis="0 0 1" range="-60 60"/><geom size=".02" pos=".05 0 0"/></body>
  </body></worldbody>
  <contact><pair geom1="floor" geom2="ball" friction="0.8 0.8 0.005 0.0001 0.0001"/></contact>
  <actuator>
    <motor joint="tail" damping="0.5" gear="2" ctrlrange="-3 3"/>
    <position joint="knee" kp="50" kv="1" ctrlrange="-2 -1" forcerange="-7 7"/>
  </actuator>
  <sensor><jointpos joint="tail"/></sensor>
  <keyframe><key name="home" qpos="0 0 .3 1 0 0 0 -1.7 0 0 0"/></keyframe>
</mujoco>"""


def tetrahedron(size):
    corners = size * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    faces = corners[[[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]]
    rows = ("".join("vertex {} {} {}\n".format(*corner) for corner in face) for face in faces)
    return "solid t\n" + "".join(f"facet\nouter loop\n{r}endloop\nendfacet\n" for r in rows)


@pytest.fixture
def robot(tmp_path):
    """Writes a package `leg`, and loads a profile on one of its two files."""
    for folder in ("urdf", "meshes"):
        (tmp_path / "leg" / folder).mkdir(parents=True)
    (tmp_path / "leg/meshes/part.stl").write_text(tetrahedron(0.1))

    def load(content=URDF, body="", rest="", file=None):
        key, name = ("urdf", "leg/urdf/leg.urdf") if "<robot" in content else ("mjcf", "odd.xml")
        (tmp_path / name).write_text(content)
        (tmp_path / "p.yaml").write_text(
            f"body: {{{key}: '{file or name}', period: 0.002, {body}}}\n"
            f"rates: {{controller: 500}}\n{rest}"
        )
        return load_profile(tmp_path / "p.yaml")

    return load


@pytest.fixture(params=["go2", "g1"])
def unitree(request):
    try:
        importlib.metadata.version("example-robot-data")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs the `robots` extra")
    return load_profile(request.param)


def test_a_urdf_gives_its_joints_and_a_profile_overrides_them(robot):
    profile = robot(rest="joints: {knee: {effort: 12, pose: -1}}")
    assert profile.names == ["hip", "knee"]
    assert profile.column("effort").tolist() == [20, 12]
    assert profile.column("range").tolist() == [[-1, 1], [-2, -0.5]]
    assert robot(rest="joints: [knee, hip]").names == ["knee", "hip"]
    assert robot(body="fixed: [hip]").names == ["knee"]


@pytest.mark.parametrize("torso", ["", "torso: trunk"])
def test_a_urdf_starts_in_its_pose_on_the_ground(robot, torso):
    plant = Plant(robot(body=torso, rest="joints: {knee: {pose: -1}}"))
    assert plant.joints()[0].tolist() == [0, -1]
    assert plant.torso().z == pytest.approx(0.2 + 0.2 * np.cos(1) + 0.02, abs=2e-4)
    assert plant.model.body_subtreemass[0] == pytest.approx(3, abs=1e-4)
    assert plant.model.dof_armature[plant.dofs].tolist() == [0.01, 0.01]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + URDF,
        "\n" + URDF.replace("\n", "\r\n"),
        URDF.replace("package://leg/", "../"),
        URDF.replace("package://leg/", "package:///leg/"),
        URDF.replace("package://leg/", "$(find leg)/"),
        URDF.replace("package://leg/", "package://renamed_since/"),
        URDF.replace(
            '<link name="base"/>',
            '<link name="world"/><link name="base"/><joint name="w" type="fixed">'
            '<parent link="world"/><child link="base"/></joint>',
        ),
        URDF.replace('"leg">', '"leg" xmlns="http://www.ros.org">'),
    ],
    ids=["mark", "CRLF", "relative", "three slashes", "find", "renamed", "world", "xmlns"],
)
def test_a_urdf_reads_the_same_however_it_is_written(robot, text):
    clean, other = Plant(robot()), Plant(robot(text))
    assert (other.torso(), other.model.nv, other.model.nmesh) == (clean.torso(), 8, 1)


@pytest.mark.parametrize("variable", ["AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH"])
def test_a_package_is_found_as_ros_finds_it(robot, tmp_path, monkeypatch, variable):
    address = "package://leg/urdf/leg.urdf"
    with pytest.raises(ForlacError, match="package leg neither in ROS nor in Python"):
        robot(file=address)
    (tmp_path / "share").symlink_to(tmp_path)
    monkeypatch.setenv(variable, str(tmp_path))
    assert Plant(robot(file=address)).model.nmesh == 1


def test_two_meshes_of_one_name_stay_apart(robot, tmp_path):
    for name, size in (("meshes", 0.1), ("urdf", 0.3)):
        (tmp_path / "leg" / name / "part.stl").write_text(tetrahedron(size))
        (content,) = read_mesh(tmp_path / "leg" / name / "part.stl")[0].as_stl()
        (tmp_path / "leg" / name / "part.stl").write_bytes(content)
    text = URDF.replace('<sphere radius=".02"/>', '<mesh filename="part.stl"/>')
    small, large = Plant(robot(text)).model.geom_rbound[1:]
    assert large == pytest.approx(3 * small)


def test_a_collada_mesh_has_its_unit_its_place_and_its_colour(robot, tmp_path):
    (tmp_path / "leg/meshes/absent.dae").write_text(
        """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema">
        <asset><unit meter="0.001"/></asset>
        <library_effects><effect id="e"><diffuse><color>1 0 0 1</color></diffuse></effect>
        </library_effects>
        <library_materials><material id="m"><instance_effect url="#e"/></material>
        </library_materials>
        <library_geometries><geometry id="g"><mesh>
          <source id="s"><float_array>0 0 0 200 0 0 200 100 0 0 100 0 0 0 50</float_array></source>
          <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
          <polylist material="red"><input semantic="VERTEX" source="#v" offset="0"/>
            <vcount>4 3 3 3 3</vcount><p>3 2 1 0 0 1 4 1 2 4 2 3 4 3 0 4</p></polylist>
        </mesh></geometry></library_geometries>
        <library_visual_scenes><visual_scene><node>
          <translate>0 0 10</translate><rotate>0 0 1 90</rotate><instance_geometry url="#g">
          <instance_material symbol="red" target="#m"/></instance_geometry>
        </node></visual_scene></library_visual_scenes></COLLADA>"""
    )
    (part,) = read_mesh(tmp_path / "leg/meshes/absent.dae")
    assert len(part.triangles) == 6
    bounds = part.triangles.min((0, 1)), part.triangles.max((0, 1))
    np.testing.assert_allclose(bounds, [[-0.1, 0, 0.01], [0, 0.2, 0.06]], atol=1e-12)
    assert Scene(robot()).model.geom_rgba[1].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("content", "body", "rest", "message"),
    [
        (URDF, "", "joints: {kne: {pose: -1}}", "unknown joint 'kne'; did you mean 'knee'"),
        (URDF, "", "joints: {knee: {pose: -60}}", r"outside the range .*degrees\?"),
        (URDF, "torso: trunc", "", "did you mean 'trunk'"),
        (URDF, "mjcf: odd.xml", "", "should name one file"),
        (URDF[:-20], "", "", "no valid XML"),
        (URDF.replace('effort="20"', 'effort="0"'), "", "", "hip.effort: leg.urdf gives none"),
        (URDF.replace('lower="-1"', 'lower="-1,5"'), "", "", "lower should be a number"),
        (URDF.replace("0 0 -.2", "0 0 -0,2", 1), "", "", "joint knee: origin: xyz .* a point"),
        ('<?xml version="1.0" encoding="GB2312"?>' + URDF, "", "", "no valid XML in UTF-8"),
        ("", "", "", "odd.xml: is empty"),
        (URDF.replace("revolute", "prismatic", 1), "", "", "hip is a slide joint"),
        (URDF.replace("part.stl", "gone.stl"), "", "", "found no meshes/gone.stl of package leg"),
        (URDF.replace("collision", "visual"), "", "", "no <collision> shape"),
        (
            URDF.replace('"leg">', '"leg" xmlns:x="http://ros.org/wiki/xacro"><x:leg/>'),
            "",
            "",
            "is a xacro file",
        ),
        (ODD, "", "joints: {shock: {effort: 1, range: [0, 1]}}", "shock is a slide joint"),
        (ODD, "keyframe: hone", "", "did you mean 'home'"),
        (ODD, "", "joints: {knee: {effort: 1, range: [-150, -50]}}", r"degrees\?.*-2.62, -0.873"),
        (ODD, "", "safety: {max_tilt: 75}", r"max_tilt: degrees\?.*1.31"),
        (ODD, "", "imu: {rpy: [180, 0, 0]}", r"rpy: degrees\?"),
        (ODD, "iterations: 99999999999", "", "body.iterations: should be less than"),
        (ODD, "", "task: {reset: {settle: 1e12}}", "settle: should be less than"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_body_is_refused_with_its_cause(robot, content, body, rest, message):
    with pytest.raises(ForlacError, match=message):
        Plant(robot(content, body, rest))


def test_a_period_of_next_to_nothing_is_refused(tmp_path):
    (tmp_path / "p.yaml").write_text("base: cheetah\nbody: {period: 1e-320}")
    with pytest.raises(ForlacError, match=r"body\.period: should be greater"):
        load_profile(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    "rest",
    [
        "safety: {max_tilt: 10}",
        "safety: {max_tilt: 1e9}",
        "joints: {knee: {effort: 1, range: [-1e6, 1e6]}}",
        "joints: {left/hip-1: {effort: 1, range: [-100, 100]}}",  # it turns without end
    ],
)
def test_a_limit_that_means_none_is_not_taken_for_degrees(robot, rest):
    assert Plant(robot(ODD, rest=rest)).torso().z == 0.3


def test_an_mjcf_gives_its_actuated_joints_and_its_keyframe(robot):
    profile = robot(ODD)
    assert dict(zip(profile.names, profile.column("effort"), strict=True)) == {"knee": 7, "tail": 6}
    assert (Plant(profile).torso().z, Plant(profile).joints()[0][0]) == (0.3, -1.7)
    assert Plant(robot(ODD, "keyframe: false")).torso().z == 0.6


@pytest.mark.parametrize("name", ["odd.XML", "odd.mjcf"])
def test_an_mjcf_and_what_it_includes_load_under_any_suffix(robot, tmp_path, name):
    (tmp_path / name).write_text('<mujoco><include file="odd.xml"/></mujoco>')
    assert Plant(robot(ODD, file=name)).torso() == Plant(robot(ODD)).torso()


def test_a_joint_with_an_odd_name_keeps_it_on_the_topics(robot, tmp_path):
    profile = robot(ODD, rest="joints: {left/hip-1: {effort: 1, range: [-1, 1]}}")
    assert (profile.names, profile.driver_names) == (["left/hip-1"], ["left/hip-1"])
    (tmp_path / "e.yaml").write_text("events: [{at: 0, kind: locked, joints: [left/hip-1]}]")
    plant = Plant(profile)
    plant.start(np.random.default_rng(0), load_events(tmp_path / "e.yaml", profile.names))
    assert plant.model.joint("left/hip-1").armature > 1e9


def test_faults_reach_an_actuators_damping_and_a_listed_pair(robot):
    plant = Plant(robot(ODD, "support: 0"))
    plant.start(
        np.random.default_rng(0), [Event.of("damping", 3), Event.of("ground_friction", 0.5)]
    )
    plant.data.joint("tail").qvel = 1
    plant.data.qpos[2] = 0.099
    plant.step()
    assert plant.data.joint("tail").qfrc_passive == pytest.approx(-3 * 0.5 * 2**2)
    assert plant.data.contact.friction[0, :2].tolist() == [0.4, 0.4]


def test_damping_can_be_added_to_a_joint_that_has_none(robot):
    plant = Plant(robot())
    events = [Event.of("added_damping", 20, joints=["hip"]), Event.of("damping", 2, at=0.1)]
    plant.start(np.random.default_rng(0), [*events, Event.of("hanging", 1)])
    for _ in range(100):
        plant.command(np.array([10.0, 0.0]))
        plant.step()
    assert plant.joints()[1][0] == pytest.approx(0.5, rel=0.05)


def test_another_plant_keeps_its_own_body_and_must_have_the_joints(robot, tmp_path):
    profile = robot(rest="joints: {hip: {armature: 0.5}}")
    other = ODD.replace('"tail"', '"hip"').replace('name="torso"', 'name="chest"')
    (tmp_path / "other.xml").write_text(other)
    plant = Plant(profile, plant=tmp_path / "other.xml")
    assert (plant.model.body(plant.torso_id).name, plant.model.dof_armature.max()) == ("chest", 0)
    (tmp_path / "other.xml").write_text(ODD)
    with pytest.raises(ForlacError, match="lacks the joints hip; it drives tail"):
        Plant(profile, plant=tmp_path / "other.xml")


def test_a_robot_is_held_until_it_is_driven_and_not_merely_damped(robot):
    plant = Plant(robot())
    plant.imperfections = plant.imperfections.model_copy(update={"velocity_noise": 0.1})
    standing = plant.torso()
    for _ in range(500):
        plant.command(-plant.joints()[1])
        plant.step()
    assert plant.torso() == standing
    assert plant.imu()[7:] == pytest.approx((0, 0, 9.81), abs=0.2)
    plant.imperfections = plant.imperfections.model_copy(update={"velocity_noise": 0.0})
    for _ in range(500):
        plant.joints()
        plant.command(np.full(2, 0.01))
        plant.step()
    assert plant.torso().z < 0.6 * standing.z
    assert plant.model.opt.gravity[2] == -9.81


def test_a_unitree_robot_stands_under_stiff_joints(unitree):
    plant, pose = Plant(unitree), unitree.column("pose")
    count, height, mass = {"go2": (12, 0.34, 16.1), "g1": (29, 0.79, 33.3)}[unitree.name]
    assert (len(pose), plant.model.body_subtreemass[0]) == pytest.approx((count, mass), abs=0.1)
    stiffness = np.where([("wrist" in name) for name in unitree.names], 40, 400)
    for _ in range(750):
        position, velocity = plant.joints()
        ramp = min(plant.time / 0.5, 1)
        plant.command(ramp * (stiffness * (pose - position) - 4 * velocity))
        plant.step()
    assert plant.torso().z == pytest.approx(height, abs=0.02)
    assert plant.torso().tilt < 0.1


def test_a_fallen_unitree_robot_comes_to_rest_on_the_floor_under_late_damping(unitree):
    plant = Plant(unitree)
    plant.start(np.random.default_rng(0), supported=False)
    plant.imperfections = plant.imperfections.model_copy(update={"delay": 0.008})
    for _ in range(4000):
        plant.command(-unitree.safety.damping * plant.effort_limit * plant.joints()[1])
        plant.step()
    assert unitree.safety.fallen(plant.torso())
    assert plant.torso().z > 0.04
    assert plant.data.contact.dist.min() > -0.005
    assert np.abs(plant.joints()[1]).max() < 0.5


def test_a_unitree_robot_is_drawn_with_its_own_meshes_and_stood_up_by_its_imu(unitree):
    plant, scene = Plant(unitree), Scene(unitree)
    scene.stand(plant.imu(), plant.joints()[0])
    assert not scene.model.geom_contype[1:].any()
    assert scene.data.xpos[plant.torso_id, 2] == pytest.approx(plant.torso().z, abs=0.02)
