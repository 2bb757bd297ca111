"""The simulator's IMU and its ground."""

import mujoco
import numpy as np
import pytest

from forlac_core.profile import load_profile
from forlac_core.signals.imu import ImuReader
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant
from forlac_sim.scene import Scene
from forlac_sim.terrain import PERIOD, SHAPES, Terrain

EXACT = Imperfections(
    gyro_noise=0, gyro_bias=0, accelerometer_noise=0, accelerometer_bias=0, orientation_noise=0
)
SITE = '<site name="{}" pos=".1 -.05 .2" euler=".3 -.5 1"/>'
BALL = f"""<mujoco><compiler angle="radian" eulerseq="XYZ"/>
<worldbody><geom name="floor" type="plane" size="1 1 1" contype="0" conaffinity="0"/>
<body name="pelvis" pos="0 0 .1"><freejoint/><geom name="ball" size=".1"/>{SITE.format("pelvis")}
  <body name="chest" pos="0 0 .05" euler=".1 .2 .3">{SITE.format("chest")}
    <joint name="waist" axis="0 1 1" range="-9 9" actuatorfrcrange="-5 5"/>
    <geom size=".04" pos=".02 0 0" mass="3"/>
  </body>
</body></worldbody><contact><pair geom1="floor" geom2="ball"/></contact></mujoco>"""


@pytest.fixture
def ball(tmp_path):
    def load(torso="pelvis"):
        (tmp_path / "ball.xml").write_text(BALL)
        (tmp_path / "ball.yaml").write_text(
            f"body: {{mjcf: ball.xml, torso: {torso}, period: 0.0001}}\n"
            "rates: {controller: 10000}\nsensors: [imu]\n"
            "imu: {position: [0.1, -0.05, 0.2], rpy: [0.3, -0.5, 1]}"
        )
        return load_profile(tmp_path / "ball.yaml")

    return load


@pytest.mark.parametrize("torso", ["pelvis", "chest"])
def test_the_imu_agrees_with_mujocos_own_sensors(ball, torso):
    plant = Plant(ball(torso))
    plant.imperfections = EXACT
    plant.data.qpos[2], plant.data.qvel[:] = 1, [1, 0, 2, 3, -2, 4, 1]
    plant.command(np.array([0.02]))
    for _ in range(300):
        plant.step()
    sensors = (
        f'<sensor><framequat objtype="site" objname="{torso}"/><gyro site="{torso}"/>'
        f'<accelerometer site="{torso}"/></sensor></mujoco>'
    )
    model = mujoco.MjModel.from_xml_string(BALL.replace("</mujoco>", sensors))
    data = mujoco.MjData(model)
    for field in ("qpos", "qvel", "qfrc_applied"):
        getattr(data, field)[:] = getattr(plant.data, field)
    mujoco.mj_forward(model, data)
    expected = data.sensordata[[1, 2, 3, 0, *range(4, 10)]]
    assert np.linalg.norm(expected[7:]) > 1
    np.testing.assert_allclose(plant.imu_reading(), expected, atol=0.01)
    truth, twist = plant.torso(), np.empty(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, plant.torso_id, twist, 1)
    np.testing.assert_allclose(truth[10:] + truth[7:10], twist, atol=1e-9)
    np.testing.assert_allclose(plant.imu()[:7], truth[3:7] + truth[10:], atol=1e-9)


def test_the_imus_message_is_in_the_sensors_frame_and_reads_back_in_the_torsos(ball):
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    from rclpy.serialization import deserialize_message
    from sensor_msgs.msg import Imu

    from forlac_core.ros.cdr import pack_imu

    profile = ball()
    plant = Plant(profile)
    message = deserialize_message(pack_imu(7, plant.imu_reading()), Imu)
    assert message.linear_acceleration.x == pytest.approx(plant.imu_reading()[7])
    stamp, imu = ImuReader(profile).read(message)
    assert (stamp, *imu) == pytest.approx((7, *plant.imu()))
    message.orientation_covariance[0] = -1
    assert imu.valid
    assert not ImuReader(profile).read(message)[1].valid


def test_the_imus_errors_are_seeded_and_do_not_depend_on_who_reads(cheetah):
    def readings(seed, every=1):
        plant, rows = Plant(cheetah), []
        plant.start(np.random.default_rng(seed), [Event.of("hanging", 1)])
        plant.imperfections = Imperfections(gyro_noise=0.01, gyro_bias=0.1)
        for tick in range(1000):
            rows += [plant.imu()] if tick % every == 0 else []
            plant.step()
        return np.array(rows)

    gyro = readings(0)[:, 4:7]
    assert gyro.std(0) == pytest.approx(0.01, rel=0.1)
    assert 0.03 < np.linalg.norm(gyro.mean(0) - readings(1)[:, 4:7].mean(0)) < 0.6
    np.testing.assert_array_equal(readings(0, every=10)[:, 4:7], gyro[::10])


def test_a_misaligned_imu_is_turned_by_that_angle(cheetah):
    plant = Plant(cheetah)
    plant.imperfections = EXACT.model_copy(update={"imu_misalignment": 0.1})
    assert 2 * np.arccos(np.dot(plant.imu()[:4], plant.torso()[3:7])) == pytest.approx(0.1)


def heights(world, xs, y=0.3):
    found = []
    for x in xs:
        world.follow(x, y)
        mujoco.mj_kinematics(world.model, world.data)
        found.append(world.ground_below(np.array([x, y, 5.0])))
    return np.array(found)


@pytest.mark.parametrize("kind", SHAPES)
def test_terrain_has_its_size_follows_the_seed_and_has_no_end(cheetah, kind):
    terrain, xs = Terrain(terrain=kind, terrain_size=0.1), np.arange(0.01, PERIOD, 0.05)
    plant = Plant(cheetah, terrain=terrain)
    plant.start(np.random.default_rng(3))
    here = heights(plant.world, xs)
    rises = np.abs(np.diff(here))
    size = {"rough": np.ptp(here), "slopes": rises.max() / 0.05, "steps": rises.max()}[kind]
    assert size == pytest.approx(0.1, rel=0.3 if kind == "rough" else 1e-3)
    np.testing.assert_allclose(
        heights(plant.world, xs + 500 * PERIOD, 0.3 - PERIOD), here, atol=1e-6
    )
    np.testing.assert_array_equal(heights(Scene(cheetah, None, terrain, 3)._world, xs), here)
    plant.start(np.random.default_rng(4))
    assert np.abs(heights(plant.world, xs) - here).max() > 0.01


def test_height_is_judged_above_the_ground_beneath(ball):
    profile = ball()
    body = profile.body.model_copy(update={"period": 0.002})
    plant = Plant(profile.model_copy(update={"body": body}), 500, terrain=Terrain(terrain="steps"))
    plant.data.qpos[:3] = 100 * PERIOD + 4, 0.1, 0.5  # over a landing, far away
    for _ in range(300):
        plant.step()
    assert plant.torso().z == pytest.approx(0.1, abs=0.01)
    assert plant.data.qpos[2] == pytest.approx(0.1 + 4 * 0.05 + 0.02, abs=0.01)


def test_the_simulator_publishes_imu_and_effort_with_each_state(rig):
    from rig import wait_for
    from sensor_msgs.msg import Imu, JointState

    from forlac_core.signals.messages import stamp_of

    imus, states = rig.collect(Imu, "imu"), rig.collect(JointState, "joint_states")
    rig.forlac("run", "sim", "terrain:=rough", "speed:=0.3")
    moving = wait_for(lambda: [m for m in states[-50:] if stamp_of(m) > 5e8][40:], 120)
    by_stamp = {stamp_of(imu): imu for imu in list(imus)}
    state = next(m for m in states[-50:] + moving if stamp_of(m) in by_stamp)
    imu = by_stamp[stamp_of(state)]
    assert len(state.effort) == 6
    assert np.abs(state.effort).max() > 0
    assert imu.orientation.w > 0.8
