"""The usual mistakes in a description, each as the `KEY:=VALUE` pairs that would undo it."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from forlac_core.policies.amounts import spread
from forlac_core.policies.description import Description
from forlac_lab.importing import unitree
from forlac_sim.plant import Plant

# A description that passes is still wrong if a change makes the gait this much less rough. A sound
# policy may gain a little from a factor of two on a body that is not its own, but not from four.
AFTER_SMALL_CHANGE, AFTER_LARGE_CHANGE = 0.8, 0.9
NEVER = 0.0  # for changes that only serve to explain a failure

_FACTORS = {
    "joint_velocity": (20, 0.05, 4, 0.25, 2, 0.5),
    "angular_velocity": (4, 0.25, 5, 0.2, 2, 0.5),
    "joint_position": (2, 0.5),
    "linear_velocity": (2, 0.5),
}
_COMMAND_SCALES = (1.0, 1.0, 1.0), (2.0, 2.0, 0.25)  # Isaac Lab's and legged_gym's
_SWAPS = {
    "left and right swapped": "left/right Left/Right l/r L/R FL/FR RL/RR HL/HR LF/RF LH/RH",
    "front and rear swapped": "front/rear FL/RL FR/RR LF/LH RF/RH",
}


class Suspect(NamedTuple):
    cause: str  # what is wrong, if this change helps
    change: str
    pairs: dict[str, str]
    failing_ratio: float  # of roughness: below it, a description that passed fails after all

    @property
    def words(self) -> str:
        """The pairs, as they are typed."""
        return shlex.join(f"{key}:={value}" for key, value in self.pairs.items())


def suspects(description: Description, plant: Plant) -> Iterator[Suspect]:
    """The likeliest first, since time may run out."""
    action = description.action
    for factor in (0.5, 2, 0.25, 4):
        pairs = {"action.scale": _as_typed(np.multiply(action.scale, factor))}
        yield Suspect("the action's scale", f"it ×{factor:g}", pairs, _failing_ratio(factor))
    yield from _orders(description, plant)
    yield from _histories(description)
    for term in description.observation:
        cause, key = f"the scale of {term.term}", f"{term.term}.scale"
        for factor in _FACTORS.get(term.term, ()):
            pairs = {key: _as_typed(np.multiply(term.scale, factor))}
            yield Suspect(cause, f"it ×{factor:g}", pairs, _failing_ratio(factor))
        if term.term == "command" and not term.pick:
            own = spread(term.scale, 3)
            for scale in (*_COMMAND_SCALES, own * 2, own / 2):
                if not np.array_equal(scale, own):
                    yield Suspect(cause, "another", {key: _as_typed(scale)}, NEVER)
    for factor in (2, 0.5):
        pairs = {"period": _as_typed([description.period * factor])}
        yield Suspect("the policy's period", f"it ×{factor:g}", pairs, NEVER)
    if description.hold:
        pairs = {"hold.kd": _as_typed(np.multiply(description.hold.kd, 3))}
        yield Suspect("the damping of the joints that it does not drive", "it ×3", pairs, NEVER)


def _failing_ratio(factor: float) -> float:
    return AFTER_SMALL_CHANGE if 0.4 < factor < 2.5 else AFTER_LARGE_CHANGE


def _as_typed(values: Iterable[float]) -> str:
    words = [f"{value:g}" for value in values]
    return words[0] if len(set(words)) == 1 else ",".join(words)


def _histories(description: Description) -> Iterator[Suspect]:
    history = description.history
    if all(len(history.ages(term)) == 1 for term in description.observation):
        return
    reverse = {"history.first": "newest" if history.first == "oldest" else "oldest"}
    if isinstance(history.frames, tuple):
        reverse = {"history.frames": ",".join(map(str, history.frames[::-1]))}
    regroup = {"history.order": "by_time" if history.order == "by_term" else "by_term"}
    for change, pairs in (
        ("the frames reversed", reverse),
        ("the frames grouped the other way", regroup),
        ("the frames reversed and grouped the other way", reverse | regroup),
    ):
        yield Suspect("the order of the history", change, pairs, AFTER_LARGE_CHANGE)


def _orders(description: Description, plant: Plant) -> Iterator[Suspect]:
    """Other joints for the network's places. A list of numbers may be in either order."""
    action, seen = description.action, []
    given = list(action.joints)
    for change, names in _usual_orders(given, plant):
        if names == given or sorted(names) != sorted(given):
            continue
        for moved in ((), ("kp", "kd"), ("kp", "kd", "limit", "scale", "pose", "offset")):
            pairs = {"action.joints": ",".join(names)}
            for field in moved:
                if amounts := getattr(action, field):
                    values = spread(amounts, len(given))
                    reordered = values[[given.index(name) for name in names]]
                    if not np.array_equal(values, reordered):
                        pairs[f"action.{field}"] = _as_typed(reordered)
            if pairs not in seen:
                seen.append(pairs)
                yield Suspect("the joint order", change, pairs, AFTER_LARGE_CHANGE)


def _usual_orders(given: Sequence[str], plant: Plant) -> Iterator[tuple[str, list[str]]]:
    model, ids = plant.model, dict(zip(plant.profile.names, plant.joint_ids.tolist(), strict=True))

    def depth(name: str) -> int:
        dof, count = model.jnt_dofadr[ids[name]], 0
        while (dof := model.dof_parentid[dof]) >= 0:
            count += 1
        return count

    in_file = sorted(given, key=ids.__getitem__)
    yield "the order of the robot's file, limb by limb", in_file
    yield "Isaac Lab's order, by distance from the torso", sorted(in_file, key=depth)
    yield "the profile's order", [name for name in ids if name in given]
    if robot := unitree.robot_of(plant.profile):
        yield "the order of Unitree's SDK", [name for name in robot.motors if name in given]
        yield "legged_gym's order", [name for name in robot.legs if name in given]
    for change, couples in _SWAPS.items():
        other = dict(couple.split("/") for couple in couples.split())
        other |= {second: first for first, second in other.items()}
        words = (re.split("(_)", name) for name in given)
        yield change, ["".join(other.get(word, word) for word in name) for name in words]
