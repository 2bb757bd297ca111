"""Every shipped model really runs, under the default law."""

import pytest

from forlac_core.model import load_robot
from forlac_core.resources import shipped
from forlac_lab.loop import ClosedLoop

# m/s, of the policies that take no command. The speed varies by some percent from run to run.
FLAT_OUT = {"cheetah": 8.1, "cheetah-paper": 10.4, "cheetah-randomised": 9.8, "cheetah-v5": 11.7}
FLAT_OUT |= {"hopper": 2.0}
NEEDS = {"cheetah-paper": "dm_control", "go2": "cmeel", "go2-blind": "cmeel"}


@pytest.mark.parametrize("name", sorted(path.name for path in shipped("models").iterdir()))
def test_it_reaches_its_speed_and_no_sound_joint_is_blamed(name):
    if name in NEEDS:
        pytest.importorskip(NEEDS[name], reason="needs an extra")
    loop = ClosedLoop(*load_robot(name))
    steerable = loop.policy.steerable
    speed = 0.5 * loop.policy.commands.forward[1] if steerable else FLAT_OUT[name]
    loop.start(0, command=(speed, 0, 0) if steerable else None)
    loop.run(4)
    assert loop.run(2) == pytest.approx(speed, rel=0.2) and not loop.fell
    assert loop.controller.settings["law"] == "kalman"
    assert loop.controller.strength == pytest.approx(1, abs=0.15)
