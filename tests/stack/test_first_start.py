"""A first start compiles before any node runs, and only what its robot needs."""

import subprocess
import sys

import pytest

NOTHING_IS_LEFT_TO_COMPILE = """
import gc, sys
import numba
from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.warm_up import warm_up
from forlac_sim.events import Event

def signatures():
    functions = [f for f in gc.get_objects() if isinstance(f, numba.core.dispatcher.Dispatcher)]
    ours = [f for f in functions if f.py_func.__module__.startswith("forlac_mrac")]
    return {(f.__name__, signature) for f in ours for signature in f.signatures}

for robot, form in (("cheetah", "effort"), ("go2", "pd")):
    profile, model = load_robot(robot)
    warm_up(profile, FittedModels.of(model), {"command_form": form})
    ready = signatures()
    loop = ClosedLoop(profile, model, {"command_form": form})
    loop.start(0, [Event.of("motor", 0.6, 2), Event.of("locked", 1, 3, profile.names[:1])])
    loop.run(6)
    assert ready and signatures() == ready, (robot, signatures() - ready)
"""


def test_no_node_starts_until_the_controller_is_compiled(rig, tmp_path):
    cache = tmp_path / "cache"
    words = "run", "sim", "reference_model:=none", "duration:=1", "speed:=0"
    cold = rig.environment | {"NUMBA_CACHE_DIR": str(cache)}
    launcher = rig.spawn(sys.executable, "-m", "forlac_cli", *words, environment=cold)
    assert launcher.wait(180) == 0, launcher.output
    assert launcher.output.startswith("forlac: compiling for this machine")
    assert launcher.output.count("compiling") == 1
    (ready,) = cache.glob("forlac-ready-*")
    compiled = list(cache.rglob("*.nbc"))
    assert max(file.stat().st_mtime_ns for file in compiled) <= ready.stat().st_mtime_ns
    assert not [file for file in compiled if "estimator" in file.parent.name]


def test_no_tick_of_a_running_robot_has_to_compile(compiled):
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    command = [sys.executable, "-c", NOTHING_IS_LEFT_TO_COMPILE]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
