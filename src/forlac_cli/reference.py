"""Prints docs/reference.md, from the declarations."""

from collections.abc import Iterable, Sequence

from forlac_cli.launching.declared import DECLARED
from forlac_cli.launching.wiring import DRIVER, OWN
from forlac_cli.launching.wiring import TOPICS as RENAMED
from forlac_core.parameters import Parameter
from forlac_lab.bags.interfaces import SERVICES, TOPICS
from forlac_policy.gamepad import LAYOUT
from forlac_sim.faults import FAULTS

_INTRODUCTION = """\
# Topics, services and parameters

This page is generated from the code by `python -m forlac_cli.reference > docs/reference.md`.

## Topics

A name without a leading slash is relative to the namespace. Subscriptions accept both reliable and
best-effort publishers, and all publishers are reliable. References and commands carry the stamp of
the joint state that they answer.

`joint_states`, `joint_references` and the command topics use the driver's joint names, signs and
offsets. The topics under `controller/` use the profile's names. Those of type JointState hold their
value in `position`, and the health topics add its standard deviation in `velocity`.

The topics under `controller/` take turns, and only one is published on each tick. Unless the table
says otherwise, each comes at 20 Hz if the joint states come at 500 Hz, and at about 8 Hz if they
come at 200 Hz. The controller's reports on `/diagnostics` take turns too, so a Go2's joint is
reported about every 1.4 s, and a G1's every 3 s.
"""
_PARAMETERS = """\
Every parameter is also a launch argument, which goes to each node that has that parameter. The
`sim` launch turns `lockstep` and `start_enabled` on. The `hardware` launch has a `duration` too,
which is on the wall clock.

"Live" says whether a parameter can be changed while the node runs. "Per joint" means that it can,
and that `joints.JOINT.NAME` overrides it for one joint. An override of -1 means "use the common
value", or -99 where the range includes negative values.
"""
_COLUMNS = ("Name", "Default", "Range", "Unit", "Live", "Meaning")
_NODES = {  # and what follows each one's table
    "controller": [],
    "simulator": ["Each [kind of fault](simulator.md#faults) also has a parameter `fault.KIND`.\n"],
    "policy": ["[Steering](steering.md#with-a-gamepad) lists the gamepad's `joy.*`.\n"],
    "unitree": [],
}
_ON_OTHER_PAGES = {*(f"fault.{kind}" for kind in FAULTS), *(p.name for p in LAYOUT)}


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _row(p: Parameter) -> list[str]:
    default = str(p.default).lower() if isinstance(p.default, bool) else str(p.default)
    allowed = f"{p.range[0]:.10g} to {p.range[1]:.10g}" if p.range else ", ".join(p.choices)
    when = "per joint" if p.per_joint else "yes" if p.live else "no"
    return [f"`{p.name}`", default and f"`{default}`", allowed, p.unit, when, p.text]


def _launch_arguments() -> str:
    topics = [topic.strip("/") for topic in RENAMED]
    rows = [[*_row(p)[:2], p.text] for p in (*OWN, DRIVER) if p.name not in topics]
    rows.append([", ".join(f"`{topic}`" for topic in topics), "", "Another name for that topic"])
    return _table(("Name", "Default", "Meaning"), rows)


def _parameters() -> list[str]:
    """A parameter that several nodes have stands once, and so does one that another page lists."""
    every = [p for node in _NODES for p in DECLARED[node]]
    owners = {p: [node for node in _NODES if p in DECLARED[node]] for p in every}
    shared = [[*_row(p), ", ".join(nodes)] for p, nodes in owners.items() if len(nodes) > 1]
    parts = ["### Of several nodes\n", _table((*_COLUMNS, "Nodes"), shared)]
    for node, elsewhere in _NODES.items():
        own = [p for p in DECLARED[node] if owners[p] == [node] and p.name not in _ON_OTHER_PAGES]
        parts += [f"### {node}\n", _table(_COLUMNS, map(_row, own)), *elsewhere]
    return parts


def page() -> str:
    head = ("Name", "Type", "Meaning")
    topics, services = (
        _table(head, ([f"`{i.name}`", i.type, i.text] for i in group))
        for group in (TOPICS, SERVICES)
    )
    parts = [_INTRODUCTION, topics, "## Services\n", services]
    parts += ["## Launch arguments\n", _launch_arguments(), "## Parameters\n", _PARAMETERS]
    parts += _parameters()
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
