"""One function a command. Each imports what it needs, so that none pays for the others."""

import importlib
import json
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forlac_core.errors import ForlacError, unknown
from forlac_core.extras import require

if TYPE_CHECKING:
    from forlac_core.model import Model
    from forlac_core.policies.description import Description
    from forlac_core.profile import Profile
    from forlac_lab.workers import Workers
    from forlac_policy.steering import Command


def _show(content: dict[str, Any]) -> None:
    from forlac_core.files import to_yaml

    print(to_yaml(content).decode(), end="")


def _robot(given: Namespace) -> tuple["Profile", "Model"]:
    from forlac_core.model import load_robot

    return load_robot(given.robot, given.model)


def _steering(given: Namespace) -> tuple["Command | None", Path | None]:
    """`--command` and `--plant`, which may also be given as a launch has them."""
    from forlac_core.files import user_path
    from forlac_policy.steering import parse_command

    command = parse_command(given.pairs.pop("command", given.steering or ""))
    plant = given.pairs.pop("plant", given.plant)
    return command, user_path(plant).resolve() if plant else None


def _seeds(given: Namespace, default: int = 1) -> range:
    return range(given.seed, given.seed + (given.seeds or default))


def _workers(given: Namespace) -> "Workers":
    from forlac_lab.workers import Workers

    return Workers(given.jobs, given.scheduler)


def demo(given: Namespace) -> None:
    importlib.import_module(f"forlac_cli.demos.{given.robot}").demo(given.out, given.speed)


def compile(given: Namespace) -> None:
    from forlac_lab.compiling import compile_for

    compile_for(*_robot(given))


def run(given: Namespace) -> int:
    from forlac_cli.launching.run import run

    return run(given.mode, given.pairs)


def _join_ros(given: Namespace) -> None:
    """Set DDS up as the nodes do. This takes `network:=` out of the pairs."""
    from forlac_cli import dds

    dds.set_up(given.pairs.pop("network", "loopback"))


def _client(given: Namespace) -> Any:
    _join_ros(given)
    for name in given.pairs:
        raise ForlacError(unknown("argument", name, ["network"]))
    from forlac_core.ros import client

    return client


def set(given: Namespace) -> None:
    _client(given).set_parameter(given.node, given.name, given.value)


def call(given: Namespace) -> None:
    if ":=" in given.value:  # argparse gives the value's place to the first pair
        name, _, value = given.value.partition(":=")
        given.pairs[name], given.value = value, ""
    values = {"": None, "true": True, "false": False}
    if given.value.lower() not in values:
        raise ForlacError(f"the value should be true or false (got {given.value})")
    print(_client(given).call_service(given.service, values[given.value.lower()]))


def teleop(given: Namespace) -> None:
    _join_ros(given)
    for name in given.pairs.keys() - {"namespace", "cmd_vel"}:
        raise ForlacError(unknown("argument", name, ["namespace", "cmd_vel", "network"]))
    from forlac_cli.launching.wiring import remap_flags
    from forlac_cli.teleop import teleop

    teleop(remap_flags(given.pairs))


def check(given: Namespace) -> int:
    from forlac_cli.launching.wiring import TOPICS, remap_flags
    from forlac_core.model import fold_model
    from forlac_core.profile import load_profile

    robot, model = given.pairs.pop("robot", given.robot), given.pairs.pop("model", given.model)
    profile, known = fold_model(load_profile(robot), model), {"namespace", "network", *TOPICS}
    for name in given.pairs.keys() - known:
        raise ForlacError(unknown("argument", name, sorted(known)))
    _join_ros(given)
    from forlac_cli.check import check

    return check(profile, given.duration, remap_flags(given.pairs), given.json)


def train(given: Namespace) -> None:
    require("torch", "onnx")
    from forlac_core.profile import load_profile
    from forlac_lab.training.run import Job, recipe_for, train

    profile, seeds = load_profile(given.robot), _seeds(given)
    recipe = recipe_for(profile, given.preset, given.pairs)
    jobs = {
        given.out / f"seed-{seed}" if len(seeds) > 1 else given.out: Job(
            profile=profile,
            recipe=recipe,
            steps=given.steps or profile.task.steps,
            seed=seed,
            device=given.device,
            threads=given.threads,
            sampled=given.preset == "paper",
        )
        for seed in seeds
    }
    train(jobs, _workers(given), resume=given.resume, overwrite=given.overwrite)
    for folder in jobs:
        print(f"Wrote {folder}. Next: {_evaluate_line(given.robot, folder, profile.described())}")


def _evaluate_line(robot: str, folder: Path, description: "Description") -> str:
    steered = ["--command", "0.5,0,0"] * bool(description.uses("command"))
    return shlex.join(["forlac", "evaluate", "--robot", robot, "--model", str(folder), *steered])


def import_(given: Namespace) -> None:
    from forlac_core.profile import load_profile
    from forlac_lab.importing.command import import_policy
    from forlac_lab.importing.reading import NotAsked

    config, out, weights = given.config, given.out, given.weights
    options = {"overwrite": given.overwrite, "checked": not given.no_check}
    try:
        model = import_policy(
            config, load_profile(given.robot), out, weights, given.pairs, **options
        )
    except NotAsked as error:
        again = ["forlac", "import", config, "--robot", given.robot, "--out", out]
        again += ["--overwrite"] * given.overwrite + ["--no-check"] * given.no_check
        again += ["--weights", error.path, *(f"{k}:={v}" for k, v in given.pairs.items())]
        raise ForlacError(f"{error}:\n{shlex.join(map(str, again))}") from None
    evaluate = _evaluate_line(given.robot, out, model.description)
    print(f"Wrote {out}{', unchecked' * given.no_check}. Next: {evaluate}")


def identify(given: Namespace) -> None:
    if given.bag and given.duration:
        raise ForlacError("--duration is for simulation; a bag is used whole")
    if given.pairs and not given.bag:
        raise ForlacError("topic names need --bag")
    require("torch")
    from forlac_lab.loop import identification

    profile, model, out = identification.choose(
        given.robot, given.model, given.out, given.overwrite
    )
    fitting = {"updates": given.updates, "seed": given.seed}
    if given.bag:
        model = identification.from_bag(profile, model, given.bag, given.pairs, **fitting)
    else:
        model = identification.from_simulation(profile, model, given.duration or 600.0, **fitting)
    model.save(out)
    _show({"folder": str(out), **model.manifest.identification})


def evaluate(given: Namespace) -> None:
    from forlac_lab.loop import sweep
    from forlac_lab.loop.evaluation import describe, evaluate
    from forlac_sim.events import load_events

    profile, model = _robot(given)
    events = load_events(given.events, profile.names)
    command, plant = _steering(given)
    plan = sweep.expand(({"law": given.law} if given.law else {}) | given.pairs)
    out = given.out or (Path("out/sweep.png") if plan.varied and not given.json else None)
    if out:
        from forlac_lab.figures.pictures import check_picture
        from forlac_lab.figures.sweep import draw_sweep

        check_picture(out)
        if given.duration < 1:
            raise ForlacError("duration: a table or a picture needs at least 1 s")
    runs = given.duration, _seeds(given), _workers(given)
    results = evaluate(profile, model, plan.combinations, events, *runs, command, plant)
    rows = sweep.labelled(plan, results)
    if given.json:
        print(json.dumps({"sweep": rows} if plan.varied else results[0]))
    else:
        print(sweep.table(rows) if plan.varied else describe(results[0]))
    if out:
        draw_sweep(rows, out)
        print(out, file=sys.stderr if given.json else sys.stdout)


def reproduce(given: Namespace) -> None:
    options = {}
    if given.name == "q-learning":
        options = {"speed_bonus": given.speed_bonus}
    elif given.name == "cheetah":
        require("torch", "onnx", "dm_control")
        options = {
            "seeds": _seeds(given, default=20),
            "steps": given.steps,
            "deployment": given.deployment,
            "quick": given.quick,
            "workers": _workers(given),
        }
    study = importlib.import_module(f"forlac_lab.studies.{given.name.replace('-', '_')}")
    _show(study.run(given.out, **options))


def plot(given: Namespace) -> None:
    from forlac_lab.figures.plots import plot_bag

    bag = given.bag.resolve()
    out = given.out or bag.parent / f"{bag.name if bag.is_dir() else bag.stem}.png"
    plot_bag(given.bag, given.pairs, out)
    print(out)


def diagnose(given: Namespace) -> None:
    from forlac_core.profile import load_profile
    from forlac_lab.diagnosis.command import diagnose

    options = given.effort, given.memory, given.save_baseline, given.out, given.json
    diagnose(load_profile(given.robot), given.bags, given.pairs, *options)


def animate(given: Namespace) -> None:
    from forlac_lab.figures.animation import animate
    from forlac_sim.events import load_events

    profile, model = _robot(given)
    events = load_events(given.events, profile.names)
    command, plant = _steering(given)
    animate(profile, model, events, given.duration, given.out, command, plant, given.pairs)
    print(given.out)
