"""`forlac teleop`: its keys, and the program itself in a pseudo-terminal."""

import os
import pty
import signal
import subprocess
import sys
import termios

import pytest

from forlac_cli.teleop_keys import HOLD, Keys

STILL = (0, 0, 0)


def test_the_robot_moves_only_while_a_key_repeats():
    keys = Keys()
    assert keys.command(0) is None
    keys.press("W", 0)
    assert keys.command(0.6) == (0.5, 0, 0)
    keys.press("KEY_LEFT", 0.6)
    keys.press("+", 0.6)
    assert keys.command(1.2) == (0.75, 0, 1.125)
    keys.press("w", 1.2)
    assert keys.command(1.2) == (0.75, 0, 0)
    assert [keys.command(1.21 + n * HOLD) for n in (1, 2)] == [STILL, None]
    keys.press("e", 5)
    assert keys.command(5) == (0, -0.75, 0)


@pytest.mark.parametrize(("key", "asked"), [("x", None), ("^[", None), (" ", "stop")])
def test_any_other_key_halts_it(key, asked):
    keys = Keys()
    keys.press("s", 0)
    assert (keys.press(key, 0.1), keys.command(0.1)) == (asked, STILL)


def test_all_of_29_joints_fit_a_small_terminal_and_trouble_keeps_its_reason(rig):
    from forlac_cli.teleop import table
    from forlac_core.ros.node import OK, WARN
    from forlac_core.ros.reports import Finding

    joints = {f"right_shoulder_pitch_{j:02}_joint": Finding(OK, "healthy") for j in range(28)}
    joints["waist_yaw_joint"] = Finding(WARN, "faulty: motor 52% of nominal")
    cells = table(joints, top=8, height=24, width=80)
    assert len({(row, column) for row, column, *_ in cells}) == 29
    assert all(row < 24 and len(text) < room for row, _, room, (_, text) in cells)
    assert cells[0][3].text.endswith("motor 52% of nominal")


def test_it_steers_stops_and_shows_verdicts_in_a_terminal(rig):
    from geometry_msgs.msg import TwistStamped
    from rig import wait_for
    from std_msgs.msg import UInt8

    from forlac_mrac.supervision.states import State

    rig.spawn(*rig.command("controller"), "-r", "__ns:=/dog")
    twists, states = rig.collect(TwistStamped, "dog/go"), rig.collect(UInt8, "dog/controller/state")
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    termios.tcsetwinsize(terminal, (24, 100))
    before, screen = termios.tcgetattr(terminal), bytearray()
    command = [sys.executable, "-m", "forlac_cli", "teleop", "namespace:=dog", "cmd_vel:=go"]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    teleop = subprocess.Popen(command, env=rig.environment | {"TERM": "xterm"}, **ends)

    def until(condition, key=b""):
        def met():
            os.write(keyboard, key)
            try:
                screen.extend(os.read(keyboard, 65536))
            except BlockingIOError:
                assert teleop.poll() is None, screen
            return condition()

        wait_for(met, 90, screen)

    try:
        until(lambda: all(word in screen for word in (b"disarmed", b"ffoot", b"unknown")))
        os.write(keyboard, b"\x1b[9;9w")  # a key that the terminal's description lacks
        until(lambda: b"refused" in screen, b"2")
        assert not twists
        until(lambda: twists[-1].twist.linear.x == 0.5, b"w")
        until(lambda: twists[-1].twist.linear.x == 0)
        until(lambda: states[-1].data == State.STOPPED, b" ")
        until(lambda: twists[-1].twist.angular.z == -0.75, b"d")
        teleop.send_signal(signal.SIGINT)
        assert teleop.wait(30) == 0
        wait_for(lambda: twists[-1].twist.angular.z == 0)
        assert termios.tcgetattr(terminal) == before
    finally:
        teleop.kill()
        os.close(keyboard)
        os.close(terminal)
