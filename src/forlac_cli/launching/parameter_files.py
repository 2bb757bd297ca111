"""Parameter files, read by rcl itself, so that they mean here what they mean anywhere in ROS."""

import contextlib
import difflib
import itertools
import json
import os
import re
import subprocess
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from forlac_cli import dds
from forlac_core.errors import ForlacError, unknown
from forlac_core.extras import require_ros
from forlac_core.files import MAX_BYTES, read_bytes, read_yaml
from forlac_core.parameters import ROS_OWN

FLAG = "--params-file"


class Overrides(NamedTuple):
    """What ROS's arguments give to one node."""

    values: dict[str, Any]
    shared: list[str]  # names that reach other people's nodes too, through a wildcard

    def undeclared(self, declared: Collection[str]) -> list[str]:
        """Names that are meant for this node alone, and that it does not have."""
        ours = {*declared, *self.shared}
        return [name for name in self.values if name not in ours and not name.startswith(ROS_OWN)]


def files_in(arguments: Sequence[str]) -> list[Path]:
    return [Path(word) for flag, word in itertools.pairwise(arguments) if flag == FLAG]


def read_overrides(nodes: Iterable[str], arguments: Sequence[str]) -> dict[str, Overrides]:
    """`arguments` are those after `--ros-args`.

    Only a node can ask rcl, and DDS keeps the settings of a process's first node. So another
    process asks, and it looks for no peers.
    """
    require_ros()
    paths = files_in(arguments)
    for path in paths:
        if path.exists() and not path.is_file():
            raise ForlacError(f"{path}: should be a plain file")
        read_bytes(path, MAX_BYTES)
    result = subprocess.run(
        [sys.executable, "-m", "forlac_core.ros.overrides", *nodes, "--ros-args", *arguments],
        env=dds.environment("loopback", os.environ) | {dds.RANGE: "OFF"},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        for path in paths:
            read_yaml(path)  # where YAML itself is the trouble, this names the cause better
        raise ForlacError(f"{', '.join(map(str, paths)) or 'parameters'}: {_cause(result.stderr)}")
    found = json.loads(result.stdout.splitlines()[-1])
    return {node: Overrides(*pair) for node, pair in found.items()}


def _cause(output: str) -> str:
    """rcl's words, without the places in its source."""
    text = " ".join(output.split()).rpartition("Error: ")[2]
    cause = re.split(r",? at \S+\.c(pp)?:\d+", text)[0]
    if "before ros__parameters" in cause or "can only be values" in cause:
        return f"values should be under `NODE: ros__parameters:` ({cause})"
    return f"ROS cannot read it: {cause}"


def near_miss(name: str, valid: Collection[str]) -> bool:
    """Whether `name` is more likely one of `valid` misspelt than somebody else's."""
    return name not in valid and (
        bool(difflib.get_close_matches(name, valid, 1, 0.85))
        or sorted(name) in [sorted(other) for other in valid]
    )


def missed_nodes(path: Path, nodes: Collection[str], namespace: str) -> list[str]:
    """Notes on the file's keys that seem meant for our nodes, and that ROS gives to none."""
    keys = []
    with contextlib.suppress(ForlacError):  # rcl allows what YAML does not, such as a repeated key
        keys = [str(key) for key in read_yaml(path)]
    notes = []
    for key in keys:
        name = key.rpartition("/")[2]
        if near_miss(name, nodes):
            notes.append(f"{path}: ignored: {unknown('node', name, nodes)}")
        elif key in nodes and namespace:
            notes.append(
                f"{path}: `{key}` is ignored, as it names a node in no namespace. "
                f"Write `{namespace}/{key}`, or `/**/{key}`"
            )
    return notes
