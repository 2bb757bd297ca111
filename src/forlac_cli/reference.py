"""Prints docs/reference.md, from the declarations."""

from collections.abc import Iterable, Sequence

from forlac_cli.launching.declared import DECLARED
from forlac_cli.launching.wiring import DRIVER, OWN
from forlac_core.parameters import Parameter
from forlac_lab.bags.interfaces import SERVICES, TOPICS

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


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _row(p: Parameter) -> list[str]:
    default = str(p.default).lower() if isinstance(p.default, bool) else str(p.default)
    allowed = f"{p.range[0]:g} to {p.range[1]:g}" if p.range else ", ".join(p.choices)
    when = "per joint" if p.per_joint else "yes" if p.live else "no"
    return [f"`{p.name}`", default and f"`{default}`", allowed, p.unit, when, p.text]


def page() -> str:
    head = ("Name", "Type", "Meaning")
    topics, services = (
        _table(head, ([f"`{i.name}`", i.type, i.text] for i in group))
        for group in (TOPICS, SERVICES)
    )
    own = _table(("Name", "Default", "Meaning"), ([*_row(p)[:2], p.text] for p in (*OWN, DRIVER)))
    parts = [_INTRODUCTION, topics, "## Services\n", services, "## Launch arguments\n", own]
    parts += ["## Parameters\n", _PARAMETERS]
    for node in ("controller", "simulator", "policy", "unitree"):
        columns = ("Name", "Default", "Range", "Unit", "Live", "Meaning")
        parts += [f"### {node}\n", _table(columns, map(_row, DECLARED[node]))]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
