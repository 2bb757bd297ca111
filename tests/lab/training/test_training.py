"""`forlac train`, `identify` and `reproduce cheetah`, on runs small enough for a test."""

import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from forlac_cli.main import main
from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_lab.loop import ClosedLoop
from forlac_lab.loop.evaluation import evaluate
from forlac_lab.training.run import Job, recipe_for, train
from forlac_lab.workers import Workers
from forlac_sim.events import Event

TINY = {"hidden": "16,16", "batch": "32", "random_steps": "200", "buffer": "5000"}
PAIRS = [f"{name}:={value}" for name, value in TINY.items()]


def job(seed, steps=2500):
    profile = load_profile("hopper")
    return Job(profile=profile, recipe=recipe_for(profile, "default", TINY), steps=steps, seed=seed)


def policy(folder):
    return (folder / "policy.onnx").read_bytes()


def wait_for_file(path):
    end = time.monotonic() + 90
    while not path.exists():
        assert time.monotonic() < end
        time.sleep(0.01)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train({folder / str(seed): job(seed) for seed in (0, 1)}, Workers(jobs=1))
    return folder


def arguments(folder, *more):
    return ["train", "--robot", "hopper", "--steps", "2.5e3", "--out", str(folder), *PAIRS, *more]


def test_training_writes_a_model_metrics_and_a_picture(unbroken):
    assert load_model(load_profile("hopper"), unbroken / "0").manifest.training["steps"] == 2500
    metrics = np.genfromtxt(unbroken / "0" / "metrics.csv", delimiter=",", names=True)
    assert metrics["length"].sum() == 2500 and np.isfinite(metrics["evaluation"][-1])
    assert (unbroken / "0" / "learning-curve.png").read_bytes().startswith(b"\x89PNG")
    assert policy(unbroken / "0") != policy(unbroken / "1")


def test_the_discount_follows_the_period():
    names = ("cheetah-paper", "cheetah", "cheetah-v5")
    assert [recipe_for(load_profile(n), "paper", {}).discount for n in names] == [0.99] * 3
    slower = load_profile("cheetah")
    slower = slower.model_copy(update={"rates": slower.rates.model_copy(update={"policy": 25})})
    assert recipe_for(slower, "default", {}).discount == 0.98


def test_a_killed_run_resumes_as_the_unbroken_one(unbroken, tmp_path, capsys):
    script = (
        "from test_training import *; from pathlib import Path;"
        f"train({{Path({str(tmp_path)!r}): job(0)}}, Workers(), stretch=0.1)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=__file__.rsplit("/", 1)[0]
    ) as process:
        wait_for_file(tmp_path / "policy.onnx")
        process.kill()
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


def test_a_cluster_that_loses_a_worker_gives_the_same_results(unbroken, cheetah, model, tmp_path):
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
            training = threading.Thread(target=train, args=(jobs, remote), kwargs={"stretch": 0.3})
            training.start()
            for folder in jobs:
                wait_for_file(folder / "policy.onnx")
            workers[0].kill()
            assert training.is_alive()
            training.join(90)
            setup = cheetah, model, [{"law": "kalman"}], [], 2, range(7)
            assert evaluate(*setup, remote) == evaluate(*setup, Workers(jobs=1))
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert [policy(folder) for folder in jobs] == [policy(unbroken / s) for s in "01"]


def test_fresh_reference_models_recover_from_a_fault(cheetah, model, tmp_path, capsys):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    command = ["identify", "--model", str(folder), "--duration", "100", "--updates", "2000"]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0
    fresh = load_model(cheetah, folder)
    assert fresh.reference_models != model.reference_models and fresh.policy == model.policy
    assert fresh.manifest.identification["held_out"]["bthigh"]["r2"] > 0.9
    loop = ClosedLoop(cheetah, fresh)
    loop.start(7006, [Event.of("motor", 0.75, 4)])
    loop.run(7)
    assert loop.run(3) > 7


def test_the_cheetah_study_runs_and_resumes(tmp_path):
    pytest.importorskip("dm_control", reason="needs the `paper` extra")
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
