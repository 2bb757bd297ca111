"""Which mistakes the check of `forlac import` catches, and whether its hint names the cause.

python benchmarks/wrong_imports.py CHECKOUTS [--only go2-rl-sar]

CHECKOUTS is as for public_policies.py, and has unitree_rl_mjlab too. The outcome of each single
mistake goes to stderr.
"""

import collections
import dataclasses
import re
import sys

import numpy as np
from public_policies import CASES, arguments, imported, rl_sar, unitree_deploy
from tables import table

from forlac_core.policies.description import Description
from forlac_lab.importing.check.report import check

POLICIES = {name: case for name, case in CASES.items() if case.terrain == "flat"} | {
    "g1-robomimic": rl_sar("g1", "robomimic/locomotion", "policy_29dof.pt"),
    "g1-mjlab": unitree_deploy("unitree_rl_mjlab"),
}


def swapped(*couples):
    """A wrong map from the network's places to the joints."""

    def change(content, motors):
        names = content["action"]["joints"]
        for first, second in couples:
            for i, name in enumerate(list(names)):
                if first in name and (twin := name.replace(first, second)) in names:
                    names[names.index(twin)], names[i] = name, twin

    return change


def motor_order(content, motors):
    """The SDK's order for the policy's; if they are the same, Isaac Lab's by kind of joint."""
    names = content["action"]["joints"]
    ordered = sorted(names, key=motors.index)
    kinds = [name.split("_", 1)[1] for name in ordered]
    by_kind = sorted(ordered, key=lambda name: kinds.index(name.split("_", 1)[1]))
    names[:] = by_kind if ordered == names else ordered


def scaled(name, factor):
    def change(content, motors):
        parts = [term for term in content["observation"] if term["term"] == name]
        for part in [content["action"]] if name == "action" else parts:
            part["scale"] = np.multiply(part.get("scale", 1.0), factor).tolist()

    return change


def history(key, *values):
    def change(content, motors):
        own = content["history"]
        if isinstance(own["frames"], list) and key == "first":
            own["frames"].reverse()
        elif own["frames"] != 1 or content["observation"][0].get("history"):
            own[key] = values[own[key] == values[0]]

    return change


ORDER = "joint order"
MISTAKES = {
    "left and right swapped": (ORDER, swapped(("FL", "FR"), ("RL", "RR"), ("left", "right"))),
    "front and rear swapped": (ORDER, swapped(("FL", "RL"), ("FR", "RR"))),
    "the front legs swapped": (ORDER, swapped(("FL", "FR"))),
    "the knees swapped": (ORDER, swapped(("RL_calf", "RR_calf"), ("left_knee", "right_knee"))),
    "the arms swapped": (
        ORDER,
        swapped(*((f"left_{part}", f"right_{part}") for part in ("shoulder", "elbow", "wrist"))),
    ),
    "the SDK's order and the policy's mixed up": (ORDER, motor_order),
    **{
        f"{name} scale ×{factor:g}": (name, scaled(name, factor))
        for name, factors in {
            "action": (0.5, 2, 4),
            "joint_velocity": (0.05, 0.5, 2, 20),
            "angular_velocity": (0.25, 0.5, 2, 4),
            "joint_position": (0.5, 2),
            "command": (0.5, 2),
        }.items()
        for factor in factors
    },
    "history reversed": ("history", history("first", "oldest", "newest")),
    "history grouped wrongly": ("history", history("order", "by_term", "by_time")),
}


def outcome(profile, model, cause, change):
    content = model.description.model_dump(mode="json")
    content["observation"] = [
        {"term": t} if isinstance(t, str) else t for t in content["observation"]
    ]
    before = Description(**content)
    change(content, profile.names)
    if (wrong := Description(**content)) == before:
        return ""
    manifest = model.manifest.model_copy(update={"policy": wrong})
    report = check(profile, dataclasses.replace(model, manifest=manifest))
    if not report.failings:
        return "MISSED"
    named = [cause in re.split("[.;]", hint)[0] for hint in report.hints if "ikely" in hint]
    return "named" if any(named[:1]) else "named later" if any(named) else "not named"


def kind_of(name, cause):
    """The table's row for that mistake."""
    if cause == ORDER:
        return "Order of the joints"
    if cause == "history":
        return "Order of the history"
    if cause == "action":
        return "Scale of the action, by a factor of 2 or 4"
    factor = "2" if name.endswith(("×0.5", "×2")) else "4 or 20"
    return f"Scale of an observation term, by a factor of {factor}"


def main():
    given = arguments(__doc__, list(POLICIES)).parse_args()
    models = [imported(given.checkouts, POLICIES[name]) for name in given.only]
    outcomes = collections.defaultdict(list)
    for policy, (profile, model) in zip(given.only, models, strict=True):
        assert not check(profile, model).failings, f"{policy} fails with no mistake"
        for name, (cause, change) in MISTAKES.items():
            if found := outcome(profile, model, cause, change):
                print(f"{policy}, {name}: {found}", file=sys.stderr, flush=True)
                outcomes[kind_of(name, cause)].append(found)
    rows = [
        [kind, len(found), len(found) - found.count("MISSED"), found.count("named")]
        for kind, found in outcomes.items()
    ]
    print(table(["Mistake", "Made", "Caught", "True cause suggested first"], rows))


if __name__ == "__main__":
    main()
