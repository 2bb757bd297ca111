"""Bags of a made-up robot, written with rosbags."""

import time

import numpy as np
from rosbags.rosbag2 import Reader, ReaderError, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from forlac_lab.bags.reading import TOPICS

STORE = get_typestore(Stores.ROS2_JAZZY)
NAMES = ["bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot"]
TICK, EPOCH = 2_000_000, 1_700_000_000 * 10**9  # ns
PHASE = np.arange(6)


def truth(tick):
    """θ, θ̇, effort and reference of the made-up robot."""
    angle = 0.01 * tick + PHASE
    return 0.3 * np.sin(angle), 1.5 * np.cos(angle), 10 + PHASE + 0.01 * tick, PHASE + tick // 10


def joint_state(stamp, joints, **fields):
    types, kind = STORE.types, TOPICS["joint_states"]
    time = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    arrays = [
        np.asarray(fields[field], dtype=float)[joints] if field in fields else np.empty(0)
        for field in ("position", "velocity", "effort")
    ]
    header = types["std_msgs/msg/Header"](time, "")
    return bytes(
        STORE.serialize_cdr(types[kind](header, [NAMES[j] for j in joints], *arrays), kind)
    )


def traffic(stamp=lambda _, tick: tick * TICK, parts=lambda: [PHASE], change=lambda *_: None):
    """One second of messages, as (topic, tick, arrival, data)."""
    messages = []
    for tick in range(501):
        position, velocity, effort, reference = truth(tick)
        topics = {"joint_states": {"position": position, "velocity": velocity}}
        topics["joint_commands"] = {"effort": effort}
        if tick % 10 == 0:
            topics["joint_references"] = {"position": reference}
        for topic, fields in topics.items():
            change(topic, tick, fields)
            arrival = EPOCH + tick * TICK + 200_000 * (topic != "joint_states")
            for joints in parts():
                data = joint_state(stamp(topic, tick), joints, **fields)
                messages.append((topic, tick, arrival, data))
    return messages


def write(path, messages, plugin=StoragePlugin.MCAP, rename=lambda topic: [f"/{topic}"]):
    with Writer(path, version=9, storage_plugin=plugin) as writer:
        connections = {
            topic: [writer.add_connection(t, TOPICS[topic], typestore=STORE) for t in rename(topic)]
            for topic in sorted({message[0] for message in messages})
        }
        for topic, _, arrival, data in sorted(messages, key=lambda message: message[2]):
            for connection in connections[topic]:
                writer.write(connection, arrival, data)
    return path


def wait_until_recorded(bag, topics, each=lambda: None):
    """Until the file of a running recorder has them. Discovery takes its time."""
    from rig import wait_for

    def recorded():
        each()
        time.sleep(0.1)
        try:
            with Reader(bag / "bag_0.mcap") as reader:
                return topics <= {c.topic for c in reader.connections if c.msgcount}
        except ReaderError:  # before the first flush, or during one
            return False

    wait_for(recorded, what=f"{topics} were not recorded")
