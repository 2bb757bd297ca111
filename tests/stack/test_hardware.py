"""The stack on the wall clock, with drivers as they really are. Real processes, real DDS."""

import signal
import threading
import time

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rig import wait_for
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, UInt8
from std_srvs.srv import SetBool, Trigger

from forlac_mrac.supervision.supervisor import State

NAMES = ["bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot"]
LIMITS = np.array([120, 90, 60, 120, 60, 30])
# A busy test machine can stall a process for longer than the default timeout.
PATIENT = {"safety__timeout": 0.5}


class Driver:
    """A robot held still at 0.01·(1 … 6) rad, and a source of references of 0.3 rad."""

    def __init__(self, rig):
        unreliable = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.states = rig.node.create_publisher(JointState, "joint_states", unreliable)
        self.references = rig.node.create_publisher(JointState, "joint_references", 10)
        self.rate, self.groups, self.stamp = 200, [NAMES], lambda tick: tick * 5_000_000
        self.effort, self.referencing, self.running = [], True, True
        self.thread = threading.Thread(target=self.run)
        self.thread.start()

    def publish(self, stamp_ns):
        for names in self.groups:
            position = [0.01 * (NAMES.index(n) + 1) if n in NAMES else np.nan for n in names]
            message = JointState(name=names, position=position, velocity=[0.0] * len(names))
            message.effort = self.effort * len(names)
            stamp = message.header.stamp
            stamp.sec, stamp.nanosec = divmod(stamp_ns, 10**9)
            self.states.publish(message)

    def run(self):
        tick = 0
        while self.running:
            tick += 1
            self.publish(self.stamp(tick))
            if self.referencing and tick % 4 == 0:
                self.references.publish(JointState(name=NAMES, position=[0.3] * 6))
            time.sleep(1 / self.rate)


K0 = LIMITS * (0.3 - 0.01 * np.arange(1, 7))


@pytest.fixture
def driver(rig):
    driver = Driver(rig)
    yield driver
    driver.running = False
    driver.thread.join()


class Watch:
    def __init__(self, rig, commands="joint_commands"):
        self.rig = rig
        self.commands = rig.collect(JointState, commands)
        self.states = rig.collect(UInt8, "controller/state")

    def until(self, state):
        self.states.clear()
        wait_for(lambda: self.states and self.states[-1].data == state, what=f"not {state.name}")

    def enable(self):
        """Again and again, for a busy machine may stall the controller while it ramps in."""

        def active():
            return self.rig.call(SetBool, "/controller/enable", data=True).message == "active"

        wait_for(active)
        self.until(State.ACTIVE)

    def efforts(self, count=20):
        """Of commands sent from now on."""
        time.sleep(0.1)
        self.commands.clear()
        wait_for(lambda: len(self.commands) >= count)
        return np.array([message.effort for message in self.commands[:count]])


def test_awkward_drivers_get_the_right_commands(rig, driver):
    rig.start("controller", **PATIENT)
    watch = Watch(rig)
    assert not watch.efforts().any()
    watch.enable()
    for change in (
        {"groups": [["gripper", *reversed(NAMES)]], "effort": [np.nan]},
        {"groups": [NAMES[4:], ["camera"], NAMES[:4]], "effort": []},
        {"groups": [NAMES], "stamp": lambda tick: 0, "rate": 1000},
        {"stamp": lambda tick: tick // 7 * 10**6},
        {"stamp": lambda tick: 1_700_000_000 * 10**9 + tick % 9 * 5_000_000, "rate": 200},
    ):
        vars(driver).update(change)
        np.testing.assert_allclose(watch.efforts(), np.tile(K0, (20, 1)), err_msg=str(change))
    assert watch.commands[-1].header.stamp.sec == 1_700_000_000


def test_bad_messages_and_a_burst_of_parameters_give_no_unsafe_command(rig, driver):
    node = rig.start("controller", **PATIENT)
    watch = Watch(rig)
    watch.enable()
    watch.commands.clear()
    for bad in (np.nan, np.inf, -1e308, 1e4):
        for fields in (
            {"position": [bad] * 6, "velocity": [0.0] * 6},
            {"position": [0.0] * 6, "velocity": [bad] * 6},
            {"position": [bad] * 2},
        ):
            driver.states.publish(JointState(name=NAMES, **fields))
            driver.references.publish(JointState(name=NAMES, position=[bad] * 6))
            time.sleep(0.02)
    driver.states.publish(JointState())
    efforts = np.array([message.effort for message in watch.commands[:]])
    np.testing.assert_allclose(efforts, np.tile(K0, (len(efforts), 1)))

    driver.rate, rng = 1000, np.random.default_rng(0)
    client = rig.node.create_client(SetParameters, "/controller/set_parameters")
    wait_for(client.service_is_ready)
    choices = {
        "law": ["fixed", "gradient", "kalman", "other"],
        "dither": [0.5, np.inf],
        "gradient.gamma.reference": [0.01, np.nan, -1],
        "gradient.clamp.reference": [1, 1e9],
        "kalman.clamp.motor": [0.9, 1.0],
    }
    for _ in range(100):
        values = [Parameter(k, value=v[rng.integers(len(v))]) for k, v in choices.items()]
        client.call_async(SetParameters.Request(parameters=[v.to_parameter_msg() for v in values]))
        time.sleep(0.003)
    assert rig.get("controller", "dither") == 0.5
    efforts = np.array([message.effort for message in watch.commands[:]])
    assert np.isfinite(efforts).all() and np.ptp(efforts, axis=0).min() > 1
    # No refused value stuck, and nothing that the burst did outlasts it.
    kept = "gradient.gamma.reference", "gradient.clamp.reference", "kalman.clamp.motor"
    assert [rig.get("controller", name) for name in kept] == [0.01, 1, 0.9]
    assert rig.set("controller", "law", "fixed").successful
    assert rig.set("controller", "dither", 0.0).successful
    wait_for(lambda: np.allclose(watch.commands[-1].effort, K0))
    assert watch.states[-1].data == State.ACTIVE and "Traceback" not in node.output


def test_stops_a_second_publisher_and_shutdown(rig, driver):
    node = rig.start("controller", use_sim_time=True, **PATIENT)  # and no /clock ever comes
    watch, diagnostics = Watch(rig), rig.collect(DiagnosticArray, "/diagnostics")
    watch.enable()
    rig.call(SetBool, "/controller/emergency_stop", data=True)
    assert "latched" in rig.call(SetBool, "/controller/enable", data=True).message
    assert not watch.efforts().any() and watch.states[-1].data == State.STOPPED
    rig.call(SetBool, "/controller/emergency_stop", data=False)
    watch.until(State.DISARMED)

    watch.enable()
    driver.groups = []
    watch.until(State.LIMP)
    assert not watch.efforts(5).any()
    driver.groups = [NAMES]
    assert not watch.efforts().any()

    watch.enable()
    rig.node.create_publisher(JointState, "joint_commands", 1)
    wait_for(lambda: any("second publisher" in m.status[0].message for m in diagnostics[:]))
    assert watch.efforts().all()
    node.terminate()
    assert node.wait(30) == 0
    wait_for(lambda: not any(watch.commands[-1].effort))


def test_a_stall_in_the_middle_of_a_tick_is_noticed(rig, driver):
    driver.rate = 1000
    node = rig.start("controller", safety__timeout=0.3, safety__ramp=0.01)
    watch = Watch(rig)
    for _ in range(6):
        watch.enable()
        # The burst keeps the node inside its ticks, so that the signal lands in one.
        for _ in range(16):
            driver.publish(0)
        node.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        node.send_signal(signal.SIGCONT)
        watch.until(State.LIMP)


def test_the_log_names_what_is_missing(rig, driver):
    driver.groups, driver.referencing = [["hip", *NAMES[1:]]], False
    launcher = rig.forlac("run", "hardware", "odom:=/base/odometry")
    launcher.wait_for_output("/joint_states lacks the joints bthigh; its last message had hip")
    launcher.wait_for_output("/base/odometry has no publisher")
    launcher.wait_for_output("/joint_commands has no subscriber")


def test_a_node_waits_before_it_warns_of_an_input_that_has_ended(rig):
    policy = rig.start("policy")
    policy.wait_for_output("/odom has no publisher")  # so its own start is well past
    references, simulator = rig.collect(JointState, "joint_references"), rig.start("simulator")
    wait_for(lambda: len(references) > 150)  # 3 s, by when a warning may be repeated
    before, killed_at = len(policy.output), time.monotonic()
    simulator.kill()
    wait_for(lambda: "/joint_states has" in policy.output[before:])
    assert time.monotonic() - killed_at > 2.5


def test_a_driver_with_its_own_names_signs_and_topics_runs_the_robot(rig, tmp_path):
    robot = tmp_path / "mine.yaml"
    robot.write_text("base: cheetah\njoints: {bshin: {driver_name: knee, sign: -1, offset: 1.0}}")
    order = ["knee", "ffoot", "fshin", "fthigh", "bfoot", "bthigh"]
    rig.spawn(
        *rig.command("simulator", robot=str(robot), rate=250, delay=0.002, drop=0.01),
        *("-r", "joint_states:=/driver/state", "-r", "joint_commands:=/driver/torque"),
    )
    rig.forlac(
        *("run", "hardware", f"robot:={robot}", f"array_order:={','.join(order)}"),
        *("joint_states:=/driver/state", "joint_commands:=/driver/torque", "safety.timeout:=0.5"),
    )
    odometry, watch = rig.collect(Odometry, "odom"), Watch(rig, "/driver/torque")
    arrays = rig.collect(Float64MultiArray, "joint_command_array")
    assert not watch.efforts().any()
    watch.enable()
    wait_for(lambda: odometry[-1].twist.twist.linear.x > 5)
    command = watch.commands[-1]
    efforts = dict(zip(command.name, command.effort, strict=True))
    wait_for(lambda: [efforts[name] for name in order] in [list(m.data) for m in arrays[:]])


@pytest.mark.parametrize(
    ("name", "state"),
    [("simulator", State.LIMP), ("controller", State.LIMP), ("policy", State.DAMPING)],
)
def test_each_node_is_frozen_killed_and_restarted(rig, name, state):
    def start(node):
        return rig.start(node, **PATIENT if node == "controller" else {})

    def go_on():
        rig.call(Trigger, "/simulator/reset")  # losing its torque in mid-stride can flip the robot
        watch.enable()

    nodes = {node: start(node) for node in ("simulator", "controller", "policy")}
    watch, odometry = Watch(rig), rig.collect(Odometry, "odom")
    watch.enable()
    nodes[name].send_signal(signal.SIGSTOP)
    time.sleep(0.8)
    nodes[name].send_signal(signal.SIGCONT)
    watch.until(state)
    assert state is State.DAMPING or not watch.efforts().any()
    go_on()

    nodes[name].kill()
    if name == "controller":  # the driver's own timeout brings the robot to rest
        time.sleep(0.3)
        wait_for(lambda: abs(odometry[-1].twist.twist.linear.x) < 0.05)
    else:
        watch.until(state)
    start(name)
    watch.until(State.DISARMED if name == "controller" else state)
    go_on()
    wait_for(lambda: odometry[-1].twist.twist.linear.x > 3)
