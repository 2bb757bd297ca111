"""The failures of training: faults that strike one joint in the course of an episode."""

import numpy as np

from forlac_core.errors import ForlacError, unknown
from forlac_core.profile import Profile
from forlac_sim.events import Event
from forlac_sim.faults import FAULTS
from forlac_sim.faults.kind import SWITCH


def check_failures(profile: Profile) -> None:
    kinds = [kind for kind, fault in FAULTS.items() if fault.per_joint]
    for index, failure in enumerate(profile.task.disturbances.failures):
        where = f"profile {profile.name}: task.disturbances.failures[{index}]"
        if failure.kind not in kinds:
            raise ForlacError(f"{where}: {unknown('kind', failure.kind, kinds)}")
        amount = FAULTS[failure.kind].amount
        if amount is SWITCH and failure.amount != (1, 1):
            raise ForlacError(f"{where}: {failure.kind} is on or off, and takes no `amount`")
        if amount is not SWITCH and "amount" not in failure.model_fields_set:
            raise ForlacError(f"{where}: {failure.kind} needs an `amount`, as [low, high]")
        if min(failure.amount) < 0 and not amount.signed:
            raise ForlacError(f"{where}.amount: should not be negative")


def draw_failure(profile: Profile, rng: np.random.Generator) -> Event | None:
    failures = profile.task.disturbances.failures
    if not failures:
        return None
    index = int(np.cumsum([failure.chance for failure in failures]).searchsorted(rng.random()))
    if index == len(failures):
        return None
    amount = rng.uniform(min(failures[index].amount), max(failures[index].amount))
    at, joint = rng.uniform(0, profile.task.episode / 2), rng.integers(len(profile.names))
    return Event.of(failures[index].kind, amount, at, [profile.names[joint]])
