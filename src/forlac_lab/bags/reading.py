"""Reading forlac's topics from a ROS 2 bag, MCAP or SQLite, with no ROS."""

from array import array
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rosbags.typesys import Stores, get_typestore

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError, unknown
from forlac_core.signals.clock import SampleClock
from forlac_core.signals.messages import Message
from forlac_lab.bags import interfaces
from forlac_lab.bags.files import BagFiles, open_bag

TOPICS = {topic.name: topic.type for topic in interfaces.TOPICS if topic.recorded}
_LEAP = 10_000_000_000  # ns by which stamps may outrun arrival; more is a clock being set
_ANSWER = 250_000_000  # ns within which an answer arrives

# From a message to its stamp [ns] and a row of numbers, or to None while a sample is incomplete.
Decoder = Callable[[Message], tuple[int, Array] | None]


class Series(NamedTuple):
    """One topic's samples, in the order of arrival."""

    arrival: NDArray[np.int64]  # ns on the recorder's clock
    stamp: NDArray[np.int64]  # ns on the publisher's; zero where there is none
    values: Array  # (samples, columns); NaN fills up the shorter rows

    @property
    def well_stamped(self) -> bool:
        steps = np.diff(self.stamp)
        return bool(((steps > 0) & (steps < np.diff(self.arrival) + _LEAP)).all())

    def where(self, chosen: NDArray[np.bool_]) -> "Series":
        return Series(self.arrival[chosen], self.stamp[chosen], self.values[chosen])


class BagClock:
    """One time axis [s] for all topics, made from the samples of one of them."""

    def __init__(self, base: Series) -> None:
        self._base = base
        if base.well_stamped:
            # Simulated time is kept as it is, so that it matches the events file.
            self.ns = base.stamp - (base.stamp[0] if abs(base.stamp[0]) > 10**14 else 0)
        else:
            advance = SampleClock().advance
            self.ns = np.array(list(map(advance, base.stamp.tolist(), base.arrival.tolist())))
        self.time: Array = self.ns / 1e9

    def place(self, series: Series) -> Array:
        """Each sample's time: that of the base sample whose stamp it has, or else by arrival."""
        base = self._base
        arrival, known = ((s.arrival - base.arrival[0]) / 1e9 for s in (series, base))
        time = np.interp(arrival, known, self.time) + np.maximum(arrival - known[-1], 0)
        own, others = _stamped_once(series), _stamped_once(base)
        _, i, j = np.intersect1d(series.stamp[own], base.stamp[others], True, return_indices=True)
        own, others = own[i], others[j]
        answers = np.abs(series.arrival[own] - base.arrival[others]) < _ANSWER
        time[own[answers]] = self.time[others[answers]]
        return np.asarray(np.maximum.accumulate(time))


def _stamped_once(series: Series) -> NDArray[np.intp]:
    _, first, count = np.unique(series.stamp, return_index=True, return_counts=True)
    return np.asarray(first[count == 1])


def decode_state(message: Message) -> tuple[int, Array]:
    """The UInt8 of `controller/state`."""
    return 0, np.array([message.data], dtype=float)


def read_bag(
    bag: Path, given: Mapping[str, str], decoders: Mapping[str, Decoder], needed: Collection[str]
) -> dict[str, Series]:
    """The topics of `decoders` that have samples. `given` holds the user's names for them.

    The bag must have every `needed` topic, and one topic at least.
    """
    with open_bag(bag) as files:
        return _read(bag, files, given, decoders, needed)


def _read(
    bag: Path,
    files: BagFiles,
    given: Mapping[str, str],
    decoders: Mapping[str, Decoder],
    needed: Collection[str],
) -> dict[str, Series]:
    present = files.topics
    ours = _match(bag, present, given, decoders)
    lacking = [name for name in (needed if ours else needed or decoders) if name not in ours]
    if lacking:
        raise ForlacError(
            f"{bag}: no messages on {lacking[0]}. If it has another name, pass {lacking[0]}:=NAME; "
            f"the bag has {', '.join(sorted(present)[:30])}"
        )

    # Flat buffers: an array for each message would take several times the memory.
    buffers = {name: (array("q"), array("d")) for name in ours}
    users = {topic: [name for name in ours if ours[name] == topic] for topic in ours.values()}
    parse = get_typestore(Stores.ROS2_JAZZY).deserialize_cdr
    for topic, arrival, data in files.messages(users):
        try:
            message = parse(data, present[topic])
        except Exception:  # rosbags has no one error for a damaged message
            continue
        for name in users[topic]:
            if sample := decoders[name](message):
                (stamp, values), (heads, numbers) = sample, buffers[name]
                heads.extend((arrival, stamp, len(values)))
                numbers.frombytes(values.tobytes())
    return {name: _series(heads, numbers) for name, (heads, numbers) in buffers.items() if heads}


def _series(heads: "array[int]", numbers: "array[float]") -> Series:
    arrival, stamp, widths = np.array(heads).reshape(-1, 3).T
    values = np.full((len(widths), widths.max()), np.nan)
    values[np.arange(widths.max()) < widths[:, None]] = np.asarray(numbers)
    series = Series(np.maximum.accumulate(arrival), stamp, values)
    # Lock-step repeats a message until it is answered. Without stamps, equal ones are no repeats.
    new = (np.diff(stamp) != 0) | np.diff(values.view(np.int64), axis=0).any(1)
    return series.where(np.append(True, new)) if stamp.any() else series


def _match(
    bag: Path, present: Mapping[str, str], given: Mapping[str, str], wanted: Collection[str]
) -> dict[str, str]:
    """{our name: the bag's topic}."""
    ours = {}
    for name, topic in given.items():
        if name not in TOPICS:
            raise ForlacError(unknown("topic", name, TOPICS))
        ours[name] = topic = "/" + topic.lstrip("/")
        if topic not in present:
            raise ForlacError(f"{bag}: {unknown('topic', topic, sorted(present))}")
        if present[topic] != TOPICS[name]:
            raise ForlacError(f"{bag}: {topic} is a {present[topic]}, not a {TOPICS[name]}")
    # In a bag of several robots, naming one topic chooses the namespace of the others.
    spaces = {topic.removesuffix(name) for name, topic in ours.items()}
    for name in (name for name in wanted if name not in given):
        found = [t for t in present if t.endswith(f"/{name}") and present[t] == TOPICS[name]]
        found = [t for t in found if t.removesuffix(name) in spaces] or found
        if len(found) > 1:
            raise ForlacError(
                f"{bag}: {name} could be {' or '.join(sorted(found))}; choose with {name}:=NAME"
            )
        if found:
            ours[name] = found[0]
    return {name: topic for name, topic in ours.items() if name in wanted}
