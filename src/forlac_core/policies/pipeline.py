"""From samples to an observation, and from an action to references, as a description says.

The nodes, `evaluate` and training all go through here.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from forlac_core.arrays import Array, Arrays
from forlac_core.policies.actions import ActionMap
from forlac_core.policies.amounts import bounds, spread
from forlac_core.policies.description import Description
from forlac_core.policies.terms import QUANTITIES, Moment, Term
from forlac_core.signals.torso import Torso


class Pipeline:
    """Call `observe` and then `act` once a step. It remembers past frames, the last action and
    the time. With `robots`, every array has a leading axis of that length.
    """

    def __init__(
        self, description: Description, names: Sequence[str], robots: int | None = None
    ) -> None:
        self.actions = ActionMap(description, names)
        self._period, terms = description.period, description.observation
        self._readers = [(QUANTITIES[term.term].read, term) for term in terms]

        # One frame holds each term's entries. All are shifted, scaled and clipped in one go.
        entries = [description.entries(term, names) for term in terms]
        starts = np.cumsum([0, *map(description.width, terms)])
        self._entries = np.concatenate([starts[i] + own for i, own in enumerate(entries)])
        self._offset, self._scale, self._low, self._high = np.hstack(
            [self._shaping(term, own) for term, own in zip(terms, entries, strict=True)]
        )

        self._clips = any(term.clip for term in terms)

        self._layout = _layout(description, [len(own) for own in entries])
        self.size = len(self._layout)  # of the observation
        self._repeats_first = description.history.fill == "first_frame"
        batch, width = () if robots is None else (robots,), len(self._entries)
        self._frames = np.zeros((*batch, self._layout.max() // width + 1, width))  # newest first
        self._steps = np.zeros(batch)
        # The last action, after its clip and before.
        self.action, self._raw_action = np.zeros((2, *batch, self.actions.size))
        self._some_fresh = True
        self._nominal = np.ones((*batch, len(names)))

    @property
    def memory(self) -> Arrays:
        """The very arrays that it remembers with."""
        actions = {"action": self.action, "raw_action": self._raw_action}
        return {"frames": self._frames, "observed": self._steps, **actions}

    def _shaping(self, term: Term, entries: list[int]) -> Array:
        """Rows offset, scale, low and high, where the clip comes after the scale."""
        size = len(entries)
        origin = self.actions.pose[entries] if term.term == "joint_position" else 0.0
        scale, limits = spread(term.scale, size), bounds(term.clip, size)
        if term.clip and term.clip_first:
            limits = np.sort(limits * scale, axis=0)
        return np.array([spread(term.offset, size, origin), scale, *limits])

    def reset(self, which: Any = ...) -> None:
        """Forget the past, of all robots or of those that an index or a mask picks."""
        for memory in self.memory.values():
            memory[which] = 0.0
        self._some_fresh = True

    def observe(
        self,
        torso: Torso,
        position: Array,
        velocity: Array,
        command: Array,
        strength: Array | None = None,
    ) -> Array:
        """The observation, shape (…, size), from those parts of a `Moment`. None is nominal."""
        time = self._steps * self._period
        strength = self._nominal if strength is None else strength
        actions = self.action, self._raw_action
        now = Moment(torso, position, velocity, command, *actions, time, strength)
        values = np.concatenate([read(now, term) for read, term in self._readers], -1)
        frame = (values.take(self._entries, -1) - self._offset) * self._scale
        if self._clips:
            frame = np.minimum(np.maximum(frame, self._low), self._high)
        self._steps += 1
        frames = self._frames
        if frames.shape[-2] == 1:
            return frame.take(self._layout, -1)
        frames[..., 1:, :] = frames[..., :-1, :]
        frames[..., 0, :] = frame
        if self._some_fresh and self._repeats_first:
            frames[:] = np.where(
                np.expand_dims(self._steps == 1, (-1, -2)), frames[..., :1, :], frames
            )
        self._some_fresh = False
        return frames.reshape(*frames.shape[:-2], -1).take(self._layout, -1)

    def act(self, action: np.ndarray) -> Array:
        """The joint references [rad] for the network's action."""
        self._raw_action[:] = action
        self.action[:] = self.actions.clipped(self._raw_action)
        return self.actions.references(self.action)


def _layout(description: Description, sizes: list[int]) -> np.ndarray:
    """For each number of the observation, its place in the flattened frames."""
    history, starts = description.history, np.cumsum([0, *sizes])
    ages = [history.ages(term) for term in description.observation]
    # By time, neighbouring terms that have the same frames form one block.
    block_of = ages.__getitem__ if history.order == "by_time" else None
    places = []
    for _, members in itertools.groupby(range(len(sizes)), block_of):
        block = list(members)
        columns = np.arange(starts[block[0]], starts[block[-1] + 1])
        places += [age * starts[-1] + columns for age in ages[block[0]]]
    return np.concatenate(places)
