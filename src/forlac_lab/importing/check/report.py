"""The whole check, and its report."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from forlac_core.errors import ForlacError
from forlac_core.files import validate
from forlac_core.model import Model
from forlac_core.policies.description import Description
from forlac_core.profile import Profile
from forlac_lab.importing.answers import answered
from forlac_lab.importing.check.judging import drifts, failings, roughness
from forlac_lab.importing.check.margins import LADDERS, margin, torques
from forlac_lab.importing.check.suspects import NEVER, Suspect, suspects
from forlac_lab.importing.check.trials import Result, Trials, course_for

BUDGET = 22.0  # s of processor time, after which no further suspect is tried
FAILING_SLOWNESS = 0.5  # the ratio that fails a policy that takes no command
MOST_REMEDIES = 3  # that are named at most
SCREENING_STAGES = 2  # that a suspect must get through before it walks the whole course


@dataclasses.dataclass
class Report:
    results: Sequence[Result]
    failings: list[str]
    hints: list[str] = dataclasses.field(default_factory=list)
    torques: dict[str, str] = dataclasses.field(default_factory=dict)
    survives: dict[str, str] = dataclasses.field(default_factory=dict)
    untried: int = 0  # suspects for which there was no time

    def written(self) -> dict[str, Any]:
        """For the manifest."""
        stages = {result.stage.name: _outcome(result) for result in self.results}
        return {"course": stages, "torques": self.torques, "survives": self.survives}

    def text(self) -> str:
        lines = [f"  {'':10}  {'told':^17}   {'made':^17}  (forward, sideways, turning)"]
        for result in self.results:
            told = _speeds(result.stage.command) if result.stage.command else ""
            lines.append(f"  {result.stage.name:10}  {told:17}   {_outcome(result)}")
        for title, rows in (("Torques", self.torques), ("It survives", self.survives)):
            width = max(map(len, rows), default=0)
            lines += [f"{title}:"] * bool(rows) + [f"  {k:{width}}  {v}" for k, v in rows.items()]
        if self.untried:
            lines.append(f"Time ran out with {self.untried} of the usual mistakes untried.")
        return "\n".join(lines)


def _speeds(values: Sequence[float]) -> str:
    return " ".join(f"{round(value, 2) + 0.0:5.2f}" for value in values)


def _outcome(result: Result) -> str:
    if result.failure:
        return result.failure
    made, told = result.velocity.mean(0), np.array(result.stage.command or np.zeros(3))
    short = (made * told < told * told / 2).any()
    return _speeds(made.tolist()) + "  less than half" * bool(short) + "  drifts" * drifts(result)


def check(robot: Profile, model: Model) -> Report:
    deadline = time.process_time() + BUDGET
    trials = Trials(robot, model)
    results = trials.run(course_for(model.description))
    report = Report(results, failings(results))
    if not report.failings:
        report.torques = torques(trials.plant.profile, results)
        report.survives = {ladder.name: margin(trials, results, ladder) for ladder in LADDERS}

    remedies = _remedies(trials, report, deadline)
    if remedies:
        suspect, ratio = remedies[0]
        effect = "it passes"
        if not report.failings:
            report.failings.append("walks, but not as it was trained to")
            effect = f"its gait is {1 - ratio:.0%} less rough"
            if results[0].stage.command is None:
                effect = "it is over twice as fast"
        report.hints.append(
            f"Likely wrong: {suspect.cause}. With {suspect.change}, {effect}. See what the trainer "
            f"used; to try this, add {suspect.words}"
        )
        report.hints += [
            f"Less likely: {s.cause}; add {s.words}" for s, _ in remedies[1:MOST_REMEDIES]
        ]
    if report.failings:
        report.hints += _out_of_range(robot, model.description)
    if report.failings and not remedies:
        report.hints.append(
            "None of the usual changes mends it. Compare the joint order, the scales, the gains "
            "and the order of the terms with the trainer's, and see that the weights are "
            "for this robot. If all that holds, the policy itself does no better"
        )
    return report


def _remedies(trials: Trials, report: Report, deadline: float) -> list[tuple[Suspect, float]]:
    """For each cause, the suspect under which the policy passes most smoothly, and its ratio of
    roughness. The smoothest is first.
    """
    own, passed = trials.model.description, not report.failings
    course, found = course_for(own), []
    for suspect in suspects(own, trials.plant):
        if passed and suspect.failing_ratio == NEVER:
            continue
        if time.process_time() > deadline:
            report.untried += 1
            continue
        try:
            other = validate(Description, answered(own.written(), suspect.pairs), "")
            trials.robot.with_policy(other)
        except ForlacError:  # such as a period that the controller is too slow for
            continue
        first = trials.run(course[:SCREENING_STAGES], other)
        if failings(first):
            continue
        if passed and roughness(first) > roughness(report.results[:SCREENING_STAGES]):
            continue
        if failings(results := trials.run(course, other)):
            continue
        ratio = roughness(results) / (roughness(report.results) if passed else 1.0)
        if not passed or ratio < (suspect.failing_ratio if course[0].command else FAILING_SLOWNESS):
            found.append((suspect, ratio))
    best: dict[str, tuple[Suspect, float]] = {}
    for suspect, ratio in sorted(found, key=lambda each: each[1]):
        best.setdefault(suspect.cause, (suspect, ratio))
    return list(best.values())


def _out_of_range(robot: Profile, description: Description) -> list[str]:
    pose, (low, high) = description.column("pose", robot.names), robot.column("range").T
    outside = [robot.names[j] for j in np.flatnonzero((pose < low - 0.05) | (pose > high + 0.05))]
    hint = f"The pose is outside the range of {', '.join(outside)}, as with a wrong joint order"
    return [hint] * bool(outside)
