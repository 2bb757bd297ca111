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
        nominal = np.stack(
            [one, profile.column("stiffness"), profile.column("damping"), 0 * one], 1
        )
        self._relative = nominal > 0
        # w is a share of the effort limit that helps the command; a loss has the other sign.
        self._unit = np.stack([one, -effort, -effort, -effort], 1) / np.where(nominal, nominal, 1)

    def physical(self, w: Array) -> Array:
        """Ratios to nominal where the profile gives a nominal value, else changes in SI units."""
        return self._relative + w * self._unit

    def values(self) -> tuple[Array, Array]:
        """The estimates, and their standard deviations."""
        return self.physical(self._law.estimate), self._law.uncertainty * np.abs(self._unit)

    def findings(self, joint: int) -> list[Finding]:
        """One for each quantity."""
        values, spreads = (array[joint].tolist() for array in self.values())
        state = self._law.joints[joint]
        torques = np.abs(state["w"]) * state["scale"][3] / state["scale"]  # at the usual motion
        findings = []
        for k, (name, value, spread) in enumerate(zip(QUANTITIES, values, spreads, strict=True)):
            if self._relative[joint, k]:
                texts = f"{value:.0%} of nominal", f"{spread:.1%}"
                notable = abs(value - 1) > max(NOTABLE, 3 * spread)
            else:
                texts = f"{value:+.1f} {_UNITS[k]}", f"{spread:.2f} {_UNITS[k]}"
                notable = torques[k] > NOTABLE_TORQUE and abs(value) > 3 * spread
            findings.append(Finding(name, *texts, bool(notable)))
        return findings


class Saturation:
    """How far the law's wish exceeds the effort limit, averaged over the last 200 samples or so."""

    def __init__(self, joints: int) -> None:
        self.shortfall = np.zeros(joints)

    def add(self, wanted: Array) -> None:
        self.shortfall += 0.005 * (np.maximum(np.abs(wanted) - 1, 0) - self.shortfall)

    def spent(self, joint: int) -> bool:
        return bool(self.shortfall[joint] > SPENT)


def summary(findings: list[Finding], spent: bool = False) -> str:
    """Such as "damping 52% of nominal", or "healthy"."""
    parts = [f"{f.quantity.replace('_', ' ')} {f.value}" for f in findings if f.notable]
    return ", ".join(parts + ["torque reserve spent"] * spent) or "healthy"
