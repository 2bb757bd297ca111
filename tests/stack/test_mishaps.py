"""A recorder that dies, a full disk, a read-only machine, and commands typed in a hurry."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import forlac_core
from forlac_cli.main import main


def test_the_robot_outlives_the_recorder_and_answers_calls(rig, tmp_path):
    stack = rig.forlac("run", "sim", f"record:={tmp_path / 'bag'}")
    stack.wait_for_output("recording into")
    os.kill(stack.children()["recorder"], signal.SIGKILL)
    stack.wait_for_output("recorder ended with status -9; the robot runs on")
    for words, status, text in (
        (["controller/enable"], 1, "needs a value: true or false"),
        (["controller/reset", "true"], 1, "takes no value"),
        (["controller/get_parameters"], 1, "is a rcl_interfaces/srv/GetParameters"),
        (["/controller/emergency_stop"], 0, "stopped"),
    ):
        call = rig.forlac("call", *words)
        assert (call.wait(30), text in call.output) == (status, True), call.output
    stack.wait_for_output("emergency stop")
    stack.terminate()
    assert stack.wait(30) == 1


def test_a_disk_that_fills_shows_in_the_exit_status_and_in_plot(rig, tmp_path, capsys):
    from rig import wait_for

    bag = tmp_path / "bag"
    stack = rig.forlac("run", "sim", f"record:={bag}")
    stack.wait_for_output("2.0 s")
    stack.wait_for_output("recording into")
    size = wait_for(lambda: (size := (bag / "bag_0.mcap").stat().st_size) > 50_000 and size)
    # A write past this size fails, as on a full disk.
    resource.prlimit(stack.children()["recorder"], resource.RLIMIT_FSIZE, (size, size))
    stack.wait_for_output("the recording stops here")
    stack.wait_for_output("the robot runs on")
    stack.terminate()
    assert stack.wait(30) == 1
    assert "Traceback" not in stack.output
    assert main(["plot", str(bag)]) == 0
    assert "cut short" in capsys.readouterr().err


def test_times_of_arrival_are_true_where_the_middleware_notes_the_take():
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    from forlac_lab.bags.recorder import arrival_ns

    def arrival(sent, noted):
        return arrival_ns({"source_timestamp": sent, "received_timestamp": noted}, 100, 150)

    assert arrival(sent=120, noted=121) == 121
    assert arrival(sent=120, noted=152) == 120
    assert arrival(sent=7, noted=152) == 100  # the sender's clock is behind


def test_a_node_starts_with_nowhere_to_write_its_log(rig):
    homeless = rig.environment | {"HOME": "/proc/none", "ROS_LOG_DIR": "", "ROS_HOME": ""}
    node = rig.spawn(*rig.command("simulator", duration=0.1), environment=homeless)
    assert node.wait(60) == 0, node.output


def test_numba_runs_with_nowhere_to_cache_and_beside_an_old_coverage(tmp_path):
    source, caches = Path(forlac_core.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, tmp_path / "forlac_core", ignore=caches)
    (tmp_path / "forlac_core" / "__pycache__").symlink_to("/proc")  # root too cannot write there
    (tmp_path / "coverage.py").touch()  # as 7.4 does, it lacks what numba looks for
    (tmp_path / "forlac_core" / "law.py").write_text(
        "from forlac_core.compiled import njit\n"
        "@njit(cache=True)\ndef one(): return 1\n"
        "print(one())"
    )
    variables = {"HOME": "/proc/none", "TMPDIR": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-m", "forlac_core.law"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert result.stdout == "1\n", result.stderr
    assert list(tmp_path.glob("forlac-numba-*/*/*.nbi"))


def test_a_latin_1_terminal_gets_the_text_that_it_can_show(tmp_path):
    (tmp_path / "θ.yaml").write_text("base: hopper")
    words = "evaluate", "--robot", tmp_path / "θ.yaml", "--duration", "1", "--jobs", "1"
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    result = subprocess.run(
        [sys.executable, "-m", "forlac_cli", *words], env=latin, capture_output=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert b"\\u03b8" in result.stdout


def test_a_plot_goes_to_the_home_folder_and_keeps_a_joints_name_as_text(tmp_path, monkeypatch):
    import small_bags

    names = ["$a_b_c$", "_hidden", *small_bags.NAMES[2:]]
    monkeypatch.setattr(small_bags, "NAMES", names)
    monkeypatch.setenv("HOME", str(tmp_path))
    small_bags.write(tmp_path / "bag", small_bags.traffic())
    assert main(["plot", "~/bag", "--out=~/p.svg"]) == 0
    assert all(f"<!-- {name} -->" in (tmp_path / "p.svg").read_text() for name in names)
