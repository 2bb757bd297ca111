"""The `body` reference model: its equations against MuJoCo's, and what it finds on a Go2 that
differs from its file.
"""

import json

import mujoco
import numpy as np
import pytest
from unlike import UnlikeLoop

from forlac_core.errors import ForlacError
from forlac_core.model import load_robot
from forlac_core.profile import load_profile
from forlac_core.rotations import conjugate, rotate
from forlac_core.signals.imu import Imu
from forlac_lab.loop import ClosedLoop
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.controller import Controller
from forlac_mrac.estimator.memory import remember
from forlac_mrac.estimator.windows import DELAYS, Form, Windows
from forlac_mrac.health import Health
from forlac_mrac.reference.body import BodyReference
from forlac_sim.events import Event

pytest.importorskip("cmeel", reason="needs the `robots` extra")
WALK = 0.5, 0.0, 0.2
LEG = ["FL_hip_joint", "FL_thigh_joint", "FL_calf_joint"]


@pytest.fixture(scope="module")
def go2():
    return UnlikeLoop("go2", None)


def report(loop, events=(), seconds=8, seed=2000):
    loop.start(seed, events, WALK)
    loop.run(seconds)
    assert not loop.fell
    return Health(loop.supervisor).estimates()


def blamed(found):
    joints = found["joints"].items()
    return {name for name, joint in joints if joint["verdict"] in ("faulty", "suspect")}


def column(found, quantity):
    return np.array([joint[quantity]["value"] for joint in found["joints"].values()])


def test_a_tapered_window_holds_the_weighted_means_of_uneven_samples():
    rng, windows = np.random.default_rng(0), Windows(1, 0.002, Form(tapered=True, step=0.02))
    times, commands = np.cumsum(rng.uniform(0.001, 0.003, 100)), rng.normal(size=100)
    for time, command in zip(times, commands, strict=True):
        if windows.add(time, np.array([2 * time]), np.array([30 * time]), np.array([command])):
            assert windows.cut()
    start, peak, end = windows.shape
    grid = np.linspace(start, end, 20_000)
    weights = np.interp(grid, [start, peak, end], [0, 1, 0])
    middle, mean = np.average(grid, weights=weights), windows.motion[0]
    assert (mean["position"], mean["acceleration"]) == pytest.approx((2 * middle, 30), rel=1e-3)
    for delay, acted in zip(DELAYS, windows.commands[:, 0], strict=True):
        held = commands[np.searchsorted(times, grid - delay) - 1]
        assert acted == pytest.approx(np.average(held, weights=weights), abs=1e-3)


@pytest.mark.parametrize(("robot", "torso"), [("go2", None), ("g1", None), ("g1", "torso_link")])
def test_the_equations_are_mujocos_inverse_dynamics(robot, torso):
    profile = load_profile(robot)
    profile = profile.model_copy(update={"body": profile.body.model_copy(update={"torso": torso})})
    reference, rng = BodyReference(profile, Encoders(len(profile.joints))), np.random.default_rng(1)
    skeleton = reference._skeleton
    model, data, dofs = skeleton.model, mujoco.MjData(skeleton.model), skeleton.rows["dof"]
    data.qpos[skeleton.angles] = rng.uniform(*profile.column("range").T)
    data.qvel[:], acceleration = rng.normal(0, 2, model.nv), rng.normal(0, 5, model.nv)
    mujoco.mj_forward(model, data)
    data.qacc[:], expected = acceleration, np.zeros(model.nv)
    mujoco.mj_rne(model, data, 1, expected)
    expected += model.dof_armature * acceleration

    # What an ideal IMU reads at that instant, with the torso's spin changing at its rate.
    axes = data.xmat[skeleton.torso].reshape(3, 3)
    place = data.xpos[skeleton.torso] + axes @ profile.imu.position
    moving, turning, moving_rate, turning_rate = np.zeros((4, 3, model.nv))
    mujoco.mj_jac(model, data, moving, turning, place, skeleton.torso)
    mujoco.mj_jacDot(model, data, moving_rate, turning_rate, place, skeleton.torso)
    force = (moving @ acceleration + moving_rate @ data.qvel - model.opt.gravity) @ axes
    spin_rate = (turning @ acceleration + turning_rate @ data.qvel) @ axes
    reference._track.mean = lambda _: True
    state = reference._track.torso[0]
    state["spin"], state["acceleration"] = turning @ data.qvel @ axes, [*spin_rate, *force]
    windows, own = Windows(skeleton.joints, 0.002, reference.form), dofs[: skeleton.joints]
    windows.rows, reference._noises["roughness"] = (0, 20), 1e-3
    windows.motion["position"] = data.qpos[skeleton.angles]
    windows.motion["velocity"], windows.motion["acceleration"] = data.qvel[own], acceleration[own]
    assert reference.explain(windows)
    needed = reference.rows["needed"][0] * skeleton.rows["unit"]
    np.testing.assert_allclose(needed, expected[dofs], atol=0.02)


def test_a_healthy_robot_is_described_and_not_blamed(go2):
    found, model, dofs = report(go2), go2.plant.model, go2.plant.dofs
    assert not blamed(found)
    assert sum(joint["verdict"] == "healthy" for joint in found["joints"].values()) >= 8
    assert column(found, "motor") == pytest.approx(1, abs=0.05)
    assert column(found, "dry_friction") == pytest.approx(model.dof_frictionloss[dofs], abs=0.25)
    assert column(found, "inertia") == pytest.approx(model.dof_armature[dofs] - 0.01, abs=0.004)
    assert go2.controller.estimator.delay == pytest.approx(
        go2.plant.imperfections.delay, abs=0.0015
    )


@pytest.mark.parametrize("at", [0, 3])
@pytest.mark.parametrize("joints", [["RR_calf_joint"], LEG, None])
def test_weak_motors_are_named_and_measured(go2, joints, at):
    found = report(go2, [Event.of("motor", 0.6, at, joints)])
    assert blamed(found) == set(joints or go2.profile.names)
    assert column(found, "motor") == pytest.approx(go2.plant.faults["motor"].level, abs=0.07)
    assert found["payload"]["value"] == pytest.approx(0, abs=0.5)


def test_a_dead_motor_leaves_the_others_judged(go2):
    found = report(go2, [Event.of("motor", 0, 3, ["FR_hip_joint"])], seconds=6)
    assert blamed(found) == {"FR_hip_joint"}
    assert go2.controller.strength == pytest.approx([0] + [1] * 11, abs=0.1)


def test_friction_in_every_joint_is_not_taken_for_weak_motors(go2):
    found = report(go2, [Event.of("dry_friction", 2, 3)])
    truth = go2.plant.model.dof_frictionloss[go2.plant.dofs]
    assert column(found, "dry_friction") == pytest.approx(truth, abs=0.5)
    assert column(found, "motor") == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("mass", "at"), [(1, 3), (5, 3), (5, 0)])
def test_a_payload_is_weighed_carried_and_blamed_on_no_joint(go2, mass, at):
    report(go2)
    height = go2.measure(1).height
    found = report(go2, [Event.of("payload", mass, at)])
    assert found["payload"]["value"] == pytest.approx(mass, rel=0.15) and not blamed(found)
    assert abs(found["payload"]["value"] - mass) < 2.5 * found["payload"]["sigma"]
    assert go2.measure(1).height == pytest.approx(height, abs=0.005)


def test_pushes_are_blamed_on_no_joint(go2):
    report(go2, seconds=3)
    health, rng = Health(go2.supervisor), np.random.default_rng(0)
    for step in range(600):
        if step % 50 in (0, 10):
            go2.plant.push(rng.normal(0, [20, 20, 5, 2, 2, 2]) * (step % 50 == 0))
        go2.step()
        health.update()
        assert not blamed(health.estimates())


@pytest.mark.parametrize("at", [0, 3])
def test_a_hanging_robot_winds_nothing_up_and_shows_its_friction(bobbing, at):
    loop = UnlikeLoop("go2", bobbing("go2"))
    loop.start(2000, [Event.of("hanging", 0.3, at)], (1, 0, 0))
    loop.run(12)
    found, swinging = Health(loop.supervisor).estimates(), np.arange(12) % 3 > 0
    assert not blamed(found) and abs(found["payload"]["value"]) < 1
    assert loop.controller.strength == pytest.approx(1, abs=0.05)
    truth = loop.plant.model.dof_frictionloss[loop.plant.dofs]
    assert np.median(np.abs(column(found, "dry_friction") - truth)[swinging]) < 0.3 * truth.mean()


@pytest.mark.parametrize("factor", [0, 1 / 9.81, -1, np.nan])
def test_a_wrong_accelerometer_is_not_taken_for_weak_motors(go2, monkeypatch, factor):
    read = go2.plant.imu

    def imu():
        sample = read()
        return Imu(*sample[:7], *(factor * np.array(sample[7:])))

    monkeypatch.setattr(go2.plant, "imu", imu)
    assert not blamed(report(go2))
    assert go2.controller.strength == pytest.approx(1, abs=0.12)


def test_an_accelerometer_that_leaves_out_gravity_is_not_believed(go2, monkeypatch):
    read = go2.plant.imu

    def imu():
        sample = read()
        gravity = rotate(conjugate(sample[:4]), (0, 0, 9.81))
        return Imu(*sample[:7], *np.subtract(sample[7:], gravity))

    monkeypatch.setattr(go2.plant, "imu", imu)
    assert not blamed(report(go2))


def test_the_cheetah_recovers_on_odometry_with_no_identification():
    loop = ClosedLoop(*load_robot("cheetah"), {"reference_model": "body"})
    loop.start(2000, [Event.of("motor", 0.75, 3)])
    loop.run(5)
    assert loop.run(4) > 7.7
    found = Health(loop.supervisor).estimates()
    assert len(blamed(found)) == 6 and column(found, "motor") == pytest.approx(0.75, abs=0.05)


def test_the_default_follows_the_sensors_and_what_was_fitted(cheetah, models):
    with_imu = cheetah.model_copy(update={"sensors": ("odom", "imu")})
    chosen = [Controller(*given).estimator.model.name for given in [(cheetah, models), (cheetah,)]]
    assert [*chosen, Controller(with_imu, models).estimator.model.name] == [
        "learned",
        "body",
        "body",
    ]
    unmeasured = cheetah.model_copy(update={"joints": {"bthigh": cheetah.joints["bthigh"]}})
    assert Controller(unmeasured).settings["law"] == "fixed"
    with pytest.raises(ForlacError, match="bshin moves, and no sensor measures it"):
        Controller(unmeasured, None, {"reference_model": "body"})


def test_faults_are_measured_against_a_saved_baseline(go2, tmp_path):
    stiff, worse = (Event.of("dry_friction", torque, 0, ["FR_calf_joint"]) for torque in (2.5, 3.7))
    report(go2, [stiff])
    smoothest = go2.profile.names[go2.plant.model.dof_frictionloss[go2.plant.dofs].argmin()]
    slight = Event.of("dry_friction", 1.2, 0, [smoothest])
    estimator, path = go2.controller.estimator, tmp_path / "memory.json"
    estimator.baseline = estimator.filter.w
    path.write_bytes(remember(go2.profile, estimator))

    again = UnlikeLoop("go2", None, {"memory": str(path)})
    again.start(2000)
    assert again.controller.estimator.filter.w == pytest.approx(estimator.baseline)
    assert not blamed(report(again, [stiff]))
    assert blamed(report(again, [worse, slight])) == {"FR_calf_joint", smoothest}
    assert blamed(report(go2, [stiff, slight])) == {"FR_calf_joint"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "format"),
        ({"reference_model": "learned"}, "learned with the reference model learned"),
        ({"joints": {"knee": {}}}, "another robot"),
        ({"body": {"base/mass": [float("nan"), 1]}}, "is no memory"),
    ],
)
def test_a_memory_that_does_not_fit_is_refused(tmp_path, change, words):
    profile, path = load_profile("go2"), tmp_path / "memory.json"
    content = json.loads(remember(profile, Controller(profile).estimator))
    path.write_text(json.dumps(content | change))
    with pytest.raises(ForlacError, match=words):
        Controller(profile, None, {"memory": str(path)})


def test_the_node_publishes_its_estimate_and_saves_it(rig, tmp_path):
    from rig import wait_for
    from sensor_msgs.msg import JointState
    from std_srvs.srv import Trigger

    events, path = tmp_path / "weak.yaml", tmp_path / "memory.json"
    events.write_text("events: [{at: 2, kind: motor, scale: 0.6, joints: [FL_calf_joint]}]")
    estimates = rig.collect(JointState, "controller/estimate")
    rig.forlac(
        "run", "sim", "robot:=go2", "command:=0.5,0,0", f"events:={events}", f"memory:={path}"
    )
    wait_for(lambda: estimates and estimates[-1].header.stamp.sec >= 4, 120)
    rows = dict(zip(estimates[-1].name, estimates[-1].position, strict=True))
    assert [rows["FL_calf_joint"], rows["FL_calf_joint/motor"]] == pytest.approx(
        [0.6] * 2, abs=0.05
    )
    assert rig.call(Trigger, "/controller/save").success
    wait_for(path.exists)
    saved = json.loads(path.read_text())
    assert saved["joints"]["FL_calf_joint"]["motor"] == pytest.approx(-0.4, abs=0.05)
    assert saved["baseline"] is None
