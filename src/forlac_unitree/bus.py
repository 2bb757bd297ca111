"""The robot's own DDS network. It is apart from ROS's, and reaches one interface."""

import contextlib
import os
import socket
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.sax.saxutils import quoteattr

from cyclonedds.builtin import BuiltinDataReader, BuiltinTopicDcpsPublication
from cyclonedds.core import (
    DDSException,
    InstanceState,
    ReadCondition,
    SampleState,
    ViewState,
    WaitSet,
)
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.dynamic import get_types_for_typeid
from cyclonedds.idl import types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from forlac_core.errors import ForlacError
from forlac_unitree.parameters import check_interface
from forlac_unitree.wire import Struct

STATES, COMMANDS, BATTERY = "rt/lowstate", "rt/lowcmd", "rt/lf/bmsstate"
_BATCH, _LOOKUP_NS = 64, 1_000_000_000
_PLAIN_CDR = Policy.DataRepresentation(use_cdrv0_representation=True)
# Without multicast, as on loopback, peers are found by trying ports. ROS may hold the first ones.
_SETTINGS = """<CycloneDDS><Domain Id="any">
  <General><Interfaces><NetworkInterface name={interface}/></Interfaces></General>
  <Discovery><MaxAutoParticipantIndex>40</MaxAutoParticipantIndex></Discovery>
</Domain></CycloneDDS>"""


class Bus:
    def __init__(self, interface: str, domain: int) -> None:
        check_interface(interface)
        before = _sockets()
        try:
            self._domain = Domain(domain, _SETTINGS.format(interface=quoteattr(interface)))
        except DDSException:
            raise ForlacError(
                f"interface: DDS cannot use {interface}. Is it up, with an IPv4 address? "
                "Unitree's robots expect one in 192.168.123.0/24"
            ) from None
        if interface == "lo":  # Cyclone sends on one interface, but listens on all
            for descriptor, _ in _sockets() - before:
                with socket.socket(fileno=os.dup(descriptor)) as listening:
                    listening.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        self.participant = DomainParticipant(domain)
        self.byte: Any = types.byte  # see `has_publisher`
        self._publications = BuiltinDataReader(self.participant, BuiltinTopicDcpsPublication)

    def has_publisher(self, topic: str, struct: Struct) -> bool:
        """Whether somebody publishes this. Ask until so, and only then make readers and writers.

        The robots announce their bytes as `octet`, and Unitree's Python SDK on Cyclone 11 as
        `uint8`. Neither matches the other, and `uint8` can crash the robots' older Cyclone.
        """
        for found in self._publications.take(_BATCH):
            if (found.topic_name, found.type_name) == (topic, struct.name.replace(".", "::")):
                if found.type_id and found.type_id != struct.type_id():
                    self._adopt_byte(found.type_id)
                return True
        return False

    def reader(self, topic: str, struct: Struct, depth: int = 1) -> "Reader":
        return Reader(self._topic(topic, struct), depth)

    def writer(self, topic: str, struct: Struct) -> "Writer":
        return Writer(self._topic(topic, struct))

    def _adopt_byte(self, type_id: Any) -> None:
        with contextlib.suppress(DDSException):  # not everyone describes their types
            theirs, _ = get_types_for_typeid(self.participant, type_id, _LOOKUP_NS)
            if types.uint8 in theirs.__annotations__.values():
                self.byte = types.uint8

    def _topic(self, name: str, struct: Struct) -> Topic[Any]:
        """Its samples carry their bytes in `wire`, and the library leaves them so."""
        kind = struct.idl(self.byte)
        kind.serialize = lambda sample, **_: sample.wire
        kind.deserialize = lambda wire: SimpleNamespace(wire=wire)
        return Topic(self.participant, name, kind)


class Reader:
    """It keeps the newest `depth` messages, and none of this process's own."""

    def __init__(self, topic: Any, depth: int) -> None:
        qos = Qos(_PLAIN_CDR, Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        self._reader, self._depth = DataReader(topic.participant, topic, qos), depth
        self._waiting = WaitSet(topic.participant)
        anything = SampleState.Any | ViewState.Any | InstanceState.Any
        self._waiting.attach(ReadCondition(self._reader, anything))

    def wait(self, seconds: float) -> bool:
        return bool(self._waiting.wait(round(1e9 * seconds)))

    def take(self) -> list[tuple[bytes, int]]:
        """Each message, and when it was written: in ns, on its writer's clock."""
        return [
            (sample.wire, sample.sample_info.source_timestamp)
            for sample in self._reader.take(self._depth)
            if sample.sample_info.valid_data  # the others tell of a writer's end
        ]


class Writer:
    def __init__(self, topic: Any) -> None:
        self._writer = DataWriter(topic.participant, topic, Qos(_PLAIN_CDR))
        self._sample = object.__new__(topic.data_type)

    @property
    def heard(self) -> bool:
        return bool(self._writer.get_matched_subscriptions())

    def write(self, wire: bytes, time_ns: int | None = None) -> None:
        self._sample.wire = wire
        self._writer.write(self._sample, time_ns)


def _sockets() -> set[tuple[int, Path]]:
    """This process's: each one's file descriptor, and what that stands for."""
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # that of the listing itself has gone
            if link.is_socket():
                found.add((int(link.name), link.readlink()))
    return found
