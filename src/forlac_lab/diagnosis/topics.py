"""Finding the joint states, the commands and the torso's sensors in anybody's bag."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from forlac_core.errors import ForlacError, unknown
from forlac_core.profile import Profile
from forlac_lab.bags.files import open_bag
from forlac_lab.bags.reading import Series
from forlac_lab.diagnosis.decoding import ARRAY, IMU, JOINT_STATE, ODOMETRY, Decoder, Table

POSITION, VELOCITY, EFFORT = range(3)
ORDER = "array_order"  # names the joints of commands that come as a plain array
KINDS = {
    "joint_states": (JOINT_STATE,),
    "joint_commands": (JOINT_STATE, ARRAY),
    "imu": (IMU,),
    "odom": (ODOMETRY,),
}
_USUAL = {"imu": ("imu", "imu/data"), "odom": ("odom", "odometry", "odometry/filtered")}
_COMMANDS = re.compile(r"command|cmd|desired|target|ctrl", re.IGNORECASE)
_TORQUES = re.compile(r"effort|torque|joint_command_array", re.IGNORECASE)
_NOT_THE_TORSO = re.compile(r"camera|lidar|livox|ouster|zed|head|secondary", re.IGNORECASE)
_OUR_OTHERS = re.compile(r"/(joint_references|motor_commands|controller/(?!joint_).*)$")


class Found(NamedTuple):
    topic: str
    series: Series


def read_topics(profile: Profile, bag: Path, given: Mapping[str, str]) -> dict[str, Found]:
    """Those of `KINDS` that the bag has. `given` holds the user's names for them."""
    for name in given.keys() - {*KINDS, ORDER}:
        raise ForlacError(unknown("argument", name, [*KINDS, ORDER]))
    place = functools.lru_cache(maxsize=256)(functools.partial(_places, profile.driver_names))
    with open_bag(bag) as files:
        present = files.topics
        candidates = {role: _candidates(role, present, given) for role in KINDS}
        decoders = {
            topic: Decoder(present[topic], len(profile.joints), place)
            for topics in candidates.values()
            for topic in topics
        }
        for topic, arrival, data in files.messages(decoders):
            decoders[topic].add(arrival, data)
    tables = {topic: table for topic, decoder in decoders.items() if (table := decoder.finish())}
    readable = {role: [t for t in topics if t in tables] for role, topics in candidates.items()}
    if not readable["joint_states"]:
        raise ForlacError(_lacks("joint states (sensor_msgs/JointState)", "joint_states", present))

    states = _states(profile, {topic: tables[topic] for topic in readable["joint_states"]})
    found = {"joint_states": Found(states, tables[states].series)}
    for role in ("imu", "odom"):
        if topics := _nearest(states, readable[role]):
            topic = _only(role, _usual(role, topics))
            found[role] = Found(topic, tables[topic].series)
    if len(found) == 1:
        raise ForlacError(
            _lacks("IMU (sensor_msgs/Imu) and no odometry (nav_msgs/Odometry)", "imu", present)
            + ". Without the torso's motion, what a joint had to bear is unknown"
        )

    commands, arrays = {}, []
    for topic in readable["joint_commands"]:
        series = tables[topic].series
        if present[topic] == JOINT_STATE:
            commands[topic] = series._replace(values=series.values[:, EFFORT])
        elif ORDER in given:
            commands[topic] = _named(profile, topic, series, given[ORDER])
        else:
            arrays.append(topic)
    commands = {t: series for t, series in commands.items() if np.nan_to_num(series.values).any()}
    if topics := _nearest(states, list(commands)):
        topic = _only("joint_commands", [t for t in topics if present[t] != ARRAY] or topics)
        found["joint_commands"] = Found(topic, commands[topic])
    elif arrays and (
        "joint_commands" in given
        or not np.nan_to_num(tables[states].series.values[:, EFFORT]).any()
    ):
        raise ForlacError(
            f"the efforts on {arrays[0]} have no names; list its joints with {ORDER}:=A,B,…"
        )
    elif "joint_commands" in given:
        raise ForlacError(f"{given['joint_commands']} has no efforts for these joints")
    return found


def _candidates(role: str, present: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
    if role in given:
        topic = "/" + given[role].lstrip("/")
        topic = topic if topic in present or topic[1:] not in present else topic[1:]
        if topic not in present:
            raise ForlacError(unknown("topic", topic, sorted(present)))
        if present[topic] not in KINDS[role]:
            raise ForlacError(f"{topic} is a {present[topic]}, not a {KINDS[role][0]}")
        return [topic]
    topics = [t for t, kind in present.items() if kind in KINDS[role] and not _OUR_OTHERS.search(t)]
    if role == "joint_commands":
        return [
            t for t in topics if _TORQUES.search(t) or (present[t] != ARRAY and _COMMANDS.search(t))
        ]
    if role == "joint_states":
        return [t for t in topics if not _COMMANDS.search(t)] or [
            t for t in topics if t.endswith("joint_states")
        ]
    return [t for t in topics if not _NOT_THE_TORSO.search(t)]


def _places(ours: Sequence[str], theirs: Sequence[str]) -> list[int]:
    """A name may differ from the profile's by case, by `_joint`, and by a prefix up to a slash."""

    def core(name: str) -> str:
        return name.rpartition("/")[2].lower().removesuffix("_joint")

    cores = [core(name) for name in theirs]
    places = [-1] * len(theirs)
    for index, name in enumerate(ours):
        if name in theirs:
            places[theirs.index(name)] = index
        elif cores.count(core(name)) == 1 and theirs[cores.index(core(name))] not in ours:
            places[cores.index(core(name))] = index
    return places


def _states(profile: Profile, tables: Mapping[str, Table]) -> str:
    """The topic with every joint's position. Of two from one robot, the fuller and faster."""
    there = {t: np.asarray(np.isfinite(x.series.values).any(0)) for t, x in tables.items()}
    whole = [topic for topic in tables if there[topic][POSITION].all()]
    if not whole:
        topic = max(tables, key=lambda topic: there[topic][POSITION].sum())
        lacking = np.array(profile.driver_names)[~there[topic][POSITION]]
        raise ForlacError(
            f"{topic} has no position of {', '.join(lacking[:6])}{', …' * (len(lacking) > 6)}; "
            f"it names {', '.join(tables[topic].names[:12]) or 'no joint'}. "
            "Check --robot, and each joint's driver_name in the profile"
        )
    whole = [topic for topic in whole if there[topic][EFFORT].all()] or whole
    spaces = {topic.rpartition("/")[0] for topic in whole}
    if not all(space.startswith(min(spaces, key=len)) for space in spaces):
        _only("joint_states", whole)
    return max(whole, key=lambda topic: len(tables[topic].series.stamp))


def _nearest(states: str, topics: Sequence[str]) -> list[str]:
    """Those in the innermost namespace around the joint states that has any."""
    space = states
    while space:
        space = space.rpartition("/")[0]
        if inside := [topic for topic in topics if topic.startswith(f"{space}/")]:
            return inside
    return list(topics)


def _usual(role: str, topics: list[str]) -> list[str]:
    """Those with the most usual name, and of them the least nested."""
    for ending in _USUAL[role]:
        if named := [topic for topic in topics if f"/{topic}".endswith(f"/{ending}")]:
            depth = min(topic.count("/") for topic in named)
            return [topic for topic in named if topic.count("/") == depth]
    return topics


def _only(role: str, topics: Sequence[str]) -> str:
    if len(topics) > 1:
        raise ForlacError(
            f"{role} could be {' or '.join(sorted(topics))}; choose with {role}:=NAME"
        )
    return topics[0]


def _named(profile: Profile, topic: str, series: Series, order: str) -> Series:
    names = [name.strip() for name in order.strip("[]").split(",")]
    places = _places(profile.driver_names, names)
    if len(names) != series.values.shape[1]:
        raise ForlacError(
            f"{ORDER}: names {len(names)} joints; {topic} has {series.values.shape[1]}"
        )
    for index, name in enumerate(profile.driver_names):
        if index not in places:
            raise ForlacError(f"{ORDER}: lacks {name}")
    columns = [places.index(index) for index in range(len(profile.joints))]
    return series._replace(values=series.values[:, columns])


def _lacks(what: str, role: str, present: Mapping[str, str]) -> str:
    listed = ", ".join(f"{t} ({present[t].rpartition('/')[2]})" for t in sorted(present)[:30])
    hint = f"; to use one of them, pass {role}:=NAME" * (KINDS[role][0] in present.values())
    return f"it has no {what}. Its topics are {listed}{hint}"
