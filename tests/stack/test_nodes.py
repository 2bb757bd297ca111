"""The three nodes in simulation, as real processes over DDS."""

import os
import signal
import time

import numpy as np
import pytest

from forlac_lab.loop import ClosedLoop
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters
from rig import wait_for
from sensor_msgs.msg import JointState
from std_msgs.msg import UInt8
from std_srvs.srv import SetBool, Trigger


def seconds(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def later(messages, by):
    """Wait until `by` simulated seconds have passed, and return the newest message."""
    start = seconds(wait_for(lambda: messages)[-1])
    wait_for(lambda: seconds(messages[-1]) >= start + by)
    return messages[-1]


def statuses(diagnostics):
    return {status.name: status for message in diagnostics[:] for status in message.status}


def alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
            return file.read().split(") ")[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    "order", [("simulator", "controller", "policy"), ("policy", "controller", "simulator")]
)
def test_lockstep_equals_evaluate_in_any_start_order_and_through_stalls(
    rig, cheetah, model, tmp_path, order
):
    (tmp_path / "fault.yaml").write_text("events: [{at: 2, kind: motor, scale: 0.75}]")
    own = {
        "simulator": {"events": str(tmp_path / "fault.yaml"), "velocity_noise": 0.1, "speed": 0},
        "controller": {"start_enabled": True},
        "policy": {},
    }
    odometry, processes = rig.collect(Odometry, "odom"), []
    own["simulator"]["paused"] = True  # until DDS has found this test's own node
    for name in order:
        processes.append(rig.start(name, lockstep=True, seed=3, **own[name]))
        rig.get(name, "seed")
    wait_for(lambda: odometry)
    rig.set("simulator", "paused", False)
    for process in processes:
        later(odometry, 0.5)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)
    wait_for(lambda: seconds(odometry[-1]) > 6)

    loop, expected = ClosedLoop(cheetah, model), {}
    loop.start(3, [Event.of("motor", 0.75, 2)], Imperfections(velocity_noise=0.1))
    for step in range(1, 301):
        loop.step()
        expected[step] = loop.torso.x
    seen = {round(seconds(m) * 50): m.pose.pose.position.x for m in odometry[:]}
    steps = sorted(seen.keys() & expected.keys())
    assert steps[-1] > 280
    assert [seen[step] for step in steps] == [expected[step] for step in steps]
    assert (expected[300] - expected[250]) > 6.5  # it has recovered


def test_a_run_is_tuned_watched_and_stopped_from_outside(rig):
    launcher = rig.forlac("run", "sim", "speed:=3", "namespace:=left", "gradient.leakage:=1e-7")
    odometry = rig.collect(Odometry, "/left/odom")
    health = rig.collect(JointState, "/left/controller/health/damping")
    gains = rig.collect(JointState, "/left/controller/gains/outer/velocity")
    diagnostics = rig.collect(DiagnosticArray, "/diagnostics")
    controller, simulator, gamma = "left/controller", "left/simulator", "gradient.gamma.velocity"
    assert rig.get(controller, "gradient.leakage") == 1e-7

    for sent, stored in (("1e-6", 1e-6), (0, 0.0), (1.0e-7, 1e-7)):
        assert rig.set(controller, gamma, sent).successful
        assert rig.get(controller, gamma) == stored
    for sent, reason in (
        (np.nan, "finite"),
        (5, "less than or equal to 0.01"),
        ("x", "a valid number"),
    ):
        assert reason in rig.set(controller, gamma, sent).reason
    assert "'fixed', 'gradient' or 'kalman'" in rig.set(controller, "law", "kallman").reason
    assert "read-only" in rig.set(controller, "seed", 1).reason
    assert rig.get(controller, gamma) == 1e-7
    service = f"/{controller}/describe_parameters"
    (descriptor,) = rig.call(DescribeParameters, service, names=[gamma]).descriptors
    assert descriptor.floating_point_range[0].to_value == 0.01 and "Γ" in descriptor.description

    later(odometry, 3)
    assert rig.forlac("set", simulator, "joints.bthigh.fault.damping", "5e-1").wait(30) == 0
    later(odometry, 2)
    assert list(health[-1].position) == pytest.approx([0.5, 1, 1, 1, 1, 1], abs=0.08)
    assert gains[-1].position[0] == pytest.approx(-0.025, abs=0.004)
    wait_for(lambda: "damping" in statuses(diagnostics)["left/controller: bthigh"].message)
    assert statuses(diagnostics)["left/controller: bshin"].message == "bshin: healthy"
    refused = rig.forlac("set", simulator, "fault.damping", "nan")
    assert refused.wait(30) == 1 and "should be a finite number" in refused.output

    assert rig.set(controller, "law", "fixed").successful
    assert rig.set(simulator, "joints.bthigh.fault.damping", -1).successful
    assert rig.set(controller, "joints.bthigh.kalman.threshold", 1000).successful
    assert rig.call(Trigger, f"/{controller}/reset").success
    later(odometry, 0.6)
    assert health[-1].position[0] == pytest.approx(1, abs=0.05) and gains[-1].position[0] == 0

    rig.call(SetBool, f"/{simulator}/pause", data=True)
    states = rig.collect(JointState, "/left/joint_states")
    wait_for(lambda: seconds(states[-1]) == seconds(states[-4]))  # it repeats its last sample
    rig.call(Trigger, f"/{simulator}/reset")
    paused_at, before = seconds(states[-1]), odometry[-1].pose.pose.position.x
    states.clear()
    assert seconds(wait_for(lambda: states[3])) == paused_at and before > 20
    odometry.clear()
    rig.call(SetBool, f"/{simulator}/pause", data=False)
    wait_for(lambda: any(m.pose.pose.position.x < 15 for m in odometry[:]))

    nodes = launcher.children()
    os.killpg(launcher.pid, signal.SIGINT)  # as Ctrl-C does
    assert launcher.wait(30) == 0 and "Traceback" not in launcher.output
    assert len(nodes) == 3 and not any(map(alive, nodes.values()))


def test_a_fall_is_reported_and_a_reset_and_an_enable_undo_it(rig, tmp_path):
    (tmp_path / "tall.yaml").write_text("base: cheetah\nsafety: {min_height: 0.35}")
    launcher = rig.forlac("run", "sim", "speed:=5", f"robot:={tmp_path / 'tall.yaml'}")
    odometry, state = rig.collect(Odometry, "odom"), rig.collect(UInt8, "controller/state")
    later(odometry, 1)
    for name, value in (("fault.stiffness", 0), ("fault.motor", 0), ("fault.payload", 20)):
        rig.set("simulator", name, value)
    launcher.wait_for_output("the robot has fallen. Call `reset`", 20)
    wait_for(lambda: state[-1].data == 3)
    assert not rig.call(SetBool, "/controller/enable", data=True).success
    for name, value in (("fault.stiffness", 1), ("fault.motor", 1), ("fault.payload", 0)):
        rig.set("simulator", name, value)
    rig.call(Trigger, "/simulator/reset")
    later(odometry, 0.5)
    assert rig.forlac("call", "controller/enable", "true").wait(30) == 0
    assert later(odometry, 6).pose.pose.position.x > 20


@pytest.mark.parametrize(
    ("victim", "number", "status"),
    [
        ("launcher", signal.SIGTERM, 0),
        ("launcher", signal.SIGKILL, -9),
        ("policy", signal.SIGKILL, 1),
    ],
)
def test_however_a_run_ends_it_leaves_no_orphan(rig, victim, number, status):
    launcher = rig.forlac("run", "sim")
    launcher.wait_for_output("active")
    nodes = launcher.children()
    os.kill(nodes.get(victim, launcher.pid), number)
    assert launcher.wait(30) == status
    wait_for(lambda: not any(map(alive, nodes.values())))
    assert "Traceback" not in launcher.output


def test_a_node_ends_well_however_often_ctrl_c_is_repeated(rig):
    node = rig.start("policy")
    rig.get("policy", "seed")
    wait_for(lambda: node.send_signal(signal.SIGINT) or node.poll() is not None)
    assert node.returncode == 0, node.output


def test_a_run_ends_at_its_duration(rig):
    launcher = rig.forlac("run", "sim", "duration:=2", "speed:=0")
    assert launcher.wait(60) == 0
    assert "2.0 s" in launcher.output and "3.0 s" not in launcher.output


def test_an_unstable_simulation_ends_the_run(rig, tmp_path):
    (tmp_path / "wild.yaml").write_text("events: [{at: 0.1, kind: stiffness, scale: 1e6}]")
    launcher = rig.forlac("run", "sim", f"events:={tmp_path / 'wild.yaml'}")
    assert launcher.wait(60) == 1
    assert "became unstable" in launcher.output and "Traceback" not in launcher.output


def test_a_node_started_alone_refuses_a_misspelt_parameter(rig):
    node = rig.start("controller", gradient__gama__velocity=1e-7)
    assert node.wait(30) == 1
    assert "did you mean 'gradient.gamma.velocity'" in node.output
