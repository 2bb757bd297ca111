"""`forlac diagnose`: from bags to a report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from forlac_core.errors import ForlacError
from forlac_core.files import user_path, write_atomic
from forlac_core.profile import Profile
from forlac_lab.diagnosis.alignment import aligned
from forlac_lab.diagnosis.judging import Diagnosis, Judge
from forlac_lab.diagnosis.recording import read_recording
from forlac_lab.diagnosis.replay import Replay, estimator_for
from forlac_lab.diagnosis.report import Json, Report
from forlac_mrac.estimator.memory import remember
from forlac_mrac.estimator.physical import Scales
from forlac_mrac.verdicts import Verdict


class Examination:
    """Of one robot, by its bags from the oldest on. `memory` is a file that a controller saved."""

    def __init__(
        self,
        profile: Profile,
        topics: Mapping[str, str] | None = None,
        effort: str | None = None,
        memory: Path | None = None,
    ) -> None:
        self.profile, self.report = profile, Report(profile)
        self.diagnoses: list[Diagnosis] = []
        self.bags: list[Json] = []
        self._topics, self._effort, self._memory = topics or {}, effort, memory
        self._estimator, _ = estimator_for(profile, memory)
        baseline = self._estimator.baseline
        self._healthy_self = None if baseline is None else Scales(profile).physical(baseline)

    def add(self, bag: Path) -> Json:
        profile = self.profile
        try:
            recording = aligned(profile, read_recording(profile, bag, self._topics, self._effort))
        except ForlacError as error:
            raise ForlacError(f"{bag}: {str(error).removeprefix(f'{bag}: ')}") from None
        if self._memory and self._estimator.baseline is None:
            recording.notes.append(
                f"{self._memory} has no baseline; the estimate only starts from it."
            )
        replay = Replay(profile, recording, self._memory)
        diagnosis = Judge(replay, replay.run(), self._healthy_self).diagnose(bag)
        self._estimator, self._healthy_self = replay.estimator, diagnosis.healthy_self
        self.diagnoses.append(diagnosis)
        self.bags.append(self.report.written(diagnosis, recording))
        return self.bags[-1]

    def written(self) -> Json:
        trends = {"trends": self.report.trends(self.bags)} if len(self.bags) > 1 else {}
        return {"bags": self.bags, **trends}

    def text(self) -> str:
        trends = [self.report.trends_text(self.bags)] if len(self.bags) > 1 else []
        return "\n\n".join([*map(self.report.text, self.bags), *trends])

    def save_baseline(self, path: Path) -> None:
        """The robot as the last bag leaves it, for `--memory` and the controller's `memory`."""
        joints, last = self.bags[-1]["joints"], self.diagnoses[-1]
        for name, joint in joints.items():
            if joint["verdict"] in (Verdict.FAULTY, Verdict.SUSPECT):
                raise ForlacError(f"{path} is not saved, for {name} is {joint['verdict']}")
        if Verdict.HEALTHY not in last.verdicts:
            raise ForlacError(f"{path} is not saved, for no joint could be judged")
        scales, estimator = Scales(self.profile), self._estimator
        seen = (last.values - scales.relative) / scales.unit
        estimator.baseline = np.where(np.isfinite(last.seen), seen, 0.0)
        estimator.filter.estimates[0, : seen.size] = estimator.baseline.ravel()
        write_atomic(path, remember(self.profile, estimator))


def diagnose(
    profile: Profile,
    words: Sequence[str],
    topics: Mapping[str, str],
    effort: str | None,
    memory: Path | None,
    baseline: Path | None,
    picture: Path | None,
    as_json: bool,
) -> None:
    """`words` are the bags, with any TOPIC:=NAME among them. The report goes to stdout."""
    pairs = [word for word in words if ":=" in word and not Path(word).exists()]
    topics = {name: topic for name, _, topic in (pair.partition(":=") for pair in pairs)} | {
        **topics
    }
    bags = [user_path(word) for word in words if word not in pairs]
    if not bags:
        raise ForlacError("name a bag")
    for bag in bags:
        if not bag.exists():
            raise ForlacError(f"{bag}: no such file or folder")
    if picture:
        from forlac_lab.figures.pictures import check_picture  # Matplotlib is slow to import

        check_picture(picture)

    # One bad bag must not cost the report on the others.
    examination, refusals = Examination(profile, topics, effort, memory), []
    for bag in bags:
        try:
            examination.add(bag)
        except ForlacError as error:
            refusals.append(str(error))
    if examination.bags:
        print(json.dumps(examination.written()) if as_json else examination.text(), flush=True)
    if picture and examination.bags:
        from forlac_lab.diagnosis.picture import draw

        draw(examination.report, examination.diagnoses, picture)
    if refusals:
        raise ForlacError("\nforlac: ".join(refusals))
    if baseline:
        examination.save_baseline(baseline)
