"""The joint controller: from a joint state and a reference to an effort, under one of the laws."""

from collections.abc import Mapping

import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.parameters import Settings
from forlac_core.profile import Profile
from forlac_mrac.dither import Dither
from forlac_mrac.gains import INNER, OUTER, apply_gains, nominal_gains
from forlac_mrac.gradient import GradientLaw, Safeguards
from forlac_mrac.kalman import KalmanLaw
from forlac_mrac.parameters import COLUMNS, CONTROLLER, QUANTITIES
from forlac_mrac.reference_models import ReferenceModels

FADE = 0.25  # s over which the gains move when the law changes or forgets


class Controller:
    """Without reference models it has only the `fixed` law. With them it estimates the joints'
    health under every law, and `kalman` acts on that estimate.
    """

    def __init__(
        self,
        profile: Profile,
        models: ReferenceModels | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        n = len(profile.joints)
        self.profile = profile
        self.settings = Settings(CONTROLLER, profile.names)
        self.reference: Array = np.zeros(n)  # rad
        self._nominal = nominal_gains(profile)
        self.gains = self._nominal.copy()  # as applied; see `forlac_mrac.gains`
        self._outer, self._inner = self.gains[OUTER], self.gains[INNER]
        self._limit, self._share = profile.column("effort"), profile.control.share
        self._out = np.zeros((4, n))
        # Shares of the effort limit: what was sent, and what the law wanted before the clip.
        self.command, _, self._slide, self.wanted = self._out
        self.gradient = self.kalman = None
        if models:
            self.gradient = GradientLaw(models.linear, self._nominal[INNER], profile.period)
            self.kalman = KalmanLaw(models, profile.period)
        self._time_ns: int | None = None
        self._fade = 0.0
        self._remembered = False  # whether the gradient law saw the last command
        self._before = self.gains.copy()
        self.configure({"law": "kalman" if models else "fixed", **(settings or {})})
        self._dither = Dither(n, self.settings["seed"])

    def check(self, changes: Mapping[str, object]) -> None:
        """Refuse a law that this controller cannot run."""
        if changes.get("law") in ("gradient", "kalman") and not self.kalman:
            raise ForlacError(
                f"law {changes['law']} needs reference models, and the model folder has none; "
                "run `forlac identify`, or use the law `fixed`"
            )

    def configure(self, changes: Mapping[str, object]) -> None:
        self.check(changes)
        settings = self.settings
        settings.update(changes)
        self._law, self._dither_size = settings["law"], settings["dither"]
        if self.gradient and any(name == "law" or "gradient." in name for name in changes):
            self.gradient.tune(
                settings.of_joints(*(f"gradient.gamma.{column}" for column in COLUMNS)),
                settings.of_joints(*(f"gradient.clamp.{column}" for column in COLUMNS)),
                Safeguards(*(settings[f"gradient.{name}"] for name in Safeguards._fields)),
            )
        if self.kalman and any(name == "law" or "kalman." in name for name in changes):
            self.kalman.tune(
                settings.of_joints("kalman.gamma")[:, 0],
                settings.of_joints("kalman.threshold")[:, 0],
                settings.of_joints(*(f"kalman.clamp.{quantity}" for quantity in QUANTITIES)),
            )
        if "law" in changes:
            self._start_fade()
        self._select_gains()

    def forget(self) -> None:
        """Reset all that the laws have learned."""
        for law in (self.gradient, self.kalman):
            if law:
                law.reset()
        self._start_fade()
        self._select_gains()

    def interrupt(self) -> None:
        """The next sample does not follow from the last: learn nothing across the break."""
        self._time_ns = None
        if self.kalman:
            self.kalman.windows.interrupt()

    def tick(self, time_ns: int, position: Array, velocity: Array, strength: float = 1.0) -> Array:
        """The efforts [N·m] for a sample, shape (joints,). `strength` in [0, 1] scales them."""
        elapsed = 0.0 if self._time_ns is None else (time_ns - self._time_ns) / 1e9
        self._time_ns = time_ns
        gradient = self.gradient if self._law == "gradient" else None
        if gradient and elapsed and self._remembered:
            gradient.update(elapsed, position, velocity)
            self._inner[:] = gradient.gains
        if self._fade:
            self._fade = max(0.0, self._fade - elapsed / FADE)
            self._select_gains()

        apply_gains(self.gains, self._share, self.reference, position, velocity, self._out)
        command = self.command
        if self._dither_size:
            command += self._dither_size * self._dither.next(elapsed)
            np.minimum(np.maximum(command, -1.0), 1.0, out=command)
        if strength < 1:
            command *= strength

        self._remembered = gradient is not None and strength == 1
        if gradient:
            gradient.remember(self.reference, position, velocity, self._slide)
        kalman = self.kalman
        learned = kalman and kalman.observe(time_ns / 1e9, position, velocity, command)
        if learned and kalman and self._law == "kalman":
            self._outer[:] = kalman.gains
        return command * self._limit

    def _start_fade(self) -> None:
        self._before[:] = self.gains
        self._fade = 0.0 if self._time_ns is None else 1.0

    def _select_gains(self) -> None:
        self.gains[:] = self._nominal
        if self.gradient and self._law == "gradient":
            self._inner[:] = self.gradient.gains
        if self.kalman and self._law == "kalman":
            self._outer[:] = self.kalman.gains
        self.gains += self._fade * (self._before - self.gains)
