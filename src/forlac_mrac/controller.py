"""The joint controller: from a joint state and a reference to an effort, under one of the laws."""

import math
from collections.abc import Mapping

import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.files import user_path
from forlac_core.parameters import Settings
from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.dither import Dither
from forlac_mrac.estimator.estimator import Estimator
from forlac_mrac.estimator.memory import recall
from forlac_mrac.gains import COMMAND, apply_gains, nominal_gains
from forlac_mrac.laws import LAWS, law_name, load_laws
from forlac_mrac.laws.base import Law, Resources
from forlac_mrac.parameters import LAW, controller_parameters
from forlac_mrac.reference import choose_reference
from forlac_mrac.reference.base import ReferenceModel
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.servo import Servo

FADE = 0.25  # s over which the gains move when the law changes or forgets


class Controller:
    """With a reference model it estimates the joints' health under every law, and its default law
    is `kalman`. Without one the default is `fixed`.

    `reference_model` is used in the place of the one that the parameter of that name would choose.
    """

    def __init__(
        self,
        profile: Profile,
        models: FittedModels | None = None,
        settings: Mapping[str, object] | None = None,
        reference_model: ReferenceModel | None = None,
    ) -> None:
        n, given = len(profile.joints), dict(settings or {})
        law = given.get("law", LAW.default)
        self._law_classes = load_laws(law)
        if "law" in given:
            given["law"] = law_name(law)
        self.profile = profile
        self.settings = Settings(controller_parameters(law), profile.names)
        self.reference: Array = np.zeros(n)  # rad
        self.gains = nominal_gains(profile)  # as applied; see `forlac_mrac.gains`
        self.commands = np.zeros(n, COMMAND)
        self.commands["share"], self.commands["ceiling"] = profile.k0.share, 1.0
        self.command: Array = self.commands["sent"]
        self.encoders = Encoders(n)
        wanted = str(self.settings.parse("reference_model", given.get("reference_model", "auto")))
        model, self.why_no_estimator = reference_model, ""
        if not model:
            model, self.why_no_estimator = choose_reference(wanted, profile, models, self.encoders)
        self.estimator = Estimator(profile, model, self.encoders) if model else None
        self.commands["sharpness"] = model.sharpness if model else 0.0
        self.uses_imu = bool(model and model.uses_torso) and "imu" in profile.sensors
        self.torso: Imu | Torso | None = None  # a sample that came since the last tick
        self.defers_update = False  # the caller calls `update_estimate`, once the command is sent
        self._limit = profile.column("effort")
        self._resources = Resources(profile, models, self.estimator, self.why_no_estimator)
        self.laws = {
            name: kind(self._resources)
            for name, kind in self._law_classes.items()
            if not kind.lacks(self._resources)
        }
        self._time_ns: int | None = None
        self._observed = self._update_due = False  # by the estimator, at the last tick
        self._fade = 0.0
        self._override: Array | None = None
        self._before = self.gains.copy()
        self.configure({"law": "kalman" if self.estimator else "fixed", **given})
        if memory := self.settings["memory"]:
            if not self.estimator:
                raise ForlacError(f"memory: needs a reference model; {self.why_no_estimator}")
            recall(profile, self.estimator, user_path(memory))
        self._dither = Dither(n, self.settings["seed"])
        # Where the motors close the PD loop, `servo.command` goes out in the effort's place.
        self.servo = Servo(profile) if self.settings["command_form"] == "pd" else None
        if self.servo and self.estimator:
            self.estimator.windows.follow_servo(self.servo.gains)

    @property
    def strength(self) -> Array:
        """The share of each motor that is left: 1 where nothing else is known, 0 if it is stuck."""
        return self.estimator.strength if self.estimator else np.ones(len(self.command))

    def check(self, changes: Mapping[str, object]) -> None:
        """Refuse a law that this controller cannot run."""
        name = str(changes.get("law"))
        if (law := self._law_classes.get(name)) and (lacking := law.lacks(self._resources)):
            raise ForlacError(f"law {name} needs {lacking}. The law `fixed` needs nothing")

    def configure(self, changes: Mapping[str, object]) -> None:
        self.check(changes)
        settings = self.settings
        settings.update(changes)
        self._law, self._dither_size = self.laws[settings["law"]], settings["dither"]
        self._law.tune(settings)
        # Most ticks under a shipped law need no more than the gains.
        adjusts = type(self._law).adjust_command is not Law.adjust_command
        self._adjusts = adjusts or bool(self._dither_size) or settings["law"] not in LAWS
        if self.estimator:
            self.estimator.tune(settings)
        self.most_torque = settings.of_joints("safety.torque")[:, 0]
        self.commands["ceiling"] = np.minimum(self.commands["ceiling"], self.most_torque)
        self.health_threshold = settings.of_joints("health.threshold")[:, 0]
        if "law" in changes:
            self._start_fade()
        self._select_gains()

    def forget(self) -> None:
        """Reset all that was learned, and what was found about the sensors."""
        self.encoders.reset()
        if self.estimator:
            self.estimator.reset()
        for law in self.laws.values():
            law.reset()
        self._start_fade()
        self._select_gains()

    def interrupt(self) -> None:
        """The next sample does not follow from the last: learn nothing across the break."""
        self._time_ns = None
        if self.estimator:
            self.estimator.windows.interrupt()

    def resume(self) -> None:
        """Call before the first tick after the torque was off."""
        if self.estimator:
            self.estimator.resume()

    def override_gains(self, gains: Array | None, fade: bool) -> None:
        """Use these gains in the place of the law's, and learn nothing, until they are None."""
        self.interrupt()
        self._override, self._before[:], self._fade = gains, self.gains, float(fade)
        self._select_gains()

    def idle(self, time_ns: int, position: Array, velocity: Array) -> None:
        """Take a sample that this controller does not answer, to go on checking the sensors."""
        self._check_sensors(time_ns, position, velocity)
        self.damp_servos()
        if self.estimator:
            self.estimator.age(time_ns / 1e9)

    def damp_servos(self) -> None:
        """Until the next tick, motors that close the PD loop only damp."""
        if self.servo:
            self.servo.damp(self.most_torque, self.encoders)

    def tick(self, time_ns: int, position: Array, velocity: Array, strength: float = 1.0) -> Array:
        """The efforts [N·m] for a sample, shape (joints,). `strength` in [0, 1] scales them."""
        elapsed, law = self._check_sensors(time_ns, position, velocity), self._law
        if law.before_command(elapsed, position, velocity) or self._fade:
            self._fade = max(0.0, self._fade - elapsed / FADE)
            self._select_gains()

        prompt_velocity, command = self.encoders.prompt_velocity, self.command
        apply_gains(self.gains, self.reference, position, velocity, prompt_velocity, self.commands)
        if self._adjusts and self._override is None:
            self._adjust(elapsed, position, velocity)
        if strength < 1:
            command *= strength
        elif self._override is None:
            law.after_command(self.reference, position, velocity)
        if self.servo:
            self.servo.follow(
                self.gains, self.reference, position, velocity, self.commands, min(strength, 1.0)
            )
        if self.estimator:
            self._observe(self.estimator, time_ns / 1e9, position, strength)
        return command * self._limit

    def within_bound(self, effort: Array) -> Array:
        """The last efforts [N·m] again, cut to a `safety.torque` that may have been lowered."""
        most = self.most_torque * self._limit
        if self.servo:
            self.servo.cut(effort, most)
        return np.asarray(np.clip(effort, -most, most))

    def correct_effort(self, effort: Array) -> None:
        """Say that these efforts [N·m] went out in the place of the last tick's.

        Otherwise the estimator would take the difference for a fault of the motors.
        """
        self.command[:] = effort / self._limit
        if self.estimator and self._observed:
            self.estimator.windows.correct_command(self.command)

    def take_torso(self, sample: Imu | Torso) -> None:
        """Take the torso's sample for the next tick. The IMU's is preferred."""
        if isinstance(sample, Imu) or "imu" not in self.profile.sensors:
            self.torso = sample

    def update_estimate(self, seconds: float = math.inf) -> None:
        """Learn from the samples so far. This is the slow part of a tick.

        What does not fit into about so many `seconds` is left to the next ticks.
        """
        if self._update_due and self.estimator:
            self._update_due = False
            self.estimator.update(self.commands, seconds)

    def _adjust(self, elapsed: float, position: Array, velocity: Array) -> None:
        """Let the law and the dither change the command, and bound it again."""
        command, ceiling = self.command, self.commands["ceiling"]
        self._law.adjust_command(command, self.reference, position, velocity)
        if not (np.isfinite(command).all() and np.isfinite(self.gains).all()):
            raise ForlacError(f"law {self.settings['law']} gave a command that is not finite")
        if self._dither_size:
            command += self._dither_size * self._dither.next(elapsed)
        np.minimum(np.maximum(command, -ceiling), ceiling, out=command)

    def _observe(self, estimator: Estimator, time: float, position: Array, strength: float) -> None:
        # While the torque ramps in, or the robot rises, something else still bears it.
        self._observed = strength >= 1 and self._override is None
        if not self._observed:
            estimator.age(time)
            return
        torso, self.torso = self.torso, None
        if torso:
            estimator.model.take_torso(time, torso)
        self._update_due = estimator.observe(time, position, self.command, bool(torso))
        if self._update_due and not self.defers_update:
            self.update_estimate()

    def _check_sensors(self, time_ns: int, position: Array, velocity: Array) -> float:
        """Return the time since the last sample in s, or zero after a break."""
        elapsed = 0.0 if self._time_ns is None else (time_ns - self._time_ns) / 1e9
        self._time_ns = time_ns
        self.encoders.compare(position, velocity, elapsed)
        return elapsed

    def _start_fade(self) -> None:
        self._before[:] = self.gains
        self._fade = 0.0 if self._time_ns is None else 1.0

    def _select_gains(self) -> None:
        self.gains[:] = self._law.gains if self._override is None else self._override
        if self._fade:
            self.gains += self._fade * (self._before - self.gains)
