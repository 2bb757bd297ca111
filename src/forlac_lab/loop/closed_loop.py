"""The three nodes' objects in one process, stepping as they do in lock-step."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from forlac_core.arrays import Array
from forlac_core.model import Model
from forlac_core.policies.sensing import fuse, policy_sensors
from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.controller import Controller
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.servo import Servo
from forlac_mrac.supervision.states import POSTURES, State
from forlac_mrac.supervision.supervisor import Supervisor
from forlac_policy.policy import Policy
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant


class SampleHandler(Protocol):
    """What answers the robot's samples: a `Supervisor`, or in training a bare controller."""

    controller: Controller

    def take_torso(self, torso: Torso, /) -> None: ...
    def take_imu(self, imu: Imu, /) -> None: ...
    def take_reference(self, reference: Array, /) -> None: ...
    def tick(self, time_ns: int, position: Array, velocity: Array, /) -> Array: ...


class Loop:
    """The robot under its controller, one policy step at a time.

    `ClosedLoop` closes it with a model's policy, and `LocomotionEnv` with whoever is learning.
    """

    servo: Servo | None = None  # the controller's, where the motors close the PD loop
    # As the policy gets them:
    joints: tuple[Array, Array]  # position and velocity
    seen: Torso
    # The truth:
    torso: Torso
    fallen: bool  # now
    fell: bool  # at any step of this run
    # Of the last step:
    seconds: float
    travel: tuple[float, float, float]  # m forward, m to the left, rad turned
    efforts: Array  # N·m as commanded, (ticks, joints)

    def __init__(self, profile: Profile, plant: Plant | None = None) -> None:
        self.profile = profile
        self.plant = plant or Plant(profile)
        self._step_ns, self._policy_reads = profile.step_ns, policy_sensors(profile)

    def begin(self, control: SampleHandler) -> None:
        """Take the first samples of a plant that has just been started."""
        self._control, self.fell = control, False
        self.joints = self.plant.joints()
        self._sample_torso()

    def advance(
        self, reference: Array, arrival: int | None = 0, log: list[Array] | None = None
    ) -> None:
        """Tick until the next step. The reference arrives at tick `arrival`, or never.

        `log` gets a row [time, θ, θ̇, effort, reference] a tick.
        """
        plant, control = self.plant, self._control
        if self._odom:
            control.take_torso(self._odom)
        if self._imu:
            control.take_imu(self._imu)
        ticks = math.ceil((self._step_ns - plant.time_ns % self._step_ns) / plant.period_ns)
        self.efforts = efforts = np.empty((ticks, len(reference)))
        position, velocity = self.joints
        # The supervisor checks the IMU once a step, and the estimator needs it at every tick.
        take_imu = control.controller.take_torso if control.controller.uses_imu else None
        for tick in range(ticks):
            if take_imu and tick:
                take_imu(plant.imu())
            if tick == arrival:
                control.take_reference(reference)
            efforts[tick] = effort = control.tick(plant.time_ns, position, velocity)
            if log is not None:
                log.append(np.concatenate(([plant.time], position, velocity, effort, reference)))
            if self.servo:
                plant.servo(self.servo.command)
            else:
                plant.command(effort)
            plant.step()
            position, velocity = plant.joints()

        self.joints, before = (position, velocity), self.torso
        self._sample_torso()
        self.seconds, self.travel = ticks * plant.period_ns / 1e9, self.torso.travel_since(before)
        self.fell = self.fell or self.fallen

    @property
    def velocity(self) -> Array:
        """The last step's mean forward, sideways and turning speed, in the torso's heading."""
        return np.array(self.travel) / self.seconds

    def _has_fallen(self) -> bool:
        return self.profile.safety.fallen(self.torso)

    def _sample_torso(self) -> None:
        plant, sensors = self.plant, self.profile.sensors
        self.torso = plant.torso()
        self.fallen = self._has_fallen()
        self._odom = plant.odom(self.torso) if "odom" in sensors else None
        self._imu = plant.imu() if "imu" in sensors else None
        self.seen = fuse(
            self._odom if "odom" in self._policy_reads else None,
            self._imu if "imu" in self._policy_reads else None,
        )


class Means(NamedTuple):
    velocity: list[float]  # forward and sideways in m/s, turning in rad/s; in the heading
    height: float  # m
    tilt: float  # rad


class ClosedLoop(Loop):
    """Call `start` before each run. `settings` are the controller's parameters.

    A `plant` of your own may differ from the profile's. Build it on the folded profile.
    """

    def __init__(
        self,
        profile: Profile,
        model: Model,
        settings: Mapping[str, object] | None = None,
        plant: Plant | None = None,
    ) -> None:
        super().__init__(profile.with_policy(model.description), plant)
        self.policy = Policy(self.profile, model)
        self._models = FittedModels.of(model)
        self._settings = {"start_enabled": True, **(settings or {})}

    def start(
        self,
        seed: int,
        events: Iterable[Event] = (),
        imperfections: Imperfections | None = None,
        command: Sequence[float] | None = None,
    ) -> None:
        self.plant.start(np.random.default_rng(seed), events)
        self.plant.imperfections = imperfections or Imperfections()
        self.policy.seed(seed)
        self.steer(command)
        self.controller = Controller(self.profile, self._models, {"seed": seed, **self._settings})
        self.supervisor, self.servo = Supervisor(self.controller), self.controller.servo
        self.begin(self.supervisor)

    def steer(self, command: Sequence[float] | Array | None) -> None:
        """From the next step on, as `cmd_vel` does. None is the model's default."""
        self.policy.steer(command)

    def step(self, log: list[Array] | None = None) -> None:
        """One step of the policy; see `advance` for the log."""
        if self.policy.observes_estimate:
            self.policy.strength = self.controller.strength
        self.policy.halting = self.supervisor.state is State.HALTING
        self.advance(self.policy.references(self.seen, *self.joints, self.supervisor.armed), 0, log)

    def measure(self, seconds: float) -> Means:
        """Go on for `seconds`, rounded up to whole steps, and return the means over them."""
        plant, rows = self.plant, list[tuple[float, ...]]()
        began = plant.time_ns
        while not rows or plant.time_ns < began + round(seconds * 1e9):
            self.step()
            rows.append((*self.travel, self.torso.z, self.torso.tilt))
        *travel, height, tilt = map(math.fsum, zip(*rows, strict=True))
        elapsed = (plant.time_ns - began) / 1e9
        return Means([way / elapsed for way in travel], height / len(rows), tilt / len(rows))

    def run(self, seconds: float) -> float:
        """As `measure`, but only the speed along the heading, in m/s."""
        return self.measure(seconds).velocity[0]

    def _has_fallen(self) -> bool:
        if self.profile.can_lie and self.supervisor.state in (State.DISARMED, *POSTURES):
            return self.torso.tilt > self.profile.safety.max_tilt  # it is meant to be low
        return super()._has_fallen()
