"""The adaptive controller for a loop of your own. It has no supervisor: nothing ramps or stops."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from forlac.robots import Robot, profile_of, with_gains
from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.model import load_model
from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac import controller as inner
from forlac_mrac.health import ControllerHealth
from forlac_mrac.laws.base import Law
from forlac_mrac.parameters import FOR_THE_NODES
from forlac_mrac.reference.base import ReferenceModel
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.warm_up import warm_up_filter

LawChoice = str | type[Law]
Parameters = Mapping[str, object]


class BaseController:
    """What the controllers share. Arrays have one entry for each of `joints`, in that order."""

    def __init__(
        self,
        profile: Profile,
        law: LawChoice,
        parameters: Parameters | None,
        fitted: FittedModels | None = None,
        reference_model: ReferenceModel | None = None,
    ) -> None:
        self.profile, self.joints = profile, profile.names
        self.period = profile.period  # s between steps
        settings = {"law": law, **(parameters or {})}
        for name in sorted(settings.keys() & FOR_THE_NODES - {"seed"}):
            raise ForlacError(f"{name}: is a parameter of the nodes, and has no use here")
        self.inner = inner.Controller(profile, fitted, settings, reference_model)
        estimator = self.inner.estimator
        if estimator and not reference_model:  # or the first fault would wait for the compiler
            warm_up_filter(profile, fitted, {"reference_model": estimator.model.name})
        self._awaits_torso = bool(estimator and estimator.model.uses_torso)
        self._limit = profile.column("effort")
        self._time_ns = 0  # it never goes back, though the caller's clock may
        self._last_time: float | None = None

    def __reduce__(self) -> NoReturn:
        """Its arrays are views of each other, which a copy would part without a word."""
        raise TypeError("a forlac controller cannot be copied or pickled; make another")

    @property
    def strength(self) -> Array:
        """The share of each motor that is left."""
        return self.inner.strength

    def health(self) -> dict[str, str]:
        """Each joint's verdict, in words."""
        return ControllerHealth(self.inner).texts()

    def estimates(self) -> dict[str, Any]:
        """The verdicts with their figures, as `forlac evaluate --json` has them."""
        return ControllerHealth(self.inner).estimates()

    def configure(self, parameters: Parameters) -> None:
        """Change parameters, the law among them."""
        for name, declared in self.inner.settings.declared.items():
            if name in parameters and not declared.live:
                raise ForlacError(f"{name}: can only be given when the controller is made")
        self.inner.configure(parameters)

    def sent(self, torque: ArrayLike) -> None:
        """Call this after `step` if the motors got other torques [N·m] than it returned."""
        self.inner.correct_effort(self._per_joint("torque", torque))

    def interrupt(self) -> None:
        """The next step does not follow from the last, as after a reset. What was learned stays."""
        self.inner.interrupt()

    def forget(self) -> None:
        """Take the robot for a healthy one again."""
        self.inner.forget()

    def _tick(
        self,
        reference: Array,
        position: ArrayLike,
        velocity: ArrayLike,
        torso: Imu | Torso | None,
        time: float | None,
    ) -> Array:
        position = self._per_joint("position", position)
        velocity = self._per_joint("velocity", velocity)
        self._take_torso(torso)
        self._time_ns += round(1e9 * self._elapsed(time))
        self.inner.reference = reference
        return self.inner.tick(self._time_ns, position, velocity)

    def _take_torso(self, torso: Imu | Torso | None) -> None:
        has_imu = "imu" in self.profile.sensors
        if torso is None and not self._awaits_torso:
            return
        if not isinstance(torso, Imu if has_imu else Imu | Torso):
            kinds = "a forlac.Imu" + " or a forlac.Torso" * (not has_imu)
            raise ForlacError(f"torso: should be {kinds}, which the estimator needs (got {torso})")
        if not torso.valid:
            raise ForlacError(f"torso: should be finite, with a unit quaternion (got {torso})")
        self._awaits_torso = False
        self.inner.take_torso(torso)

    def _elapsed(self, time: float | None) -> float:
        if time is not None and not math.isfinite(time):
            raise ForlacError(f"time: should be finite (got {time})")
        last, self._last_time = self._last_time, time
        if time is None or last is None:
            return self.period
        if time <= last:
            self.interrupt()
            return self.period
        return time - last

    def _per_joint(self, name: str, values: ArrayLike) -> Array:
        """A copy, because the caller's array may be a view that its simulator goes on changing."""
        array = np.array(values, dtype=float)
        if array.shape != self._limit.shape or not math.isfinite(array.sum()):
            raise ForlacError(
                f"{name}: should be a finite number for each of {', '.join(self.joints)} "
                f"(got {values!r})"
            )
        return array


class Controller(BaseController):
    """Makes each joint answer a target as the healthy one does under τ = kp·(target − q) − kd·q̇.

    `kp` [N·m/rad] and `kd` [N·m·s/rad] are one number, or one for each joint. Without them the
    gains are those of `model`, a model folder, or else of the profile's own.
    """

    def __init__(
        self,
        robot: Robot,
        *,
        kp: ArrayLike | None = None,
        kd: ArrayLike | None = None,
        model: str | Path | None = None,
        rate: float | None = None,
        law: LawChoice = "kalman",
        parameters: Parameters | None = None,
    ) -> None:
        profile, fitted = profile_of(robot), None
        if kp is not None and kd is not None and not model:
            profile = with_gains(profile_of(profile, rate), kp=kp, kd=kd)
        elif kp is None and kd is None and (model or profile.model):
            loaded = load_model(profile, model)
            if rate in (None, profile.rates.controller):  # they are fitted to one tick's length
                fitted = FittedModels.of(loaded)
            profile = profile_of(profile, rate).with_policy(loaded.description)
        else:
            raise ForlacError("give either kp and kd, or a model folder to take the gains from")
        super().__init__(profile, law, parameters, fitted)

    def step(
        self,
        target: ArrayLike,
        position: ArrayLike,
        velocity: ArrayLike,
        torso: Imu | Torso | None = None,
        time: float | None = None,
    ) -> Array:
        """The torques [N·m] for a sample in rad and rad/s. With no `time` [s], a period passed."""
        return self._tick(self._per_joint("target", target), position, velocity, torso, time)


class TorqueController(BaseController):
    """Makes each joint move as the healthy one would under the torque that you ask for."""

    def __init__(
        self,
        robot: Robot,
        *,
        rate: float | None = None,
        law: LawChoice = "kalman",
        parameters: Parameters | None = None,
    ) -> None:
        super().__init__(passing_torque(profile_of(robot, rate)), law, parameters)

    def step(
        self,
        torque: ArrayLike,
        position: ArrayLike,
        velocity: ArrayLike,
        torso: Imu | Torso | None = None,
        time: float | None = None,
    ) -> Array:
        """As `Controller.step`, for the torques [N·m] that a healthy robot would get."""
        share = self._per_joint("torque", torque) / self._limit
        return self._tick(share, position, velocity, torso, time)


def passing_torque(profile: Profile) -> Profile:
    """With gains under which a reference is a torque, as a share of the effort limit."""
    return with_gains(profile, kp=0.0, kd=0.0, k_target=profile.column("effort"))
