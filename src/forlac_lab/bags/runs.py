"""From a bag to the gap-free runs that the reference models are fitted to."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.profile import Profile
from forlac_core.signals.joints import COMMAND, REFERENCE, STATE, JointReader
from forlac_core.signals.messages import Message
from forlac_lab.bags.reading import BagClock, Decoder, Series, decode_state, read_bag
from forlac_mrac.checks.inputs import MAX_REFERENCE
from forlac_mrac.estimator.windows import has_gap
from forlac_mrac.supervision.supervisor import State

_FIELDS = {"joint_states": STATE, "joint_commands": COMMAND, "joint_references": REFERENCE}
_SHORTEST = 0.1  # s: a shorter run gives hardly a window
_JUMP = 0.1  # rad in one step, beyond what the velocity explains

Mask = NDArray[np.bool_]
_gaps = np.vectorize(has_gap, otypes=[bool])


def read_runs(profile: Profile, bag: Path, topics: Mapping[str, str]) -> list[Array]:
    """Rows are [time s, θ, θ̇, effort N·m, reference], in the profile's convention.

    Effort and reference are their means from that row to the next.
    """
    found = _read(profile, bag, topics)
    states = found["joint_states"]
    clock = BagClock(states)
    time = clock.time
    effort, commanded = _held(time, clock, found["joint_commands"])
    reference, referenced = _held(time, clock, found["joint_references"])
    # With no word from the controller, zero torque on every joint shows that it is off.
    active = np.abs(effort).max(1) > 1e-6
    if told := found.get("controller/state"):
        active &= _active(time, clock.place(told), told.values[:, 0])
    joined = _joined(profile, clock, states)

    good = commanded & referenced & active
    starts = np.flatnonzero(~(joined & good[:-1] & good[1:])) + 1
    rows = np.column_stack([time, states.values, effort, reference])
    runs = [
        rows[a:b]
        for a, b in zip([0, *starts], [*starts, len(rows)], strict=True)
        if time[b - 1] - time[a] >= _SHORTEST
    ]
    if not runs:
        rate = (len(time) - 1) / max(time[-1] - time[0], 1e-9)
        raise ForlacError(
            f"{bag}: no usable stretch. Joint states come at {rate:.0f} Hz (the profile has "
            f"{profile.rates.controller:g}); {commanded.mean():.0%} have a command, "
            f"{referenced.mean():.0%} a reference, and the controller is active in "
            f"{active.mean():.0%}"
        )
    return runs


def _read(profile: Profile, bag: Path, topics: Mapping[str, str]) -> dict[str, Series]:
    """The topics, less their impossible samples. NaN fails every comparison."""
    readers = {name: JointReader(profile, fields) for name, fields in _FIELDS.items()}
    decoders = {name: _decoder(reader) for name, reader in readers.items()}
    found = read_bag(bag, topics, decoders | {"controller/state": decode_state}, _FIELDS)

    span, safety = profile.column("range"), profile.safety
    farthest = np.abs(span).max(1) + safety.range_margin
    largest = {
        "joint_states": np.append(farthest, np.full(len(span), safety.max_velocity)),
        "joint_commands": 2 * profile.column("effort"),
        "joint_references": np.array(MAX_REFERENCE),
    }
    for name, reader in readers.items():
        if name not in found:
            raise ForlacError(
                f"{bag}: {name} lacks the joints {', '.join(reader.missing)}; it has "
                f"{', '.join(reader.last_names[:12]) or 'no readable message'}. "
                "Check --robot, and each joint's driver_name in the profile"
            )
        good = np.asarray((np.abs(found[name].values) <= largest[name]).all(1))
        if good.sum() < 2:
            raise ForlacError(
                f"{bag}: {name} has next to no samples with a finite "
                f"{' and '.join(_FIELDS[name])} within the profile's limits"
            )
        found[name] = found[name].where(good)
    return found


def _decoder(reader: JointReader) -> Decoder:
    def decode(message: Message) -> tuple[int, Array] | None:
        if not (sample := reader.read(message)):
            return None
        stamp, fields = sample
        return stamp, np.concatenate(fields)

    return decode


def _held(time: Array, clock: BagClock, series: Series) -> tuple[Array, Mask]:
    """Each message holds until the next: the mean of that over each step, and where it is known.

    It is unknown before the first message, after the last, and where some seem lost.
    """
    at = clock.place(series)
    steps = np.diff(at)
    period = float(np.median(steps))
    known = np.concatenate([[False], ~_gaps(steps, period), [False]])
    area = np.cumsum(np.vstack([0 * series.values[0], series.values[:-1] * steps[:, None]]), 0)
    edges = np.append(time, 2 * time[-1] - time[-2])
    swept = np.column_stack([np.interp(edges, at, column) for column in area.T])
    first, last = np.searchsorted(at, edges[:-1], "right"), np.searchsorted(at, edges[1:], "left")
    return np.diff(swept, axis=0) / np.diff(edges)[:, None], known[first] & known[last]


def _active(time: Array, at: Array, states: Array) -> Mask:
    """Whether the reports on both sides of a sample say so. The last one holds to the end."""
    active = np.concatenate([[False], states, states[-1:]]) == State.ACTIVE
    before = np.searchsorted(at, time, "right")
    return np.asarray(active[before] & active[before + 1])


def _joined(profile: Profile, clock: BagClock, states: Series) -> Mask:
    """For each step, whether the motion can be followed across it."""
    steps = np.diff(clock.time)
    position, velocity = np.split(states.values, 2, axis=1)
    jump = np.diff(position, axis=0) - steps[:, None] * (velocity[1:] + velocity[:-1]) / 2
    joined = ~_gaps(steps, profile.period) & (np.abs(jump).max(1) < _JUMP)
    # Where stamps are the rule, distrust a step timed by arrival: simulation runs at any pace.
    stamped = np.diff(clock.ns) == np.diff(states.stamp)
    return np.asarray(joined & stamped if stamped.mean() > 0.5 else joined)
