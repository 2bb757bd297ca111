"""A user's law, found by name from Python, `evaluate` and the nodes."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import forlac
from forlac_cli.main import main
from forlac_mrac.laws import find_law

SOURCE = """
import forlac

class Scaled(forlac.Law):
    parameters = (forlac.Parameter("scaled.by", 1.0, "", range=(0, 9), per_joint=True),)

    def tune(self, settings):
        self.by = settings.of_joints("scaled.by")[:, 0]

    def adjust_command(self, command, reference, position, velocity):
        command *= self.by
"""
ZERO = np.zeros(6)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "scaling.py").write_text(SOURCE)
    return tmp_path / "scaling.py"


def test_it_is_found_by_file_module_entry_point_and_class(file, monkeypatch):
    (installed := file.parent / "scaling-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: scaling\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[forlac.laws]\nscaled = scaling:Scaled\n")
    monkeypatch.syspath_prepend(file.parent)
    monkeypatch.chdir(file.parent)
    parameters = {"scaled.by": 2, "joints.bshin.scaled.by": 9}
    for law in "scaling.py", f"{file}:Scaled", "scaling:Scaled", "scaled", find_law("scaled"):
        controller = forlac.TorqueController("cheetah", law=law, parameters=parameters)
        assert_allclose(controller.step(ZERO + 12, ZERO, ZERO, forlac.Imu()), [24, 90, *[24] * 4])


def test_the_estimator_sees_what_the_law_made_of_the_command(file, capsys):
    words = ["evaluate", "--law", str(file), "scaled.by:=0.7", "--duration", "4", "--json"]
    assert main([*words, "reference_model:=body"]) == 0
    motors = [
        j["motor"]["value"]
        for j in json.loads(capsys.readouterr().out)["estimates"][0]["joints"].values()
    ]
    assert_allclose(motors, 1, atol=0.1)


def test_gains_that_are_not_finite_reach_no_motor():
    class Broken(forlac.Law):
        def before_command(self, elapsed, position, velocity):
            self.gains[forlac.INNER, 0, forlac.POSITION] = np.nan
            return True

    with pytest.raises(forlac.ForlacError, match="law Broken gave a command that is not finite"):
        forlac.Controller("cheetah", law=Broken).step(ZERO, ZERO, ZERO)


@pytest.mark.parametrize(
    ("law", "source", "cause"),
    [
        ("kallman", "", "did you mean 'kalman'"),
        ("absent.py", "", "absent.py: no such file"),
        ("absent:Law", "", "No module named 'absent'"),
        ("pathlib:Path", "", "is no subclass of forlac.Law"),
        ("mine.py", "import forlac", "defines no subclass"),
        ("mine.py:Scales", SOURCE, "did you mean 'Scaled'"),
        ("mine.py", f"{SOURCE}\nclass Other(Scaled): pass", "defines Scaled, Other; name one"),
        ("mine.py", SOURCE.replace("scaled.by", "dither"), "has a `dither` already"),
    ],
)
def test_a_law_that_cannot_be_had_is_refused(law, source, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(source)
    assert main(["evaluate", "--law", law]) == 1
    assert cause in capsys.readouterr().err


def test_a_node_runs_it_and_loads_no_other_while_it_runs(rig, file, tmp_path):
    from rig import wait_for
    from sensor_msgs.msg import JointState

    efforts = []
    rig.node.create_subscription(
        JointState, "joint_commands", lambda m: efforts.append(m.effort), 1
    )
    stack = rig.forlac("run", "sim", f"law:={file}", "scaled.by:=0.0")
    stack.wait_for_output("2.0 s")
    assert wait_for(lambda: efforts) and not np.any(efforts[:])
    (other := tmp_path / "other.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert not rig.set("controller", "law", str(other)).successful
    assert not (tmp_path / "ran").exists()
    for name, value in ("law", "fixed"), ("law", str(file)), ("scaled.by", 1.0):
        assert rig.set("controller", name, value).successful
    efforts.clear()
    wait_for(lambda: np.any(efforts[:]))
