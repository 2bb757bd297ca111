"""Model folders: nothing is mixed, lost or written into the shipped ones, and format 1 opens.

`format1/` was made by forlac 0.1.0: half of a tiny training run, and the policy that it ends with;
the hopper's profile and manifest; the example parameter file; and a recording of the hopper.
"""

import contextlib
import dataclasses
import io
import itertools
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from small_policies import STEERED, echo

from forlac_cli.launching.wiring import plan
from forlac_cli.main import main
from forlac_core.errors import ForlacError
from forlac_core.files import to_yaml
from forlac_core.model import Model, load_model, load_robot
from forlac_core.profile import load_profile
from forlac_core.resources import shipped
from forlac_lab.bags.runs import read_runs
from forlac_lab.figures.plots import read_curves
from forlac_lab.loop import ClosedLoop, identification
from forlac_policy.policy import Policy

OLD = Path(__file__).parent / "format1"
TINY = "hidden:=8,8 batch:=16 random_steps:=60 buffer:=400 bfloat16:=false"


@pytest.fixture(scope="module")
def hopper():
    return load_profile("hopper")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(shipped("models", "hopper"), tmp_path / "copy")


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(OLD / "run", tmp_path / "run")


@pytest.fixture
def quick_fit(monkeypatch, hopper):
    """These tests are about the folders, so the shipped reference models stand for a fit."""

    def fitted(profile, model, *_, **__):
        return model.identified(profile, load_model(hopper).reference_models, {"source": "test"})

    monkeypatch.setattr(identification, "from_simulation", fitted)


def forlac(line):
    return main(line.split())


def train(folder, more=""):
    return forlac(f"train --robot hopper --steps 200 --out {folder} {TINY} {more}")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_format_1_folder_and_profile_run_as_the_shipped_ones(copy):
    shutil.copy(OLD / "hopper-manifest.yaml", copy / "manifest.yaml")
    before = contents(copy)
    old, new = ClosedLoop(*load_robot(OLD / "hopper.yaml", copy)), ClosedLoop(*load_robot("hopper"))
    for loop in (old, new):
        loop.start(0)
        assert loop.run(1) == pytest.approx(0.76553, abs=0.01)  # as in 0.1.0
    assert old.torso == new.torso and contents(copy) == before
    load_model(old.profile, copy).save(copy)
    assert (copy / "manifest.yaml").read_bytes() == shipped(
        "models", "hopper", "manifest.yaml"
    ).read_bytes()


def test_a_recording_of_0_1_0_opens_whole(hopper, tmp_path, capsys):
    bag = OLD / "recording"
    loop, log = ClosedLoop(*load_robot("hopper"), {"law": "fixed"}), []
    loop.start(0)
    while loop.plant.time < 0.6:
        loop.step(log)
    (run,) = read_runs(hopper, bag, {})
    assert run[[0, -1], 0] == pytest.approx([0.548, 1.498])  # all but the ramp
    np.testing.assert_allclose(run[0], log[274], rtol=0.05, atol=0.05)  # today's run is the same
    counts = {topic: len(curve.time) for topic, curve in read_curves(bag, {}).items()}
    assert len(counts) == 11 and (counts["joint_states"], counts["odom"]) == (751, 76)
    assert forlac(f"plot {bag} --out {tmp_path / 'old.png'}") == 0
    assert forlac(f"diagnose {bag} --robot {OLD / 'hopper.yaml'}") == 0
    said = capsys.readouterr()
    assert "1.5 s at 500 Hz" in said.out and "faulty" not in said.out and not said.err


def test_a_parameter_file_of_0_1_0_reaches_its_nodes():
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    launch = plan("sim", {"params_file": str(OLD / "params.yaml")})
    words = {node.name: node.arguments for node in launch.nodes}
    assert "joints.ffoot.kalman.clamp.dry_friction:=0.3" in words["controller"]
    assert "delay:=0.002" in words["simulator"] and not launch.notes


def test_a_short_form_keeps_gains_that_no_pd_law_has(tmp_path):
    gains = {"k_reference": 0.7, "k_position": 0.1, "k_velocity": -0.013, "share": 0.57}
    (tmp_path / "odd.yaml").write_bytes(to_yaml({"base": "cheetah", "control": gains}))
    assert np.array(load_profile(tmp_path / "odd.yaml").k0).T.tolist() == [[*gains.values()]] * 6


def test_a_format_1_checkpoint_resumes_to_the_policy_of_its_own_version(run):
    def weights(path):
        tensors = onnx.load(path).graph.initializer
        return np.concatenate([onnx.numpy_helper.to_array(tensor).ravel() for tensor in tensors])

    assert train(run, "--resume --seed 1") == 1
    assert train(run, "--resume") == 0
    expected = weights(OLD / "resumed.onnx")
    assert np.abs(weights(OLD / "run" / "policy.onnx") - expected).max() > 5e-3
    np.testing.assert_allclose(weights(run / "policy.onnx"), expected, atol=5e-4)
    done = contents(run)
    assert train(run, "--resume") == 0 and contents(run) == done


@pytest.mark.parametrize("name", ["policy.onnx", "reference_models.npz"])
def test_a_part_of_another_model_or_a_damaged_one_is_refused(cheetah, tmp_path, name):
    folder = shutil.copytree(shipped("models", "cheetah"), tmp_path / "model")
    own = (folder / name).read_bytes()
    other = shipped("models", "cheetah-v5", name).read_bytes()
    for content in (other, own[:8000] + bytes(4096) + own[12096:]):
        (folder / name).write_bytes(content)
        with pytest.raises(ForlacError, match=f"{name}: truncated, damaged or from another model"):
            load_model(cheetah, folder)


def test_reference_models_that_the_manifest_does_not_list_are_refused(copy, hopper):
    Model.new(hopper, b"another policy", {}).save(copy)
    assert load_model(hopper, copy).reference_models is None
    shutil.copy(shipped("models", "hopper", "reference_models.npz"), copy)
    with pytest.raises(ForlacError, match="no part of this model"):
        load_model(hopper, copy)


def test_any_notes_are_read_back(tmp_path, hopper):
    notes = {"runs": {f"turn left {'by far ' * n}": "0.1, then: 0.2 " * n for n in range(30)}}
    Model.new(hopper, b"policy", notes).save(tmp_path)
    assert load_model(hopper, tmp_path).manifest.training == notes


def test_reference_models_are_not_saved_with_another_policy(copy, hopper):
    dataclasses.replace(load_model(hopper), policy=b"another policy").save(copy)
    saved = load_model(hopper, copy)
    assert saved.reference_models is None and not saved.manifest.identification


def test_an_array_file_in_the_place_of_the_reference_models_is_refused(copy, capsys):
    shutil.copy(OLD / "hopper-manifest.yaml", copy / "manifest.yaml")
    np.save(stream := io.BytesIO(), np.zeros((3, 2)))
    (copy / "reference_models.npz").write_bytes(stream.getvalue())
    assert forlac(f"evaluate --robot hopper --model {copy}") == 1
    assert "reference_models.npz: holds one array" in capsys.readouterr().err


@pytest.mark.parametrize("identified", [False, True])
def test_a_save_that_is_cut_off_anywhere_leaves_a_whole_model(
    tmp_path, hopper, monkeypatch, identified
):
    def parts(model):
        return model.policy, model.reference_models

    old = Model.new(hopper, b"old", {}).identified(hopper, b"old models", {})
    new = Model.new(hopper, b"new", {})
    new = new.identified(hopper, b"new models", {}) if identified else new
    replace, outcomes = Path.replace, set()

    def save(model, folder, renames):
        count = itertools.count()

        def failing(source, target):
            if next(count) == renames:
                raise KeyboardInterrupt
            return replace(source, target)

        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(Path, "replace", failing)
            model.save(folder)
        return parts(load_model(hopper, folder))

    for first, second in itertools.product(range(7), (1, 3)):
        old.save(folder := tmp_path / f"{first}-{second}")
        outcomes.add(found := save(new, folder, first))
        third = Model.new(hopper, b"third", {})
        assert save(third, folder, second) in (found, parts(third))
    assert outcomes == {parts(old), parts(new)}


def test_identify_keeps_the_policy_of_the_folder_that_it_writes(run, hopper, quick_fit, capsys):
    policy = (run / "policy.onnx").read_bytes()
    assert forlac(f"identify --robot hopper --model hopper --out {run} --overwrite") == 1
    assert "holds another policy" in capsys.readouterr().err
    assert forlac(f"identify --robot hopper --out {run} --overwrite") == 0
    model = load_model(hopper, run)
    assert model.policy == policy and model.reference_models
    assert forlac(f"identify --robot hopper --out {run}") == 1
    capsys.readouterr()

    assert train(run, "--resume") == 0
    assert "they are dropped" in capsys.readouterr().out
    model = load_model(hopper, run)
    assert model.policy != policy and model.reference_models is None


def test_resuming_replaces_no_model_from_elsewhere(run, hopper, capsys):
    Model.new(hopper, b"from another trainer", {}).save(run)
    assert train(run, "--resume") == 1
    assert "that its checkpoint did not make" in capsys.readouterr().err
    assert load_model(hopper, run).policy == b"from another trainer"


def test_a_run_to_be_overwritten_outlives_a_training_that_fails(run, tmp_path):
    (tmp_path / "lost.yaml").write_text("base: hopper\nbody: {torso: nowhere}")
    before = contents(run)
    assert train(run, f"--overwrite --robot {tmp_path / 'lost.yaml'}") == 1
    assert contents(run) == before
    assert train(run, "--overwrite --seed 4") == 0
    assert load_robot("hopper", run)[1].manifest.training["seed"] == 4


def test_nothing_writes_into_the_shipped_models(hopper, tmp_path, quick_fit, capsys):
    before = contents(shipped("models"))
    (link := tmp_path / "link").symlink_to(shipped("models", "hopper"))
    assert forlac("identify --robot cheetah-randomised") == 1
    assert forlac(f"identify --robot hopper --out {link} --overwrite") == 1
    assert train(shipped("models", "hopper"), "--overwrite") == 1
    assert capsys.readouterr().err.count("belongs to the shipped models") == 3
    with pytest.raises(ForlacError, match="shipped models"):
        load_model(hopper).save(link / "inside")
    assert contents(shipped("models")) == before


def test_external_data_loads_from_anywhere_and_is_saved_along(copy, hopper, tmp_path):
    shutil.copy(OLD / "hopper-manifest.yaml", copy / "manifest.yaml")
    options = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 0}
    onnx.save(echo(11, 3, 2), copy / "policy.onnx", **options)
    load_model(hopper, copy).save(tmp_path / "second")
    for folder in (copy, tmp_path / "second"):
        policy = Policy(*load_robot("hopper", folder))
        assert policy.action(np.arange(11) / 8).tolist() == [0.25, 0.375, 0.5]
    (tmp_path / "second" / "weights.data").write_bytes(bytes(132))
    with pytest.raises(ForlacError, match=r"weights\.data: truncated, damaged"):
        load_model(hopper, tmp_path / "second")


def test_a_profile_with_a_description_trains_a_model_that_another_profile_runs(tmp_path, capsys):
    def trains(**policy):
        task = {"reward": {"forward": 0, "track_velocity": 1}, "episode": 1}
        content = {"base": "cheetah", "policy": STEERED | policy, "task": task}
        (tmp_path / "own.yaml").write_bytes(to_yaml(content))
        return train(tmp_path / "run", f"--steps 80 --robot {tmp_path / 'own.yaml'}") == 0

    assert not trains() and "recurrent" in capsys.readouterr().err
    assert not trains(recurrent={}) and "clip: should be 1" in capsys.readouterr().err
    assert trains(recurrent={}, action=STEERED["action"] | {"clip": 1}, period=0.04)
    loop = ClosedLoop(*load_robot("cheetah", tmp_path / "run"))
    loop.start(0, command=(1, 0, 0))
    loop.step()
    assert loop.plant.time == 0.04 and loop.controller.reference[2] == 0.1
