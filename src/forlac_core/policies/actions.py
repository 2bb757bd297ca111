"""The action map: from a policy's actions to joint references, and on to torques."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.policies.amounts import bounds, spread
from forlac_core.policies.description import Description


class K0(NamedTuple):
    """a₀ = clip(reference·r + position·θ + velocity·θ̇, ±share), a share of the joint's effort.

    Each field has shape (joints,), in the profile's order.
    """

    reference: Array  # 1/rad
    position: Array  # 1/rad
    velocity: Array  # s/rad
    share: Array

    @classmethod
    def of(cls, description: Description, names: Sequence[str], effort: Array) -> "K0":
        kp, kd, limit, k_target = (
            description.column(field, names) for field in ("kp", "kd", "limit", "k_target")
        )
        torques = np.where(np.isnan(k_target), kp, k_target), -kp, -kd, np.fmin(limit, effort)
        # To 15 digits, so that a gain given as a share comes back as the very same number.
        return cls(*(np.array([float(f"{x:.15g}") + 0.0 for x in row / effort]) for row in torques))


class ActionMap:
    """Actions have shape (…, driven joints) in the policy's order, and references (…, joints)
    in the order of `names`.
    """

    def __init__(self, description: Description, names: Sequence[str]) -> None:
        action = description.action
        self.size = size = len(action.joints)
        self.pose = description.column("pose", names)  # rad
        self.low, self.high = bounds(action.clip, size)
        # A held joint is a driven one whose scale is zero, so one formula serves both.
        driven = [names.index(name) for name in action.joints]
        self._source = np.zeros(len(names), dtype=np.intp)
        self._source[driven] = range(size)
        self._scale, self._offset = np.zeros(len(names)), self.pose.copy()
        self._scale[driven] = spread(action.scale, size)
        self._offset[driven] = spread(action.offset, size, self.pose[driven])
        limits = bounds(None, len(names))
        limits[:, driven] = bounds(action.target_clip, size)
        self._lowest, self._highest = limits
        self._clips_target = action.target_clip is not None

    def clipped(self, action: np.ndarray) -> Array:
        return np.minimum(np.maximum(action, self.low), self.high)

    def references(self, clipped: Array) -> Array:
        """In rad. They may lie past a joint's range: that is how a policy asks for torque."""
        target = self._offset + self._scale * clipped.take(self._source, -1)
        if self._clips_target:
            return np.minimum(np.maximum(target, self._lowest), self._highest)
        return target
