"""Files and arguments as people write them."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from forlac_cli.main import main
from forlac_core.errors import ForlacError
from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_sim.events import Event, load_events

CLEAN = "events:\n  - {at: 1.0, kind: damping, scale: 0.5}\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="file.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("0.5", "5e-1").replace("1.0", "1"), "utf-8"),
    ],
)
def test_files_read_the_same_however_they_are_saved(cheetah, write, text, encoding):
    assert load_events(write(text, encoding=encoding), cheetah.names) == [
        Event.of("damping", 0.5, 1)
    ]


@pytest.mark.parametrize("text", ["", "events:", "events: []", "# nothing yet"])
def test_no_events_is_fine(cheetah, write, text):
    assert load_events(write(text), cheetah.names) == []


BOMB = "a0: &a0 [1, 1]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("scale", "scael"), r"events\[0\].scael: unknown key"),
        (CLEAN.replace("0.5", "0.5, scale: 2"), 'line 2: found duplicate key "scale"'),
        (CLEAN.replace("0.5", "0.5, joints: [bthihg]"), r"events\[0\].joints: .*mean 'bthigh'"),
        (CLEAN.replace("0.5", "0,5"), r"events\[0\].scale: write decimals with a point"),
        ("events:\n- at: 1\n  kind: motor\n  scale: 0,5", r"events\[0\].scale: write decimals"),
        (CLEAN.replace("0.5", "-1"), r"events\[0\].scale: should be greater than or equal to 0"),
        (CLEAN.replace("0.5", ".nan"), r"events\[0\].scale: should be a finite number"),
        (CLEAN.replace("0.5", "true"), r"events\[0\].scale: should be a number"),
        (CLEAN.replace("scale", "mass"), r"events\[0\]: a damping event takes `scale`"),
        (CLEAN.replace("damping", "friction"), r"events\[0\].kind: should be 'damping'"),
        (CLEAN[:-4], "line 2"),
        ("a:\xa01\nb: 2", "non-breaking spaces"),
        (CLEAN.replace("  -", "\t-"), "line 2: .*indent with spaces, not tabs"),
        ("events: [" + "1," * 120_000, "line 1: a list may have at most 2,000 entries"),
        ("- 1", "should hold keys and values"),
        ("#" * 250_001, "larger than the limit"),
        ("a: " + "[" * 5000, "depth"),
        (BOMB, "over 200,000 values or 20 levels"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_file_gets_its_name_field_and_cause(cheetah, write, text, message):
    with pytest.raises(ForlacError, match=rf"file\.yaml: .*{message}"):
        load_events(write(text), cheetah.names)


def test_a_file_in_an_old_encoding_is_named_as_such(cheetah, write):
    with pytest.raises(ForlacError, match="is not UTF-8 text, at byte 4"):
        load_events(write("# Größe\n" + CLEAN, encoding="latin-1"), cheetah.names)


@pytest.mark.parametrize("option", ["--robot=", "--model=", "--events=", "--plant=", "memory:="])
def test_a_tilde_that_names_no_user_is_part_of_the_path(capsys, option):
    assert main(["evaluate", f"{option}~no-such-user/file.yaml"]) == 1
    assert "~no-such-user/file.yaml: " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rates: {policy: 33}", "rates: the controller's rate should be a whole multiple"),
        ("body: {period: 0.003}", "body.period: should divide"),
        ("joints: {bthihg: {sign: -1}}", "unknown joint 'bthihg'; did you mean 'bthigh'"),
        ("joints: {bthigh: {driver_name: bshin}}", "the same driver_name"),
        ("joints: {bthigh: {range: [1, 0]}}", r"joints.bthigh: range should be \[low, high\]"),
    ],
)
def test_a_bad_profile_is_refused(write, text, message):
    with pytest.raises(ForlacError, match=message):
        load_profile(write(f"base: cheetah\n{text}"))


def test_a_model_for_other_rates_is_refused_with_the_difference(write):
    with pytest.raises(ForlacError, match=r"rates: the model has .*50.*the profile .*25"):
        load_model(load_profile(write("base: cheetah\nrates: {policy: 25}")))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("policy.onnx", lambda data: data[:9000], "policy.onnx: truncated"),
        ("reference_models.npz", lambda data: data[:9000], "reference_models.npz: truncated"),
        ("manifest.yaml", lambda data: data.replace(b"format: ", b"format: 9"), "upgrade forlac"),
    ],
)
def test_a_damaged_model_gets_one_message(model, tmp_path, capsys, name, damage, message):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert main(["evaluate", "--model", str(folder)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate robot:=hopper", "use --robot"),
        ("evaluate lockstep:=false", "would do nothing"),
        ("identify joint_states:=/left", "topic names need --bag"),
        ("identify --bag run --duration 5", "--duration is for simulation"),
        ("plot run --out run.txt", "should end in .png"),
    ],
)
def test_an_argument_that_would_be_ignored_is_refused(capsys, line, message):
    assert main(line.split()) == 1
    assert message in capsys.readouterr().err


def test_a_study_takes_only_its_own_options(capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", "wing-rock", "--out", "unused", "--seeds", "3"])
    assert "--seeds" in capsys.readouterr().err


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main(["train", "--out", str(tmp_path)]) == 1
    assert re.search(r"extra `train`; .* pip install 'torch\S+' onnx$", capsys.readouterr().err)


def test_the_wheels_beside_a_sourced_ros_give_a_message(monkeypatch, tmp_path, capsys):
    pytest.importorskip("ros_wheels_bootstrapper", reason="needs the `ros` extra")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "librcl.so").touch()
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    assert main(["run", "sim"]) == 1
    assert f"the ROS in {tmp_path} is sourced too" in capsys.readouterr().err


def test_a_command_that_uses_torch_runs_with_the_software_renderer_chosen(tmp_path):
    pytest.importorskip("torch", reason="needs the `train` extra")
    words = "identify", "--duration", "70", "--updates", "5", "--out", tmp_path / "model"
    environment = os.environ | {"MUJOCO_GL": "osmesa"}
    subprocess.run(
        [sys.executable, "-m", "forlac_cli", *words], env=environment, check=True, timeout=300
    )
    assert (tmp_path / "model" / "reference_models.npz").exists()
