"""A diagnosis as JSON, and that as text."""

import textwrap
from typing import Any

import numpy as np

from forlac_core.profile import Profile
from forlac_lab.diagnosis.efforts import REVEALS
from forlac_lab.diagnosis.judging import Diagnosis
from forlac_lab.diagnosis.recording import Recording
from forlac_mrac.estimator.physical import Scales
from forlac_mrac.estimator.quantities import DAMPING, DRY_FRICTION, INERTIA, MOTOR, QUANTITIES
from forlac_mrac.verdicts import SURE, Verdict

Json = dict[str, Any]
_LATELY = 5.0  # s
_NAMES = [quantity.name for quantity in QUANTITIES]
_SHOWN = MOTOR, DAMPING, DRY_FRICTION, INERTIA
_WIDTH = 100


def _amount(value: float, sigma: float) -> Json:
    return {"value": float(value), "sigma": float(sigma)}


def _second(time: float | None) -> float | None:
    return None if time is None else round(max(float(time), 0.0), 2)


def _span(entry: Json) -> str:
    start = f"{entry['since']:.1f} s" if entry["since"] else "the start"
    return f"since {start}" if entry["until"] is None else f"from {start} to {entry['until']:.1f} s"


class Report:
    def __init__(self, profile: Profile) -> None:
        self.names, self._relative = profile.names, Scales(profile).relative

    def written(self, diagnosis: Diagnosis, recording: Recording) -> Json:
        """docs/diagnose.md has the keys."""
        history, names, payloads = diagnosis.history, self.names, diagnosis.payloads
        findings = [
            {"joint": names[j], "quantity": _NAMES[k], **_amount(*change.level)}
            | {"since": _second(change.since), "until": _second(change.until), "was": change.was}
            | {"noticed": _second(change.noticed)}
            for j, k, change in diagnosis.findings
        ]
        suspicions = [
            {"joint": names[j], "reason": reason, "since": _second(since), "until": _second(until)}
            for j, reason, since, until in diagnosis.suspicions
        ]
        joints = {
            name: {"verdict": str(diagnosis.verdicts[j])}
            | {"reason": self._reason(diagnosis, j, findings, suspicions)}
            | {
                q: _amount(diagnosis.values[j, k], diagnosis.sigmas[j, k])
                for k, q in enumerate(_NAMES)
            }
            for j, name in enumerate(names)
        }
        delays = history.delay[history.learning]
        left_out = {why: rows.sum() * recording.period for why, rows in recording.left_out.items()}
        return {
            "bag": str(diagnosis.bag),
            "duration": _second(recording.time[-1]),
            "joints": joints,
            "payload": _amount(*(payloads[-1].level if payloads else history.payload[-1])),
            "findings": findings,
            "suspicions": suspicions,
            "payloads": [_amount(*x.level) | {"since": _second(x.since)} for x in payloads],
            "unlike_its_file": self._unlike_its_file(diagnosis),
            "effort": {"kind": recording.efforts.kind, "reveals": REVEALS[recording.efforts.kind]},
            "delay": round(max(float(np.median(delays)), 0.0), 4) if len(delays) else None,
            "rate": round(1 / recording.period, 1),
            "topics": recording.topics,
            "left_out": {
                why: _second(seconds) for why, seconds in left_out.items() if seconds > 0.05
            },
            "notes": recording.notes,
        }

    def trends(self, bags: list[Json]) -> Json:
        """For each joint and quantity, a value from each bag."""
        return {
            name: {q: [bag["joints"][name][q] for bag in bags] for q in _NAMES[:INERTIA]}
            for name in self.names
        }

    def text(self, bag: Json) -> str:
        lines = [f"{bag['bag']}: {bag['duration']:.1f} s at {bag['rate']:.0f} Hz", ""]
        lines += [f"{x['joint']}: {self._finding(x)}" for x in bag["findings"]]
        alike: dict[str, list[str]] = {}
        for x in bag["suspicions"]:
            alike.setdefault(f"suspect {_span(x)}: {x['reason']}", []).append(x["joint"])
        for text, names in alike.items():
            lines.append(f"{'All' if names == self.names else ', '.join(names)}: {text}")
        verdicts = [joint["verdict"] for joint in bag["joints"].values()]
        if not bag["findings"] and not bag["suspicions"]:
            unseen = verdicts.count(Verdict.UNKNOWN)
            lines.append(
                "No joint could be judged: the robot must walk, or bear changing loads."
                if unseen == len(verdicts)
                else "No joint changed." + f" {unseen} could not be judged." * bool(unseen)
            )
        loads = [
            f"{x['value']:z.1f} ± {x['sigma']:.1f} kg"
            + f" from {x['since']:.1f} s" * bool(x["since"])
            for x in bag["payloads"]
        ]
        lines += [f"Payload: {', then '.join(loads)}"] * bool(loads)

        rows = [["Joint", "Verdict", *(self.heading(k) for k in _SHOWN), ""]]
        for name, joint in bag["joints"].items():
            cells = [self._cell(joint[_NAMES[k]], k) for k in _SHOWN]
            told = joint["verdict"] in (Verdict.FAULTY, Verdict.SUSPECT)
            rows.append([name, joint["verdict"], *cells, "" if told else joint["reason"]])
        paragraphs = [self._described(bag["unlike_its_file"]), self._sources(bag), *bag["notes"]]
        paragraphs.append(bag["effort"]["reveals"])
        wrapped = [textwrap.fill(text, _WIDTH) for text in paragraphs if text]
        return "\n".join([*lines, "", *_table(rows), "", *wrapped])

    def trends_text(self, bags: list[Json]) -> str:
        lines = ["Trends, by bag. * marks a fault, and ? what was not seen."]
        lines += [f"  {number}  {bag['bag']}" for number, bag in enumerate(bags, 1)]
        for k, quantity in enumerate(_NAMES[:INERTIA]):
            faults = [
                {
                    x["joint"]
                    for x in bag["findings"]
                    if x["quantity"] == quantity and not x["until"]
                }
                for bag in bags
            ]
            if k not in _SHOWN and not any(faults) and not self._relative[:, k].any():
                continue
            rows = [[self.heading(k), *map(str, range(1, len(bags) + 1)), "change"]]
            for name in self.names:
                cells, seen = [], []
                for bag, faulty in zip(bags, faults, strict=True):
                    joint = bag["joints"][name]
                    known = joint["verdict"] in (Verdict.HEALTHY, Verdict.FAULTY)
                    seen += [joint[quantity]["value"]] * known
                    cells.append(f"{seen[-1]:z.2f}{'*' * (name in faulty)}" if known else "?")
                rows.append([name, *cells, f"{seen[-1] - seen[0]:+z.2f}" if seen[1:] else "?"])
            lines += ["", *_table(rows)]
        return "\n".join(lines)

    def _finding(self, finding: Json) -> str:
        j, k = self.names.index(finding["joint"]), _NAMES.index(finding["quantity"])
        value, sigma, was = finding["value"], finding["sigma"], finding["was"]
        amount = f"{value:+.2f} ± {sigma:.2f} {QUANTITIES[k].unit} (usually {was:+z.2f})"
        if self._relative[j, k]:
            amount = f"{value:z.0%} ± {sigma:.0%} of nominal (usually {was:.0%})"
        unseen = not finding["since"] and finding["noticed"] > _LATELY
        earliest = f", for all that could be seen before {finding['noticed']:.0f} s" * unseen
        return f"{_NAMES[k].replace('_', ' ')} {amount} {_span(finding)}{earliest}"

    def _reason(
        self, diagnosis: Diagnosis, j: int, findings: list[Json], suspicions: list[Json]
    ) -> str:
        name, verdict = self.names[j], diagnosis.verdicts[j]
        if verdict is Verdict.SUSPECT:
            return str([x["reason"] for x in suspicions if x["joint"] == name][-1])
        if verdict is Verdict.UNKNOWN:
            return "its motion shows too little"
        reasons = [self._finding(x) for x in findings if x["joint"] == name and x["until"] is None]
        if not reasons and any(x["joint"] == name for x in findings):
            reasons.append("its fault was undone")
        seen = diagnosis.seen[j, :INERTIA].min()
        if verdict is Verdict.HEALTHY and seen < diagnosis.history.time[-1] - _LATELY:
            reasons.append(f"last seen at {seen:.0f} s")
        return ", ".join(reasons)

    def _unlike_its_file(self, diagnosis: Diagnosis) -> list[Json]:
        """What differs for sure, and is no fault."""
        differs = np.abs(diagnosis.values - self._relative) > SURE * diagnosis.sigmas
        differs &= np.isfinite(diagnosis.seen)
        for j, k, change in diagnosis.findings:
            differs[j, k] &= change.until is not None
        return [
            {"joint": self.names[j], "quantity": _NAMES[k]}
            | _amount(diagnosis.values[j, k], diagnosis.sigmas[j, k])
            for k, j in np.argwhere(differs.T)
        ]

    def _described(self, differences: list[Json]) -> str:
        parts = []
        for k, quantity in enumerate(_NAMES):
            if some := [x for x in differences if x["quantity"] == quantity]:
                values = [x["value"] for x in some]
                span = " to ".join(dict.fromkeys(f"{f(values):.2g}" for f in (min, max)))
                where = some[0]["joint"] if len(some) == 1 else f"{len(some)} joints"
                parts.append(f"{self.heading(k)} {span} at {where}")
        return f"It differs from its file, which is no fault: {'; '.join(parts)}." * bool(parts)

    def heading(self, k: int) -> str:
        unit = "× nominal" if self._relative[:, k].any() else f"+{QUANTITIES[k].unit}"
        return f"{_NAMES[k].replace('_', ' ')} [{unit}]"

    def _cell(self, amount: Json, k: int) -> str:
        digits = 3 if k == INERTIA else 2
        return f"{amount['value']:z5.{digits}f} ± {amount['sigma']:.{digits}f}"

    def _sources(self, bag: Json) -> str:
        text = f"Read from {', '.join(bag['topics'].values())}."
        if bag["delay"] is not None and bag["delay"] >= 0.0005:
            text += f" The torque acts {1e3 * bag['delay']:.0f} ms after its message."
        left_out = [f"{seconds:.1f} s {why}" for why, seconds in bag["left_out"].items()]
        return text + f" Left out: {', '.join(left_out)}." * bool(left_out)


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
