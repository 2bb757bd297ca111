"""numba's cache follows an edit in another file, and no other edit."""

import os
import subprocess
import sys

OTHER = """
from typing import NamedTuple
from forlac_core.compiled import njit
GAIN, OFFSET, UNUSED = 2.0, 1.0, 0.0
class Pair(NamedTuple):
    first: float; second: float
@njit(cache=True)
def shift(x): return x + OFFSET
"""
USER = """
import other
from other import GAIN, Pair, shift
from forlac_core.compiled import njit
@njit(cache=True)
def by_name(x): return GAIN * x
@njit(cache=True)
def by_module(x): return other.GAIN * x
@njit(cache=True)
def by_call(x): return shift(x)
@njit(cache=True)
def by_field(pair): return pair.first
@njit(cache=True)
def apart(x): return x
calls = {by_name: 1.0, by_module: 1.0, by_call: 1.0, by_field: Pair(1.0, 2.0), apart: 1.0}
print([function(x) for function, x in calls.items()])
print([function.__name__ for function in calls if function.stats.cache_hits])
"""


def test_an_edit_elsewhere_recompiles_just_what_it_changes(tmp_path):
    def run(other):
        (tmp_path / "other.py").write_text(other)
        command = [sys.executable, "-B", str(tmp_path / "user.py")]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    (tmp_path / "user.py").write_text(USER)
    assert run(OTHER) == ["[2.0, 2.0, 2.0, 1.0, 1.0]", "[]"]
    unrelated = "# A comment moves every line.\n" + OTHER.replace("1.0, 0.0", "1.0, 9.0")
    assert run(unrelated)[1] == "['by_name', 'by_module', 'by_call', 'by_field', 'apart']"
    edited = OTHER.replace("2.0, 1.0", "3.0, 5.0")
    edited = edited.replace("first: float; second: float", "second: float; first: float")
    assert run(edited) == ["[3.0, 3.0, 6.0, 2.0, 1.0]", "['apart']"]
