"""`forlac evaluate`: speed and falls over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from forlac_core.errors import ForlacError
from forlac_core.files import validate
from forlac_core.model import Model
from forlac_core.profile import Profile
from forlac_lab.loop import ClosedLoop
from forlac_lab.workers import Workers
from forlac_mrac.health import Health, summary
from forlac_mrac.parameters import CONTROLLER
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections

_WORTH_A_PROCESS = 100_000  # ticks: starting one takes about as long as these
_SEEDS_A_TASK = 5


def evaluate(
    profile: Profile,
    model: Model,
    settings: Mapping[str, object],
    events: Sequence[Event],
    duration: float,
    seeds: Sequence[int],
    workers: Workers,
) -> dict[str, Any]:
    """`settings` are parameters of the controller, and the simulator's imperfections."""
    sensing = {k: v for k, v in settings.items() if k in Imperfections.model_fields}
    control = {k: v for k, v in settings.items() if k not in sensing}
    for name in control.keys() & {p.name for p in CONTROLLER if not p.live}:
        option = f"; use --{name}" if name in ("robot", "model", "seed") else ""
        raise ForlacError(f"{name}: is for the nodes, and would do nothing here{option}")
    imperfections = validate(Imperfections, sensing, "arguments")
    shared = profile, model, control, imperfections, events, duration
    size = min(_SEEDS_A_TASK, int(1 + _WORTH_A_PROCESS * profile.period / duration))
    if len(seeds) * duration / profile.period < 3 * _WORTH_A_PROCESS:
        workers = workers._replace(jobs=workers.jobs or 1)
    tasks = [(*shared, seeds[i : i + size]) for i in range(0, len(seeds), size)]
    runs = [run for batch in workers.map(_run, tasks) for run in batch]
    return {
        "robot": profile.name,
        "law": control["law"],
        "seeds": list(seeds),
        "speed": [run["speed"] for run in runs],
        "falls": sum(run["fell"] for run in runs),
        "state": [run["state"] for run in runs],
        "health": [run["health"] for run in runs],
    }


def _run(
    profile: Profile,
    model: Model,
    settings: Mapping[str, object],
    imperfections: Imperfections,
    events: Sequence[Event],
    duration: float,
    seeds: Sequence[int],
) -> list[dict[str, Any]]:
    loop, runs = ClosedLoop(profile, model, settings), []
    for seed in seeds:
        loop.start(seed, events, imperfections)
        speed = [loop.run(second + 1 - loop.plant.time) for second in range(int(duration))]
        if loop.plant.time < duration:
            loop.run(duration - loop.plant.time)
        health = {}
        if loop.controller.kalman:
            report = Health(profile, loop.controller.kalman)
            health = {name: summary(report.findings(j)) for j, name in enumerate(profile.names)}
        state = loop.supervisor.state.name.lower()
        runs.append({"speed": speed, "fell": loop.fell, "state": state, "health": health})
    return runs


def describe(result: Mapping[str, Any]) -> str:
    speed = np.array(result["speed"])
    lines = [
        f"{result['robot']} under {result['law']}: {result['falls']} of {len(speed)} runs fell"
    ]
    span = max(1, speed.shape[1] // 20)
    for start in range(0, speed.shape[1], span):
        means = speed[:, start : start + span].mean(1)
        spread = f" ± {means.std(ddof=1):.2f}" if len(means) > 1 else ""
        bar = "█" * round(max(means.mean(), 0) * 4)
        lines.append(f"{start:5d} s  {means.mean():5.2f}{spread} m/s  {bar}")
    lines += [f"{joint}: {text}" for joint, text in result["health"][0].items()]
    return "\n".join(lines)
