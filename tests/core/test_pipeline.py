"""Descriptions: their terms, history and action map, against values worked out by hand."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from forlac_core.errors import ForlacError
from forlac_core.files import validate
from forlac_core.policies.description import Description
from forlac_core.policies.pipeline import Pipeline
from forlac_core.policies.sensing import fuse, policy_sensors
from forlac_core.policies.terms import QUANTITIES
from forlac_core.profile import load_profile
from forlac_core.reward import Outcome, Reward
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso

NAMES = ["thigh_joint", "leg_joint", "foot_joint"]
ACTION = {"joints": ["foot_joint", "thigh_joint"], "pose": [0.5, -1], "kp": 50, "kd": [1, 2]}
PLAIN = {
    "period": 0.02,
    "action": ACTION | {"scale": 0.25},
    "hold": {"joints": ["leg_joint"], "pose": -0.3, "kp": 100, "kd": 4, "limit": 20},
    "observation": ["joint_position"],
    "command": {"forward": [-1, 2], "turning": [-1, 1]},
}
POSITION, VELOCITY, COMMAND = np.array([[1.0, 2, 3], [10, 20, 30], [0.5, 0, -0.25]])


def describe(**changes):
    return validate(Description, PLAIN | changes, "policy.yaml")


def pipeline_of(*terms, robots=None, **changes):
    return Pipeline(describe(observation=terms or ["up"], **changes), NAMES, robots)


def torso(roll=0.0, pitch=0.0, yaw=0.0, velocity=(0, 0, 0), **more):
    """`velocity` is forward, sideways and up, in the heading."""
    turn = Rotation.from_euler("ZYX", [yaw, pitch, roll])
    own = turn.inv().apply(Rotation.from_euler("z", yaw).apply(velocity))
    return Torso(0, 0, 0.4, *turn.as_quat().tolist(), *own.tolist())._replace(**more)


@pytest.mark.parametrize("yaw", [0, 2.0, -3.0])
def test_angles_and_speeds_hold_under_roll_and_any_heading(yaw):
    rolled = torso(0.8, 0.4, yaw, (1, 0.7, -0.2))
    assert (rolled.roll, rolled.pitch, rolled.heading) == pytest.approx((0.8, 0.4, yaw))
    assert (rolled.forward_speed, rolled.vertical_speed) == pytest.approx((1, -0.2))
    later = torso(0.1, -0.3, yaw - 0.4, x=np.cos(yaw - 0.2), y=np.sin(yaw - 0.2))
    assert later.travel_since(rolled) == pytest.approx((1, 0, -0.4))


def test_a_planar_somersault_keeps_its_heading():
    over = torso(pitch=2.5, velocity=(3, 0, 0), x=2)
    assert (over.pitch, over.forward_speed) == pytest.approx((2.5, 3))
    assert over.travel_since(torso()) == (2, 0, 0)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("joint_position", [2.5, 2]),
        ({"term": "joint_position", "offset": 0}, [3, 1]),
        ({"term": "joint_position", "joints": NAMES}, [2, 2.3, 2.5]),
        ({"term": "joint_velocity", "scale": [0.1, 0.2], "clip": 2.5}, [2.5, 2]),
        ({"term": "joint_velocity", "scale": -0.1, "clip": [0, 20], "clip_first": True}, [-2, -1]),
        ({"term": "joint_velocity", "clip": {"low": [0, 15], "high": 25}}, [25, 15]),
        ("projected_gravity", [np.sin(0.3), 0, -np.cos(0.3)]),
        ("angular_velocity", [0, 0, 2]),
        ({"term": "linear_velocity", "at": [0.5, 0, 0]}, [1, 1, 0]),
        ({"term": "command", "pick": [2, 0], "scale": 2}, [-0.5, 1]),
        ({"term": "height", "offset": 0.3}, [0.1]),
        ({"term": "constant", "values": [0, 0]}, [0, 0]),
    ],
    ids=str,
)
def test_a_term_gives_its_value_and_survives_being_written(term, expected):
    description = Description(**describe(observation=[term]).written())
    moving = torso(pitch=0.3, yaw=1, vx=1.0, wz=2.0)
    seen = Pipeline(description, NAMES).observe(moving, POSITION, VELOCITY, COMMAND)
    assert seen.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "command", "expected"),
    [
        ({}, 1, [1, 0]),
        ({"start": 0.02}, 1, [0, -1]),
        ({"offsets": [0, 0.5], "waves": ["cos", "sin"]}, 1, [0, 0, 1, -1]),
        ({"offsets": [0, 0.25], "order": "by_leg"}, 1, [1, 0, 0, -1]),
        ({"offsets": [0, 0.8], "waves": ["phase"]}, 1, [0.25, 0.05]),
        ({"still_below": 0.1}, 0.09, [0, 0]),
        ({"still_below": 0.1}, 0.11, [1, 0]),
        ({"still_below": 0.1, "still_phase": 0.5}, 0, [0, -1]),
    ],
    ids=str,
)
def test_the_gait_a_quarter_of_a_cycle_after_the_reset(options, command, expected):
    pipeline = pipeline_of({"term": "gait_phase", "period": 0.08} | options)
    for _ in range(2):
        seen = pipeline.observe(Torso(), POSITION, VELOCITY, np.array([0, command, 0]))
    assert seen.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("history", "own", "expected"),
    [
        ({"frames": 3}, None, [1, 1, 2, -1, -1, -2]),
        ({"frames": 3, "first": "newest", "fill": "zeros"}, None, [2, 1, 0, -2, -1, 0]),
        ({"frames": 2, "order": "by_time"}, None, [1, -1, 2, -2]),
        ({"frames": [0, 0, 5], "order": "by_time", "fill": "zeros"}, None, [2, -2, 2, -2, 0, 0]),
        ({"frames": 2, "order": "by_time"}, 1, [1, 2, -2]),
        ({}, 2, [2, -1, -2]),
    ],
    ids=str,
)
def test_history_at_the_second_step_after_a_reset(history, own, expected):
    pipeline = pipeline_of("height", {"term": "pitch_rate", "history": own}, history=history)
    for value in (7, 8, 9, 1, 2):
        if value == 1:
            pipeline.reset()
        seen = pipeline.observe(Torso(z=value, wy=-value), POSITION, VELOCITY, COMMAND)
    assert seen.tolist() == expected


@pytest.mark.parametrize(
    ("options", "references", "last"),
    [
        ({}, [-3, -0.3, 1.5], [4, -8]),
        ({"clip": 2}, [-1.5, -0.3, 1], [2, -2]),
        ({"offset": 0, "target_clip": {"low": [-9, -1.5], "high": 9}}, [-1.5, -0.3, 1], [4, -8]),
    ],
    ids=str,
)
def test_actions_are_clipped_only_as_described(options, references, last):
    pipeline = pipeline_of("last_action", "last_raw_action", action=PLAIN["action"] | options)
    assert pipeline.act(np.float32([4, -8])).tolist() == references
    assert pipeline.observe(Torso(), POSITION, VELOCITY, COMMAND).tolist() == [*last, 4, -8]


def test_the_gains_are_shares_of_the_robots_effort():
    hopper = load_profile("hopper")
    k0 = hopper.with_policy(describe(action=PLAIN["action"] | {"limit": [100, 900]})).k0
    expected = [[50, 100, 50], [-50, -100, -50], [-2, -4, -1], [200, 20, 100]]
    np.testing.assert_allclose(200 * np.array(k0), expected)
    assert np.array(hopper.k0).T.tolist() == [[1, -1, 0, 0.6]] * 3


def test_many_robots_at_once_see_what_each_would_alone():
    options = {"constant": {"values": [1, 2]}, "gait_phase": {"period": 0.3, "still_below": 1.5}}
    terms = [{"term": name} | options.get(name, {}) for name in QUANTITIES]
    many, *alone = (pipeline_of(*terms, robots=n, history={"frames": 2}) for n in (3, *[None] * 3))
    rng = np.random.default_rng(0)
    for step in range(4):
        torsos = [torso(*rng.normal(size=3), rng.normal(size=3), wx=rng.normal()) for _ in alone]
        arrays, actions = rng.normal(size=(3, 3, 3)), rng.normal(size=(3, 2))
        if step == 2:
            many.reset(np.array([False, True, False]))
            alone[1].reset()
        seen, references = many.observe(Torso(*np.array(torsos).T), *arrays), many.act(actions)
        for i, one in enumerate(alone):
            np.testing.assert_allclose(one.observe(torsos[i], *arrays[:, i]), seen[i], atol=1e-12)
            assert one.act(actions[i]).tolist() == references[i].tolist()


def test_the_reward_is_the_gains_less_the_costs():
    reward = Reward(forward=2, speed_cap=1, track_velocity=3, track_turning=5, action_change=0.5)
    velocity, action_change = np.array([1, 0, -0.25]), np.array([1.0, 2])
    outcome = Outcome(Torso(), 4.0, velocity, COMMAND, 0.0, action_change, None, None, False)
    assert reward.rate(outcome) == pytest.approx(2 + 3 / np.e + 5 - 2.5)


@pytest.mark.parametrize(
    ("sensors", "terms", "read"),
    [
        (("odom",), ["up"], ["odom"]),
        (("odom", "imu"), ["up"], ["imu"]),
        (("odom", "imu"), ["up", "height"], ["odom", "imu"]),
        (("imu",), ["joint_position"], []),
    ],
)
def test_the_policy_reads_only_the_sensors_that_it_needs(sensors, terms, read):
    robot = load_profile("hopper").model_copy(update={"sensors": sensors})
    assert policy_sensors(robot.with_policy(describe(observation=terms))) == read


def test_with_both_sensors_the_imu_gives_the_attitude():
    fused = fuse(Torso(z=0.3, vx=1, wz=5), Imu(qx=0.6, qw=0.8, wz=2))
    assert fused == Torso(z=0.3, qx=0.6, qw=0.8, vx=1, wz=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observation": ["projected_gravty"]}, "did you mean 'projected_gravity'"),
        ({"observation": [{"term": "up", "scale": [1, 2]}]}, r"\(up\): scale: has 2 numbers for 3"),
        ({"observation": [{"term": "up", "scael": 1}]}, r"observation\[0\].scael: unknown key"),
        ({"observation": [{"term": "up", "pick": [3]}]}, "pick: should be from 0 to 2"),
        ({"observation": [{"term": "up", "clip": [1, -1]}]}, "low should not be above high"),
        ({"observation": [{"term": "joint_velocity", "joints": ["leg"]}]}, "unknown joint 'leg'"),
        ({"observation": ["gait_phase"]}, r"observation\[0\].period: Field required"),
        ({"observation": ["command"], "command": None}, "give its ranges"),
        ({"observation": ["linear_velocity"]}, "linear_velocity, which an IMU cannot give"),
        ({"history": {"frames": 10**9}}, "from 1 to 1000"),
        ({"action": ACTION | {"scale": [1, 2, 3]}}, "scale: has 3 numbers for 2 joints"),
        ({"action": PLAIN["action"] | {"kd": -1}}, "should not be negative"),
        ({"action": PLAIN["action"] | {"joints": NAMES[:2]}}, "leg_joint is listed twice"),
        ({"hold": None}, "neither drives nor holds leg_joint"),
        ({"hold": PLAIN["hold"] | {"joints": ["leg_jnt"]}}, "did you mean 'leg_joint'"),
        ({"period": 0.001}, "1000 Hz, faster than the controller"),
        ({"period": 50}, "period: should be less than or equal to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_description_is_refused_in_words(changes, message):
    robot = load_profile("hopper").model_copy(update={"sensors": ("imu",)})
    with pytest.raises(ForlacError, match=message):
        robot.with_policy(describe(**changes))
