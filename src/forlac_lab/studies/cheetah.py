"""Figure 3 of Vernade et al. (2026): train on `cheetah-paper`, then halve the joints' damping."""

import csv
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import isotonic_regression
from tqdm import tqdm

from forlac_core.arrays import Array, Arrays, pack, unpack
from forlac_core.files import write_atomic
from forlac_core.model import Model, load_model
from forlac_core.profile import Profile, load_profile
from forlac_lab.loop.identification import from_simulation
from forlac_lab.studies import rounded, save
from forlac_lab.studies.deployment import EPISODE, deploy
from forlac_lab.studies.intervals import interval
from forlac_lab.training.curves import METRICS
from forlac_lab.training.run import Job, recipe_for, train
from forlac_lab.workers import Workers
from forlac_mrac.gains import INNER, OUTER
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.reference.fitting import fit_linear
from forlac_policy.sac.recipe import Recipe

PROFILES = {"torque": "cheetah-paper-torque", "k0": "cheetah-paper"}
EPISODE_SECONDS = 10
NOMINAL_SHARE = 0.2  # of the deployment
SAC, K0, PRINTED, MRAC, KALMAN = "SAC", "SAC-K0", "SAC-MRAC as printed", "SAC-MRAC", "SAC-kalman"
LAWS = SAC, K0, PRINTED, MRAC, KALMAN
# Changes to the profile's own recipe, for an eighth of the cost of the paper's.
QUICK = {"update_every": "8", "robots": "20", "privileged": "false"}
RECOVERED = 0.9  # of the nominal return
ARRIVED = 0.8  # of the final gain
IDENTIFICATION = (1500.0, 20_000)  # simulated seconds, and updates


def run(
    out: Path,
    seeds: Sequence[int],
    steps: int,
    deployment: int,
    workers: Workers,
    recipe: Recipe | None = None,
    identification: tuple[float, int] = IDENTIFICATION,
    quick: bool = False,
) -> dict[str, Any]:
    """Whatever `out` holds of an earlier call with the same settings is not done again."""
    profiles = {kind: load_profile(PROFILES[kind]) for kind in (["k0"] if quick else PROFILES)}
    preset, changes = ("default", QUICK) if quick else ("paper", {})
    recipe = recipe or recipe_for(profiles["k0"], preset, changes)
    jobs = {
        out / kind / f"seed-{seed}": Job(
            profile=profile, recipe=recipe, steps=steps, seed=seed, sampled=True
        )
        for seed in seeds
        for kind, profile in profiles.items()
    }
    train(jobs, workers, resume=True)

    episodes = max(deployment // EPISODE, 2)
    before = max(round(NOMINAL_SHARE * episodes), 1)
    files = {folder: folder / f"deployed-{episodes}.npz" for folder in jobs}
    todo = [folder for folder in jobs if not files[folder].exists()]
    split = before, episodes - before
    tasks = [
        (jobs[f].profile, load_model(jobs[f].profile, f), jobs[f].seed, split, identification)
        for f in todo
    ]
    deployed = tqdm(workers.each(_deploy_all, tasks), "deploying", len(tasks), unit="policy")
    for folder, result in zip(todo, deployed, strict=True):
        write_atomic(files[folder], pack(result))

    gathered: dict[str, list[Array]] = {}
    for folder, file in files.items():
        with (folder / METRICS).open() as table:
            curve = np.array([float(row["return"]) for row in csv.DictReader(table)])
        name = SAC if folder.parent.name == "torque" else K0
        for key, values in (unpack(file.read_bytes(), file) | {f"training {name}": curve}).items():
            gathered.setdefault(key, []).append(values)
    results = {key: np.array(values) for key, values in gathered.items()}
    numbers = {"seeds": list(seeds), "steps": steps, **_numbers(results, before)}
    save(out, "cheetah", _figure(results, before), numbers)
    return numbers


def _deploy_all(
    profile: Profile,
    model: Model,
    seed: int,
    episodes: tuple[int, int],
    identification: tuple[float, int],
) -> Arrays:
    """Each law's returns (episodes,), and the adaptive laws' velocity gains (episodes, joints)."""
    if profile.name == PROFILES["torque"]:
        return {SAC: deploy(profile, model, {"law": "fixed"}, seed, *episodes).returns}
    log: list[Array] = []
    results = {K0: deploy(profile, model, {"law": "fixed"}, seed, *episodes, log).returns}
    fitted = FittedModels.of(from_simulation(profile, model, *identification, seed))
    assert fitted
    # The paper's linear models come from the nominal part of SAC-K0's deployment.
    fitted = dataclasses.replace(fitted, linear=fit_linear(log, profile.period))
    model = model.identified(profile, fitted.to_bytes(), {})
    laws: dict[str, tuple[dict[str, object], int]] = {
        PRINTED: ({"law": "gradient", "gradient.as_printed": True}, INNER),
        MRAC: ({"law": "gradient"}, INNER),
        KALMAN: ({"law": "kalman"}, OUTER),
    }
    for name, (settings, side) in laws.items():
        returns, gains = deploy(profile, model, settings, seed, *episodes)
        results |= {name: returns, f"gain {name}": gains[:, side, :, 2]}
    return results


def _numbers(results: Arrays, before: int) -> dict[str, Any]:
    """Lists have one entry a seed; the gains' one a joint, as the median over seeds."""
    laws = {}
    for name in filter(results.__contains__, LAWS):
        nominal = results[SAC if name == SAC else K0][:, :before].mean(1)
        kept = results[name][:, before:] / nominal[:, None]
        tenth = max(kept.shape[1] // 10, 1)
        laws[name] = {
            "nominal_return": rounded(nominal),
            "kept_in_first_ten_episodes": rounded(kept[:, :10].mean(1), 2),
            "kept_in_last_tenth": rounded(kept[:, -tenth:].mean(1), 2),
            "recovery_seconds": [recovery_seconds(row) for row in kept],
        }
        if f"gain {name}" in results:
            gains = results[f"gain {name}"][:, before:]
            final = gains[:, -tenth:].mean(1)
            arrived = np.abs(gains.mean(2)) >= ARRIVED * np.abs(final.mean(1))[:, None]
            healthy = results[f"gain {name}"][:, before - 1].mean(1)
            laws[name]["healthy_velocity_gain"] = rounded(healthy, 2)
            laws[name]["final_velocity_gain"] = rounded(np.median(final, 0), 2)
            laws[name]["gain_seconds"] = ((arrived.argmax(1) + 1) * EPISODE_SECONDS).tolist()
    return laws


def recovery_seconds(kept: Array) -> int | None:
    """When the rising curve that best fits the episodes reaches `RECOVERED`.

    Single episodes vary too much to judge by. In the last tenth, so would the curve.
    """
    fitted = isotonic_regression(kept).x[: len(kept) - len(kept) // 10]
    return int((fitted < RECOVERED).sum()) * EPISODE_SECONDS if fitted[-1] >= RECOVERED else None


def _figure(results: Arrays, before: int) -> Figure:
    figure = Figure(figsize=(13, 4.4), layout="constrained")
    training, deployment, gains = figure.subplots(1, 3, width_ratios=(3, 4, 3))
    deployment.sharey(training)
    for colour, name in enumerate(LAWS):
        for axes, key in (
            (training, f"training {name}"),
            (deployment, name),
            (gains, f"gain {name}"),
        ):
            if key not in results:
                continue
            values = results[key].mean(2) if axes is gains else results[key]
            size = max(values.shape[1] // 40, 1)  # episodes in one point
            points = values.shape[1] // size
            binned = values[:, : points * size].reshape(len(values), points, size).mean(2)
            middle, low, high = interval(binned, np.median)
            steps = (np.arange(points) + 0.5) * size * EPISODE / 1000
            axes.plot(steps, middle, color=f"C{colour}", label=name)
            axes.fill_between(steps, low, high, color=f"C{colour}", alpha=0.12, linewidth=0)
    training.set(title="Training", ylabel="return: median and 95% interval")
    deployment.set(title="Deployment: the damping halves at the line")
    gains.set(title="Velocity gain, mean of the joints", ylabel="s/rad")
    profile = load_profile(PROFILES["k0"])
    ideal = np.mean(-0.5 * profile.column("damping") / profile.column("effort"))
    gains.axhline(float(ideal), color="grey", linestyle=":", label="ideal gain")
    handles = [*deployment.lines, gains.lines[-1]]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    for axes in (training, deployment, gains):
        axes.set_xlabel("thousand steps")
        if axes is not training:
            axes.axvline(before * EPISODE / 1000, color="grey", linewidth=0.8)
    return figure
