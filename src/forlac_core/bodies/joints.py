"""Completing a profile's joints from its URDF or MJCF."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from forlac_core.bodies.packages import body_file
from forlac_core.bodies.schema import Body, Joint, in_degrees
from forlac_core.bodies.urdf import FileJoint, read_urdf, urdf_joints
from forlac_core.errors import ForlacError, unknown

_LIMITS = {"effort": "N·m", "range": "[low, high] in rad"}


def file_joints(body: Body) -> dict[str, FileJoint]:
    path = body_file(body)
    if (robot := read_urdf(path, body.fixed)) is not None:
        return urdf_joints(robot, path)
    from forlac_core.bodies.model import mjcf_joints  # MuJoCo takes 0.1 s to import

    return mjcf_joints(path)


def check_hinge(name: str, present: Mapping[str, FileJoint], where: object) -> None:
    if name not in present:
        hinges = [other for other, joint in present.items() if joint.kind == "hinge"]
        raise ForlacError(f"{where}: {unknown('joint', name, hinges)}")
    if present[name].kind != "hinge":
        raise ForlacError(
            f"{where}: {name} is a {present[name].kind} joint, and forlac drives only hinges. "
            "Leave it out of `joints` (MJCF), or list it under `body.fixed` (URDF)"
        )


def complete_joints(given: Any, body: Body | None, source: Path) -> Any:
    """The profile's `joints`, with what it leaves to its body. What is malformed is passed on."""
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    if not (given or body):
        raise ForlacError(f"{source}: has no `joints`, and no `body` to read them from")
    given = given or {}
    if not isinstance(given, dict):
        return given
    joints: dict[str, Any] = {
        str(name): {} if keys is None else keys for name, keys in given.items()
    }
    if not all(isinstance(keys, dict) for keys in joints.values()):
        return given
    whole = joints and all(keys.keys() >= _LIMITS.keys() for keys in joints.values())
    if body and (body.urdf or not whole):
        return _completed_from_file(joints, body, source)
    return joints


def _completed_from_file(joints: dict[str, Any], body: Body, source: Path) -> dict[str, Any]:
    present = file_joints(body)
    names = [name for name in joints if name not in body.fixed]

    def is_included(joint: FileJoint) -> bool:
        """Beside those that are listed, an MJCF's joint does only if it can be driven as it is."""
        has_limits = bool(joint.effort and joint.range)
        usable = joint.kind == "hinge" and (has_limits or not joints)
        return joint.driven and (usable or bool(body.urdf))

    for name in names:  # a misspelt one would be left out below
        check_hinge(name, present, f"{source}: joints")
    wanted = [name for name, joint in present.items() if name in names or is_included(joint)]
    completed = {}
    # The profile's own order counts only if it lists them all.
    for name in names if len(names) == len(wanted) else wanted:
        check_hinge(name, present, f"{source}: joints")
        limits = {key: getattr(present[name], key) for key in _LIMITS}
        completed[name] = limits | joints.get(name, {})
        for key, form in _LIMITS.items():
            if completed[name][key] is None:
                cause = f"{body_file(body).name} gives none, so the profile must ({form})"
                raise ForlacError(f"{source}: joints.{name}.{key}: {cause}")
    return completed


def check_ranges(joints: Mapping[str, Joint], body: Body | None, source: Path) -> None:
    """Refuse a range of over two turns that reads as degrees, unless the joint turns that far."""
    for name, joint in joints.items():
        low, high = joint.range
        if 4 * math.pi < max(-low, high) <= 360:
            in_file = file_joints(body).get(name) if body else None
            free = in_file and not in_file.range and low < 0 < high
            far = in_file and in_file.range and max(map(abs, in_file.range)) > 4 * math.pi
            if not (free or far):
                raise ForlacError(f"{source}: joints.{name}.range: {in_degrees(low, high)}")
