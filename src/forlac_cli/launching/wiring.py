"""Which nodes a launch starts, and with what. `forlac run` and the launch files both use this."""

import atexit
import functools
import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from forlac_cli import dds
from forlac_cli.launching.declared import DECLARED, declared_with
from forlac_cli.launching.parameter_files import (
    FLAG,
    Overrides,
    files_in,
    missed_nodes,
    near_miss,
    read_overrides,
)
from forlac_cli.node import LAUNCHER
from forlac_core.errors import ForlacError, unknown
from forlac_core.extras import require
from forlac_core.files import user_path
from forlac_core.model import load_model
from forlac_core.parameters import NETWORK, ROBOT, Parameter, Settings
from forlac_core.profile import Profile, load_profile
from forlac_lab.compiling import compile_for
from forlac_sim.events import load_events
from forlac_unitree.parameters import check_interface, robot_of

Mode = Literal["sim", "hardware"]
# What a node's end means for the run. "report": the run goes on, and its exit status tells.
OnExit = Literal["fail", "finish", "go on", "report"]
TOPICS = (
    "joint_states",
    "odom",
    "imu",
    "cmd_vel",
    "joy",
    "robot_description",
    "joint_references",
    "joint_commands",
    "joint_command_array",
    "motor_commands",
    "driver_fault",
    "/clock",
)
# Every node has these.
_COMMON = (NETWORK, Parameter("use_sim_time", False, "As in ROS; watchdogs keep to the wall clock"))
# Arguments of the launch itself. Every parameter of a node is an argument too.
OWN = (
    Parameter("params_file", "", "A ROS parameter file; arguments win over it"),
    Parameter("namespace", "", "The namespace of all the nodes"),
    *_COMMON,
    Parameter("policy", True, "Start the policy node; without it, publish joint_references"),
    Parameter("viewer", False, "Open MuJoCo's viewer"),
    Parameter("rqt", False, "Open rqt with forlac's plots and parameters"),
    Parameter("rviz", False, "Open RViz, with robot_state_publisher, for a profile with a URDF"),
    Parameter("record", "", "Record an MCAP bag into this new folder"),
    *(Parameter(topic.strip("/"), "", f"Another name for the topic {topic}") for topic in TOPICS),
)
DRIVER = Parameter(
    "driver", "none", "In `hardware`, start this driver too", choices=("none", "unitree")
)
_WALL_DURATION = Parameter("duration", 0.0, "End the run after this; 0 never does", "s", (0, 1e7))
_WINDOWS = ("viewer", "rqt", "rviz")
_ON_EXIT: dict[str, OnExit] = {"recorder": "report", **dict.fromkeys(_WINDOWS, "go on")}
_TOKEN = r"[A-Za-z_][A-Za-z0-9_]*"  # one part of a ROS name


class Process(NamedTuple):
    name: str  # of a node in `NODES`
    arguments: list[str]
    on_exit: OnExit


class Plan(NamedTuple):
    nodes: list[Process]
    timeout: float  # s on the wall clock, or 0
    environment: dict[str, str]
    notes: list[str]  # for the user, before anything starts
    compile: Callable[[], None]  # call it next, so that no node waits for a compiling controller


def _core_nodes(mode: Mode) -> list[str]:
    return ["simulator" if mode == "sim" else "unitree", "controller", "policy"]


def _own(mode: Mode) -> list[Parameter]:
    return [*OWN, *[DRIVER, _WALL_DURATION] * (mode == "hardware")]


def arguments(mode: Mode, law: object = None) -> list[Parameter]:
    """All the arguments of a launch, but for the per-joint overrides."""
    declared = [p for node in _core_nodes(mode) for p in declared_with(law)[node]]
    return list({p.name: p for p in [*_own(mode), *declared]}.values())


def plan(mode: Mode, given: Mapping[str, str], inherited: Sequence[str] = ()) -> Plan:
    """Check everything that can be checked before a process starts, and lay out the run.

    `inherited` holds ROS's flags for the parameters of a launch file that includes ours. They give
    way to `params_file`, as in ROS, and that to the arguments.
    """
    own = Settings(_own(mode), [])
    own.update({name: value for name, value in given.items() if name in own.declared})
    namespace, remaps = _namespace(own.values), remap_flags(own.values)
    wanted = {node: own[node] for node in ("policy", *_WINDOWS)} | {"recorder": own["record"]}
    wanted["unitree"] = own.values.get("driver") == "unitree"
    names = [n for n in [*_core_nodes(mode), *_WINDOWS, "recorder"] if wanted.get(n, True)]

    flags = [*inherited]
    if own["params_file"]:
        flags += [FLAG, str(user_path(own["params_file"]))]
    source = ", ".join(map(str, files_in(flags))) or "the including launch file"
    found = (
        read_overrides(names, flags + remaps) if flags else {n: Overrides({}, []) for n in names}
    )
    robots = {ROBOT.parse(o.values["robot"]) for o in found.values() if "robot" in o.values}
    if len(robots) > 1 and "robot" not in given:
        raise ForlacError(f"{source}: robot: should be the same for every node")
    robot = str(ROBOT.parse(given.get("robot", next(iter(robots), ROBOT.default))))
    profile = load_profile(robot)

    declared = declared_with(given.get("law") or found["controller"].values.get("law"))
    every = {node: Settings([*declared[node], *_COMMON], profile.names) for node in declared}
    known = {name for node in _core_nodes(mode) for name in every[node].declared} | {*own.declared}
    for name in given.keys() - known:
        raise ForlacError(unknown("argument", name, sorted(known)))

    nodes = {node: every[node] for node in names}
    if mode == "hardware" and "unitree" not in nodes:
        for name in given.keys() & every["unitree"].declared - every["controller"].declared.keys():
            raise ForlacError(f"{name}: is an argument of Unitree's driver; add driver:=unitree")
    simulated = mode == "sim"
    defaults = {"lockstep": simulated and own["policy"], "start_enabled": simulated}
    if "unitree" in nodes:
        defaults["command_form"] = "pd"
    # A model that a file gives to one node is every node's, and onlookers follow whom they watch.
    shared = next(({"model": m} for o in found.values() if (m := o.values.get("model"))), {})
    for node, settings in nodes.items():
        if node == "viewer" and simulated:
            shared = nodes["simulator"].values
        if node == "recorder" and "policy" in nodes:
            shared = nodes["policy"].values
        settings.update(_only(defaults | shared, settings))
        try:
            for name in found[node].undeclared(settings.declared):
                raise ForlacError(unknown("parameter", name, settings.declared))
            settings.update(_only(found[node].values, settings))
        except ForlacError as error:
            raise ForlacError(f"{source}: {node}: {error}") from None
        if not simulated:  # a file dumped from a simulation must not arm a real robot
            settings.update(_only(defaults, settings))
        settings.update(_only({**given, "robot": robot, "folder": own["record"]}, settings))
    _check(nodes, profile, source)

    notes = [n for settings in nodes.values() for n in dds.notes(settings["network"])]
    ours = {name for settings in every.values() for name in settings.declared}
    notes += [
        f"{source}: ignored: {unknown('parameter', name, ours)}"
        for name in found["controller"].shared
        if near_miss(name, ours)
    ]
    notes += [note for path in files_in(flags) for note in missed_nodes(path, DECLARED, namespace)]
    processes = [
        Process(
            node, ["--ros-args", *_parameter_flags(settings), *remaps], _on_exit(node, settings)
        )
        for node, settings in nodes.items()
    ]
    # The loop's arrays are small: a pool of BLAS threads only costs start-up time.
    environment = {LAUNCHER: str(os.getpid()), "OPENBLAS_NUM_THREADS": "1"}
    controller, timeout = nodes["controller"], own.values.get("duration", 0.0)
    model = load_model(profile, controller["model"])
    compile_ = functools.partial(compile_for, profile, model, controller["reference_model"])
    return Plan(processes, timeout, environment, [*dict.fromkeys(notes)], compile_)


def _check(nodes: Mapping[str, Settings], profile: Profile, source: str) -> None:
    """What no node can see alone, and what it would see only once the others run."""
    for name in ("lockstep", "command_form"):
        if len({s[name] for s in nodes.values() if name in s.declared}) > 1:
            raise ForlacError(f"{source}: {name}: should be the same for every node")
    if "unitree" in nodes:
        require("cyclonedds")
        robot_of(profile)
        check_interface(nodes["unitree"]["interface"])
        if nodes["controller"]["command_form"] != "pd":
            raise ForlacError("command_form: Unitree's driver takes only pd")
    if "simulator" in nodes:
        load_events(nodes["simulator"]["events"], profile.names)
    elif nodes["controller"]["lockstep"]:
        raise ForlacError("lockstep: hardware cannot wait, and needs the watchdogs")
    folders = {settings["model"] for settings in nodes.values() if "model" in settings.declared}
    if len({load_model(profile, folder).policy for folder in folders}) > 1:
        raise ForlacError(f"{source}: model: should be the same for every node")
    if "recorder" in nodes and user_path(folder := nodes["recorder"]["folder"]).exists():
        raise ForlacError(f"record: {folder} exists already; record into a new folder")


def _on_exit(node: str, settings: Settings) -> OnExit:
    if node == "simulator" and settings["duration"] > 0:
        return "finish"
    return _ON_EXIT.get(node, "fail")


def _only(values: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in settings.declared}


def _namespace(given: Mapping[str, str]) -> str:
    return f"/{given.get('namespace', '').strip('/')}".rstrip("/")


def remap_flags(given: Mapping[str, str]) -> list[str]:
    """ROS's flags for the arguments that name the namespace and topics."""
    rules = {topic: given.get(topic.strip("/")) for topic in TOPICS} | {"__ns": _namespace(given)}
    for old, new in rules.items():
        if new and not re.fullmatch(rf"(~?/)?{_TOKEN}(/{_TOKEN})*", new):
            argument = "namespace" if old == "__ns" else old.strip("/")
            raise ForlacError(f"{argument}: '{new}' is no ROS name: use letters, digits, _ and /")
    return [word for old, new in rules.items() if new for word in ("-r", f"{old}:={new}")]


def _parameter_flags(settings: Settings) -> list[str]:
    """JSON is YAML that keeps a string a string."""
    flags, odd = [], {}
    for name, value in settings.values.items():
        if value == settings.declared[name].default:
            continue
        if re.fullmatch(rf"{_TOKEN}(\.{_TOKEN})*", name) and "__" not in name:
            flags += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        else:
            odd[name] = value
    if odd:  # `-p` cannot spell a joint such as left/hip-1, and a file can
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", delete=False) as file:
            json.dump({"/**": {"ros__parameters": odd}}, file, ensure_ascii=False)
        atexit.register(Path(file.name).unlink, missing_ok=True)
        flags += [FLAG, file.name]
    return flags
