"""The joint states and the references as the supervisor follows them: usable, and how old."""

from collections.abc import Callable

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_core.profile import Profile
from forlac_mrac.checks import news
from forlac_mrac.checks.encoders import SWINGING
from forlac_mrac.checks.news import CHANGED, FROZEN, RESTING
from forlac_mrac.checks.screen import GOOD, JUMPS, MOVED_ON, NOT_FINITE, Screen, screen_sample
from forlac_mrac.checks.timing import Rate

MAX_REFERENCE = 1e3  # rad; a larger one is taken for a bad message
LEAST_RATE = 90.0  # Hz, or nine tenths of the profile's if that is lower
SHOVE = 0.5  # of the effort limit: half of the joints cannot all ignore such a change of command
GAIT_TURNS = 0.08  # share of its steps in which a policy's reference turns round, at the least
SATURATED = 1e-3  # rad from the furthest that a reference has been
COME_TO_REST = 80_000_000  # ns
REPEATS = "is stale: it repeats one sample"
_UNUSABLE = -1


class Input:
    """Times are in ns on the samples' clock."""

    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.heard = False  # whether any message has come
        self.news_at: int | None = None
        self.skipped = 0  # messages that were of no use
        self.flaw = ""  # of the last of those, if no news has come since; follows the topic's name

    def accept(self, now: int) -> None:
        self.heard, self.news_at, self.flaw = True, now, ""

    def reject(self, flaw: str) -> None:
        self.heard, self.flaw = True, flaw
        self.skipped += 1

    def stale(self, now: int, timeout_ns: int) -> str | None:
        """If no news has come for so long, the reason."""
        if self.news_at is not None and now - self.news_at < timeout_ns:
            return None
        return f"{self.topic} {self.flaw}" if self.flaw else self.silence

    @property
    def silence(self) -> str:
        return f"{self.topic} is stale"


@njit(cache=True)
def _judge_reference(signals: np.ndarray, bounds: Array, reference: Array) -> int:
    """`bounds`, shape (2, joints), are the least and the greatest references so far."""
    for value in reference:
        if not abs(value) < MAX_REFERENCE:
            return _UNUSABLE
    saturated, (least, greatest) = True, bounds
    for j, value in enumerate(reference):
        least[j], greatest[j] = min(least[j], value), max(greatest[j], value)
        saturated &= min(value - least[j], greatest[j] - value) < SATURATED
    least_turns = np.inf if saturated else GAIT_TURNS * len(reference)
    return news.judge(signals, reference, len(reference), least_turns)


class References(Input):
    """A pose that is held is news, unless its stamp stands still too. A gait that stops dead while
    the joints swing is not: a policy gives the same answer only to the same robot, or at the
    limits of its actions.
    """

    def __init__(self, position: Array) -> None:
        """`position` is a view of the joints' latest angles."""
        super().__init__("joint_references")
        joints = len(position)
        self._signals, self._stamp = news.new_signals(joints), 0
        self._position = position
        self._stopped: tuple[int, Array] | None = None  # the gait's last news, and the angles then
        self._bounds = np.full((2, joints), [[np.inf], [-np.inf]])
        self.latest: Array = np.zeros(joints)  # rad, of the last news

    @property
    def silence(self) -> str:
        return "the joint references are stale"

    def take(self, reference: Array, stamp_ns: int, now: int) -> bool:
        """Return whether it is news."""
        found = _judge_reference(self._signals, self._bounds, reference)
        if found == _UNUSABLE:
            self.reject("has a position that is missing, not finite or huge")
            return False
        if found != FROZEN:
            self._stopped = None
        elif self.flaw != REPEATS and not self._joints_go_on(now):
            found = RESTING
        repeated, self._stamp = stamp_ns != 0 and stamp_ns == self._stamp, stamp_ns
        if found == FROZEN or (found == RESTING and repeated):
            self.reject(REPEATS)
            return False
        self.accept(now)
        self.latest = reference
        return True

    def _joints_go_on(self, now: int) -> bool:
        """After the gait has stopped. If they do, nothing since then was news."""
        self._stopped = since, angles = self._stopped or (
            self.news_at or now,
            self._position.copy(),
        )
        if np.abs(self._position - angles).max() > SWINGING:
            self.news_at = since
            return True
        if now - since > COME_TO_REST:
            news.forget_motion(self._signals)
        return False


@njit(cache=True)
def _inspect(
    joints: np.ndarray,
    signals: np.ndarray,
    position: Array,
    velocity: Array,
    elapsed: float,
    max_velocity: float,
    news_at: int,
) -> tuple[int, int, int, int]:
    """The screen's answer, then that of `news`. This runs at every tick, so it is one call."""
    finding, joint = screen_sample(joints, position, velocity, elapsed, max_velocity)
    if finding in (JUMPS, NOT_FINITE):
        return finding, joint, _UNUSABLE, news.bus_frozen_at(signals)
    if finding == MOVED_ON:
        news.after_jump(signals, position, velocity, news_at)
    found = news.judge_joints(signals, position, velocity, news_at)
    return finding, joint, found, news.bus_frozen_at(signals)


class JointStates(Input):
    def __init__(self, profile: Profile) -> None:
        super().__init__("joint_states")
        self.screen, self.rate = Screen(profile), Rate(100)
        self.least_rate = min(LEAST_RATE, 0.9 * profile.rates.controller)
        self.bus_frozen_at = news.NEVER  # the last news of some joints, if others have had more
        self._names = profile.names
        self._signals = news.new_signals(2 * len(self._names))
        self._push_at_rest: Array | None = None
        self._now = 0

    @property
    def silence(self) -> str:
        return "the joint states are stale" if self.heard else "no usable joint states are arriving"

    def stale(self, now: int, timeout_ns: int) -> str | None:
        reason = Input.stale(self, now, timeout_ns)
        if reason or now - self.bus_frozen_at < timeout_ns:
            return reason
        since = self._signals["frozen_at"]
        names = [name for j, name in enumerate(self._names) if since[j] < news.NEVER]
        return f"joint_states {REPEATS} of {', '.join(names)}"

    def passes(
        self, position: Array, velocity: Array, elapsed: float, push: Callable[[], Array]
    ) -> bool:
        """Whether a robot could have given this sample, and it is no dead bus's repeat.

        `elapsed` [s] is since the last that passed. `push` gives the command of the inner gains.
        """
        screen = self.screen
        finding, joint, found, self.bus_frozen_at = _inspect(
            screen.joints,
            self._signals,
            position,
            velocity,
            elapsed,
            screen.max_velocity,
            self._now,
        )
        if finding != GOOD or screen.danger:
            screen.note(finding, joint, position, velocity)
        if found == CHANGED:
            self._push_at_rest = None
            return True
        if found == RESTING:
            flaw = self._ignores(push()) * "is stale: not one digit changes, whatever the torque"
        else:
            flaw = REPEATS if found == FROZEN else screen.glitch
        if flaw:
            self.reject(flaw)
        return found == RESTING and not flaw

    def reset(self) -> None:
        """Take the robot to be at rest, even if it came to that too suddenly."""
        news.forget_motion(self._signals)
        self._push_at_rest = None

    def _ignores(self, push: Array) -> bool:
        """Whether a sample at rest has stayed the same while the command changed much."""
        if self._push_at_rest is None:
            self._push_at_rest = push
        return bool(2 * np.count_nonzero(np.abs(push - self._push_at_rest) > SHOVE) >= len(push))

    def accept(self, now: int) -> None:
        self.heard, self.flaw = True, ""
        self.news_at = self._now = now
        self.rate.add(now)
