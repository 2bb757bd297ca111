"""Runs of `evaluate`'s loop with a held command, for the benchmarks of trained policies."""

from typing import NamedTuple

import numpy as np

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop


class Trial(NamedTuple):
    command: tuple[float, float, float]
    events: tuple = ()


class Runs(NamedTuple):
    """Each field has a row for each run."""

    velocity: np.ndarray  # mean forward, sideways and turning speed
    error: np.ndarray  # that less the command
    fell: np.ndarray  # or was stopped


def open_loop(robot, entry):
    """For MODEL, under the default law with the real estimator, or for MODEL:fixed."""
    model, _, law = entry.partition(":")
    settings = {"law": law} if law else {}
    if law == "fixed":  # its health report would only cost time
        settings["reference_model"] = "none"
    return ClosedLoop(*load_robot(robot, model), settings)


def run(loop, trials, run_up, seconds, first_seed=0):
    """Each trial on a seed of its own. The velocity is the mean over `seconds` after the run-up."""
    velocities, fell = [], []
    for seed, (command, events) in enumerate(trials, first_seed):
        loop.start(seed, events, command=command if loop.policy.steerable else None)
        loop.measure(run_up)
        velocities.append(loop.measure(seconds).velocity)
        fell.append(loop.fell or not loop.supervisor.armed)
    commands = [trial.command for trial in trials]
    return Runs(np.array(velocities), np.subtract(velocities, commands), np.array(fell))


def spread(values, digits=2):
    """The mean ± the standard deviation."""
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}"
