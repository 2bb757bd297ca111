"""`forlac identify`: gather runs of the healthy robot, from simulation or a bag, and fit."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.files import user_path
from forlac_core.model import MANIFEST, POLICY, REFERENCE_MODELS, Model, check_writable, load_model
from forlac_core.profile import Profile, load_profile
from forlac_lab.loop.closed_loop import ClosedLoop
from forlac_mrac.reference.fitting import fit
from forlac_sim.imperfections import Imperfections

DITHER = 0.3
_RUN, _COMMAND = 10.0, 2.5  # s; a policy that can be steered gets a new command this often
_FIRST_SEED = 2**30  # apart from the seeds that evaluations use


def choose(
    robot: str, name: str | None, out: Path | None, overwrite: bool
) -> tuple[Profile, Model, Path]:
    """The profile, the model to identify, and the folder to write. No policy is ever replaced:
    if `out` holds a model, it is that one which gets the reference models.
    """
    profile, out = load_profile(robot), out and user_path(out)
    held = out if out and (out / MANIFEST).is_file() else None
    model = load_model(profile, name or held, reference_models=False)
    out = out or model.folder
    check_writable(out)
    own = out.resolve() == model.folder.resolve()
    if not own and (out / POLICY).exists() and (out / POLICY).read_bytes() != model.policy:
        raise ForlacError(
            f"{out} holds another policy than {model.folder}, and identify replaces none; "
            "give a new --out"
        )
    taken = (out / REFERENCE_MODELS).exists() if own else any(out.glob("*"))
    if taken and not overwrite:
        what = "has reference models already" if own else "is not empty"
        raise ForlacError(f"{out} {what}; give a new --out, or --overwrite")
    return profile.with_policy(model.description), model, out


def from_simulation(
    profile: Profile, model: Model, duration: float, updates: int, seed: int
) -> Model:
    """Every second run has noisy sensors, so that the models suit clean and noisy ones."""
    healthy = dataclasses.replace(model, reference_models=None)
    loop, rng = (
        ClosedLoop(profile, healthy, {"dither": DITHER, "reference_model": "none"}),
        np.random.default_rng(seed),
    )
    runs: list[Array] = []
    # A robot that falls at once gives short runs; the fit says so if too little is left.
    while sum(map(len, runs)) * profile.period < duration and len(runs) < 20 * duration / _RUN:
        noise = len(runs) % 2 * rng.uniform(0, 1.2)
        sensors = Imperfections(position_noise=0.002 * noise, velocity_noise=0.1 * noise)
        loop.start(_FIRST_SEED + int(rng.integers(2**29)), (), sensors)
        log: list[Array] = []
        steps = 0
        while loop.plant.time < _RUN and not loop.fell and (loop.supervisor.armed or len(log) < 3):
            if loop.policy.steerable and steps % round(_COMMAND / profile.policy_period) == 0:
                loop.steer(profile.task.steering.draw(loop.policy.commands, rng))
            loop.step(log)
            steps += 1
        runs.append(np.array(log))
    return _fitted(profile, model, runs, 0.0, updates, seed, "simulation")


def from_bag(
    profile: Profile, model: Model, bag: Path, topics: Mapping[str, str], updates: int, seed: int
) -> Model:
    from forlac_lab.bags.runs import read_runs

    return _fitted(profile, model, read_runs(profile, bag, topics), None, updates, seed, bag.name)


def _fitted(
    profile: Profile,
    model: Model,
    runs: list[Array],
    delay: float | None,
    updates: int,
    seed: int,
    source: str,
) -> Model:
    n = len(profile.joints)
    for run in runs:
        run[:, 1 + 2 * n : 1 + 3 * n] /= profile.column("effort")
    torch.set_num_threads(1)
    models, report = fit(profile, runs, delay, updates, seed)
    how = {"source": source, "seed": seed, "updates": updates}
    return model.identified(profile, models.to_bytes(), how | report)
