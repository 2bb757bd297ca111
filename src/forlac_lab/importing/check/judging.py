"""Whether a run was good enough, and which of two runs was better."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_lab.importing.check.trials import Result


class Motion(NamedTuple):
    name: str
    unit: str
    axes: slice
    shares: tuple[float, float]  # of the commanded speed, that count as following it
    slack: float  # an error that is too small to fail on, whatever its share
    stray: float  # the most that it may move where it was not told to


# Sound policies fall a little short of their commands, and almost never overshoot.
MOTIONS = (
    Motion("speed", "m/s", slice(0, 2), (0.65, 1.25), 0.05, 0.25),
    Motion("turning rate", "rad/s", slice(2, 3), (0.6, 1.3), 0.1, 0.4),
)


def _commands(results: Sequence[Result]) -> Array:
    return np.array([result.stage.command or np.zeros(3) for result in results])


def share(results: Sequence[Result], motion: Motion) -> float:
    """How much of its commands the robot made, by least squares; 1 if it had none."""
    told = _commands(results)[:, motion.axes]
    made = np.array([result.velocity.mean(0) for result in results])[:, motion.axes]
    return float((made * told).sum() / (told * told).sum()) if told.any() else 1.0


def failings(results: Sequence[Result]) -> list[str]:
    """What fails the check, each as the rest of a sentence about the robot."""
    if results[-1].failure:
        return [f"{results[-1].failure} in `{results[-1].stage.name}`"]
    if results[0].stage.command is None:
        return []
    found = []
    for motion in MOTIONS:
        made, (least, most) = share(results, motion), motion.shares
        fastest = np.abs(_commands(results)[:, motion.axes]).max()
        if not least <= made <= most and abs(made - 1) * fastest > motion.slack:
            found.append(f"makes {made:.0%} of the {motion.name} that it is told")
        strays = [np.abs(_stray(result)[motion.axes]).max() for result in results]
        if max(strays) > motion.stray:
            worst = results[int(np.argmax(strays))].stage.name
            found.append(f"strays by {max(strays):.2f} {motion.unit} in `{worst}`")
    return found


def drifts(result: Result) -> bool:
    """It strays by half of what would fail it, which its user should know."""
    stray = np.abs(_stray(result))
    return bool(result.stage.command) and any(stray[m.axes].max() > m.stray / 2 for m in MOTIONS)


def _stray(result: Result) -> Array:
    """The mean velocity outside what lies between rest and one and a half times the command."""
    made, reach = result.velocity.mean(0), 1.5 * _commands([result])[0]
    return made - np.clip(made, np.minimum(reach, 0), np.maximum(reach, 0))


def roughness(results: Sequence[Result]) -> float:
    """The geometric mean of what every trainer penalises. Only ratios of it mean anything.

    A policy is at its best under the description that it was trained with, so another one under
    which it is much smoother is likely the right one. One that takes no command would be smoothest
    at rest, so its slowness counts instead.
    """
    if results[0].stage.command is None:  # all that is known of such a policy is that it runs
        return 1 / (0.5 + abs(float(results[-1].velocity[:, 0].mean())))
    moving = [result for result in results if any(result.stage.command or ())] or results
    told = _commands(moving)
    errors = np.concatenate([result.velocity - told[i] for i, result in enumerate(moving)])
    measures = [errors[:, motion.axes] for motion in MOTIONS]
    for field in ("tilt", "rocking", "bouncing", "power"):
        measures.append(np.concatenate([getattr(result, field) for result in moving]))
    sizes = [np.sqrt(np.mean(np.square(values))) + 1e-6 for values in measures]
    return float(np.exp(np.mean(np.log(sizes))))
