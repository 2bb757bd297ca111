"""The Unitree driver against the stand-in. Real processes, and real DDS on both sides."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
pytest.importorskip("cyclonedds", reason="needs the `unitree` extra")
pytest.importorskip("cmeel", reason="needs the `robots` extra")
from cyclonedds.idl import types
from rig import wait_for
from sensor_msgs.msg import JointState, Joy
from stand_in import StandIn
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from forlac_core.profile import load_profile
from forlac_core.ros.messages import MotorWriter
from forlac_core.signals.motors import MotorCommand
from forlac_sim.plant import Plant
from forlac_unitree import other_senders
from forlac_unitree.bus import Bus

RATE = 250  # Hz: a busy test machine must keep up


class Commander:
    """In the controller's place: it holds the profile's pose, or damps."""

    def __init__(self, rig, profile):
        self.hold, self.damp = MotorCommand.damping(profile), MotorCommand.damping(profile)
        self.hold.position[:], self.hold.kp[:] = profile.column("pose"), 20
        self.command, self._writer = self.damp, MotorWriter(profile)
        self._publisher = rig.node.create_publisher(JointState, "motor_commands", 1)
        self._faults = rig.collect(String, "driver_fault")
        rig.node.create_timer(0.01, self._publish)

    def _publish(self):
        if command := self.command:
            self._publisher.publish(self._writer.write(0, command))

    def wait_for_fault(self, text):
        wait_for(lambda: text in self._faults[-1].data, what=text)

    def drive(self, robot):
        self.command = self.damp
        wait_for(lambda: not self._faults[-1].data)
        self.command = self.hold
        wait_for(lambda: robot.driven)


@pytest.mark.parametrize(
    ("name", "byte"), [("go2", types.byte), ("g1", types.uint8)], ids=["go2", "g1"]
)
def test_the_driver_arms_only_alone_and_every_hazard_ends_in_damping(rig, name, byte):
    profile = load_profile(name)
    driver = rig.start("unitree", robot=name, unitree_domain=rig.domain, command_timeout=1.0)
    commander, joys = Commander(rig, profile), rig.collect(Joy, "joy")
    commander.wait_for_fault("no state of a")
    robot = StandIn(Plant(profile, RATE), rig.domain, byte=byte)
    robot.mode = None

    def damps(fault):
        commander.wait_for_fault(fault)
        wait_for(lambda: robot.heard[-1].damps)

    with robot:
        commander.wait_for_fault("does not say")
        robot.mode = "normal"
        commander.wait_for_fault("motion service (normal)")
        commander.command = commander.hold
        assert rig.call(Trigger, "/unitree/release").success
        wait_for(lambda: not robot.mode)
        lies_down = [other_senders.STAND_DOWN] * (name == "go2")
        assert robot.requests[: len(lies_down) + 1] == [*lies_down, other_senders.RELEASE_MODE]
        robot.rival, commander.command = True, commander.damp
        commander.wait_for_fault("another process")
        assert not robot.heard
        assert not joys
        robot.rival = False

        commander.drive(robot)
        robot.press("L2", "B", left=(0.0, 0.5))
        damps("stop buttons")
        wait_for(lambda: joys[-1].axes[1] == 0.5)
        robot.press()
        time.sleep(0.1)
        assert robot.heard[-1].damps  # though the commands still drive

        flags = robot.motors["motorstate"] if name == "g1" else robot.motors["reserve"][:, 0]
        for values, bad, fault in (
            (robot.motors["temperature"][4:5], 90, "is at 90 °C"),
            (flags[4:5], 1 << (31 if name == "g1" else 8), "lost connection"),
            (robot.battery["soc"], 5, "battery is at 5%"),
        ):
            commander.drive(robot)
            good, values[...] = values.copy(), bad
            damps(fault)
            values[...] = good

        commander.drive(robot)
        commander.command = None
        damps("no usable command")
        commander.drive(robot)
        driver.terminate()
        assert driver.wait(30) == 0, driver.output
        wait_for(lambda: robot.heard[-1].damps)
    assert not robot.refused


def test_one_launch_raises_a_go2_and_a_frozen_controller_cannot_resume(rig, bobbing):
    profile, model = load_profile("go2"), bobbing("go2")
    launcher = rig.forlac(
        *("run", "hardware", "robot:=go2", "driver:=unitree", f"model:={model}"),
        *(f"unitree_domain:={rig.domain}", "command_timeout:=1", "safety.timeout:=1"),
    )

    def enable():
        return rig.call(SetBool, "/controller/enable", data=True)

    launcher.wait_for_output("disarmed", timeout=180)
    robot = StandIn(Plant(profile, RATE, lying=True), rig.domain, patience=0.1)
    robot.mode = "normal"
    with robot:
        wait_for(lambda: "unitree/release" in enable().message)
        robot.mode = ""
        wait_for(lambda: enable().success)
        launcher.wait_for_output("] active")
        began = robot.plant.time
        wait_for(lambda: robot.plant.time > began + 1, 60)
        assert robot.driven, launcher.output
        assert robot.torso.z > 0.2

        nodes = launcher.children()
        os.kill(nodes["controller"], signal.SIGSTOP)
        os.kill(nodes["unitree"], signal.SIGQUIT)  # Ctrl-\ must not end it
        wait_for(lambda: robot.heard[-1].damps)
        robot.heard.clear()
        os.kill(nodes["controller"], signal.SIGCONT)
        launcher.wait_for_output("To go on, call `enable`")
        wait_for(lambda: robot.torso.z < 0.15)
        assert all(heard.damps for heard in list(robot.heard))
    assert not robot.refused


def test_on_loopback_no_socket_hears_another_interface(rig):
    def udp_sockets():
        for link in Path("/proc/self/fd").iterdir():
            if link.is_socket():
                with socket.socket(fileno=os.dup(int(link.name))) as found:
                    if found.type == socket.SOCK_DGRAM and found.family == socket.AF_INET:
                        device = found.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
                        yield found.getsockname(), device.rstrip(b"\0")

    of_the_rig = set(udp_sockets())
    bus = Bus("lo", rig.domain)
    found = set(udp_sockets()) - of_the_rig
    assert any(device == b"lo" for _, device in found)
    assert all(host == "127.0.0.1" or device == b"lo" for (host, _), device in found), found
    del bus
