"""Why a sample is of no use, in words that follow its topic's name."""

import math

import numpy as np

from forlac_core.signals.imu import Imu
from forlac_core.signals.messages import Message
from forlac_core.signals.torso import Torso


def joint_state_flaw(message: Message) -> str | None:
    """Of a JointState's form. It says nothing of which joints it has."""
    count = len(message.name)
    if not count:
        return "has no joint names"
    for field in ("position", "velocity"):
        values = getattr(message, field)
        if not len(values):
            return f"has no {field}"
        if len(values) != count:
            return f"has {count} names, but a {field} for {len(values)}"
        if not np.isfinite(values).all():
            return f"has a {field} that is not finite"
    return None


def torso_flaw(sample: Torso | Imu) -> str | None:
    if sample.valid:
        return None
    norm = math.hypot(sample.qx, sample.qy, sample.qz, sample.qw)
    if math.isnan(norm):
        return "has no orientation"
    if norm == 0:
        return "has a quaternion of all zeros; a level one has w = 1"
    if abs(norm - 1) >= 0.1:
        return f"has a quaternion of length {norm:.3g}, not 1"
    if math.isnan(sample.wx + sample.wy + sample.wz):
        return "has no angular velocity"
    return "has a value that is huge or not finite"
