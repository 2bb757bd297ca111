"""From cmd_vel and a gamepad to the policy's command, and to the controller's state."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_policies import make

from forlac_core.policies.description import Commands
from forlac_mrac.supervision.states import State
from forlac_policy.gamepad import LAYOUT, Gamepad
from forlac_policy.steering import Clocks, Steering

RANGES = Commands(forward=(-1, 1.5), sideways=(-0.5, 0.5), turning=(-1, 1))
A, B, X, Y, L1, _, SELECT, START = range(8)
STILL = (0, 0, 0)


def steering(default=None):
    made = Steering(RANGES, 0.02)
    made.configure(default, 2.0, 4.0)
    return made


def at(step):
    return Clocks(0.02 * step, 0.02 * step)


@given(st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 3), min_size=1, max_size=8))
def test_any_commands_stay_within_range_and_acceleration_and_lapse(wishes):
    helm, commands = steering(), [STILL]
    for step in range(20 * len(wishes) + 70):
        if step % 20 == 0 and wishes[step // 20 :]:
            helm.take("cmd_vel", wishes[step // 20], at(step))
        commands.append(helm.step(at(step), armed=True))
    change = np.diff(commands, axis=0) / 0.02
    assert np.hypot(*change.T[:2]).max() <= 2 + 1e-9 and np.abs(change[:, 2]).max() <= 4 + 1e-9
    np.testing.assert_allclose(commands, RANGES.cut(np.array(commands)), atol=1e-12)
    assert commands[-1] == STILL


def test_a_constant_command_needs_no_easing_and_arming_gives_no_jolt():
    helm = steering(default=(9, 0, 0))
    assert helm.step(at(0), armed=True) == (1.5, 0, 0)
    helm = steering()
    for step in range(100):
        helm.take("cmd_vel", (1, 0, 0), at(step))
        assert helm.step(at(step), armed=False) == STILL
    assert helm.step(at(100), armed=True) == pytest.approx((0.04, 0, 0))


def test_the_gamepad_wins_over_cmd_vel_until_it_is_silent_on_both_clocks():
    helm = steering()
    helm.configure(None, 1000, 1000)
    helm.take("joy", (1, 0, 0), Clocks(0, 0))
    for now, forward in (((0.4, 0.4), 1), ((0.1, 2), 1), ((2, 0.1), 1), ((0.5, 0.5), -1)):
        helm.take("cmd_vel", (-1, 0, 0), Clocks(*now))
        assert helm.step(Clocks(*now), armed=True)[0] == forward


def pad(**layout):
    gamepad = Gamepad({p.name: p.default for p in LAYOUT} | layout, RANGES)

    def read(*down, axes=(0, 0, 1, 0, 0, 1, 0, 0)):
        return gamepad.read(axes, [int(button in down) for button in range(11)])

    return read


def test_sticks_count_only_under_the_dead_man_and_span_the_models_range():
    read, pushed = pad(), (-1, 1, 1, -0.525, 0, 1)
    assert read(axes=pushed).command is None
    assert read(L1, axes=pushed).command == pytest.approx((1.5, -0.5, -0.5))
    assert read(L1, axes=(0.04, -1, 1, 0, 0, 1)).command == (-1, 0, 0)
    assert [read(axes=pushed).command for _ in range(2)] == [STILL, None]
    assert pad(**{"joy.axis.sideways": -1})(L1, axes=pushed).command[1] == 0


def test_a_button_acts_once_a_press_and_only_the_stop_needs_no_dead_man():
    read = pad()
    assert read(L1, Y).request is None  # down from the start
    names = {A: "stand", X: "lie_down", Y: "enable", SELECT: "disable", START: "release"}
    for button, name in names.items():
        presses = (), (button,), (L1, button), (L1,), (L1, button), (L1, button)
        assert [read(*down).request for down in presses] == [None] * 4 + [name, None]
    assert [read(*down).request for down in ((), (L1, A, Y), (L1, B, X))] == [None, None, "stop"]
    assert read(L1, B, START) == (None, None, None)
    assert pad()(B, axes=()).request == "stop"


@pytest.mark.parametrize("axes", [(0, 1), (0, math.nan, 0, 0), (0, 32767, 0, 0)])
def test_a_gamepad_that_makes_no_sense_is_let_go(axes):
    read = pad()
    read(L1)
    command, request, flaw = read(L1, Y, axes=axes)
    assert (command, request) == (STILL, None) and flaw


def test_joy_arms_and_stops_the_robot_and_the_bag_has_what_steered_it(rig, tmp_path):
    from geometry_msgs.msg import TwistStamped
    from rig import wait_for
    from sensor_msgs.msg import Joy
    from small_bags import wait_until_recorded
    from std_msgs.msg import UInt8

    robot, model = make(tmp_path, more="safety: {max_tilt: 4, min_height: -1}")
    arguments = f"robot:={robot}", f"model:={model}", f"record:={tmp_path / 'bag'}"
    others = "namespace:=dog", "start_enabled:=false", "cmd_vel_stamped:=true", "speed:=0.5"
    stack = rig.forlac("run", "sim", *arguments, *others)
    states = rig.collect(UInt8, "dog/controller/state")
    joy = rig.node.create_publisher(Joy, "dog/joy", 10)
    stack.wait_for_output("disarmed")

    def press(button, state):
        chords = itertools.cycle([()] * 20 + [(L1, button)] * 20)

        def reached():
            down = next(chords)
            joy.publish(Joy(axes=[0.0] * 8, buttons=[int(b in down) for b in range(8)]))
            return states[-1].data == state

        wait_for(reached, what=stack.output)

    press(Y, State.ACTIVE)
    press(B, State.STOPPED)
    press(START, State.DISARMED)
    stack.wait_for_output("gamepad: stop: stopped")

    twist = rig.node.create_publisher(TwistStamped, "dog/cmd_vel", 10)
    topics = {"/dog/cmd_vel", "/dog/joy", "/dog/imu"}
    wait_until_recorded(
        tmp_path / "bag", topics, lambda: (twist.publish(TwistStamped()), joy.publish(Joy()))
    )
