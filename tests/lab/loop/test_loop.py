"""The one loop, under `evaluate` and under training."""

import json

import numpy as np
import pytest
from small_policies import build, echo, make

from forlac_cli.main import main
from forlac_core.errors import ForlacError
from forlac_core.model import load_robot
from forlac_core.policies.description import Commands
from forlac_core.signals.torso import Torso
from forlac_core.task import Disturbances, Task
from forlac_lab.env import LocomotionEnv
from forlac_lab.loop import ClosedLoop
from forlac_policy.pace import Pace
from forlac_policy.policy import Policy

JOINTS = np.full((2, 6), 0.1)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return make(tmp_path_factory.mktemp("steered"))


def test_a_disarmed_policy_winds_nothing_up(paths):
    fresh, waited = (Policy(*load_robot(*paths)) for _ in range(2))
    for armed in [True] * 5 + [False] * 20:
        waited.references(Torso(wy=1.0), *JOINTS * 3, armed)
    expected = [fresh.references(Torso(), *JOINTS).tolist() for _ in range(4)]
    assert [waited.references(Torso(), *JOINTS, i > 0).tolist() for i in range(4)] == expected
    assert expected[0] != expected[1]


def test_an_unusable_sample_leaves_no_trace_in_the_memory(paths):
    clean, disturbed = (Policy(*load_robot(*paths)) for _ in range(2))
    first = disturbed.references(Torso(), *JOINTS).tolist()
    assert disturbed.references(Torso(), *JOINTS * np.nan).tolist() == first
    assert disturbed.references(Torso(qw=0.0), *JOINTS).tolist() == first
    clean.references(Torso(), *JOINTS)
    assert (disturbed.references(Torso(), *JOINTS) == clean.references(Torso(), *JOINTS)).all()


def test_training_sees_what_the_deployed_policy_does(paths):
    profile, model = load_robot(*paths)
    env = LocomotionEnv(profile.model_copy(update={"task": Task(disturbances=Disturbances())}))
    learner, deployed = Policy(profile, model), Policy(profile, model)
    observation, _ = env.reset(seed=1, options={"command": (9, 0, 0.2)})
    deployed.steer((9, 0, 0.2))
    for _ in range(30):
        expected = deployed.references(env.loop.seen, *env.loop.joints)
        observation, *_ = env.step(learner.action(observation))
        assert env.controller.reference.tolist() == expected.tolist()
    assert env.command.tolist() == [1.5, 0, 0.2]


def test_training_draws_commands_from_the_ranges(paths):
    profile, _ = load_robot(*paths)
    env = LocomotionEnv(profile.model_copy(update={"task": Task(steering={"every": 0.04})}))
    env.reset(seed=0)
    commands = np.array([(env.step(np.zeros(4)), env.command)[1] for _ in range(200)])
    low, high = profile.policy.command.ranges.T
    assert (low <= commands).all() and (commands <= high).all() and np.ptp(commands[:, 0]) > 2
    assert 80 < len(np.unique(commands, axis=0)) <= 101 and not commands.any(1).all()


def test_shares_of_the_commands_are_zero_and_gentle():
    steering = Task(steering={"still": 0.1, "gentle": 0.4}).steering
    drawn = steering.draw(Commands(forward=(2, 2)), np.random.default_rng(0), 4000)
    shares = [np.mean(drawn[:, 0] == speed) for speed in (0, 1, 2)]
    assert shares == pytest.approx([0.1, 0.4, 0.5], abs=0.03)


def test_a_period_that_is_no_whole_number_of_ticks_is_kept_on_average(tmp_path):
    loop, ticks = ClosedLoop(*load_robot(*make(tmp_path, period=1 / 60))), []
    loop.start(0)
    for _ in range(60):
        assert loop.profile.begins_step(loop.plant.time_ns)
        loop.step()
        ticks.append(len(loop.efforts))
    assert set(ticks) == {8, 9} and loop.plant.time == pytest.approx(1, abs=0.0021)


def test_a_script_steers_during_a_run(tmp_path):
    told = {"observation": ["command", "height"], "history": {}, "recurrent": {}}
    paths = make(tmp_path, "[odom]", lambda n, m: echo(n, m, 0), **told)
    loop = ClosedLoop(*load_robot(*paths))
    loop.start(0, command=(-5, 0, 0))
    for command, fshin in ((None, 0.1 - 0.3), ((1, 0, 0), 0.1), (None, 0.1 + 0.3)):
        loop.step()
        assert loop.controller.reference[4] == pytest.approx(fshin)
        loop.steer(command)


def test_evaluate_takes_a_command_and_reports_each_second(paths, capsys):
    def result(*more):
        words = ["evaluate", "--robot", paths[0], "--model", paths[1], "--duration", "2.1"]
        assert main([*words, "--law", "fixed", "--seeds", "2", "--json", *more]) == 0
        return json.loads(capsys.readouterr().out)

    back = result("--command", "-3,0,0.5")
    assert back["command"] == [-1, 0, 0.5] and np.shape(back["velocity"]) == (2, 2, 3)
    assert np.array(back["velocity"])[..., 0].tolist() == back["speed"]
    assert np.shape(back["tilt"]) == (2, 2) and np.all(
        np.abs(np.array(back["height"]) - 0.55) < 0.1
    )
    assert result("command:=[-1, 0, 0.5]") == back != result()
    assert result("terrain:=rough")["height"] != result()["height"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--duration 1e-12", "at least the policy's period"),
        ("--duration 1e300", "at most 1,000,000"),
        ("--seeds 1e10", "at most 100,000"),
        ("--seeds 10000000000", "at most 100,000"),
        ("--seeds 1e5 --duration 1e5", "duration times seeds"),
        ("--command 1,0", "three numbers"),
        ("--command 0,5,0,0", "three numbers"),
        ("--command nan,0,0", "three numbers"),
        ("--command 1,0,0", "cannot be steered"),
        ("--plant nowhere.xml", "nowhere.xml"),
    ],
)
def test_evaluate_refuses_what_it_cannot_run(capsys, line, message):
    with pytest.raises(SystemExit) as ended:
        raise SystemExit(main(["evaluate", *line.split()]))
    assert ended.value.code and message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"recurrent": {}}, "list them under `recurrent`"),
        ({"recurrent": {"h": "h_out"}}, "unknown input 'h'"),
        ({"graph": lambda n, m: echo(n + 1, m, 0), "recurrent": {}}, "takes 66 as `x`.*makes 65"),
        ({"graph": lambda n, m: echo(n, 5, 0), "recurrent": {}}, "5 actions for 4 joints"),
    ],
)
def test_a_graph_that_does_not_fit_its_description_is_named(tmp_path, changes, message):
    with pytest.raises(ForlacError, match=message):
        Policy(*load_robot(*make(tmp_path, **changes)))


def test_an_observation_fills_several_inputs_in_their_order(tmp_path):
    ports = {"now": [1, 1], "past": [1, 1, 4]}, {"action": [1, 1, 4]}
    graph = build([("Sub", ["past", "now"], "action")], *ports, {})
    terms = {"observation": ["pitch_rate", "joint_velocity"], "history": {}, "recurrent": {}}
    policy = Policy(*load_robot(*make(tmp_path, graph=lambda *_: graph, **terms)))
    assert policy.action(np.arange(1.0, 6)).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("odometry_rate", [0, 30, 50, 50.3, 100, 500])
def test_the_pace_is_the_policys_whatever_the_odometry_does(odometry_rate):
    pace, steps, on_odometry = Pace(0.02, bool(odometry_rate)), [], []
    for tick in range(5000):
        now = tick * 0.002
        steps += [now] * pace.on_joints(now)
        if int((tick - 4) * odometry_rate / 500) > int((tick - 5) * odometry_rate / 500):
            on_odometry += [now] * pace.on_odometry(now)
    steps = sorted(steps + on_odometry)
    assert abs(len(steps) - 500) <= 3 and np.diff(steps).max() < 0.033
    assert len(on_odometry) > 470 or odometry_rate < 50  # it has fallen in with them
