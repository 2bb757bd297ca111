"""On the wall clock the estimator spreads a window's work over several ticks."""

import pytest

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_mrac.health import Health
from forlac_sim.events import Event


def pause_at_every_stage(loop):
    """Return a list that gets, at each tick, how old the last window is in s."""
    controller, tick, ages = loop.controller, loop.supervisor.tick, []
    controller.defers_update = True

    def tick_and_learn(*sample):
        effort = tick(*sample)
        controller.update_estimate(0.0)
        ages.append(loop.plant.time - controller.estimator.windows.shape[2])
        return effort

    loop.supervisor.tick = tick_and_learn
    return ages


# `learned` has more stages to a window than ticks, and must still keep up.
@pytest.mark.parametrize("model", ["body", "learned"])
def test_a_fault_is_found_and_no_window_piles_up(model):
    loop = ClosedLoop(*load_robot("cheetah"), {"reference_model": model})
    loop.start(2000, [Event.of("motor", 0.6, 3, ["bshin"])])
    ages = pause_at_every_stage(loop)
    loop.run(5)
    assert Health(loop.supervisor).joint(1).faults == ("motor",)
    assert loop.controller.strength == pytest.approx([1, 0.6, 1, 1, 1, 1], abs=0.05)
    assert max(ages[1000:]) < 0.03


def test_work_that_has_paused_does_not_outlive_a_reset():
    loop = ClosedLoop(*load_robot("cheetah"), {"reference_model": "body"})
    loop.start(2000, [Event.of("motor", 0.6, 1, ["bshin"])])
    loop.run(3)
    estimator, commands = loop.controller.estimator, loop.controller.commands
    loop.controller.defers_update = True
    loop.step()
    for _ in range(3):  # up to the filter's correction
        estimator.update(commands, 0.0)
    loop.controller.forget()
    estimator.update(commands)
    assert not estimator.filter.w.any()
