"""Compiling what a robot's controller needs before it is needed, on two cores.

numba keeps the result. A note in its cache saves later starts the second that it takes to look.
"""

import contextlib
import hashlib
import importlib.metadata
import logging
import multiprocessing
import os
import pickle
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

from forlac_core.errors import ForlacError
from forlac_core.files import can_write, user_path
from forlac_core.model import Model
from forlac_core.profile import Profile

_SOURCES = Path(__file__).parent.parent
_COMPILED_PACKAGES = "forlac_core", "forlac_mrac", "forlac_sim"


def compile_for(profile: Profile, model: Model, reference_model: str = "auto") -> None:
    """Return once the controller and the simulator of this robot can start without compiling.

    It refuses nothing: whoever goes on to run the robot says what is wrong with it.
    """
    note = _note_for(profile, model, reference_model)
    if note and note.exists():
        return
    # In a new process, which can fork safely and leaves this one without numba and MuJoCo.
    job = pickle.dumps((profile.with_policy(model.description), model, reference_model))
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    done = subprocess.run([sys.executable, "-m", __name__], input=job, env=environment, check=False)
    if note and done.returncode == 0:
        note.touch()


def _note_for(profile: Profile, model: Model, reference_model: str) -> Path | None:
    """Its name changes with all that decides which functions run, and with their code."""
    sources = [path for name in _COMPILED_PACKAGES for path in (_SOURCES / name).rglob("*.py")]
    code = sorted((path, path.stat().st_mtime_ns) for path in sources)
    machine = sys.version, importlib.metadata.version("numba"), platform.node()
    robot = profile.sensors, len(profile.joints), bool(profile.body), bool(model.reference_models)
    digest = hashlib.sha256(repr((code, machine, robot, reference_model)).encode()).hexdigest()
    # Where numba's own files are, and with their suffix: whatever clears those clears this.
    home = user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "numba"
    folders = os.environ.get("NUMBA_CACHE_DIR"), _SOURCES / "forlac_mrac" / "__pycache__", home
    folder = next((Path(f) for f in folders if f and can_write(Path(f))), None)
    return folder and folder / f"forlac-ready-{digest[:16]}.nbi"


def _compile(profile: Profile, model: Model, reference_model: str) -> None:
    from forlac_mrac.reference.fitted import FittedModels
    from forlac_mrac.warm_up import warm_up, warm_up_filter

    fitted, settings = FittedModels.of(model), {"reference_model": reference_model}

    def filter_alone() -> None:
        logging.disable()  # the other process says that it compiles
        with contextlib.suppress(ForlacError):
            warm_up_filter(profile, fitted, settings)

    # The filter is half of the work, and the last that `warm_up` comes to.
    helper = multiprocessing.get_context("fork").Process(target=filter_alone, daemon=True)
    helper.start()
    if profile.body:
        from forlac_sim.plant import Plant

        with contextlib.suppress(ForlacError):  # a real robot's body need not be fit to simulate
            Plant(profile).imu()
    for form in ("effort", "pd"):
        warm_up(profile, fitted, settings | {"command_form": form})
    helper.join()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C gives no traceback
    from forlac_core.compiled import has_announced_compiling

    began = time.monotonic()
    try:
        _compile(*pickle.load(sys.stdin.buffer))
    except ForlacError:
        sys.exit(1)
    if has_announced_compiling():
        print(f"forlac: ready after {time.monotonic() - began:.0f} s", file=sys.stderr)
