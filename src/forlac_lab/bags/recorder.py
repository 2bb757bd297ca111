"""The `recorder` node: forlac's topics into an MCAP bag that survives a crash."""

import bisect
import contextlib
import functools
import importlib
import os
import time
from collections.abc import Mapping
from operator import itemgetter
from typing import Any, cast

from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import MCAP0_MAGIC
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosbags import interfaces as bag
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer, WriterError
from rosbags.rosbag2.storage_mcap import McapWriter
from rosbags.typesys import Stores, get_typestore

from forlac_core.errors import ForlacError
from forlac_core.files import user_path
from forlac_core.ros.description import LATCHED
from forlac_core.ros.node import RobotNode
from forlac_lab.bags.parameters import RECORDER
from forlac_lab.bags.reading import TOPICS
from forlac_policy.parameters import STAMPED

_TURN = 0.05  # s between visits to the queues
_FLUSH = 1.0  # s: what a crash may lose
# Best effort matches every publisher and never holds one up. The depth rides out a slow disk.
_QOS = QoSProfile(depth=5000, reliability=ReliabilityPolicy.BEST_EFFORT)
# `LATCHED` as a bag notes it, so that `ros2 bag play` latches the topic too.
_UNSET = bag.QosTime(0, 0)
_LATCHED = bag.Qos(
    history=bag.QosHistory.KEEP_LAST,
    depth=1,
    reliability=bag.QosReliability.RELIABLE,
    durability=bag.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=bag.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


class RecorderNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("recorder", RECORDER)
        if not self.settings["folder"]:
            raise ForlacError("folder: name a new folder for the bag")
        folder = user_path(self.settings["folder"])
        try:
            self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
            self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
            self._writer.open()
            file = cast(McapWriter, self._writer.storage)
            # `ros2 bag reindex` looks for numbered parts.
            file.path = file.path.rename(file.path.with_stem(f"{file.path.stem}_0"))
        except WriterError:
            raise ForlacError(f"{folder} exists already; record into a new folder") from None
        except OSError as error:
            raise ForlacError(f"{folder}: {error.strerror}") from None

        self._held: list[tuple[int, bag.Connection, bytes]] = []
        self._written_ns, self._flushed = 0, 0.0
        self._visit_ns = self._last_visit_ns = time.time_ns()
        self._inputs = []
        types = get_typestore(Stores.ROS2_JAZZY)
        kinds = TOPICS | {"cmd_vel": TOPICS["cmd_vel"] + "Stamped" * self.settings[STAMPED.name]}
        for topic, kind in kinds.items():
            module, _, name = kind.replace("/", ".").rpartition(".")
            message = getattr(importlib.import_module(module), name)
            qos, offered = (LATCHED, [_LATCHED]) if topic == "robot_description" else (_QOS, [])
            connection = self._writer.add_connection(
                self.resolve_topic_name(topic), kind, typestore=types, offered_qos_profiles=offered
            )
            hold = functools.partial(self._hold, connection)
            self._inputs.append(self.create_subscription(message, topic, hold, qos, raw=True))
        self.log.info(f"recording into {folder}")

    def spin_once(self, executor: SingleThreadedExecutor) -> None:
        time.sleep(_TURN)
        self._save(last=False)
        executor.spin_once(0)  # for the parameter services

    def close(self) -> None:
        self._save(last=True)

    def _hold(self, connection: bag.Connection, data: bytes, info: Mapping[str, Any]) -> None:
        self._held.append((arrival_ns(info, self._last_visit_ns, self._visit_ns), connection, data))

    def _save(self, last: bool) -> None:
        began = time.time_ns()
        self._last_visit_ns, self._visit_ns = self._visit_ns, began
        # The executor would build a wait set for every message, at many times the cost.
        for source in self._inputs:
            with source.handle:
                while taken := source.handle.take_message(source.msg_type, True):
                    source.callback(*taken)
        # What came during this visit waits for the next, so that the topics stay in order.
        held = sorted(self._held, key=itemgetter(0))
        ready = len(held) if last else bisect.bisect(held, began, key=itemgetter(0))
        self._held = held[ready:]
        if not self._writer.storage:
            return
        try:
            for arrival, connection, data in held[:ready]:
                self._written_ns = max(self._written_ns, arrival)
                self._writer.write(connection, self._written_ns, data)
            if last:
                self._writer.close()
            elif ready and time.monotonic() > self._flushed + _FLUSH:
                _flush(cast(McapWriter, self._writer.storage))
                self._flushed = time.monotonic()
        except OSError as error:
            with contextlib.suppress(OSError):
                self._writer.abort()
            path = self._writer.path
            raise ForlacError(f"the recording stops here: {path}: {error.strerror}") from None


def arrival_ns(info: Mapping[str, Any], last_visit_ns: int, visit_ns: int) -> int:
    """When a message came, given the middleware's notes and the times of our last two visits.

    Cyclone notes when the message is taken, which would leave a burst for each visit. The sender's
    time then stands in, kept between the visits in case its clock is off.
    """
    if 0 < info["received_timestamp"] < visit_ns:
        return info["received_timestamp"]
    return min(max(info["source_timestamp"] or visit_ns, last_visit_ns), time.time_ns())


def _flush(file: McapWriter) -> None:
    """Leave a complete MCAP file behind, with an ending that the next chunk overwrites."""
    if file.chunk.msgs:
        file.close_chunk()
    records = RecordBuilder()
    DataEnd(data_section_crc=0).write(records)
    Footer(summary_start=0, summary_offset_start=0, summary_crc=0).write(records)
    length = file.bio.write(records.end() + MCAP0_MAGIC)
    file.bio.flush()
    file.bio.seek(-length, os.SEEK_CUR)
