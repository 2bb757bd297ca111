"""The `kalman` law: estimate how each joint differs from the healthy one, and cancel that.

For each joint and window, with the reference model's h ± σ and the command a that acted:

    h − a = wᵀx + noise,     x = [a, θ, θ̇, tanh 2θ̇]

A robust Kalman filter tracks w as a slow random walk. Beside it, four scalar challengers each ask
whether one entry of w has jumped; a winner reopens the filter. docs/method.md derives it.
"""

import math

import numpy as np
from numba import njit

from forlac_core.arrays import Array
from forlac_mrac.reference_models import TAIL, ReferenceModels
from forlac_mrac.windows import DELAYS, Windows

# Variances are per window, and in units of `scale`: the change of an entry of w that would move
# the command by `LARGE` of its usual size. So the constants fit any robot.
LARGE = 0.3
BOUND = 5.0  # on |w|
START = 0.01**2  # the robot is presumed healthy
DRIFT = 1e-7  # of w, at `kalman.gamma` = 1
JUMP = 1e-3  # of a challenger
JUMP_LEAK = 0.02
REOPEN = 0.7  # a jump adds this share of its size to every entry's standard deviation
CORRELATED = 2.0  # inflates the noise, because h errs alike in neighbouring windows
NOISE_RATE = 0.005  # at which the noise level follows the residuals
LEAST_NOISE = 0.5  # of σ²
TIMING = 0.3  # doubt about the delay, in steps of `DELAYS`
DELAY_MEMORY = 0.99
MOVING = 0.15  # share of the usual joint speed below which a window teaches nothing

JOINT = np.dtype(
    [
        ("w", float, 4),
        ("covariance", float, (4, 4)),
        ("jump", float, 4),  # each challenger's estimate,
        ("jump_variance", float, 4),
        ("evidence", float, 4),  # and its log-likelihood ratio against "no jump" (CUSUM)
        ("noise", float),  # residual variance over σ²
        ("residual", float),
        ("scale", float, 4),
        ("speed", float),  # the usual |θ̇|
        ("gamma", float),
        ("threshold", float),
        ("clamp", float, 4),
    ]
)
_DELAY = np.dtype([("steps", float), ("information", float), ("misfit", float, len(DELAYS))])


@njit(cache=True)
def _as_held(motion: Array, tick: float) -> None:
    """Turn the means of θ and θ̇ into means of their samples, each held for a tick.

    The gains act on held samples, so w should be fitted to those. At 100 Hz that matters.
    """
    for j in range(motion.shape[1]):
        motion[0, j] -= 0.5 * tick * motion[1, j]
        motion[1, j] -= 0.5 * tick * motion[2, j]


@njit(cache=True)
def _align(delay: np.void, joints: np.ndarray, motion: Array, commands: Array, h: Array) -> None:
    """Track the actuation delay: the best of `DELAYS`, refined by a Gauss-Newton step."""
    misfit, low = delay["misfit"], min(int(delay["steps"]), len(DELAYS) - 2)
    misfit *= DELAY_MEMORY
    pull, information = 0.0, DELAY_MEMORY * delay["information"]
    for j in range(len(joints)):
        w = joints[j]["w"]
        needed = h[0, j] - w[1] * motion[0, j] - w[2] * motion[1, j] - w[3] * motion[3, j]
        tolerance = TAIL * CORRELATED * joints[j]["noise"] * h[1, j] ** 2
        for d in range(len(DELAYS)):
            squared = (needed - (1 + w[0]) * commands[d, j]) ** 2
            misfit[d] += squared / (squared + tolerance)
        slope = (1 + w[0]) * (commands[low + 1, j] - commands[low, j])
        error = needed - (1 + w[0]) * commands[low, j] - slope * (delay["steps"] - low)
        pull += slope * error / (tolerance + error**2)
        information += slope**2 / (tolerance + error**2)
    steps = min(max(delay["steps"] + pull / (information + 1), 0.0), len(DELAYS) - 1.0)
    best = np.argmin(misfit)
    delay["steps"] = steps if abs(steps - best) <= 1 else best
    delay["information"] = information


@njit(cache=True)
def _challenge(joint: np.void, x: Array, residual: float, variance: float) -> bool:
    """Update the challengers. If one has won, move its jump into w and return True."""
    jump, doubt, evidence = joint["jump"], joint["jump_variance"], joint["evidence"]
    scale, surprise = joint["scale"], 1 + residual**2 / (TAIL * variance)
    best = 0
    for k in range(4):
        jump[k] *= 1 - JUMP_LEAK
        doubt[k] = doubt[k] * (1 - JUMP_LEAK) ** 2 + JUMP * scale[k] ** 2
        error, added = residual - jump[k] * x[k], doubt[k] * x[k] ** 2
        own_surprise = 1 + error**2 / (TAIL * (variance + added))
        ratio = variance / (variance + added) * (surprise / own_surprise) ** int(TAIL + 1)
        evidence[k] = max(0.0, evidence[k] + 0.5 * math.log(ratio))
        gain = doubt[k] * x[k] / (added + variance * own_surprise * TAIL / (TAIL + 1))
        jump[k] += gain * error
        doubt[k] -= gain * x[k] * doubt[k]
        if evidence[k] > evidence[best]:
            best = k
    if evidence[best] <= joint["threshold"]:
        return False
    # The winner may only resemble the true change, so every entry is reopened.
    joint["w"][best] += jump[best]
    joint["covariance"][best, best] += doubt[best]
    size = REOPEN * jump[best] / scale[best]
    for k in range(4):
        joint["covariance"][k, k] += (size * scale[k]) ** 2
        jump[k] = evidence[k] = 0.0
    return True


@njit(cache=True)
def _filter(joint: np.void, x: Array, h: float, spread: float, timing: float, px: Array) -> None:
    """One step of one joint's filter. `px` is scratch space for P·x."""
    w, p, scale = joint["w"], joint["covariance"], joint["scale"]
    residual = h - x[0]
    for k in range(4):
        residual -= w[k] * x[k]
        if p[k, k] < scale[k] ** 2:  # no wind-up in a direction that the motion leaves unexcited
            p[k, k] += joint["gamma"] * DRIFT * scale[k] ** 2
    noise = joint["noise"] * spread**2 + timing**2
    excess = (TAIL + 1) * residual**2 / (TAIL * noise + residual**2) - 1
    joint["noise"] = max(LEAST_NOISE, joint["noise"] * (1 + NOISE_RATE * excess))
    joint["residual"] = residual
    noise *= CORRELATED
    explained = 0.0
    for k in range(4):
        px[k] = p[k, 0] * x[0] + p[k, 1] * x[1] + p[k, 2] * x[2] + p[k, 3] * x[3]
        explained += x[k] * px[k]

    if not _challenge(joint, x, residual, explained + noise):
        # Student-t: the larger the surprise, the noisier this window is taken to be.
        total = explained + noise * (TAIL + residual**2 / (explained + noise)) / (TAIL + 1)
        for k in range(4):
            w[k] += px[k] * residual / total
            for other in range(4):
                p[k, other] -= px[k] * px[other] / total
    for k in range(4):
        w[k] = min(max(w[k], -BOUND * scale[k]), BOUND * scale[k])
    w[0] = max(w[0], -1.0)  # a dead motor


@njit(cache=True)
def _learn(
    joints: np.ndarray, delays: np.ndarray, motion: Array, commands: Array, h: Array
) -> None:
    activity = 0.0
    for j in range(len(joints)):
        activity += (motion[1, j] / joints[j]["speed"]) ** 2
    if activity < len(joints) * MOVING**2:
        return
    _align(delays[0], joints, motion, commands, h)
    low = min(int(delays[0]["steps"]), len(DELAYS) - 2)
    x, scratch = np.empty(4), np.empty(4)
    for j in range(len(joints)):
        slope = commands[low + 1, j] - commands[low, j]
        x[0] = commands[low, j] + slope * (delays[0]["steps"] - low)
        x[1], x[2], x[3] = motion[0, j], motion[1, j], motion[3, j]
        _filter(joints[j], x, h[0, j], h[1, j], TIMING * slope, scratch)


@njit(cache=True)
def _cancel(joints: np.ndarray, gains: Array) -> None:
    """The outer gains for which a + wᵀx equals a₀, with w held within its clamps."""
    for j in range(len(joints)):
        w, clamp = joints[j]["w"], joints[j]["clamp"]
        gains[j, 0] = 1 / (1 + min(max(w[0], -clamp[0]), clamp[0]))
        for k in range(1, 4):
            gains[j, k] = -min(max(w[k], -clamp[k]), clamp[k]) * gains[j, 0]


class KalmanLaw:
    def __init__(self, models: ReferenceModels, period: float) -> None:
        n = len(models.typical)
        self._models = models
        self.windows = Windows(n, period)
        self.joints = np.zeros(n, JOINT)
        self.joints["scale"] = LARGE * models.typical[:, :1] / models.typical
        self.joints["speed"] = models.typical[:, 2]
        self._delay = np.zeros(1, _DELAY)
        self._expected = np.zeros((2, n))
        self.gains = np.zeros((n, 4))  # the outer gains
        self.reset()

    def tune(self, gamma: Array, threshold: Array, clamp: Array) -> None:
        """Shapes (joints,), (joints,) and (joints, 4)."""
        joints = self.joints
        joints["gamma"], joints["threshold"], joints["clamp"] = gamma, threshold, clamp
        _cancel(joints, self.gains)

    def reset(self) -> None:
        joints = self.joints
        for field in ("w", "jump", "jump_variance", "evidence", "residual"):
            joints[field] = 0.0
        joints["covariance"] = START * np.eye(4) * joints["scale"][:, None] ** 2
        joints["noise"] = 4 * LEAST_NOISE
        self._delay[:] = 0
        _cancel(joints, self.gains)

    @property
    def estimate(self) -> Array:
        """w, shape (joints, 4)."""
        return np.array(self.joints["w"])

    @property
    def uncertainty(self) -> Array:
        """The standard deviation of w."""
        return np.sqrt(self.joints["covariance"].diagonal(axis1=1, axis2=2))

    @property
    def delay(self) -> float:
        """From a sample to the torque that answers it, in s."""
        return float(self._delay["steps"][0] * DELAYS[1])

    def observe(self, time: float, position: Array, velocity: Array, command: Array) -> bool:
        """Take a sample and the command that answered it. Return whether `gains` is new."""
        windows = self.windows
        if not windows.add(time, position, velocity, command):
            return False
        self._models.expect(windows.motion, self._expected)
        _as_held(windows.motion, windows.tick)
        _learn(self.joints, self._delay, windows.motion, windows.commands, self._expected)
        _cancel(self.joints, self.gains)
        return True
