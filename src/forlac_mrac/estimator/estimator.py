"""From samples to an estimate: windows, the reference model, the filter, and trust."""

import math
from collections import deque
from collections.abc import Iterator
from time import perf_counter
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.parameters import Settings
from forlac_core.profile import Profile
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.estimator.checked_filter import make_filter
from forlac_mrac.estimator.filter import Recollection
from forlac_mrac.estimator.quantities import MOTOR
from forlac_mrac.estimator.trust import DEAD, STUCK, Trust
from forlac_mrac.estimator.windows import DELAYS, Windows
from forlac_mrac.reference.base import ReferenceModel

SNAPSHOT = 0.25  # s between snapshots of the estimate
BEFORE_TROUBLE = 3  # snapshots back: trouble shows within that time
BEFORE_STOP = 8  # and what leads to a fall, within this
EVIDENCE_MEMORY = 3.0  # s
LEAST_BURDEN = 0.03  # the least share of the robot's weight that is made up for
PAYLOAD_RISE, PAYLOAD_FALL = 0.15, 0.03  # s: time constants of that compensation


class _Snapshot(NamedTuple):
    estimates: Array
    covariances: Array
    noise: Array
    trusted: Array
    payload: float  # kg, as it was made up for


class Estimator:
    """It runs under every law. Trouble takes a moment to show, so then the estimate goes back."""

    def __init__(self, profile: Profile, model: ReferenceModel, encoders: Encoders) -> None:
        self.model, self._encoders = model, encoders
        self.windows = Windows(len(profile.joints), profile.period, model.form)
        self.filter = make_filter(model)
        self.trust = Trust(profile, model)
        self.baseline: Array | None = None  # w of this robot when it was healthy
        self._least_payload = LEAST_BURDEN / max(model.burden.max(), 1e-9)
        self._earlier_run: Recollection | None = None
        self._snapshots: deque[_Snapshot] = deque(maxlen=BEFORE_STOP)
        self._time = self._assessed = self._aged = -math.inf  # s, on the samples' clock
        self._window_waits = False
        self.reset()

    def tune(self, settings: Settings) -> None:
        for field in ("gamma", "threshold"):
            self.filter.joints[field] = settings.of_joints(f"kalman.{field}")[:, 0]

    def start_from(self, earlier: Recollection) -> None:
        self._earlier_run = earlier
        self.reset()

    def reset(self) -> None:
        self.filter.reset(self._earlier_run)
        self.trust.reset()
        self._snapshots.clear()
        self._regime: object = None
        self._stages: Iterator[None] | None = None  # what is left of an `update` that has paused
        self.payload = self._found_payload = 0.0  # kg: that which may be acted on, and its goal
        self._take_snapshot()

    @property
    def delay(self) -> float:
        """From a sample to the torque that answers it, in s."""
        return float(self.filter.delay["steps"][0] * DELAYS[1])

    @property
    def strength(self) -> Array:
        """The share of each motor that is left, as far as the estimate is trusted."""
        trouble, found = self.trust.joints["trouble"], self.filter.w[:, MOTOR]
        change = np.where(trouble == DEAD, found, self.trust.w[:, MOTOR])
        return np.maximum(1 + change, 0.0) * (trouble != STUCK)

    def observe(self, time: float, position: Array, sent: Array, torso: bool = True) -> bool:
        """Take the sample that the encoders' check saw last, and the command that answered it.

        `torso` says whether the torso was sampled then too. Return whether it is time to `update`.
        """
        self._time = time
        velocity = self._encoders.prompt_velocity
        self._window_waits = self.windows.add(time, position, velocity, sent, torso)
        return self._window_waits or self._stages is not None or self._is_assessment_due()

    def update(self, commands: np.ndarray, seconds: float = math.inf) -> None:
        """`commands` holds each joint's last `gains.COMMAND`.

        Once `seconds` of work are done, the rest is left to the next calls. It is not if that would
        hold up another window.
        """
        behind = self._stages is not None and self._window_waits
        pause_at = math.inf if behind else perf_counter() + seconds
        self._stages = self._stages or self._work(commands)
        for _ in self._stages:
            if perf_counter() > pause_at:
                return
        self._stages = None

    def _is_assessment_due(self) -> bool:
        return self._time - self._assessed >= 1.5 * self.model.form.step

    def _work(self, commands: np.ndarray) -> Iterator[None]:
        """It yields where it may pause. No gain changes before its last stages."""
        if self.windows.cut(self.model.known_until):
            yield
            if not (self.trust.blind or self.trust.doubtful) and self.model.explain(self.windows):
                yield
                yield from self.filter.learn(self.windows)
                yield
        elif not self._is_assessment_due():
            return
        self._assess(commands)
        if self.age(self._time):
            yield
            yield from self._review()

    def _assess(self, commands: np.ndarray) -> None:
        trust, time = self.trust, self._time
        was_troubled, was_blind = trust.troubled, trust.blind
        elapsed, self._assessed = min(time - self._assessed, 2 * self.model.form.step), time
        trust.assess(self._encoders.joints, commands, self.filter, elapsed)
        if trust.troubled and not was_troubled:
            earlier = self._earlier(BEFORE_TROUBLE)
            trust.held[:], self._found_payload = earlier.trusted, earlier.payload
        if trust.blind and not was_blind:
            self._go_back(BEFORE_TROUBLE)
        # If weak motors replace a payload, the gains must not make up for both.
        if self.filter.unsettled:
            self._weigh_payload()
        lag = PAYLOAD_RISE if self._found_payload > self.payload else PAYLOAD_FALL
        self.payload += min(elapsed / lag, 1.0) * (self._found_payload - self.payload)
        self.payload *= self.payload > 1e-6  # tiny floats are slow

    def resume(self) -> None:
        """Torque is about to return. The last moments before it stopped may have been a fall."""
        self.trust.w[:] = self.trust.held[:] = self._earlier(BEFORE_STOP).trusted
        self.trust.version += 1
        self.payload = self._found_payload = 0.0
        self._stages = None
        self._go_back(BEFORE_STOP)

    def age(self, time: float) -> bool:
        """Let the evidence fade, now and then. Call this also while nothing is observed."""
        if time - self._aged < SNAPSHOT:
            return False
        self.filter.joints["information"] *= math.exp((self._aged - time) / EVIDENCE_MEMORY)
        self._aged = time
        return True

    def _review(self) -> Iterator[None]:
        # What was learned just before a new delay or lag was found has taken it for a fault.
        most_lag = bool(self._encoders.joints["lagging"].mean() > 0.5)
        regime = int(self.filter.delay["leaps"][0]), most_lag
        if self._regime not in (None, regime):
            self._go_back(BEFORE_TROUBLE)
        self._regime = regime
        self.filter.review()
        yield
        if not self.trust.troubled:
            self._take_snapshot()
            yield
        self._weigh_payload()

    def _weigh_payload(self) -> None:
        if self.trust.troubled:
            return
        mass, sigma = self.filter.payload(as_load=False) or (0.0, 0.0)
        # A load that is carried is not dropped just because a jump has put it in doubt.
        sure = mass if mass > 3 * sigma else min(mass, self._found_payload)
        self._found_payload = sure if sure > self._least_payload else 0.0

    def _take_snapshot(self) -> None:
        kalman = self.filter
        state = kalman.estimates.copy(), kalman.covariances.copy(), kalman.noise.copy()
        self._snapshots.append(_Snapshot(*state, self.trust.w.copy(), self.payload))

    def _earlier(self, steps: int) -> _Snapshot:
        return self._snapshots[-min(steps, len(self._snapshots))]

    def _go_back(self, steps: int) -> None:
        earlier, kalman = self._earlier(steps), self.filter
        kalman.estimates[:], kalman.covariances[:] = earlier.estimates, earlier.covariances
        kalman.noise[:], kalman.joints["information"] = earlier.noise, 0.0
        kalman.drop_challengers()
        self._snapshots.clear()  # so that going back twice leads to the same place
        self._snapshots.append(earlier)
