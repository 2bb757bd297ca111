"""Which nodes a launch starts, and with what. `forlac run` and the launch files both use this."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from forlac_cli.node import LAUNCHER, NODES
from forlac_core.errors import ForlacError, unknown
from forlac_core.files import read_yaml
from forlac_core.model import load_model
from forlac_core.parameters import ROBOT, ROS_OWN, Parameter, Settings
from forlac_core.profile import load_profile
from forlac_lab.parameters import RECORDER
from forlac_mrac.parameters import CONTROLLER
from forlac_policy.parameters import POLICY
from forlac_sim.events import load_events
from forlac_sim.parameters import SIMULATOR, VIEWER

Mode = Literal["sim", "hardware"]
OnExit = Literal["fail", "finish", "go on"]
DECLARED = {
    "simulator": SIMULATOR,
    "controller": CONTROLLER,
    "policy": POLICY,
    "viewer": VIEWER,
    "recorder": RECORDER,
    "rqt": (ROBOT,),
}
TOPICS = ("joint_states", "odom", "joint_references", "joint_commands", "joint_command_array")
# Arguments of the launch itself. Every parameter of a node is an argument too.
OWN = (
    Parameter("params_file", "", "A ROS parameter file; arguments win over it"),
    Parameter("namespace", "", "Of all the nodes"),
    Parameter("policy", True, "Start the policy node; without it, publish joint_references"),
    Parameter("viewer", False, "Open MuJoCo's viewer"),
    Parameter("rqt", False, "Open rqt with forlac's plots and parameters"),
    Parameter("record", "", "Record an MCAP bag into this new folder"),
    *(Parameter(topic, "", f"Another name for the topic {topic}") for topic in TOPICS),
)
_WALL_DURATION = Parameter("duration", 0.0, "End the run after this; 0 never does", "s", (0, 1e7))


class Process(NamedTuple):
    name: str  # of a node in `NODES`
    arguments: list[str]
    on_exit: OnExit  # what a clean exit means for the run


class Plan(NamedTuple):
    nodes: list[Process]
    timeout: float  # s on the wall clock, or 0
    environment: dict[str, str]


def _core_nodes(mode: Mode) -> list[str]:
    return ["simulator"] * (mode == "sim") + ["controller", "policy"]


def arguments(mode: Mode) -> list[Parameter]:
    """All the arguments of a launch, but for the per-joint overrides."""
    declared = [p for node in _core_nodes(mode) for p in DECLARED[node]]
    wall = [_WALL_DURATION] * (mode == "hardware")
    return list({p.name: p for p in [*OWN, *wall, *declared]}.values())


def plan(mode: Mode, given: Mapping[str, str]) -> Plan:
    """Check everything that can be checked before a process starts, and lay out the run."""
    own = Settings([*OWN, *[_WALL_DURATION] * (mode == "hardware")], [])
    own.update({name: value for name, value in given.items() if name in own.declared})
    path = Path(own["params_file"]).expanduser()
    from_file = _read_parameters(path) if own["params_file"] else {}
    robots = [values["robot"] for values in (given, *from_file.values()) if "robot" in values]
    robot = ROBOT.parse(robots[0] if robots else ROBOT.default)
    profile = load_profile(str(robot))

    every = {node: Settings(DECLARED[node], profile.names) for node in NODES}
    known = {name for node in _core_nodes(mode) for name in every[node].declared} | {*own.declared}
    for name in given.keys() - known:
        raise ForlacError(unknown("argument", name, sorted(known)))
    for name in from_file.get("**", {}).keys() - {n for s in every.values() for n in s.declared}:
        raise ForlacError(f"{path}: {unknown('parameter', name, sorted(known))}")

    simulated = mode == "sim"
    defaults = {"lockstep": simulated and own["policy"], "start_enabled": simulated}
    for node, settings in every.items():
        settings.update(_only(defaults | {"folder": own["record"]}, settings))
        try:
            settings.update(_only(from_file.get("**", {}), settings) | from_file.get(node, {}))
        except ForlacError as error:
            raise ForlacError(f"{path}: {node}: {error}") from None
        if not simulated:  # a file dumped from a simulation must not arm a real robot
            settings.update(_only(defaults, settings))
        settings.update(_only({**given, "robot": robot}, settings))
    if len({every[node]["lockstep"] for node in _core_nodes(mode)}) > 1:
        raise ForlacError(f"{path}: lockstep: should be the same for every node")
    if not simulated and every["controller"]["lockstep"]:
        raise ForlacError("lockstep: hardware cannot wait, and needs the watchdogs")
    load_model(profile, every["controller"]["model"])
    if own["record"] and Path(own["record"]).expanduser().exists():
        raise ForlacError(f"record: {own['record']} exists already; record into a new folder")
    if simulated:
        load_events(every["simulator"]["events"], profile.names)

    common = [f"{topic}:={own[topic]}" for topic in TOPICS if own[topic]]
    common += [f"__ns:=/{own['namespace'].strip('/')}"] * bool(own["namespace"])
    wanted = {node: own[node] for node in ("policy", "viewer", "rqt")} | {"recorder": own["record"]}
    nodes = []
    for node in [*_core_nodes(mode), "viewer", "rqt", "recorder"]:
        if wanted.get(node, True):
            settings = every[node]
            ends = node == "simulator" and settings["duration"] > 0
            on_exit: OnExit = "finish" if ends else "go on" if node in ("viewer", "rqt") else "fail"
            nodes.append(Process(node, _ros_arguments(settings, common), on_exit))
    # The loop's arrays are small: a pool of BLAS threads only costs start-up time.
    environment = {LAUNCHER: str(os.getpid()), "OPENBLAS_NUM_THREADS": "1"}
    return Plan(nodes, own.values.get("duration", 0.0), environment)


def _only(values: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in settings.declared}


def _ros_arguments(settings: Settings, remaps: list[str]) -> list[str]:
    # JSON is YAML that keeps a string a string.
    changed = [
        f"{name}:={json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.values.items()
        if value != settings.declared[name].default
    ]
    flags = [("-p", pair) for pair in changed] + [("-r", pair) for pair in remaps]
    return ["--ros-args", *(word for flag in flags for word in flag)]


def _read_parameters(path: Path) -> dict[str, dict[str, Any]]:
    """A ROS parameter file as {node or `**`: {dotted name: value}}. Namespaces are ignored."""
    found: dict[str, dict[str, Any]] = {}
    for key, value in _flattened(read_yaml(path)):
        if "ros__parameters" not in key[1:]:
            raise ForlacError(f"{path}: {'.'.join(key)}: should be under `NODE: ros__parameters:`")
        at = key.index("ros__parameters", 1)
        node, name = key[at - 1].rsplit("/", 1)[-1], ".".join(key[at + 1 :])
        node = "**" if node == "*" else node
        if node != "**" and node not in NODES:
            raise ForlacError(f"{path}: {unknown('node', node, NODES)}")
        if name in found.setdefault(node, {}):
            raise ForlacError(f"{path}: {node}: {name}: given twice")
        if name not in ROS_OWN and (name or value is not None):
            found[node][name] = value
    return found


def _flattened(content: Any, key: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Any]]:
    if not isinstance(content, dict):
        return [(key, content)]
    return [pair for k, value in content.items() for pair in _flattened(value, (*key, str(k)))]
