"""`forlac train`: run jobs in stretches, and keep each one's folder current.

A stretch goes from one checkpoint to the next, on any worker. Only this process writes files.
"""

import concurrent.futures
import functools
import importlib.util
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from forlac_core.arrays import Array, pack, unpack
from forlac_core.errors import ForlacError
from forlac_core.files import validate, write_atomic
from forlac_core.model import MANIFEST, REFERENCE_MODELS, Model, check_writable, read_manifest
from forlac_core.policies.amounts import bounds
from forlac_core.profile import Profile
from forlac_lab.env import LocomotionEnv
from forlac_lab.training.checkpoints import CHECKPOINT, Job
from forlac_lab.training.curves import write_curves
from forlac_lab.workers import Workers
from forlac_policy.sac.environments import Environments
from forlac_policy.sac.export import to_onnx
from forlac_policy.sac.recipe import PRESETS, Recipe
from forlac_policy.sac.trainer import Trainer

__all__ = ["Job", "recipe_for", "train"]

STRETCH = 60.0  # s between checkpoints
EVALUATIONS, EVALUATION_EPISODES = 20, 5  # in a run
BATCH_EVALUATIONS = 5  # more would take a good part of a short run
STEPS_AN_EVALUATION = 2000  # at the least, or a tiny run would do little else


class Stretch(NamedTuple):
    checkpoint: bytes
    model: Model
    episodes: Array  # rows of `EPISODE_COLUMNS`
    evaluations: Array  # rows of step and return


def recipe_for(profile: Profile, preset: str, changes: Mapping[str, str]) -> Recipe:
    """The preset; then, but for the paper's, the profile's changes; then the user's."""
    content = PRESETS[preset].model_dump()
    content["discount"] = 1 - profile.policy_period / profile.task.horizon
    if preset == "default":
        content |= profile.task.recipe
        validate(Recipe, content, f"profile {profile.name}: task.recipe")
    given = {k: v.strip("[]").split(",") if k == "hidden" else v for k, v in changes.items()}
    return validate(Recipe, content | given, "recipe")


def _environment(job: Job) -> LocomotionEnv | Environments:
    recipe = job.recipe
    if recipe.robots is None:
        return LocomotionEnv(job.profile)
    if not importlib.util.find_spec("mujoco.batch"):
        raise ForlacError("recipe: robots: this MuJoCo has no `mujoco.batch`; 4.2 has")
    from forlac_lab.training.batch.env import BatchEnv

    options = recipe.privileged, recipe.mirror, job.threads
    return BatchEnv(job.profile, recipe.robots, job.seed, *options)


def _restore(trainer: Trainer, checkpoint: bytes) -> list[list[float]]:
    """Return the evaluations so far."""
    state = unpack(checkpoint, CHECKPOINT)
    trainer.restore(state)
    return list(state["evaluations"].tolist())


def run_stretch(
    job: Job,
    checkpoint: bytes | None,
    seconds: float,
    report: Callable[[int, float], None] | None = None,
) -> Stretch:
    torch.set_num_threads(job.threads)
    trainer = Trainer(_environment(job), job.recipe, job.steps, job.seed, job.device)
    evaluations = _restore(trainer, checkpoint) if checkpoint else []
    end = time.monotonic() + seconds
    often = BATCH_EVALUATIONS if job.recipe.robots else EVALUATIONS
    often = min(often, max(1, job.steps // STEPS_AN_EVALUATION))
    while not trainer.done:
        before = trainer.step
        trainer.run_episode()
        if trainer.step * often // job.steps > before * often // job.steps:
            evaluations.append([trainer.step, trainer.evaluate(job.seed, EVALUATION_EPISODES)])
        if report:
            report(trainer.step, trainer.episodes[-1][2])
        if time.monotonic() > end:
            break

    header = job.header()
    state = trainer.state() | {"evaluations": np.array(evaluations), "header": np.array(header)}
    training = {
        "steps": trainer.step,
        "seed": job.seed,
        "minutes": round(trainer.episodes[-1][1] / 60, 1),
        "device": torch.cuda.get_device_name(job.device) if job.device != "cpu" else "cpu",
        "return": round(evaluations[-1][1], 1) if evaluations else None,
        "recipe": job.recipe.model_dump(mode="json"),
        "task": job.profile.task.model_dump(mode="json", exclude={"recipe", "steps"}),
    }
    network = to_onnx(trainer.agent, job.sampled, trainer.envs.mirror)
    model = Model.new(job.profile, network, training)
    return Stretch(pack(state), model, state["episodes"], state["evaluations"])


def train(
    jobs: Mapping[Path, Job],
    workers: Workers,
    resume: bool = False,
    overwrite: bool = False,
    stretch: float = STRETCH,
) -> None:
    """Train each job into its folder."""
    resumed = {folder for folder in jobs if resume and (folder / CHECKPOINT).exists()}
    for folder, job in jobs.items():
        _check_job(job, local=not workers.scheduler)
        _check_folder(folder, resume, overwrite)
    jobs = {f: job.resuming(f / CHECKPOINT) if f in resumed else job for f, job in jobs.items()}
    steps = {f: _steps_done(f, jobs[f], overwrite) if f in resumed else 0 for f in jobs}
    total, done = sum(job.steps for job in jobs.values()), sum(steps.values())
    waiting = [folder for folder, job in jobs.items() if steps[folder] < job.steps]
    width, here = workers.width(len(waiting)), workers.here(len(waiting))
    running: dict[concurrent.futures.Future[Stretch], Path] = {}
    with (
        workers.executor(len(waiting)) as executor,
        tqdm(total=total, initial=done, unit="step", smoothing=0.02, mininterval=1) as bar,
    ):

        def report(folder: Path, step: int, last_return: float) -> None:
            bar.set_postfix({"return": f"{last_return:.0f}"}, refresh=False)
            bar.update(step - steps[folder])
            steps[folder] = step

        while waiting or running:
            while waiting and len(running) < width:
                folder = waiting.pop(0)
                checkpoint = (folder / CHECKPOINT).read_bytes() if folder in resumed else None
                live = functools.partial(report, folder) if here else None
                # The first stretch is short, so that a folder and a return show soon.
                seconds = stretch if checkpoint else stretch / 6
                running[executor.submit(run_stretch, jobs[folder], checkpoint, seconds, live)] = (
                    folder
                )
            future = next(concurrent.futures.as_completed(running))
            folder, result = running.pop(future), future.result()
            _save(folder, result, replacing=folder not in resumed)
            resumed.add(folder)
            report(folder, int(result.episodes[-1, 0]), result.episodes[-1, 2])
            if steps[folder] < jobs[folder].steps:
                waiting.insert(0, folder)
            del future, result  # they hold a copy of the whole replay buffer


def _save(folder: Path, result: Stretch, replacing: bool) -> None:
    """A run that is overwritten stays whole until here, when there is another in its place."""
    if (folder / REFERENCE_MODELS).exists():
        tqdm.write(f"{folder}: the reference models were the old policy's, so they are dropped")
    if replacing and (folder / MANIFEST).exists():  # the old model must not pass for this run's
        (folder / CHECKPOINT).unlink(missing_ok=True)
        result.model.save(folder)
    write_atomic(folder / CHECKPOINT, result.checkpoint)
    write_curves(folder, result.episodes, result.evaluations)
    result.model.save(folder)


def _steps_done(folder: Path, job: Job, overwrite: bool) -> int:
    """By the manifest, which is written last: if it says "done", the rest is there."""
    if not (folder / MANIFEST).exists():
        return 0
    made = read_manifest(folder).training
    if made.get("seed") == job.seed and "recipe" in made:
        return int(made.get("steps", 0))
    if not overwrite:
        raise ForlacError(
            f"{folder} holds a model that its checkpoint did not make; "
            "add --overwrite to replace it"
        )
    return 0


def _check_job(job: Job, local: bool) -> None:
    if job.device.split(":")[0] not in ("cpu", "cuda"):
        raise ForlacError(f"--device should be cpu or cuda (got {job.device})")
    if local and job.device != "cpu" and not torch.cuda.is_available():
        raise ForlacError("--device cuda: this torch sees no CUDA device")
    description, where = job.profile.described(), f"profile {job.profile.name}: policy"
    job.profile.with_policy(description)
    if job.recipe.robots is None:
        task = job.profile.task
        batch_only = {
            "recipe.mirror": job.recipe.mirror,
            "task.tick": task.tick,
            "task.disturbances.rough": task.disturbances.rough,
            "task.disturbances.after": task.disturbances.after,
            "the term `strength`": description.uses("estimate"),
        }
        for name in filter(batch_only.get, batch_only):
            raise ForlacError(f"{name} is for training in a batch; add robots:=32, for example")
    if description.recurrent:
        raise ForlacError(f"{where}.recurrent: SAC's network has no state; use `history`")
    if np.any(bounds(description.action.clip, len(description.action.joints)).T != (-1, 1)):
        raise ForlacError(
            f"{where}.action.clip: should be 1 for training, since SAC's actions lie in [−1, 1]; "
            "set their reach with `scale`"
        )


def _check_folder(folder: Path, resume: bool, overwrite: bool) -> None:
    check_writable(folder)
    if overwrite or (resume and (folder / CHECKPOINT).exists()):
        return
    if any(path.suffix != ".partial" for path in folder.glob("*")):
        hint = "it has no checkpoint to resume" if resume else "give --resume or --overwrite"
        raise ForlacError(f"{folder} is not empty; {hint}")
