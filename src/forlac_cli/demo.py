"""`forlac demo`: the three nodes meet three faults, beside the same seed under `fixed`."""

import tempfile
from pathlib import Path

from forlac_cli.run import run
from forlac_core.errors import ForlacError
from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_sim.events import load_events

DURATION, SEED = 30, 0
