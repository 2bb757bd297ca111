"""The viewer's pose, and what the viewer and the animation do with nothing to draw on."""

import os
import subprocess
import sys

import mujoco
import numpy as np
import pytest

from forlac_core.errors import ForlacError
from forlac_core.profile import load_profile
from forlac_lab.figures.animation import animate
from forlac_sim.plant import Plant
from forlac_sim.scene import Scene

DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "MUJOCO_GL")
FREE = """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
<body name="pelvis" pos="0 0 1"><freejoint/><geom size=".1"/>
  <body name="chest" pos=".3 .1 .2" euler="10 20 30">
    <joint name="waist" axis="0 1 1" pos=".1 0 0" damping="1"/><geom size=".1"/>
  </body>
</body></worldbody></mujoco>"""


def free_robot(folder, torso):
    (folder / "free.xml").write_text(FREE)
    (folder / "free.yaml").write_text(
        f"body: {{mjcf: free.xml, torso: {torso}, period: 0.002}}\n"
        "rates: {controller: 500, policy: 50}\n"
        "joints: {waist: {effort: 5, range: [-2, 2], driver_name: m1, sign: -1, offset: 0.4}}\n"
        "observation: [joint_position]\n"
        "task: {reset: {position_noise: 0.3, velocity_noise: 1}}\n"
    )
    return load_profile(folder / "free.yaml")


@pytest.mark.parametrize("torso", [None, "pelvis", "chest"], ids=["planar", "free", "off the root"])
def test_the_pose_from_the_topics_is_the_plants(cheetah, tmp_path, torso):
    profile = free_robot(tmp_path, torso) if torso else cheetah
    plant, scene, rng = Plant(profile), Scene(profile), np.random.default_rng(0)
    for _ in range(5):
        plant.command(rng.uniform(-1, 1, len(profile.joints)) * profile.column("effort"))
        for _ in range(40):
            plant.step()
        scene.pose(plant.torso(), plant.joints()[0])
        mujoco.mj_kinematics(plant.model, plant.data)
        np.testing.assert_allclose(scene.data.geom_xpos, plant.data.geom_xpos, atol=1e-9)
        np.testing.assert_allclose(scene.data.geom_xmat, plant.data.geom_xmat, atol=1e-9)


def test_camera_and_floor_keep_up_with_a_long_run(cheetah):
    scene, camera = Scene(cheetah), mujoco.MjvCamera()
    scene.follow(camera, 3.0)
    scene.pose(Plant(cheetah).torso()._replace(x=5000.0), np.zeros(6))
    view = mujoco.MjvScene(scene.model, 100)
    everything = mujoco.mjtCatBit.mjCAT_ALL
    for _ in range(2):  # the floor is laid under the camera of the frame before
        mujoco.mjv_updateScene(
            scene.model, scene.data, mujoco.MjvOption(), None, camera, everything, view
        )
    (floor,) = (g for g in view.geoms[: view.ngeom] if g.type == mujoco.mjtGeom.mjGEOM_PLANE)
    assert view.camera[0].pos[0] == pytest.approx(5000, abs=1)
    assert floor.pos[0] == pytest.approx(5000, abs=5)


def test_with_no_display_the_viewer_says_so_and_the_stack_runs_on(rig):
    for name in DISPLAYS:
        rig.environment.pop(name, None)
    process = rig.forlac("run", "sim", "viewer:=true", "paused:=true", "duration:=1.1")
    process.wait_for_output("no usable display")
    assert rig.set("simulator", "paused", False).successful
    assert process.wait(60) == 0, process.output
    assert "m/s" in process.output
    assert process.output.count("viewer") == 1
    assert "Traceback" not in process.output


@pytest.mark.parametrize("back_end", ["glfw", "misspelt"])
def test_an_animation_that_cannot_render_names_the_remedy(tmp_path, back_end):
    environment = {k: v for k, v in os.environ.items() if k not in DISPLAYS}
    command = [sys.executable, "-m", "forlac_cli", "animate", "--out", tmp_path / "a.gif"]
    result = subprocess.run(
        command, env=environment | {"MUJOCO_GL": back_end}, capture_output=True, timeout=60
    )
    assert result.returncode == 1
    (line,) = result.stderr.decode().splitlines()
    assert "MUJOCO_GL=osmesa" in line


def test_an_animation_refuses_another_format(cheetah, model, tmp_path):
    with pytest.raises(ForlacError, match=r"\.gif or \.webp"):
        animate(cheetah, model, [], 1.0, tmp_path / "a.mp4")


def test_a_link_shows_its_joints_report_until_the_controller_falls_silent(rig, cheetah):
    from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
    from rig import wait_for

    from forlac_core.ros.node import ERROR, OK
    from forlac_core.ros.reports import Reports
    from forlac_sim.viewer import health_colours

    scene, reports = Scene(cheetah), Reports(rig.node)
    own = scene.model.geom_rgba.copy()
    levels = {"controller: bshin": ERROR, "controller: ffoot": OK, "other/controller: bfoot": ERROR}
    message = DiagnosticArray(status=[DiagnosticStatus(name=n, level=v) for n, v in levels.items()])
    publisher = rig.node.create_publisher(DiagnosticArray, "/diagnostics", 1)

    def tinted():
        scene.tint(health_colours(reports.current(), cheetah.names))
        changed = (scene.model.geom_rgba != own).any(1)
        return {scene.model.body(body).name for body in scene.model.geom_bodyid[changed]}

    wait_for(lambda: publisher.publish(message) or tinted() == {"bshin", "ffoot"})
    red, green, *_ = scene.model.geom("bshin").rgba
    assert red > 0.9 and green < 0.2
    wait_for(lambda: not tinted())
