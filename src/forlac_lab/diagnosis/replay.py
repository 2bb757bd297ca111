"""Driving the controller's estimator with a recording, and noting what it makes of it."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.parameters import Settings
from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_lab.diagnosis.recording import Recording
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.estimator.estimator import Estimator
from forlac_mrac.estimator.filter import Recollection
from forlac_mrac.estimator.memory import recall
from forlac_mrac.estimator.windows import DELAYS
from forlac_mrac.gains import COMMAND
from forlac_mrac.parameters import CONTROLLER
from forlac_mrac.reference import choose_reference
from forlac_mrac.reference.body.skeleton import skeleton_of
from forlac_mrac.verdicts import Assessment, Verdict

STEP = 0.2  # s between notes
_JUDGED_EVERY = 3  # notes
_NO_EVIDENCE = 1.5  # nat: what a challenger gathers by chance
_CARRIED = 0.25  # of its mass: a robot that seems lighter by that much is held up
_SECOND_LOOK = 8.0  # s
_LONGEST_STEP = 3.5  # periods, across which the encoders' check goes on
_HEAVIEST = 0.8  # of its mass: a heavier load is not believed
_BLOCK = 2000  # samples that become Python's floats at a time


class Moment(NamedTuple):
    """The estimate at one time. In a `History` each field has a row for each."""

    time: float  # s
    values: Array  # (joints, quantities), as in `Assessment`
    sigmas: Array
    payload: tuple[float, float]  # kg, and its standard deviation
    learning: bool  # whether it has learned since the last note
    jumped: float  # s: when the evidence began for a jump accepted since then, or NaN
    delay: float  # s


class History(NamedTuple):
    time: Array
    values: Array
    sigmas: Array
    payload: Array
    learning: np.ndarray
    jumped: Array
    delay: Array
    suspicions: list[dict[int, str]]  # for each row, the joints that are suspect, and why


def estimator_for(profile: Profile, memory: Path | None = None) -> tuple[Estimator, Encoders]:
    encoders = Encoders(len(profile.joints))
    model, why_not = choose_reference("body", profile, None, encoders)
    if not model:
        raise ForlacError(why_not)
    estimator = Estimator(profile, model, encoders)
    estimator.tune(Settings(CONTROLLER, profile.names))
    if memory:
        recall(profile, estimator, memory)
    return estimator, encoders


class Replay:
    """What `Controller` does for its estimator in a tick, with the bag's effort as the command."""

    def __init__(self, profile: Profile, recording: Recording, memory: Path | None = None) -> None:
        rates = profile.rates.model_copy(update={"controller": 1 / recording.period})
        self.profile = profile.model_copy(
            update={"rates": rates, "sensors": (recording.torso.role,)}
        )
        self.estimator, self._encoders = estimator_for(self.profile, memory)
        self.assessment = Assessment(self.profile, self.estimator)
        self.recording, self._mass = recording, skeleton_of(profile).mass
        # These stay zero. The estimator's test for stuck joints needs references.
        self._commands = np.zeros(len(profile.joints), COMMAND)
        self._commands["share"] = self._commands["ceiling"] = 1.0
        kalman = self.estimator.filter
        kalman.delay["steps"] = recording.efforts.lead / DELAYS[1]
        self._group = kalman.groups[0]
        self._evidence = kalman.challengers["evidence"][0]
        self._began = np.zeros(len(self._evidence))  # s, of each challenger's evidence
        self._jumps, self._jumped, self._learned = 0, math.nan, -1.0
        self._felt, self._next_note = 0, 0.0  # the torso's next sample, and s
        self._moments: list[Moment] = []
        self._suspicions: list[dict[int, str]] = []

    def run(self, rows: slice = slice(None)) -> History:
        recording, usable = self.recording, self.recording.usable
        first, last, _ = rows.indices(len(usable))
        elapsed = np.diff(recording.time, prepend=0.0)
        elapsed[~recording.joined | (elapsed > _LONGEST_STEP * recording.period)] = 0.0
        elapsed[first] = 0.0
        self._felt = max(int(recording.torso.time.searchsorted(recording.time[first])) - 1, 0)
        for start in range(first, last, _BLOCK):
            self._run_block(slice(start, min(start + _BLOCK, last)), elapsed, usable)
        if recording.time[last - 1] > self._moments[-1].time:
            self._note(float(recording.time[last - 1]))
        time, values, sigmas, payload, learning, jumped, delay = map(
            np.array, zip(*self._moments, strict=True)
        )
        return History(time, values, sigmas, payload, learning, jumped, delay, self._suspicions)

    def second_look(self, values: Array, time: float) -> History:
        """What a fresh estimator that believes `values` makes of the moments up to a time."""
        again, scales = Replay(self.profile, self.recording), self.assessment.scales
        w, kalman = (values - scales.relative) / scales.unit, again.estimator.filter
        delay = kalman.delay.copy()
        own = self.estimator.filter  # the masses, or motors and masses could trade off
        g = np.where(self.estimator.model.g[0]["changes"], 0.0, own.g)
        again.estimator.start_from(Recollection(w, g, np.sqrt(own.g_variance)))
        kalman.delay[:] = delay
        first, last = np.searchsorted(self.recording.time, [time - _SECOND_LOOK, time])
        return again.run(slice(first, max(last, first + 1)))

    def _run_block(self, rows: slice, elapsed: Array, usable: np.ndarray) -> None:
        recording, estimator = self.recording, self.estimator
        compare, observe = self._encoders.compare, estimator.observe
        fallen = recording.left_out["fallen"]
        halfway = recording.time[rows, None] + np.array([-0.5, 0.5]) * recording.period
        with_torso = np.diff(recording.torso.time.searchsorted(halfway))[:, 0] > 0
        for row, torso, time, step, use, position, velocity, shares in zip(
            range(rows.start, rows.stop),
            with_torso.tolist(),
            *(x[rows].tolist() for x in (recording.time, elapsed, usable)),
            *(x[rows] for x in (recording.position, recording.velocity, recording.efforts.shares)),
            strict=True,
        ):
            compare(position, velocity, step)
            if not (use and step):
                estimator.windows.interrupt()
                estimator.age(time)
                if row and fallen[row] and not fallen[row - 1]:
                    estimator.resume()
            if use and observe(time, position, shares, torso):
                self._digest(time)
            if time >= self._next_note:
                self._note(time)

    def _digest(self, time: float) -> None:
        torso, estimator = self.recording.torso, self.estimator
        until = int(torso.time.searchsorted(time)) + 1
        kind, some = Imu if torso.role == "imu" else Torso, slice(self._felt, until)
        for at, sample in zip(torso.time[some].tolist(), torso.samples[some].tolist(), strict=True):
            estimator.model.take_torso(at, kind._make(sample))
        self._felt = until
        estimator.update(self._commands)
        if self._group["jumps"] != self._jumps:
            self._jumps = self._group["jumps"]
            self._jumped = np.fmin(self._jumped, self._began[self._group["winner"]])
        self._began[self._evidence < _NO_EVIDENCE] = estimator.windows.shape[1]

    def _note(self, time: float) -> None:
        assessment, estimator = self.assessment, self.estimator
        self._next_note = time + STEP - 1e-6
        assessment.update()
        # The noise levels move with every window that is learned from, and with nothing else.
        learned, self._learned = self._learned, float(estimator.filter.noise.sum())
        learning = bool(self._moments) and learned != self._learned and not estimator.trust.blind
        payload = assessment.payload or (0.0, math.inf)
        learning &= payload[0] > -_CARRIED * self._mass
        self._moments.append(
            Moment(
                *(time, assessment.values, assessment.sigmas, payload),
                *(learning, self._jumped, estimator.delay - self.recording.efforts.lead),
            )
        )
        self._jumped = math.nan
        troubled = estimator.trust.troubled or self._encoders.contradiction
        if troubled or len(self._suspicions) % _JUDGED_EVERY == 0:
            self._suspicions.append(self._suspects())
        else:
            self._suspicions.append(self._suspicions[-1])

    def _suspects(self) -> dict[int, str]:
        suspects = {}
        if (payload := self._moments[-1].payload[0]) > _HEAVIEST * self._mass:
            reason = (
                f"the robot seems to carry {payload:.0f} kg. Are the efforts in N·m, and are the "
                "profile's signs and IMU mounting right?"
            )
            suspects = dict.fromkeys(range(len(self._commands)), reason)
        for j in range(len(self._commands)):
            if problem := self._encoders.problem(j):
                suspects[j] = problem
            elif (found := self.assessment.judge(j)).verdict is Verdict.SUSPECT:
                suspects[j] = found.reason
        return suspects
