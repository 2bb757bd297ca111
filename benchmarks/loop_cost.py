"""What `forlac evaluate` costs on one core, against its `mj_step` calls and inference alone.

python benchmarks/loop_cost.py [ROBOT[=MODEL] ...] [--command VX,VY,WZ]

One run records every state, torque and observation. A bare loop then replays them through
`mj_step` and ONNX Runtime, and must end in the same state. The two are timed in turns, by the
thread's CPU time.
"""

import argparse
import copy
import statistics
import time

import mujoco
import numpy as np
from tables import table

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_policy.steering import parse_command

WARM_UP, SECONDS, ROUNDS = 3, 5, 9  # the start, with its support and its checks, is left out


def started(loop, seed, command):
    loop.start(seed, command=command if loop.policy.steerable else None)
    loop.run(WARM_UP)
    return loop


def record(loop):
    """For each policy step, the graph's inputs and the torques of its ticks."""
    plant, steps = loop.plant, []
    step_plant, network = plant.step, loop.policy.network

    def noting():
        step_plant()
        steps[-1][1].append(plant.data.qfrc_applied.copy())

    plant.step = noting
    for _ in range(round(SECONDS / loop.profile.policy_period)):
        steps.append(({}, []))
        loop.step()
        steps[-1][0].update(copy.deepcopy(network.feed))
    del plant.step
    return steps


def time_bare(loop, data, steps):
    model, session = loop.plant.model, loop.policy.network.session
    substeps, force = round(loop.profile.period / model.opt.timestep), data.qfrc_applied
    outputs = [port.name for port in session.get_outputs()]
    began = time.thread_time()
    for feed, torques in steps:
        session.run(outputs, feed)
        for torque in torques:
            force[:] = torque
            mujoco.mj_step(model, data, substeps)
    return time.thread_time() - began


def time_loop(loop):
    began = time.thread_time()
    for _ in range(SECONDS):
        loop.measure(1)
    return time.thread_time() - began


def compare(loop, command):
    """The cells of one row."""
    whole, bare = [], []
    for seed in range(ROUNDS):
        data = copy.copy(started(loop, seed, command).plant.data)
        steps = record(loop)
        assert loop.supervisor.armed and not loop.fell
        bare.append(time_bare(loop, data, steps))
        assert np.array_equal(data.qpos, loop.plant.data.qpos)
        whole.append(time_loop(started(loop, seed, command)))
    costs = [1e3 * statistics.median(times) / SECONDS for times in (whole, bare)]
    ratios = np.divide(whole, bare)
    ratio = f"{ratios.mean():.1f} ± {ratios.std():.1f}"
    return *(f"{cost:.1f}" for cost in costs), ratio, f"{1e3 / costs[0]:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="*", default=["cheetah", "hopper"])
    parser.add_argument("--command", type=parse_command, default="0.5,0,0")
    given = parser.parse_args()
    rows = []
    for robot in given.robots:
        profile, model = load_robot(*robot.split("="))
        for estimator, settings in (("on", {}), ("off", {"reference_model": "none"})):
            cells = compare(ClosedLoop(profile, model, settings), given.command)
            rows.append([f"`{profile.name}`", estimator, *cells])
    costs = ["Whole loop [ms]", "Physics and inference [ms]", "Ratio", "Times real time"]
    print(table(["Robot", "Estimator", *costs], rows))


if __name__ == "__main__":
    main()
