import functools
import os

# Two test workers share the cores, and pools of threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import hypothesis
import pytest

from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_lab.compiling import compile_for
from forlac_mrac.reference.fitted import FittedModels

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def cheetah():
    return load_profile("cheetah")


@pytest.fixture(scope="session")
def model(cheetah):
    return load_model(cheetah)


@pytest.fixture(scope="session")
def models(model):
    return FittedModels.of(model)


@pytest.fixture(scope="session")
def compiled(cheetah, model):
    """Fills numba's cache, so that no node spends a test's patience compiling."""
    for reference in ("auto", "body"):
        compile_for(cheetah, model, reference)


@pytest.fixture(scope="session")
def bobbing(tmp_path_factory):
    """Gives a model folder for a legged profile, whose policy bobs about the standing pose."""
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    from small_policies import make_bobbing

    return functools.cache(lambda robot: make_bobbing(tmp_path_factory.mktemp(robot), robot))


@pytest.fixture
def rig(tmp_path, compiled):
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    from rig import Rig

    with Rig(tmp_path) as rig:
        yield rig
