"""One bag's diagnosis, against the robot's own earlier self where that is known."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_lab.diagnosis.counterparts import counterparts_in_legs
from forlac_lab.diagnosis.findings import SECOND, Change, Track, Yardstick, changes, plateaus
from forlac_lab.diagnosis.loads import DOUBT, as_a_load, seeming_strength
from forlac_lab.diagnosis.recording import Recording
from forlac_lab.diagnosis.replay import STEP, History, Replay
from forlac_lab.diagnosis.timing import spans
from forlac_mrac.estimator.quantities import DAMPING, DRY_FRICTION, INERTIA, MOTOR
from forlac_mrac.reference.body.skeleton import skeleton_of
from forlac_mrac.verdicts import SURE, Verdict

STUCK = "it stands still while the other legs stride: it is locked, or its encoder is frozen"
WEAKEST_TYPE = 0.8  # all motors may be this weak from the start, as by a wrong torque constant
_NO_STEP = 1.15  # of the controller's margin, for a change that was not seen to happen
# What is missed between samples so many s apart, as a standard deviation over the least fault. A
# gap between the torso's samples counts for less.
_GAPS, _COARSENESS, _TORSO_GAP = (0.002, 0.01), (0.15, 0.6), 0.6
_PAYLOAD_STEP = 0.04  # of the robot's mass
_SUSPICION, _PASSED_SUSPICION = 1.0, 5.0  # s that one must last, at the end and before it


class Finding(NamedTuple):
    joint: int
    quantity: int
    change: Change


class Suspicion(NamedTuple):
    joint: int
    reason: str
    since: float
    until: float | None


class Diagnosis(NamedTuple):
    """Arrays have shape (joints, quantities), in the units of the health topics."""

    bag: Path
    history: History
    values: Array  # as last seen
    sigmas: Array
    seen: Array  # s: when that was, or NaN
    verdicts: list[Verdict]
    findings: list[Finding]
    suspicions: list[Suspicion]
    payloads: list[Change]
    healthy_self: Array  # what later bags are judged against; NaN where it is still unknown


class Judge:
    """`earlier` holds this robot's values when it was healthy, and NaN for those not known."""

    def __init__(self, replay: Replay, history: History, earlier: Array | None) -> None:
        self._replay, self._unscaled = replay, history
        self._mass = skeleton_of(replay.profile).mass
        self._strength = seeming_strength(replay.recording, history)
        self._history = history = as_a_load(history, self._strength, self._mass)
        model, scales = replay.estimator.model, replay.assessment.scales
        self._least = model.tolerance * np.abs(scales.unit)
        self._variety = model.variety * np.abs(scales.unit)
        self._nominal = scales.relative.astype(float)
        self._earlier = np.full(self._nominal.shape, np.nan) if earlier is None else earlier
        self._counterparts = counterparts_in_legs(replay.profile)
        self._second_looks: dict[float, History] = {}
        self._rows = [
            np.flatnonzero(history.learning & [j not in some for some in history.suspicions])
            for j in range(len(self._nominal))
        ]
        squares = replay.recording.velocity[replay.recording.walking][::5] ** 2
        self._speeds = np.sqrt(squares.sum(0) / max(len(squares), 1)) + 0.01  # rad/s
        self._tracks = {(j, k): self._track(j, k) for j, k in np.ndindex(self._nominal.shape)}
        first = [track.first_level().value for track in self._tracks.values()]
        self._first = np.reshape(first, self._nominal.shape)
        self._drift = self._common_drift()

    def diagnose(self, bag: Path) -> Diagnosis:
        history, findings = self._history, self._findings()
        values, sigmas = history.values[-1].copy(), history.sigmas[-1].copy()
        seen, healthy = np.full(values.shape, np.nan), self._earlier.copy()
        for (j, k), track in self._tracks.items():
            found = [x.change for x in findings if (x.joint, x.quantity) == (j, k)]
            telling = np.flatnonzero(track.known if k == MOTOR else track.sigma < track.least)
            if len(telling) >= SECOND:
                values[j, k], sigmas[j, k] = track.level(telling[-2 * SECOND :])
                seen[j, k] = track.time[telling[-1]]
            if found and found[-1].until is None:
                values[j, k], sigmas[j, k] = found[-1].level
            elif len(telling) and track.worse(np.median(track.value[-SECOND:]) - values[j, k]) > (
                2 * track.least
            ):  # it may have changed since, though that is not sure
                values[j, k], sigmas[j, k] = track.level(np.arange(len(track.time))[-SECOND:])
                seen[j, k] = np.nan
            if np.isnan(healthy[j, k]) and found:
                healthy[j, k] = found[0].was
            elif np.isnan(healthy[j, k]) and track.known.sum() >= SECOND:
                healthy[j, k] = track.last_level(np.flatnonzero(track.known)[: 60 * SECOND]).value

        suspicions = _suspicions(self._replay.recording, history)
        verdicts = [_verdict(j, findings, suspicions, row) for j, row in enumerate(seen)]
        rows, step = history.learning, _PAYLOAD_STEP * self._mass
        step += DOUBT * self._mass * (1 / self._strength - 1)
        mass, doubt = history.payload[rows].T
        loads = plateaus(Track(history.time[rows], mass, doubt, history.jumped[rows], step))
        return Diagnosis(
            bag, history, values, sigmas, seen, verdicts, findings, suspicions, loads, healthy
        )

    def _track(self, j: int, k: int) -> Track:
        history, recording, rows = self._history, self._replay.recording, self._rows[j]
        # A joint can only gain friction, and a spring or a damper that it never had.
        harm = -1.0 if k == MOTOR else 1.0 - self._nominal[j, k]
        gap = max(recording.period, _TORSO_GAP * min(recording.torso.period, _GAPS[1]))
        coarseness = np.interp(gap, _GAPS, _COARSENESS) * self._least[j, k] if k < INERTIA else 0.0
        if k == DAMPING:  # on a slow joint, a small error of torque passes for much of it
            torque = 0.5 * _COARSENESS[0] * self._least[j, DRY_FRICTION]
            coarseness = max(coarseness, torque / self._speeds[j])
        time, jumped = history.time[rows], history.jumped[rows]
        value, sigma = history.values[rows, j, k], history.sigmas[rows, j, k]
        return Track(time, value, sigma, jumped, self._least[j, k], harm, float(coarseness))

    def _yardsticks(self, j: int, k: int) -> list[Yardstick]:
        """The sound robot's, and then this joint's own as the bag began, if that was seen."""
        least, variety, first = self._least[j, k], self._variety[j, k], self._first[j, k]
        usual = Yardstick(self._earlier[j, k], _NO_STEP * least + 0.5 * variety)
        if np.isnan(usual.level):
            usual = Yardstick(self._of_its_type(j, k), _NO_STEP * (least + variety))
        return [usual, Yardstick(first, least)] if np.isfinite(first) else [usual]

    def _findings(self) -> list[Finding]:
        found = [
            Finding(j, k, change)
            for (j, k), track in self._tracks.items()
            if k < INERTIA
            for change in changes(
                track, self._yardsticks(j, k), self._drift[self._rows[j]] * (k == MOTOR)
            )
        ]
        # A step that several joints share is true of all if it is of one.
        onsets = {x.change.since for x in found if x.change.seen_sound or self._began_then(*x)}
        for index, (j, k, change) in enumerate(found):
            if change.since not in onsets or change.since <= 0:
                usual = self._yardsticks(j, k)[0].level
                found[index] = Finding(j, k, change._replace(since=0.0, was=usual, sudden=False))
        return sorted((x for x in found if self._counts(*x)), key=lambda x: x.change.since)

    def _counts(self, j: int, k: int, change: Change) -> bool:
        """A step counts from the controller's least change on. With none to see, the estimate's
        own wandering and the robot's nature must be allowed for.
        """
        worse, value, least = self._tracks[j, k].worse, change.level.value, self._least[j, k]
        usual = self._yardsticks(j, k)[0]
        margin = 0.9 * least if change.sudden else _NO_STEP * (least + self._variety[j, k])
        # To come back to nominal is no fault.
        abnormal = worse(value - self._nominal[j, k]) > (0.5 if k == MOTOR else 1.0) * least
        changed = abnormal and worse(value - change.was) > margin
        # An error from coarse samples lasts, so it passes for a fault that was always there.
        coarse = (self._tracks[j, k].coarseness - _COARSENESS[0] * least) * (k != DAMPING)
        return bool(changed or worse(value - usual.level) > usual.margin + SURE * coarse)

    def _began_then(self, j: int, k: int, change: Change) -> bool:
        """The estimator presumes health, so a fault that was always there also shows as a step.

        It is a true one if an estimator that presumes the fault is talked out of it beforehand, or
        is surprised at that moment too.
        """
        history, since = self._unscaled, round(change.since, 1)
        if since <= 0:
            return False
        if since not in self._second_looks:
            later = history.values[
                min(int(history.time.searchsorted(since + 2)), len(history.time) - 1)
            ]
            self._second_looks[since] = self._replay.second_look(later, since + 0.6)
        again = self._second_looks[since]
        before = again.values[max(int(again.time.searchsorted(since)) - 1, 0), j, k]
        before /= self._strength
        sound = abs(before - change.was) < abs(before - change.level.value)
        return bool(sound or (np.abs(again.jumped - change.since) < STEP).any())

    def _of_its_type(self, j: int, k: int) -> float:
        """What all joints, or all this one's counterparts, have from the start is no fault."""
        first, nominal = self._first[:, k], self._nominal[j, k]
        alike = np.isfinite(first) & (self._nominal[:, k] == nominal)
        others = [x for x in np.flatnonzero(alike) if x != j]
        groups = others, [x for x in self._counterparts.get(j, ()) if x in others]
        levels = [float(np.median(first[group])) for group in groups if len(group) > 1]
        if not nominal:
            return max([0.0, *levels])
        return min(level for level in (nominal, *levels) if level >= WEAKEST_TYPE)

    def _common_drift(self) -> Array:
        """For each row, by how much all motors seem to have changed, if that is slight.

        A lighter robot with weaker motors moves much alike, so the estimate wanders that way.
        """
        before = np.where(np.isfinite(self._earlier), self._earlier, self._first)[:, MOTOR]
        if (known := np.isfinite(before)).sum() < 3:
            return np.zeros(len(self._history.time))
        common = np.median(self._history.values[:, known, MOTOR] - before[known], axis=1)
        return np.where(np.abs(common) < self._least[0, MOTOR], common, 0.0)


def _suspicions(recording: Recording, history: History) -> list[Suspicion]:
    time, found = history.time, []
    stuck = recording.stuck[
        np.minimum(np.searchsorted(recording.time, time), len(recording.time) - 1)
    ]
    for j in range(stuck.shape[1]):
        reasons = [
            STUCK if x else s.get(j) for x, s in zip(stuck[:, j], history.suspicions, strict=True)
        ]
        for first, end in spans([bool(reason) for reason in reasons]):
            # It still stands if nothing was learned, and so nothing cleared, after it.
            over = end < len(time) and history.learning[end:].sum() >= SECOND
            lasted, certain = time[end - 1] - time[first], STUCK in reasons[first:end]
            if lasted >= (_PASSED_SUSPICION if over and not certain else _SUSPICION):
                reason = STUCK if certain else str(reasons[(first + end) // 2])
                found.append(Suspicion(j, reason, time[first], time[end] if over else None))
    return sorted(found, key=lambda suspicion: suspicion.since)


def _verdict(j: int, findings: list[Finding], suspicions: list[Suspicion], seen: Array) -> Verdict:
    if any(x.joint == j and x.until is None for x in suspicions):
        return Verdict.SUSPECT
    if any(x.joint == j and x.change.until is None for x in findings):
        return Verdict.FAULTY
    return Verdict.HEALTHY if np.isfinite(seen[:INERTIA]).all() else Verdict.UNKNOWN
