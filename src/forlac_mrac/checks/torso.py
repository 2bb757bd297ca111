"""`odom` or `imu` as the supervisor follows it: usable, often enough, and true to itself."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from forlac_core.profile import Profile
from forlac_core.signals.flaws import torso_flaw
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.checks import news, twist
from forlac_mrac.checks.inputs import REPEATS, Input
from forlac_mrac.checks.timing import Rate

LEAST_RATE = 0.7  # of the policy's
LOOK_NS = 14_000_000  # between the samples that are judged; an IMU's come at every tick
FALLEN = "the robot has fallen"
_NO_HEIGHT = "odom's z is exactly 0, and should be the torso's height above the ground"
_NO_TURNING = "is stale: its orientation repeats, while its angular velocity says that it turns"
_NO_SPIN = "is stale: its angular velocity repeats or is zero, while its orientation changes"
_LEAST_TURN = 0.02  # rad
_PLACES = {"odom": 7, "imu": 4}  # a sample begins with so many numbers of the pose
_SIZES = {"odom": 13, "imu": 7}  # and with the twist, has so many


class TorsoInput(Input):
    def __init__(self, topic: str, profile: Profile, joints_swing: Callable[[], bool]) -> None:
        super().__init__(topic)
        self._safety, self._joints_swing = profile.safety, joints_swing
        self.rate, self.least_rate = Rate(25), LEAST_RATE / profile.policy_period
        self._size, self._signals = _SIZES[topic], news.new_signals(_SIZES[topic])
        self._least_turns = max(news.NOISY, news.NOISY_SHARE * self._size)
        self._look_ns = min(LOOK_NS, round(LEAST_RATE * profile.step_ns))
        self._last: Sequence[float] = ()  # of all samples,
        self._judged: Sequence[float] = ()  # and of those that were looked at
        self._at_last_spin: Sequence[float] = ()  # the orientation when the spin last changed
        self._looked_at, self._changed_at = -math.inf, 0
        self._changes = 0  # ever
        self._tilted = self._low = 0  # looks in a row
        self.agreements, self._frames = np.zeros(2, twist.AGREEMENT), np.zeros(2, twist.FRAME)
        self.slowness: str | None = None
        self.contradiction: str | None = None
        self.lowness: str | None = None

    @property
    def problem(self) -> str | None:
        """Why the robot must not be driven, even to stand up."""
        return FALLEN if self._tilted > 1 else self.slowness or self.contradiction

    def reset(self) -> None:
        self.agreements[:] = self._frames[:] = 0
        self.contradiction = None
        self.forget_motion()

    def forget_motion(self) -> None:
        news.forget_motion(self._signals)

    def take(self, sample: Torso | Imu, now: int) -> bool:
        """Return whether it has just found something amiss."""
        numbers = sample[: self._size]
        if numbers != self._last:
            self._last, self._changed_at = numbers, now
            self.rate.add(now)
        if now - self._looked_at < self._look_ns:
            return False
        if flaw := torso_flaw(sample):
            self.reject(flaw)
            return False
        self._look_for_fall(sample)
        self._look(numbers if math.isfinite(sum(numbers)) else (0.0, 0.0, *numbers[2:]), now)
        return bool(self.problem or self.lowness)

    def _look(self, numbers: Sequence[float], now: int) -> None:
        repeat, half_frozen = numbers == self._judged, self._half_frozen(numbers)
        self._judged = numbers
        self._changes += not repeat
        values, places = np.array(numbers, float), _PLACES[self.topic]
        found = news.judge(self._signals, values, places, self._least_turns)
        # A torso that has moved before cannot be still to the last digit while the legs swing.
        # One that never has, and claims no speed at all, is on a test stand.
        on_stand = (
            repeat and self._changes < 2 and math.hypot(*numbers[places:]) < news.LEAST_CHANGE
        )
        if found == news.FROZEN or (repeat and not on_stand and self._joints_swing()):
            self.reject(REPEATS)
            return
        if half_frozen:
            self.reject(half_frozen)
            return
        if repeat:
            self._changed_at = now
            self.rate.add(now)
        self.accept(self._changed_at)
        elapsed, self._looked_at = min((now - self._looked_at) / 1e9, 1.0), now
        amiss = twist.cross_check(self.agreements, self._frames, values, elapsed)
        self.contradiction = self._name_contradiction() if amiss else None
        self.slowness = None
        if rate := self.rate.below(self.least_rate):
            self.slowness = (
                f"{self.topic} comes at {rate:.0f} Hz, and the policy needs it at "
                f"{self.least_rate / LEAST_RATE:.0f} Hz"
            )

    def _half_frozen(self, numbers: Sequence[float]) -> str | None:
        """A robot that walks level turns too little for `twist` to notice this."""
        part = slice(_PLACES[self.topic] - 4, _PLACES[self.topic])
        orientation, spin = numbers[part], numbers[-3:]
        same_orientation, same_spin = orientation == self._judged[part], spin == self._judged[-3:]
        if not same_spin:
            self._at_last_spin = orientation
        if same_orientation and not same_spin:
            turns = self.flaw == _NO_TURNING or math.hypot(*spin) > news.RESTING_SPEED
            return _NO_TURNING if turns else None
        if same_spin and not same_orientation:
            turned = 2 * math.dist(orientation, self._at_last_spin) > _LEAST_TURN
            return _NO_SPIN if self.flaw == _NO_SPIN or (turned and self._joints_swing()) else None
        return None

    def _look_for_fall(self, sample: Torso | Imu) -> None:
        """One sample alone may be a glitch."""
        self._tilted = self._tilted + 1 if sample.tilt > self._safety.max_tilt else 0
        if isinstance(sample, Torso):
            self._low = self._low + 1 if sample.z < self._safety.min_height else 0
            self.lowness = (FALLEN if sample.z else _NO_HEIGHT) if self._low > 1 else None

    def _name_contradiction(self) -> str:
        if self.agreements[twist.TURNING]["contradiction"]:
            return (
                f"{self.topic}'s angular velocity contradicts the change in its orientation; "
                "it should be in rad/s, in the frame that turns"
            )
        if twist.in_world_frame(self._frames):
            return "odom's twist is in the world's frame, and should be in the torso's frame"
        return (
            "odom's linear velocity contradicts the change in its position; "
            "the twist should be in the torso's frame"
        )
