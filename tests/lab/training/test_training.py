"""`forlac train`, `identify` and `reproduce cheetah`, on runs small enough for a test."""

import itertools
import signal
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from forlac_cli.main import main
from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_lab.loop.evaluation import evaluate
from forlac_lab.training import run
from forlac_lab.training.run import Job, recipe_for, train
from forlac_lab.workers import Workers
from forlac_policy.sac.trainer import Trainer

TINY = {"hidden": "16,16", "batch": "32", "random_steps": "200", "buffer": "5000"}
PAIRS = [f"{name}:={value}" for name, value in TINY.items()]


def job(seed, steps=1200):
    profile = load_profile("hopper")
    return Job(profile=profile, recipe=recipe_for(profile, "default", TINY), steps=steps, seed=seed)


def policy(folder):
    return (folder / "policy.onnx").read_bytes()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train({folder / str(seed): job(seed) for seed in (0, 1)}, Workers(jobs=1))
    return folder


def arguments(folder, *more):
    return ["train", "--robot", "hopper", "--steps", "1.2e3", "--out", str(folder), *PAIRS, *more]


def test_training_writes_a_model_metrics_and_a_picture(unbroken):
    assert load_model(load_profile("hopper"), unbroken / "0").manifest.training["steps"] == 1200
    metrics = np.genfromtxt(unbroken / "0" / "metrics.csv", delimiter=",", names=True)
    assert metrics["length"].sum() == 1200 and np.isfinite(metrics["evaluation"][-1])
    assert (unbroken / "0" / "learning-curve.png").read_bytes().startswith(b"\x89PNG")
    assert policy(unbroken / "0") != policy(unbroken / "1")


def test_the_discount_follows_the_period():
    names = ("cheetah-paper", "cheetah", "cheetah-v5")
    assert [recipe_for(load_profile(n), "paper", {}).discount for n in names] == [0.99] * 3
    slower = load_profile("cheetah")
    slower = slower.model_copy(update={"rates": slower.rates.model_copy(update={"policy": 25})})
    assert recipe_for(slower, "default", {}).discount == 0.98


def train_until_killed(folder):
    """In mid-stretch, after some checkpoints. The clock counts episodes, so nothing is raced."""
    run.time = types.SimpleNamespace(monotonic=itertools.count().__next__)
    run_episode = Trainer.run_episode

    def dying(trainer):
        if trainer.step > 900:
            signal.raise_signal(signal.SIGKILL)
        run_episode(trainer)

    Trainer.run_episode = dying
    train({Path(folder): job(0)}, Workers(), stretch=12)


def test_a_killed_run_resumes_as_the_unbroken_one(unbroken, tmp_path, capsys):
    script = f"from test_training import *; train_until_killed({str(tmp_path)!r})"
    killed = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert 200 < load_model(load_profile("hopper"), tmp_path).manifest.training["steps"] < 1200
    assert policy(tmp_path) != policy(unbroken / "0")
    assert main(arguments(tmp_path)) == 1
    assert "give --resume or --overwrite" in capsys.readouterr().err
    assert main(arguments(tmp_path, "--resume", "--seed", "1")) == 1
    assert "another seed" in capsys.readouterr().err
    assert main(arguments(tmp_path, "--resume")) == 0
    assert policy(tmp_path) == policy(unbroken / "0")


def test_seeds_in_local_processes_give_the_same_policies(unbroken, tmp_path):
    assert main(arguments(tmp_path, "--seeds", "2", "--jobs", "2")) == 0
    assert [policy(tmp_path / f"seed-{s}") for s in (0, 1)] == [policy(unbroken / s) for s in "01"]


def test_a_cluster_that_loses_a_worker_gives_the_same_results(
    unbroken, cheetah, model, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed", reason="needs the `cluster` extra")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=0, **local) as cluster:
        address, remote = cluster.scheduler_address, Workers(scheduler=cluster.scheduler_address)
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads", "1"]
        command += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        (tmp_path / "elsewhere").mkdir()
        workers = [subprocess.Popen(command, cwd=tmp_path / "elsewhere") for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=60)
            jobs = {tmp_path / str(seed): job(seed) for seed in (0, 1)}
            write_curves = run.write_curves

            def lose_a_worker(*curves):  # at the first checkpoint, with most of the work to do
                workers[0].kill()
                write_curves(*curves)

            monkeypatch.setattr(run, "write_curves", lose_a_worker)
            train(jobs, remote, stretch=3)
            assert workers[0].wait(30) == -signal.SIGKILL
            setup = cheetah, model, [{"law": "kalman"}], [], 2, range(7)
            assert evaluate(*setup, remote) == evaluate(*setup, Workers(jobs=1))
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert [policy(folder) for folder in jobs] == [policy(unbroken / s) for s in "01"]


def test_the_cheetah_study_runs_and_resumes(tmp_path):
    pytest.importorskip("dm_control", reason="needs dm_control")
    from forlac_lab.studies import cheetah

    recipe = recipe_for(load_profile("cheetah-paper"), "paper", TINY | {"update_every": "20"})
    settings = tmp_path, [0], 1000, 3000, Workers(jobs=1), recipe, (70.0, 50)
    numbers = cheetah.run(*settings)
    assert numbers["SAC-MRAC"]["nominal_return"] == numbers["SAC-K0"]["nominal_return"]
    assert 0 < np.abs(numbers["SAC-MRAC"]["final_velocity_gain"]).max() <= 0.3
    saved = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/*/*")}
    assert cheetah.run(*settings) == numbers
    assert saved == {path: path.stat().st_mtime_ns for path in saved}


def test_the_recovery_time_is_not_that_of_a_lucky_episode():
    from forlac_lab.studies.cheetah import recovery_seconds

    flips = np.where(np.arange(800) % 20 == 19, -0.6, 0.0)
    lucky = np.isin(np.arange(800), (30, 31, 799)) * 0.7
    assert recovery_seconds(1.0 + flips) == 0
    assert recovery_seconds(np.where(np.arange(800) < 80, 0.5 + lucky, 1.0) + flips) == 800
    assert recovery_seconds(0.6 + lucky + flips) is None
