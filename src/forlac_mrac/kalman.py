import math

import numpy as np
from numba import njit

from forlac_core.arrays import Array
from forlac_mrac.reference_models import TAIL, ReferenceModels
from forlac_mrac.windows import DELAYS, Windows

# experiment knobs
K = dict(inflate=4.0, drift=1e-7, chq=1e-3, iv=0.0, own=0.3, other=0.1, p0=0.01, floor=0.0, tail=4.0, moving=0.15, leak=0.02, prior=0.3)

@njit(cache=True)
def _update(state, tuning, motion, commands, expected, misfit, gains, k):
    inflate, drift, chq, iv, own, other, p0, floor, tail, moving, leak, prior = k
    n = len(state)
    best = np.argmin(misfit)
    x = np.empty(4); px = np.empty(4)
    activity = 0.0
    for j in range(n):
        activity += (motion[1, j] / tuning[j, 3, 2]) ** 2
    if activity < n * moving**2:
        return
    misfit *= 0.99
    for j in range(n):
        w, p, delta, var, score = state[j, 0], state[j, 1:5], state[j, 5], state[j, 6], state[j, 7]
        scale, clamp, gamma, threshold = tuning[j, 0], tuning[j, 1], tuning[j, 2, 0], tuning[j, 2, 1]
        x[0], x[1], x[2], x[3] = commands[best, j], motion[0, j], motion[1, j], motion[3, j]
        r = inflate * expected[1, j] ** 2 + floor**2
        rho = expected[0, j] - x[0]
        for a in range(4):
            rho -= w[a] * x[a]
        for d in range(len(misfit)):
            e = (rho - (1 + w[0]) * (commands[d, j] - x[0])) ** 2
            misfit[d] += e / (e + tail * r)
        x[0] += iv * rho / max(1 + w[0], 0.5)
        s = r
        for a in range(4):
            if p[a, a] < scale[a] ** 2:
                p[a, a] += gamma * drift * scale[a] ** 2
        for a in range(4):
            px[a] = 0.0
            for b in range(4):
                px[a] += p[a, b] * x[b]
            s += x[a] * px[a]
        base = 1 + rho * rho / (tail * s)
        win = 0
        for a in range(4):
            delta[a] *= 1 - leak
            var[a] = var[a] * (1 - leak) ** 2 + chq * scale[a] ** 2
            e = rho - delta[a] * x[a]
            sa = s + var[a] * x[a] ** 2
            own_ = 1 + e * e / (tail * sa)
            score[a] = max(0.0, score[a] + 0.5 * math.log(s / sa * (base / own_) ** 5))
            t = sa - s + s * own_ * tail / (tail + 1)
            delta[a] += var[a] * x[a] * e / t
            var[a] -= (var[a] * x[a]) ** 2 / t
            if score[a] > score[win]:
                win = a
        if score[win] > threshold:
            w[win] += delta[win]
            size = delta[win] / scale[win]
            for a in range(4):
                p[a, a] += ((own if a == win else other) * size * scale[a]) ** 2
            p[win, win] += var[win]
            delta[:] = 0.0; score[:] = 0.0
            state[j, 8, win] += 1
        else:
            t = s - r + r * base * tail / (tail + 1)
            for a in range(4):
                w[a] += px[a] * rho / t
                for b in range(4):
                    p[a, b] -= px[a] * px[b] / t
        for a in range(4):
            w[a] = min(max(w[a], -1.0 if a == 0 else -5 * scale[a]), 5 * scale[a])
        motor = 1 + min(max(w[0], -clamp[0]), clamp[0])
        gains[j, 0] = 1 / motor
        for a in range(1, 4):
            gains[j, a] = -min(max(w[a], -clamp[a]), clamp[a]) / motor


class KalmanLaw:
    def __init__(self, models, period):
        n = len(models.typical)
        self.k = tuple(float(v) for v in K.values())
        self._models = models
        self.windows = Windows(n, period)
        self.state = np.zeros((n, 9, 4)); self._tuning = np.zeros((n, 4, 4))
        self._tuning[:, 0] = K['prior'] * models.typical[:, :1] / models.typical
        self._tuning[:, 3] = models.typical
        self._expected = np.zeros((2, n)); self._misfit = np.zeros(len(DELAYS)); self.gains = np.zeros((n, 4))
        self.estimate = self.state[:, 0]
        self.reset()
    def tune(self, gamma, threshold, clamp):
        self._tuning[:, 1] = clamp; self._tuning[:, 2, 0] = gamma; self._tuning[:, 2, 1] = threshold
    def reset(self):
        self.state[:] = 0; self._misfit[:] = 0; self.gains[:] = 1, 0, 0, 0
        self.state[:, 1:5] = np.eye(4) * (K['p0'] * self._tuning[:, 0, None]) ** 2
    @property
    def delay(self): return DELAYS[self._misfit.argmin()]
    def observe(self, time, position, velocity, command):
        w = self.windows
        if not w.add(time, position, velocity, command):
            return False
        self._models.expect(w.motion, self._expected)
        _update(self.state, self._tuning, w.motion, w.commands, self._expected, self._misfit, self.gains, self.k)
        return True
