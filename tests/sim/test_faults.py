"""Each kind of fault does what its name says, and a later event undoes it."""

from pathlib import Path

import numpy as np
import pytest

from forlac_core.errors import ForlacError
from forlac_core.parameters import Settings
from forlac_core.profile import load_profile
from forlac_sim.events import NOMINAL, Event, draw_faults, load_events
from forlac_sim.faults import FAULTS, manual_table
from forlac_sim.live_faults import LiveFaults
from forlac_sim.parameters import SIMULATOR
from forlac_sim.plant import Plant

BEGIN, END = 0.2, 0.6  # s
DURING, AFTER = slice(101, 300), slice(301, None)  # ticks


def shaken(profile, events=(), ticks=400):
    """Every signal at every tick, under torques that swing the legs."""
    plant = Plant(profile)
    plant.start(np.random.default_rng(0), events)
    rows = []
    for _ in range(ticks):
        position, velocity = plant.joints()
        rows.append(
            {
                "position": position,
                "velocity": velocity,
                "effort": plant.effort(),
                "torque": plant.data.qfrc_applied[plant.dofs],
                "angle": plant.data.qpos[plant.dofs],
                "odom": plant.odom(),
                "torso": plant.torso(),
                "imu": plant.imu(),
            }
        )
        plant.command(0.5 * plant.effort_limit * np.sin(15 * plant.time + plant.dofs))
        plant.step()
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def for_a_while(kind, amount, joints=None):
    return [Event.of(kind, amount, BEGIN, joints), Event.of(kind, NOMINAL[kind], END, joints)]


@pytest.fixture(scope="module")
def healthy(cheetah):
    return shaken(cheetah)


@pytest.mark.parametrize(
    ("kind", "amount", "changes"),
    [
        ("position_offset", -0.3, {"position": lambda x: x - 0.3}),
        ("velocity_offset", 2, {"velocity": lambda x: x + 2}),
        ("velocity_scale", -1, {"velocity": lambda x: -x}),
        ("velocity_scale", 0, {"velocity": lambda x: 0 * x}),
        ("frozen_position", 1, {"position": lambda x: x[0]}),
        ("frozen_velocity", 1, {"velocity": lambda x: x[0]}),
        ("frozen_encoder", 1, dict.fromkeys(["position", "velocity", "effort"], lambda x: x[0])),
    ],
)
def test_a_sensor_fault_alters_its_readings_and_nothing_else(
    cheetah, healthy, kind, amount, changes
):
    for signal, found in shaken(cheetah, for_a_while(kind, amount, ["bshin"])).items():
        expected = healthy[signal].copy()
        if signal in changes:
            expected[DURING.start : AFTER.start, 1] = changes[signal](expected[101:301, 1])
        np.testing.assert_array_equal(found, expected, signal)


@pytest.mark.parametrize("sensor", ["odom", "imu"])
def test_a_frozen_torso_sensor_repeats_while_the_truth_goes_on(cheetah, healthy, sensor):
    run = shaken(cheetah, for_a_while(f"frozen_{sensor}", 1))
    assert not np.ptp(run[sensor][DURING], axis=0).any()
    np.testing.assert_array_equal(run[sensor][AFTER], healthy[sensor][AFTER])
    np.testing.assert_array_equal(run["torso"], healthy["torso"])


def test_the_velocity_filter_lags_by_its_time_constant(cheetah, healthy):
    run = shaken(cheetah, for_a_while("velocity_filter", 0.02))
    filtered, true = run["velocity"][100:301], healthy["velocity"][100:301]
    slope = np.diff(filtered, axis=0) / cheetah.period
    np.testing.assert_allclose((filtered[1:] + 0.02 * slope)[1:], true[2:], atol=1e-9)
    np.testing.assert_array_equal(run["velocity"][AFTER], healthy["velocity"][AFTER])


@pytest.mark.parametrize(
    ("kind", "amount", "effort", "torque"),
    [("motor", 0.5, 45, 22.5), ("torque_limit", 0.2, 18, 18), ("lost_power", 1, 0, 0)],
)
def test_the_effort_shows_the_current_and_not_the_motor(cheetah, kind, amount, effort, torque):
    run = shaken(cheetah, for_a_while(kind, amount, ["bshin"]), 550)
    peaks = [np.abs(run[signal][DURING, 1]).max() for signal in ("effort", "torque")]
    assert peaks == pytest.approx([effort, torque], abs=0.01)
    assert np.abs(run["torque"][AFTER, 1]).max() == pytest.approx(45, abs=0.01)


@pytest.mark.parametrize("robot", ["cheetah", "hopper"])
def test_a_locked_joint_is_rigid_under_load(robot):
    profile = load_profile(robot)
    events = [*for_a_while("locked", 1, profile.names[1:2]), Event.of("payload", 2, 0.3)]
    angle = shaken(profile, events)["angle"]
    assert np.ptp(angle[DURING, 1]) < 1e-9
    assert np.ptp(angle[DURING, 2]) > 0.1
    assert np.ptp(angle[AFTER, 1]) > 0.01


def test_locking_a_joint_at_rest_leaves_the_contacts_as_they_are(cheetah):
    plant = Plant(cheetah)
    plant.start(np.random.default_rng(0), [Event.of("locked", 1, 3, ["bshin"])])
    heights = []
    while plant.time < 4:
        plant.step()
        heights.append(plant.torso().z)
    assert np.ptp(heights[-500:]) < 1e-3


@pytest.mark.parametrize("robot", ["cheetah", "hopper"])
def test_a_hanging_robot_swings_its_legs_and_drops_when_let_go(robot):
    profile = load_profile(robot)
    run = shaken(profile, [Event.of("hanging", 0.8), Event.of("hanging", 0, END)])
    assert np.ptp(run["torso"][:300], axis=0).max() < 1e-9
    assert run["torso"][0, 2] == pytest.approx(shaken(profile, ticks=1)["torso"][0, 2] + 0.8)
    assert np.ptp(run["angle"][:300], axis=0).min() > 0.1
    assert np.linalg.norm(run["imu"][:300, 7:].mean(0)) == pytest.approx(9.81, abs=0.1)
    assert np.ptp(run["torso"][AFTER, 2]) > 0.05


def test_the_hoist_lifts_at_the_speed_that_odom_reports(cheetah):
    torso = shaken(cheetah, [Event.of("hanging", 0.2, BEGIN)])["torso"]
    assert torso[-1, 2] - torso[100, 2] == pytest.approx(0.2)
    assert np.linalg.norm(torso[[200, -1], 7:10], axis=1) == pytest.approx([0.5, 0], abs=1e-6)


def test_a_new_run_undoes_every_fault(cheetah):
    def one_run(plant, events):
        plant.start(np.random.default_rng(0), events)
        for _ in range(20):
            plant.command(np.full(6, 20.0))
            plant.step()
            seen = [*np.ravel(plant.joints()), *plant.effort(), *plant.odom(), *plant.imu()]
        return seen

    plant = Plant(cheetah)
    before = one_run(plant, [])
    one_run(plant, [Event.of(kind, 1 if not NOMINAL[kind] else 0.5) for kind in FAULTS])
    assert one_run(plant, []) == before


def test_a_switch_needs_no_amount_in_a_file(cheetah, tmp_path):
    (tmp_path / "e.yaml").write_text(
        "events:\n- {at: 1, kind: locked, joints: [bshin]}\n"
        "- {at: 2, kind: locked, active: false}\n"
        "- {at: 3, kind: velocity_scale, scale: -1}\n- {at: 4, kind: hanging, height: 0.5}"
    )
    assert [str(event) for event in load_events(tmp_path / "e.yaml", cheetah.names)] == [
        "locked on bshin",
        "locked ended",
        "velocity scale ×-1",
        "hanging 0.5 m",
    ]


def test_parameters_set_every_kind_and_a_joints_sign_is_not_taken_for_inheriting(cheetah):
    settings, live = Settings(SIMULATOR, cheetah.names), LiveFaults(cheetah.names)
    assert not list(live.events(settings, 0))
    changes = {"joints.bshin.fault.velocity_scale": -1, "fault.locked": True, "fault.over": 2}
    settings.update(changes | {"joints.bfoot.fault.position_offset": -0.2})
    assert list(live.events(settings, 1)) == [
        Event.of("locked", 1, 1),
        Event.of("position_offset", -0.2, 1, ["bfoot"], over=2),
        Event.of("velocity_scale", -1, 1, ["bshin"], over=2),
    ]
    with pytest.raises(ForlacError, match="at least -10, or -99 to inherit"):
        settings.update({"joints.bshin.fault.velocity_scale": -20})


def test_training_draws_any_kind_and_names_a_misspelt_one(cheetah, tmp_path):
    rng, ranges = np.random.default_rng(0), {"payload": (1, 2), "locked": (0.5, 0.5)}
    events = [event for _ in range(20) for event in draw_faults(ranges, cheetah.names, rng)]
    assert {event.amount for event in events if event.kind == "locked"} == {0, 1}
    assert 1 < max(event.amount for event in events if event.kind == "payload") < 2
    (tmp_path / "r.yaml").write_text(
        "base: hopper\ntask: {disturbances: {faults: {motors: [0, 1]}}}"
    )
    with pytest.raises(ForlacError, match="did you mean 'motor'"):
        Plant(load_profile(tmp_path / "r.yaml"))


def test_the_manual_lists_every_kind_as_it_is_declared():
    page = Path(__file__).parents[2] / "docs" / "simulator.md"
    assert manual_table() in page.read_text(), f"the table should read:\n{manual_table()}"
