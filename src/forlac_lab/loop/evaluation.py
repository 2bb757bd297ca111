"""`forlac evaluate`: speed and falls over seeds. `sweep` makes the combinations."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from forlac_core.errors import ForlacError
from forlac_core.files import validate
from forlac_core.model import Model
from forlac_core.parameters import Settings
from forlac_core.profile import Profile
from forlac_lab.compiling import compile_for
from forlac_lab.loop.closed_loop import ClosedLoop
from forlac_lab.workers import Workers
from forlac_mrac.health import Health
from forlac_mrac.parameters import FOR_THE_NODES, LAW, controller_parameters
from forlac_policy.steering import Command
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant
from forlac_sim.terrain import Terrain

_WORTH_A_PROCESS = 100_000  # ticks: starting one takes about as long as these
_SEEDS_A_TASK = 5
MAX_SECONDS = 1e6  # simulated, of all runs together; the result has a row for each


class _Trial(NamedTuple):
    """What the runs share."""

    profile: Profile
    model: Model
    settings: Mapping[str, object]
    imperfections: Imperfections
    terrain: Terrain
    events: Sequence[Event]
    duration: float
    command: Command | None
    plant: Path | None


def evaluate(
    profile: Profile,
    model: Model,
    combinations: Sequence[Mapping[str, object]],
    events: Sequence[Event],
    duration: float,
    seeds: Sequence[int],
    workers: Workers,
    command: Command | None = None,
    plant: Path | None = None,
) -> list[dict[str, Any]]:
    """A result for each combination of controller's parameters, imperfections and terrain."""
    profile = profile.with_policy(model.description)
    if duration < profile.policy_period:
        raise ForlacError(
            f"duration: should be at least the policy's period, {profile.policy_period:g} s "
            f"(got {duration:g})"
        )
    seconds = len(combinations) * len(seeds) * duration
    if seconds > MAX_SECONDS:
        swept = " times combinations" * (len(combinations) > 1)
        raise ForlacError(f"duration times seeds{swept} should be at most {MAX_SECONDS:,.0f} s")
    trials = [
        _Trial(
            profile, model, *_split_settings(profile, settings), events, duration, command, plant
        )
        for settings in combinations
    ]
    if not workers.scheduler:
        for reference in {str(trial.settings.get("reference_model", "auto")) for trial in trials}:
            compile_for(profile, model, reference)

    size = min(_SEEDS_A_TASK, int(1 + _WORTH_A_PROCESS * profile.period / duration))
    if seconds / profile.period < 3 * _WORTH_A_PROCESS:
        workers = workers._replace(jobs=workers.jobs or 1)
    parts = [(trial, seeds[i : i + size]) for trial in trials for i in range(0, len(seeds), size)]
    tasks = [(*part, index == 0) for index, part in enumerate(parts)]
    runs = [run for batch in workers.map(_run, tasks) for run in batch]
    return [
        _result(profile, seeds, runs[first : first + len(seeds)])
        for first in range(0, len(runs), len(seeds))
    ]


def _split_settings(
    profile: Profile, settings: Mapping[str, object]
) -> tuple[dict[str, object], Imperfections, Terrain]:
    """All are checked here, so that a sweep does not fail at its last combination."""
    sensing = {k: v for k, v in settings.items() if k in Imperfections.model_fields}
    ground = {k: v for k, v in settings.items() if k in Terrain.model_fields}
    control = {k: v for k, v in settings.items() if k not in sensing and k not in ground}
    for name in control.keys() & FOR_THE_NODES:
        option = f"; use --{name}" if name in ("robot", "model", "seed") else ""
        raise ForlacError(f"{name}: is for the nodes, and would do nothing here{option}")
    declared = controller_parameters(control.get("law", LAW.default))
    Settings(declared, profile.names).update(control)
    imperfections = validate(Imperfections, sensing, "arguments")
    return control, imperfections, validate(Terrain, ground, "arguments")


def _result(profile: Profile, seeds: Sequence[int], runs: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "robot": profile.name,
        "law": runs[0]["law"],
        "command": runs[0]["command"],
        "seeds": list(seeds),
        "falls": sum(run["fell"] for run in runs),
        **{key: [run[key] for run in runs] for key in _PER_SEED},
    }


_PER_SEED = ("speed", "velocity", "height", "tilt", "fell", "state", "health", "estimates")


def _run(trial: _Trial, seeds: Sequence[int], is_first: bool) -> list[dict[str, Any]]:
    profile, duration = trial.profile, trial.duration
    plant = Plant(profile, plant=trial.plant, terrain=trial.terrain)
    if is_first:
        plant.warn_of_no_effect(trial.events)
    loop, runs = ClosedLoop(profile, trial.model, trial.settings, plant), []
    for seed in seeds:
        loop.start(seed, trial.events, trial.imperfections, trial.command)
        seconds = [loop.measure(second + 1 - loop.plant.time) for second in range(int(duration))]
        if loop.plant.time < duration:
            loop.measure(duration - loop.plant.time)
        health = Health(loop.supervisor)
        run = {
            "law": loop.controller.settings["law"],
            "command": loop.policy.command.tolist() if loop.policy.steerable else None,
            "speed": [means.velocity[0] for means in seconds],
            "velocity": [means.velocity for means in seconds],
            "height": [means.height for means in seconds],
            "tilt": [means.tilt for means in seconds],
            "fell": loop.fell,
            "state": loop.supervisor.state.name.lower(),
            "health": health.texts(),
            "estimates": health.estimates(),
        }
        runs.append(run)
    return runs


def describe(result: Mapping[str, Any]) -> str:
    count, command = len(result["seeds"]), result["command"]
    told = ", told {:g} m/s, {:g} m/s sideways and {:g} rad/s".format(*command) if command else ""
    lines = [
        f"{result['robot']} under {result['law']}{told}: {result['falls']} of {count} runs fell"
    ]
    velocity = np.reshape(result["velocity"], (count, -1, 3))
    span = max(1, velocity.shape[1] // 20)
    for start in range(0, velocity.shape[1], span):
        means = velocity[:, start : start + span].mean(1)
        forward, sideways, turning = means.mean(0)
        line = f"{start:5d} s  {forward:z5.2f}"
        line += f" ± {means[:, 0].std(ddof=1):.2f} m/s" if count > 1 else " m/s"
        line += f"  {sideways:z5.2f} m/s sideways  {turning:z5.2f} rad/s" if command else ""
        lines.append(f"{line}  {'█' * round(max(forward, 0) * 4)}")
    lines += [f"{joint}: {text}" for joint, text in result["health"][0].items()]
    return "\n".join(lines)
