"""The policy node as a real process: with the other two, and fed by hand."""

import time

import numpy as np
import pytest
from foreign import read, rl_sar, write
from small_policies import echo, make, recurrent

from forlac_core.model import load_robot
from forlac_core.signals.messages import stamp_of
from forlac_lab.loop import ClosedLoop
from forlac_sim.events import load_events
from forlac_sim.imperfections import Imperfections

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
from geometry_msgs.msg import Twist, TwistStamped
from rig import wait_for
from sensor_msgs.msg import Imu, JointState, Joy
from std_msgs.msg import String
from std_srvs.srv import SetBool

from forlac_core.ros.description import LATCHED
from forlac_core.ros.messages import JointStates

NAMES = ["bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot"]


def run_both(rig, robot, model, seconds, command=None, events="none"):
    """The nodes' references are the loop's, bit for bit. Return the loop and its log."""
    references = rig.collect(JointState, "joint_references")
    arguments = [f"robot:={robot}", f"model:={model}", "seed:=3", "velocity_noise:=0.1"]
    arguments += [f"events:={events}"]
    arguments += [f"command:={','.join(map(str, command))}"] if command else []
    rig.forlac("run", "sim", "speed:=0", "paused:=true", *arguments)
    wait_for(lambda: references, 90)
    rig.call(SetBool, "/simulator/pause", data=False)
    wait_for(lambda: stamp_of(references[-1]) > seconds * 1e9, 60)

    loop, log = ClosedLoop(*load_robot(robot, model)), []
    names = loop.profile.names
    loop.start(3, load_events(events, names), Imperfections(velocity_noise=0.1), command)
    while loop.plant.time < seconds:
        loop.step(log)
    expected = {round(row[0] * 1e9): row[-len(names) :].tolist() for row in log}
    seen = {stamp_of(m): list(m.position) for m in references[:] if stamp_of(m) in expected}
    assert len(seen) > 0.8 * seconds / loop.profile.policy_period
    assert seen == {stamp: expected[stamp] for stamp in seen}
    return loop, np.array(log)


@pytest.mark.parametrize(("sensors", "period"), [("[imu]", 0.02), ("[odom, imu]", 1 / 60)])
def test_lockstep_equals_evaluate_with_history_and_recurrent_state(rig, tmp_path, sensors, period):
    terms = ["projected_gravity", "command", "joint_velocity", "last_action"]
    terms += [{"term": "gait_phase", "period": 0.4}] + ["linear_velocity"] * ("odom" in sensors)
    mounting = "imu: {rpy: [0.3, 0, 1]}"
    paths = make(tmp_path, sensors, more=mounting, period=period, observation=terms)
    loop, log = run_both(rig, *paths, 3, (0.5, 0, -0.2))
    assert loop.supervisor.armed and log[-500:, -6].std() > 0.01


def test_lockstep_equals_evaluate_for_an_imported_policy_on_a_go2(rig, tmp_path):
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    pose = np.repeat([0, 0.8, -1.5], 4).tolist()
    config = rl_sar(tmp_path, observations_history=[0, 2], default_dof_pos=pose)
    weights = write(tmp_path / "memory.onnx", recurrent(90, 12).SerializeToString())
    read(config, weights=weights, action__kp=60, action__kd=2).save(tmp_path / "model")
    loop, log = run_both(rig, "go2", tmp_path / "model", 2, (0.5, 0, -0.2))
    assert loop.supervisor.armed and np.ptp(log[-500:, -1]) > 1e-3
    urdfs = []
    rig.node.create_subscription(String, "robot_description", lambda m: urdfs.append(m), LATCHED)
    assert '<joint name="RL_calf_joint"' in wait_for(lambda: urdfs[0]).data


def test_lockstep_equals_evaluate_for_a_policy_that_sees_the_estimate(rig, tmp_path):
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    (tmp_path / "weak.yaml").write_text("events: [{at: 1, kind: motor, scale: 0.6}]")
    loop, _ = run_both(rig, "go2", "go2", 3, (0.5, 0, 0), tmp_path / "weak.yaml")
    assert loop.policy.strength.min() < 0.8


def test_lockstep_goes_on_past_a_sample_over_the_velocity_limit(rig, tmp_path):
    (tmp_path / "slow.yaml").write_text("base: cheetah\nsafety: {max_velocity: 18}")
    (tmp_path / "fast.yaml").write_text("events: [{at: 0.6, kind: velocity_offset, offset: 30}]")
    _, log = run_both(rig, tmp_path / "slow.yaml", "cheetah", 2, events=tmp_path / "fast.yaml")
    assert np.abs(log[::10, 7:13]).max() > 18


class Driver:
    """Publishes a robot at rest to a lone policy node, whose actions show its command and clock."""

    def __init__(self, rig, folder, shown="command", **parameters):
        terms = ["up", shown, {"term": "gait_phase", "period": 100, "waves": ["phase"]}]
        action = {"joints": NAMES[:4], "pose": 0, "kp": 1, "kd": 0, "scale": [1, 1, 1, 5000]}
        hold = {"joints": NAMES[4:], "pose": 0, "kp": 1, "kd": 0}
        described = {"action": action, "hold": hold, "history": {}, "recurrent": {}}
        robot, model = make(folder, graph=lambda *n: echo(*n, 3), observation=terms, **described)
        self.node = rig.start("policy", robot=robot, model=model, **parameters)
        self.references = rig.collect(JointState, "joint_references")
        self.speak = lambda kind, topic: rig.node.create_publisher(kind, topic, 100).publish
        self.states, self.imu = self.speak(JointState, "joint_states"), self.speak(Imu, "imu")
        self.stamp = 0
        self.until(lambda _: True)

    def tick(self, pause=0.005):
        self.stamp += 10_000_000
        self.imu(Imu())
        writer = JointStates(NAMES, ("position", "velocity"))
        self.states(writer.write(self.stamp, np.zeros(6), np.zeros(6)))
        time.sleep(pause)

    def until(self, condition, publish=lambda: None):
        """`condition` gets the command and the steps since the reset."""

        def met():
            publish()
            self.tick()
            return condition(np.round(self.references[-1].position[:4], 2).tolist())

        wait_for(met, 60)


def test_cmd_vel_steers_within_the_range_and_lapses(rig, tmp_path):
    driver, twist = Driver(rig, tmp_path, command="0.25,0,0"), Twist()
    twist.linear.x, twist.linear.y, twist.angular.z = 9.0, -0.25, -9.0
    steer = driver.speak(Twist, "cmd_vel")
    driver.until(lambda seen: seen[:3] == [1.5, -0.25, -1], lambda: steer(twist))
    pad, joy = driver.speak(Joy, "joy"), Joy(axes=[0.0, -1.0, 1.0, 1.0], buttons=[0, 0, 0, 0, 1])
    driver.until(lambda seen: seen[:3] == [-1, 0, 1], lambda: (steer(twist), pad(joy)))
    driver.until(lambda seen: seen[:3] == [0.25, 0, 0])
    forward = [message.position[0] for message in driver.references[:]]
    assert any(-0.9 < speed < 0.2 for speed in forward)  # it eased from one to the next
    assert "three numbers" in rig.set("policy", "command", "1").reason
    assert rig.set("policy", "command", "").successful
    driver.until(lambda seen: seen[:3] == [0, 0, 0])

    armed, writer = driver.speak(JointState, "controller/armed"), JointStates(["a"], ["position"])
    driver.until(lambda seen: seen[3] > 20)
    driver.until(lambda seen: seen[3] == 0, lambda: armed(writer.write(0, np.zeros(1))))
    for _ in range(20):
        driver.tick()
    assert driver.references[-1].position[3] == 0
    driver.until(lambda seen: seen[3] > 5, lambda: armed(writer.write(0, np.ones(1))))

    for pause, ticks in ((0.004, 100), (0.04, 30)):  # 2.5 and 0.25 times real time
        start = driver.stamp
        for _ in range(ticks):
            driver.tick(pause)
        steps = sum(stamp_of(message) > start for message in driver.references[:])
        assert steps == pytest.approx(ticks / 2, rel=0.25)


def test_the_estimate_is_read_by_name_and_is_nominal_when_unknown_or_stale(rig, tmp_path):
    driver = Driver(rig, tmp_path, shown={"term": "strength", "pick": [0, 1, 2]})
    driver.until(lambda seen: seen[:3] == [1, 1, 1])
    tell = driver.speak(JointState, "controller/estimate")
    message = JointState(name=["bshin", "payload", "bthigh"], position=[0.25, 3.0, np.nan])
    driver.until(lambda seen: seen[:3] == [1, 0.25, 1], lambda: tell(message))
    driver.until(lambda seen: seen[:3] == [1, 1, 1])


def test_each_unusable_input_is_logged_in_its_own_words(rig, tmp_path):
    driver, twist, level = Driver(rig, tmp_path, cmd_vel_stamped=True), TwistStamped(), Imu()
    twist.twist.linear.x, level.orientation.w = 1.0, 0.0
    steer = driver.speak(TwistStamped, "cmd_vel")
    driver.until(lambda seen: seen[0] == 1, lambda: steer(twist))

    def spoil():
        driver.states(JointState(name=NAMES, position=[0.0] * 6))
        driver.states(JointState(position=[0.0] * 6, velocity=[0.0] * 6))
        driver.imu(level)

    causes = "has no velocity", "has no joint names", "imu has a quaternion of all zeros"
    driver.until(lambda _: all(cause in driver.node.output for cause in causes), spoil)
    assert all(np.isfinite(message.position).all() for message in driver.references[:])
