"""Turning changes of the simulator's `fault.*` parameters into events."""

from collections.abc import Iterator, Sequence

import numpy as np

from forlac_core.parameters import Settings
from forlac_sim.events import NOMINAL, WHOLE_BODY, Event


class LiveFaults:
    def __init__(self, joints: Sequence[str]) -> None:
        self._joints = np.array(joints)
        self._asked = {kind: np.full(len(joints), amount) for kind, amount in NOMINAL.items()}

    def events(self, settings: Settings, time: float) -> Iterator[Event]:
        """For what has changed since the last call."""
        for kind, before in self._asked.items():
            name = f"fault.{kind}"
            if kind in WHOLE_BODY:
                amounts = np.full(len(before), settings[name])
            else:
                amounts = settings.of_joints(name)[:, 0]
            for amount in np.unique(amounts[amounts != before]):
                chosen = (amounts == amount) & (amounts != before)
                joints = None if chosen.all() else self._joints[chosen].tolist()
                yield Event.of(kind, amount, time, joints, settings["fault.over"])
            before[:] = amounts
