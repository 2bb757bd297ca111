"""The shipped model, in closed loop."""

import json

import numpy as np
import pytest
from recovery import SUITE, rough

from forlac_cli.main import main
from forlac_lab.loop import ClosedLoop
from forlac_mrac.health import Health
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections


@pytest.fixture(scope="module")
def loop(cheetah, model):
    return ClosedLoop(cheetah, model)


def speed_after(loop, events, imperfections=None):
    loop.start(7000, events, imperfections)
    loop.run(7)
    return loop.run(6)


@pytest.fixture(scope="module")
def healthy(cheetah, model):
    return speed_after(ClosedLoop(cheetah, model, {"law": "fixed"}), [])


def test_the_healthy_robot_runs_at_7_metres_a_second(loop, healthy):
    assert healthy > 7
    assert speed_after(loop, []) / healthy > 0.98


@pytest.mark.parametrize(("kind", "amount"), SUITE)
@pytest.mark.parametrize("delay", [None, 0.003])
def test_kalman_keeps_the_speed(loop, healthy, kind, amount, delay):
    rough = delay and Imperfections(position_noise=0.002, velocity_noise=0.1, delay=delay)
    assert speed_after(loop, [Event.of(kind, amount, 5)], rough) / healthy > 0.94
    assert loop.controller.estimator.delay == pytest.approx(delay or 0, abs=5e-4)


def test_fixed_does_not(cheetah, model, healthy):
    loop = ClosedLoop(cheetah, model, {"law": "fixed"})
    assert speed_after(loop, [Event.of("motor", 0.75, 5)]) / healthy < 0.8


@pytest.mark.parametrize(
    ("joint", "kind", "amount", "tolerance"),
    [
        ("bthigh", "damping", 0.5, 0.05),
        ("bshin", "motor", 0.75, 0.03),
        ("bfoot", "dry_friction", 8, 1.5),
        ("fthigh", "stiffness", 0.6, 0.05),
        ("fshin", "motor", 1.3, 0.04),
        ("ffoot", "damping", 1.5, 0.07),
    ],
)
def test_the_health_report_names_the_joint_and_the_quantity(
    cheetah, loop, joint, kind, amount, tolerance
):
    loop.start(7001, [Event.of(kind, amount, 5, [joint])])
    loop.run(7)
    health = Health(loop.supervisor)
    found = {name: health.joint(j) for j, name in enumerate(cheetah.names)}
    struck = found.pop(joint)
    assert (struck.verdict, struck.faults) == ("faulty", (kind,))
    assert {other.verdict for other in found.values()} == {"healthy"}
    estimate = health.estimates()["joints"][joint][kind]
    assert estimate["value"] == pytest.approx(amount, abs=tolerance)
    assert 0 < estimate["sigma"] < tolerance
    assert struck.reason.startswith(kind.replace("_", " "))
    assert struck.reason.endswith("N·m" if kind == "dry_friction" else "% of nominal")


@pytest.mark.parametrize(
    ("event", "spent"),
    [
        (Event.of("damping", 2.5, 2), True),
        (Event.of("motor", 0.4, 2, ["bthigh"]), True),
        (Event.of("motor", 0.8, 2), False),
    ],
)
def test_a_spent_reserve_is_noticed(loop, event, spent):
    loop.start(7002, [event])
    loop.run(8)
    assert ("torque reserve spent" in Health(loop.supervisor).joint(0).reason) == spent
    loop.supervisor.disable()
    assert "spent" not in Health(loop.supervisor).joint(0).reason


@pytest.mark.parametrize("change", ["fixed", "gradient", "forget"])
def test_changing_the_law_or_forgetting_gives_no_jolt(loop, change):
    loop.start(7003, [Event.of("damping", 0.5, 2)])
    loop.run(4)
    controller, joints, now = loop.controller, loop.plant.joints(), loop.plant.time_ns
    controller.tick(now, *joints)
    commands = [controller.command.copy()]
    controller.forget() if change == "forget" else controller.configure({"law": change})
    controller.estimator.observe = lambda *_: None  # the frozen state must not be learned from
    for tick in range(1, 200):
        controller.tick(now + tick * 2_000_000, *joints)
        commands.append(controller.command.copy())
    assert np.abs(commands[-1] - commands[0]).max() > 0.1
    assert np.abs(np.diff(commands, axis=0)).max() < 0.02


class Still:
    observes_estimate = False

    def references(self, torso, position, velocity, armed):
        return np.zeros(len(position))


def test_standing_still_winds_nothing_up(cheetah, model):
    loop = ClosedLoop(cheetah, model)
    loop.start(7004, (), rough(7004))
    policy, loop.policy = loop.policy, Still()
    loop.run(2)
    kalman, health = loop.controller.estimator.filter, Health(loop.supervisor)
    before = kalman.w_variance.sum()
    loop.run(30)
    assert kalman.w_variance.sum() < 1.2 * before
    health.update()
    assert {joint["verdict"] for joint in health.estimates()["joints"].values()} == {"unknown"}
    loop.policy = policy
    for _ in range(100):
        loop.run(0.1)
        health.update()
        # A tenth of the suite's smallest change of motor, stiffness, damping and dry friction.
        assert (np.abs(health.values[:, :4] - [1, 1, 1, 0]) < [0.025, 0.04, 0.05, 0.8]).all()
    assert not loop.fell


def test_evaluate_prints_one_object_and_counts_falls(tmp_path, capsys):
    (tmp_path / "flip.yaml").write_text("events: [{at: 1, kind: payload, mass: 2000}]")
    arguments = ["evaluate", "--duration", "3.5", "--seeds", "2", "--json", "--events"]
    assert main([*arguments, str(tmp_path / "flip.yaml")]) == 0
    result = json.loads(capsys.readouterr().out)
    assert np.shape(result["speed"]) == (2, 3)
    assert (result["falls"], result["state"]) == (2, ["damping", "damping"])
