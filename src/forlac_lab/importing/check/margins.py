"""How much a policy that passed can take: delay, weak motors, and what is left of its torque."""

import bisect
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from forlac_core.profile import Profile
from forlac_lab.importing.check.trials import STILL, Hardship, Result, Stage, Trials
from forlac_sim.events import Event


class Ladder(NamedTuple):
    name: str
    unit: str
    rungs: tuple[int, ...]  # from mild to harsh
    hardship: Callable[[int], Hardship]


LADDERS = (
    Ladder(
        "a late policy",
        " ms",
        (10, 20, 30, 40, 60, 80, 100),
        lambda ms: Hardship(policy_delay=ms / 1000),
    ),
    Ladder(
        "late torques",
        " ms",
        (2, 4, 6, 10, 14, 20, 30),
        lambda ms: Hardship(torque_delay=ms / 1000),
    ),
    Ladder(
        "all motors at",
        "%",
        (90, 80, 70, 60, 50, 40, 30),
        lambda percent: Hardship(events=[Event.of("motor", percent / 100, 1.0)]),
    ),
)


def margin(trials: Trials, sound: Sequence[Result], ladder: Ladder) -> str:
    """The harshest rung at which the robot stays up and keeps half its speed, by bisection."""
    course = [result.stage for result in sound[:3]]
    if course[0].command is None:
        course = course[:2]
    else:
        course.append(Stage("stop", STILL, 1.5))
    usual = sound[1].velocity.mean(0)

    def fails(rung: int) -> bool:
        results = trials.run(course, hardship=ladder.hardship(rung))
        if results[-1].failure:
            return True
        return bool(results[1].velocity.mean(0) @ usual < usual @ usual / 2)

    rungs = [f"{rung}{ladder.unit}" for rung in ladder.rungs]
    first = bisect.bisect_left(ladder.rungs, True, key=fails)
    if first == len(rungs):
        return f"{rungs[-1]}, the harshest tried"
    return f"{rungs[first - 1]}, but not {rungs[first]}" if first else f"not even {rungs[0]}"


def torques(profile: Profile, results: Sequence[Result], most: int = 3) -> dict[str, str]:
    """The joints that come nearest to their limits. `profile` has the policy folded in."""
    limits = profile.k0.share * profile.column("effort")
    shares = np.abs(np.concatenate([result.efforts for result in results])) / limits
    peaks, saturated = shares.max(0), (shares > 0.999).mean(0)
    typical = np.sqrt(np.mean(shares**2, axis=0))
    return {
        profile.names[j]: f"peak {peaks[j]:.0%} of {limits[j]:.3g} N·m, rms {typical[j]:.0%}"
        + f", at the limit {saturated[j]:.1%} of the time" * bool(saturated[j])
        for j in np.lexsort((-peaks, -saturated))[:most]
    }
