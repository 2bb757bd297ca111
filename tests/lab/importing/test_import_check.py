"""`forlac import` from start to end, on a Go2 that trots by a formula."""

import json
import shlex

import pytest
from foreign import BY_PART, SDK, robot, trot, write

from forlac_cli.main import main
from forlac_core.model import load_model

pytest.importorskip("cmeel", reason="needs the `robots` extra")


@pytest.fixture
def importing(tmp_path, capsys):
    description, network = trot()
    write(tmp_path / "policy.onnx", network.SerializeToString())
    config = write(tmp_path / "trot.yaml", description)

    def run(*words, config=config, out=tmp_path / "out"):
        status = main(["import", str(config), "--robot", "go2", "--out", str(out), *words])
        return status, "".join(capsys.readouterr())

    return run


def test_a_sound_policy_passes_with_its_margins_and_walks(importing, tmp_path, capsys):
    status, said = importing()
    assert status == 0, said
    check = load_model(robot("go2"), tmp_path / "out").manifest.training["imported"]["check"]
    assert list(check["course"]) == [
        "stand",
        "forward",
        "turn left",
        "backward",
        "turn right",
        "stop",
    ]
    assert list(check["survives"]) == ["a late policy", "late torques", "all motors at"]
    assert all(text in said for text in (*check["survives"].values(), *check["torques"].values()))

    suggested = shlex.split(said.split("Next: forlac ")[1])
    assert main([*suggested, "--seeds", "1", "--duration", "3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["falls"] == 0 and result["speed"][0][-1] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("key", "wrong", "right", "cause"),
    [
        ("action.scale", "0.25", "1", "the action's scale"),
        ("action.joints", ",".join(SDK[i] for i in BY_PART), ",".join(SDK), "the joint order"),
    ],
    ids=["scale", "order"],
)
def test_a_mistake_fails_with_the_pair_that_mends_it(importing, tmp_path, key, wrong, right, cause):
    status, said = importing(f"{key}:={wrong}")
    assert status == 1 and not (tmp_path / "out").exists()
    assert f"Likely wrong: {cause}." in said and f"add {key}:={right}\n" in said, said


def test_nothing_is_overwritten_unasked(importing, tmp_path):
    assert "is no model folder" in importing("--no-check", "--overwrite", out=tmp_path)[1]
    assert "is a file" in importing("--no-check", out=tmp_path / "trot.yaml")[1]
    assert importing("--no-check")[0] == 0
    assert "has a model already" in importing("--no-check")[1]
    manifest = tmp_path / "out" / "manifest.yaml"
    assert importing("--no-check", "--overwrite", "action.kp:=90", config=manifest)[0] == 0
    assert load_model(robot("go2"), tmp_path / "out").description.action.kp == (90,)
