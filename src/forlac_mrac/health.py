"""The estimates in physical terms, and how much of the torque reserve is in use."""

from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_mrac.kalman import KalmanLaw
from forlac_mrac.parameters import QUANTITIES

NOTABLE = 0.15  # a change worth naming, as a share of nominal
NOTABLE_TORQUE = 0.04  # or, where nothing is nominal, as a share of the effort limit
SPENT = 0.08  # mean shortfall, as a share of the effort limit, that counts as a spent reserve
_UNITS = ("", "N·m/rad", "N·m·s/rad", "N·m")


class Finding(NamedTuple):
    quantity: str
    value: str  # such as "52% of nominal"
    uncertainty: str
    notable: bool


class Health:
    """Arrays have shape (joints, 4), with columns in the order of `QUANTITIES`."""

    def __init__(self, profile: Profile, law: KalmanLaw) -> None:
        self._law = law
        effort, one = profile.column("effort"), np.ones(len(profile.joints))
        nominal = np.stack([one, profile.column("stiffness"), profile.column("damping"), 0 * one], 1)
        self._relative = nominal > 0
        # w is a share of the effort limit that helps the command; a loss has the other sign.
        self._unit = np.stack([one, -effort, -effort, -effort], 1) / np.where(nominal, nominal, 1)

    def values(self) -> tuple[Array, Array]:
        """Estimates and standard deviations: ratios to nominal where the profile gives a nominal
        value, otherwise changes in SI units.
        """
        law = self._law
        return self._relative + law.estimate * self._unit, law.uncertainty * np.abs(self._unit)

    def findings(self) -> list[list[Finding]]:
        """For each joint, one finding a quantity."""
        values, spreads = self.values()
        change = np.abs(values - self._relative)
        scale = self._law.joints["scale"]
        torque = np.abs(self._law.estimate) * scale[:, 3:] / scale  # at the usual motion
        notable = np.where(self._relative, change > NOTABLE, torque > NOTABLE_TORQUE)
        notable &= change > 3 * spreads
        columns = (array.tolist() for array in (values, spreads, self._relative, notable))
        return [
            [
                Finding(name, f"{value:.0%} of nominal", f"{spread:.1%}", flag)
                if relative
                else Finding(name, f"{value:+.1f} {unit}", f"{spread:.2f} {unit}", flag)
                for name, unit, value, spread, relative, flag in zip(
                    QUANTITIES, _UNITS, *joint, strict=True
                )
            ]
            for joint in zip(*columns, strict=True)
        ]


class Saturation:
    """How far the law's wish exceeds the effort limit, averaged over some fifty samples."""

    def __init__(self, joints: int) -> None:
        self.shortfall = np.zeros(joints)

    def add(self, wanted: Array) -> None:
        self.shortfall += 0.02 * (np.maximum(np.abs(wanted) - 1, 0) - self.shortfall)

    @property
    def spent(self) -> list[bool]:
        return [bool(value > SPENT) for value in self.shortfall]


def summary(findings: list[Finding], spent: bool) -> str:
    """Such as "damping 52% of nominal", or "healthy"."""
    parts = [f"{f.quantity.replace('_', ' ')} {f.value}" for f in findings if f.notable]
    return ", ".join(parts + ["torque reserve spent"] * spent) or "healthy"
