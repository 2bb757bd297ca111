"""The simulated robot: efforts in, joint states, odometry and the IMU out."""

import copy
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.bodies.model import actuators_of
from forlac_core.errors import ForlacError
from forlac_core.profile import Profile
from forlac_core.rotations import rotate
from forlac_core.signals.imu import Imu, Mounting
from forlac_core.signals.motors import MotorCommand
from forlac_core.signals.torso import Torso
from forlac_sim import servos
from forlac_sim.events import Event, Timeline, check_fault_ranges
from forlac_sim.faults import FAULTS
from forlac_sim.faults.kind import Fault, Signal
from forlac_sim.holding import Clamps, Root
from forlac_sim.imperfections import DelayLine, Imperfections
from forlac_sim.inertial import InertialSensor, body_motion, free_joint, update_motion
from forlac_sim.start import StartingPose, Support
from forlac_sim.terrain import Terrain
from forlac_sim.world import World, side_seed

# On these MuJoCo resets the simulation and goes on. `step` raises instead.
_UNSTABLE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BADQ{x}")) for x in ("POS", "VEL", "ACC")]


class UnstableSimulation(ForlacError):
    pass


class Plant:
    """One robot on the ground. It ticks at `rate`, by default the profile's controller rate.

    `plant` is a URDF or an MJCF that is simulated in the place of the profile's. With `lying`
    the robot starts on the ground, and nobody holds it.
    """

    def __init__(
        self,
        profile: Profile,
        rate: float | None = None,
        plant: str | Path | None = None,
        terrain: Terrain | None = None,
        lying: bool = False,
    ) -> None:
        check_fault_ranges(profile.task.disturbances.faults)
        self.profile = profile
        self.world = world = World(profile, plant, terrain)
        self.model, self.data = model, data = world.model, world.data
        self.period_ns = round(1e9 / (rate or profile.rates.controller))
        self._period = self.period_ns / 1e9
        self._substeps = math.ceil(self._period / model.opt.timestep - 1e-4)
        model.opt.timestep = self._period / self._substeps
        self.imperfections = Imperfections()

        # Where the profile's joints are in MuJoCo's arrays.
        self.joint_ids, self.torso_id = world.body.joint_ids, world.body.torso_id
        self._angles = model.jnt_qposadr[self.joint_ids].astype(np.intp)
        self.dofs = model.jnt_dofadr[self.joint_ids].astype(np.intp)
        self.actuators = [actuators_of(model, joint) for joint in self.joint_ids]
        self.effort_limit = profile.column("effort")
        self._least_effort = -self.effort_limit

        self.nominal = copy.copy(model)  # what faults start from
        self.clamps, self.root = Clamps(model, data), Root(model, data, self.torso_id, self.dofs)
        self._pose = StartingPose(profile, world, self.root, lying)
        self.support = Support(model, 0 if lying else world.body.settings.support, self._pose.posed)
        self._inertial = InertialSensor(profile, model, data, self.torso_id, self._period)
        self._mounting = Mounting(profile)
        self.faults = {kind: fault(self) for kind, fault in FAULTS.items()}
        self._active: list[Fault] = []
        # Views, because each attribute of `data` costs a call into the bindings.
        self._qpos, self._qvel, self._force = data.qpos, data.qvel, data.qfrc_applied
        self._warnings, self._place = data.warning.number.data, data.xpos[self.torso_id]
        joint = free_joint(model, self.torso_id)
        self._free = None if joint is None else (data.joint(joint).qpos, data.joint(joint).qvel)
        self.start(np.random.default_rng(0))
        self.imu_reading()  # compiles it, so that no tick waits

    def start(
        self, rng: np.random.Generator, events: Iterable[Event] = (), supported: bool = True
    ) -> None:
        """Begin a run at time zero, with a nominal robot but for the events of that moment.

        A controller that has its full torque from the first tick wants no `Support`.
        """
        self._supported = supported
        self.time_ns = 0
        self._change({f.kind: np.full(len(self.dofs), f.amount.nominal) for f in self._active})
        seed = side_seed(rng)
        self._inertial.seed(seed)
        self.world.seed(seed)
        self.reset(rng)
        self.timeline = Timeline(self.profile.names, events)
        self.take_events()
        self._inertial.qvel_before[:] = self._qvel

    def warn_of_no_effect(self, events: Iterable[Event]) -> None:
        """Name the events that can do nothing to this body, or they would pass for harmless."""
        names, notes = self.profile.names, dict[str, str]()
        for event in events:
            joints = [names.index(name) for name in event.joints or names]
            if reason := self.faults[event.kind].why_no_effect(joints):
                notes.setdefault(event.kind, f"forlac: the event `{event}` does nothing: {reason}")
        for note in notes.values():
            logging.getLogger("forlac").warning(note)

    def take_events(self) -> None:
        """Let the events that are due act now. Otherwise they do from the next step on."""
        self._change(self.timeline.advance(self.time))

    def reset(self, rng: np.random.Generator) -> None:
        """Put the robot on its feet. Time goes on, and its faults stay."""
        model, data, reset = self.model, self.data, self.profile.task.reset
        self.rng = rng
        self.release()
        self._current: Array = np.zeros(len(self.dofs))
        self._measured = np.zeros(len(self.dofs)), np.zeros(len(self.dofs))  # by `joints`
        mujoco.mj_resetData(model, data)
        data.qpos[:] = self._pose.qpos
        data.qpos += rng.uniform(-reset.position_noise, reset.position_noise, model.nq)
        data.qvel += rng.normal(0.0, reset.velocity_noise, model.nv)
        if reset.joints_anywhere:
            data.qpos[self._angles] = rng.uniform(*self.profile.column("range").T)
        mujoco.mj_normalizeQuat(model, data.qpos)
        self._pose.put_on_ground()
        self.support.restart(wanted=False)
        for fault in self._active:
            fault.after_reset()
        mujoco.mj_step(model, data, round(reset.settle / model.opt.timestep))
        if self._supported and not self.faults["hanging"].active:
            self.support.restart(wanted=True)
        if self.support.holding:
            self._qvel[:] = 0
        self._inertial.qvel_before[:] = self._qvel

    @property
    def time(self) -> float:
        return self.time_ns / 1e9

    def joints(self) -> tuple[Array, Array]:
        """Measured position [rad] and velocity [rad/s], in the profile's order."""
        position, velocity = self._qpos[self._angles], self._qvel[self.dofs]
        self.imperfections.sense(position, velocity, self.rng)
        if self._active:
            position = self._altered("position", position)
            velocity = self._altered("velocity", velocity)
        self._measured = position, velocity
        return position, velocity

    def effort(self) -> Array:
        """The last tick's mean effort [N·m], as a driver estimates it from the motors' current."""
        return self._altered("effort", self._current)

    def imu(self) -> Imu:
        """What a reader of `imu` gets: measured, and in the torso's frame."""
        return self._mounting.to_torso(self.imu_reading())

    def imu_reading(self) -> Sequence[float]:
        """The same in the sensor's own frame, as it is published."""
        reading = self._inertial.read(self.time_ns // self.period_ns, self.imperfections)
        return (
            self._altered("imu", np.array(reading)).tolist() if "imu" in self._alters else reading
        )

    def odom(self, torso: Torso | None = None) -> Torso:
        """What `odom` carries: `torso()`, unless a fault alters it. Pass that if you have it."""
        torso = torso or self.torso()
        if "odom" in self._alters:
            return Torso._make(self._altered("odom", np.array(torso)).tolist())
        return torso

    def torso(self) -> Torso:
        """The truth, by which speed and falls are judged. Its z is above the ground beneath it."""
        if self._free:
            pose, motion = self._free
            x, y, z, w, qx, qy, qz = pose.tolist()
            *in_world, wx, wy, wz = motion.tolist()
            vx, vy, vz = rotate((-qx, -qy, -qz, w), in_world)
            height = z - self.world.ground_below(pose[:3])
            return Torso(x, y, height, qx, qy, qz, w, vx, vy, vz, wx, wy, wz)
        torso = body_motion(self.model, self.data, self.torso_id)
        return torso._replace(z=torso.z - self.world.ground_below(self._place))

    def centre_of_mass_velocity(self) -> Array:
        """In the world's frame, in m/s."""
        update_motion(self.model, self.data)
        mujoco.mj_subtreeVel(self.model, self.data)
        return self.data.subtree_linvel[self.torso_id].copy()

    def push(self, wrench: Array | float) -> None:
        """Hold a force [N] and a torque [N·m] on the torso: shape (6,), in the world's frame."""
        self.data.xfrc_applied[self.torso_id] = wrench

    def command(self, effort: Array, after: float = 0.0) -> None:
        """Take efforts [N·m] that arrive `after` seconds from now. The motors limit them."""
        if self.support.holding:
            _, velocity = self._measured
            self.support.note_command(effort, velocity)
        self._pass_on(np.minimum(np.maximum(effort, self._least_effort), self.effort_limit), after)

    def servo(self, command: MotorCommand, after: float = 0.0) -> None:
        """The same in PD form. The motors go by what `joints` measured, so call that each tick."""
        if self.support.holding:
            position, velocity = self._measured
            self.support.note_command(command.torque(position, velocity), velocity)
        self._pass_on(servos.linear(command, self.effort_limit), after)

    def _pass_on(self, command: Array, after: float) -> None:
        lateness = self.imperfections.lateness(self.rng)
        if lateness is not None:
            self._line.push(self.time_ns / 1e9 + after + lateness, command)

    def release(self) -> None:
        """Drop all torque now, as a driver does when its commands stop."""
        self._line = DelayLine(len(self.dofs))

    def step(self) -> None:
        """Advance by one tick."""
        time = self.time_ns / 1e9
        if time >= self.timeline.due:
            self.take_events()
        held = self._line.mean(time, time + self._period)
        for fault in self._active:
            fault.before_step()
        self._drive(held if held.ndim == 1 else servos.current(held, *self._measured))
        self._inertial.qvel_before[:] = self._qvel
        self.time_ns += self.period_ns
        if self.support.helping:
            if self.support.holding:
                return
            self.support.ease_off(self._period)
        if held.ndim == 1 or self._substeps == 1:
            mujoco.mj_step(self.model, self.data, self._substeps)
        else:
            self._step_servos(held)
        if not self.world.level:
            self.world.follow(*self._place[:2].tolist())
        warnings, (position, velocity, acceleration) = self._warnings, _UNSTABLE
        if warnings[position] or warnings[velocity] or warnings[acceleration]:
            raise UnstableSimulation(
                f"the simulation became unstable at {time:.3f} s; "
                "use milder events or a shorter body.period"
            )

    def _drive(self, current: Array) -> None:
        self._current = torque = current
        if self._active:
            self._current = self._altered("current", current)
            torque = self._altered("torque", self._current)
        self._force[self.dofs] = torque

    def _step_servos(self, held: Array) -> None:
        """The encoders' errors stay as they were at the tick's start."""
        errors = np.subtract(self._measured, (self._qpos[self._angles], self._qvel[self.dofs]))
        currents = []
        for _ in range(self._substeps):
            truth = self._qpos[self._angles], self._qvel[self.dofs]
            self._drive(servos.current(held, *(errors + truth)))
            currents.append(self._current)
            mujoco.mj_step(self.model, self.data)
        self._current = np.mean(currents, 0)

    def derive_constants(self) -> None:
        """After a change of mass."""
        self.clamps.open()  # the solver's tolerances follow from the inertias
        mujoco.mj_setConst(self.model, mujoco.MjData(self.model))  # it overwrites its MjData
        self.clamps.close()

    def _change(self, levels: Mapping[str, Array]) -> None:
        for kind, level in levels.items():
            self.faults[kind].level[:] = level
            self.faults[kind].apply()
        self._active = [f for f in self.faults.values() if f.kind in levels or f in self._active]
        self._active = [fault for fault in self._active if fault.active]
        self._alters: dict[Signal, list[Fault]] = {}
        for fault in self._active:
            for signal in fault.signals:
                self._alters.setdefault(signal, []).append(fault)

    def _altered(self, signal: Signal, values: Array) -> Array:
        for fault in self._alters.get(signal, ()):
            values = fault.alter(signal, values)
        return values
