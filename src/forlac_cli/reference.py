"""Prints docs/reference.md, from the declarations."""

from collections.abc import Iterable, Sequence

from forlac_cli.launching.declared import DECLARED
from forlac_cli.launching.wiring import DRIVER, OWN
from forlac_core.parameters import Parameter
from forlac_lab.bags.interfaces import SERVICES, TOPICS

_INTRODUCTION = """\
# Topics, services and parameters

Made from the declarations by `python -m forlac_cli.reference > docs/reference.md`.

## Topics

Names without a leading slash follow the namespace. The first five use the driver's joint names,
signs and offsets; references and commands carry the stamp of the state that they answer. Inputs
take reliable and best-effort publishers, and outputs are reliable.

The controller's own topics come at about 20 Hz. Those of type JointState use the profile's names,
and hold their value in `position`; the health topics add its standard deviation in `velocity`.
"""
_PARAMETERS = """\
Every parameter below is a launch argument too, and goes to each node that has it. `sim` sets
`lockstep` and `start_enabled`; `hardware` takes neither from a file, and its `duration` is on the
wall clock. "Per joint" means that `joints.JOINT.NAME` overrides the value; there, -1 inherits
(-99 where the range has negative values).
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
