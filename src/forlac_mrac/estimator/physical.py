"""The estimate in physical terms, with an uncertainty that includes the model's own error."""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_mrac.estimator.estimator import Estimator
from forlac_mrac.estimator.quantities import COUNT, DAMPING, LOAD, MOTOR, STIFFNESS
from forlac_mrac.reference.base import IGNORANCE

CROSS_TALK = 0.06  # of a joint's largest change, which shows in its other quantities
JITTER = 0.6  # a motor's error, if the noise in θ̈ is as large as its torque
HEAVIER = 1.2  # of the change that all joints share: one of them may show twice as much


class Scales:
    """Between w and the units of the health topics. Arrays have shape (joints, quantities)."""

    def __init__(self, profile: Profile) -> None:
        nominal = np.zeros((len(profile.joints), COUNT))
        nominal[:, MOTOR] = 1.0
        nominal[:, STIFFNESS] = profile.column("stiffness")
        nominal[:, DAMPING] = profile.column("damping")
        self.relative = nominal > 0  # a ratio to nominal; otherwise a change in SI units
        # w is a share of the effort limit that helps the command; a loss has the other sign.
        self.unit = -profile.column("effort")[:, None] / np.where(self.relative, nominal, 1)
        self.unit[:, MOTOR] = 1.0

    def physical(self, w: Array) -> Array:
        return self.relative + w * self.unit


def uncertainty(estimator: Estimator, scales: Scales) -> Array:
    """The standard deviation of w, shape (joints, quantities)."""
    kalman, scale = estimator.filter, estimator.model.scale
    w, units = kalman.w, np.where(scale > 0, scale, 1e-9)
    # The filter presumes health until it sees otherwise. A report needs recent evidence for it.
    changes = estimator.model.w["changes"]
    information = kalman.joints["information"] * units**2
    recent = 1 / (information + units**2 / (changes**2 + 1e-30))
    variance = np.maximum(kalman.w_variance / units**2, recent)
    variance = np.minimum(estimator.model.inflation**2 * variance, IGNORANCE**2)
    variance += estimator.model.floor**2
    variance[:, (MOTOR, DAMPING)] += (kalman.joints["blur"] / units[:, MOTOR])[:, None] ** 2
    # A motor that does little but swing a heavy part, as a humanoid's waist does, comes to read as
    # weak. Too much of that part's θ̈ is taken for noise.
    seen = kalman.joints["information"]
    noise_share = estimator.model.jitter**2 * seen[:, LOAD] / (seen[:, MOTOR] + 1e-9)
    variance[:, MOTOR] += (JITTER * np.minimum(noise_share, 1.0) / units[:, MOTOR]) ** 2
    variance += kalman.suspected / units**2
    cross_talk = CROSS_TALK * estimator.model.resemblance
    variance += (cross_talk * np.abs(w / units * (changes > 0)).max(1, keepdims=True)) ** 2
    heavier = scales.relative * _common_change(w, scales) / scales.unit * HEAVIER
    return np.sqrt(variance * scale**2 + heavier**2)


def _common_change(w: Array, scales: Scales) -> float:
    """The share by which motors, springs and dampers all seem weaker, or all stronger.

    A heavier or lighter robot moves in just that way, so the joints cannot be blamed for it.
    """
    changes = w * scales.unit
    means = [
        changes[known, k].mean() for k in range(LOAD) if (known := scales.relative[:, k]).any()
    ]
    if len(means) < 2 or not (min(means) > 0 or max(means) < 0):
        return 0.0
    return float(min(np.mean(np.abs(means)), 2 * np.abs(means).min()))
