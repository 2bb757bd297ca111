"""What a launch checks for its nodes, for a node that was started alone."""

import itertools
import sys
from collections.abc import Sequence

from forlac_cli import dds
from forlac_cli.launching.declared import declared_with
from forlac_cli.launching.parameter_files import FLAG, Overrides, near_miss, read_overrides
from forlac_core.errors import ForlacError, unknown
from forlac_core.extras import require
from forlac_core.parameters import NETWORK, ROBOT, Settings
from forlac_core.profile import load_profile


def typed_parameters(words: Sequence[str]) -> dict[str, str]:
    """Those of `-p NAME:=VALUE`, as text."""
    rules = [word for flag, word in itertools.pairwise(words) if flag in ("-p", "--param")]
    pairs = [rule.partition(":=") for rule in rules]
    return {name: value.strip("\"'") for name, _, value in pairs}


def check(node: str, words: Sequence[str]) -> str:
    """Refuse misspelt parameters, and return `network`, which is needed before the node exists.

    Other names pass, as in ROS: a wildcard or a launch file gives them to every node.
    """
    if node == "unitree":
        require("cyclonedds")
    typed = typed_parameters(words)
    given = Overrides(typed, list(typed))
    if FLAG in words or any(":" in name for name in typed):  # `-p NODE:NAME:=VALUE`
        given = read_overrides([node], words[words.index("--ros-args") + 1 :])[node]
    joints = load_profile(str(given.values.get("robot", ROBOT.default))).names
    nodes = declared_with(given.values.get("law") if node == "controller" else None)
    every = {name: Settings([*declared, NETWORK], joints) for name, declared in nodes.items()}
    own, ours = every[node].declared, {name for s in every.values() for name in s.declared}
    groups = tuple({name.partition(".")[0] + "." for name in own if "." in name})
    misspelt = [n for n in given.shared if n not in ours and near_miss(n, own)]
    # With `-p`, a name in one of our groups is meant for this node, too.
    typos = [n for n in typed if n in misspelt or (n.startswith(groups) and n not in ours)]
    for name in given.undeclared(own) + typos:
        raise ForlacError(unknown("parameter", name, own))
    network = str(NETWORK.parse(given.values.get("network", NETWORK.default)))
    ignored = [f"ignored: {unknown('parameter', name, own)}" for name in misspelt]
    for note in dds.notes(network) + ignored:
        print(f"{node}: {note}", file=sys.stderr)
    return network
