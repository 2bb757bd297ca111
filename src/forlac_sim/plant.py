"""The simulated robot: efforts in, joint states and odometry out."""

import math
from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.observation import Torso
from forlac_core.profile import Profile
from forlac_sim.body import body_of, load_body
from forlac_sim.events import NOMINAL, WHOLE_BODY, Event, Kind, Timeline
from forlac_sim.imperfections import DelayLine, Imperfections

# On these MuJoCo resets the simulation and goes on. `step` raises instead.
_UNSTABLE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BADQ{x}")) for x in ("POS", "VEL", "ACC")]


class UnstableSimulation(ForlacError):
    pass


class Plant:
    """One robot on the ground. It ticks at `rate`, by default the profile's controller rate."""

    def __init__(self, profile: Profile, rate: float | None = None) -> None:
        self.profile = profile
        self.model = model = load_body(profile)
        self.data = data = mujoco.MjData(model)
        self.period_ns = round(1e9 / (rate or profile.rates.controller))
        self._period = self.period_ns / 1e9
        self._substeps = math.ceil(self._period / model.opt.timestep - 1e-4)
        model.opt.timestep = self._period / self._substeps
        self.imperfections = Imperfections()

        self._joints = np.array([model.joint(name).id for name in profile.names])
        self._angles = model.jnt_qposadr[self._joints].astype(np.intp)
        self._dofs = model.jnt_dofadr[self._joints].astype(np.intp)
        self._torso = model.body(body_of(profile).torso).id
        self._high = profile.column("effort")
        self._low = -self._high
        self._motor = np.ones(len(self._joints))
        # Each kind of event changes these entries of one array.
        self._targets: dict[Kind, tuple[np.ndarray, Any]] = {
            "damping": (model.dof_damping, self._dofs),
            "stiffness": (model.jnt_stiffness, self._joints),
            "motor": (self._motor, slice(None)),
            "dry_friction": (model.dof_frictionloss, self._dofs),
            "ground_friction": (model.geom_friction[:, 0], slice(None)),
            "payload": (model.body_mass, [self._torso]),
        }
        self._nominal = {kind: array.copy() for kind, (array, _) in self._targets.items()}
        # Views, because each attribute of `data` costs a call into the bindings.
        self._qpos, self._qvel, self._force = data.qpos, data.qvel, data.qfrc_applied
        self._warnings = data.warning.number
        self.start(np.random.default_rng(0))

    def start(self, rng: np.random.Generator, events: Iterable[Event] = ()) -> None:
        """Begin a run at time zero, with a nominal robot."""
        self.time_ns = 0
        self.timeline = Timeline(self.profile.names, events)
        for kind, amount in NOMINAL.items():
            self._change(kind, np.full(len(self._joints), amount))
        self.reset(rng)

    def reset(self, rng: np.random.Generator) -> None:
        """Put the robot on its feet. Time goes on, and its faults stay."""
        model, data, reset = self.model, self.data, self.profile.task.reset
        self.rng = rng
        self.release()
        mujoco.mj_resetData(model, data)
        data.qpos += rng.uniform(-reset.position_noise, reset.position_noise, model.nq)
        data.qvel += rng.normal(0.0, reset.velocity_noise, model.nv)
        if reset.joints_anywhere:
            data.qpos[self._angles] = rng.uniform(*self.profile.column("range").T)
        mujoco.mj_step(model, data, round(reset.settle / model.opt.timestep))

    @property
    def time(self) -> float:
        return self.time_ns / 1e9

    def joints(self) -> tuple[Array, Array]:
        """Measured position [rad] and velocity [rad/s], in the profile's order."""
        position, velocity = self._qpos[self._angles], self._qvel[self._dofs]
        self.imperfections.sense(position, velocity, self.rng)
        return position, velocity

    def torso(self) -> Torso:
        model, data, twist = self.model, self.data, np.empty(6)
        # After a step, the body poses are still those from before it.
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, self._torso, twist, 1)
        w, *xyz = data.xquat[self._torso].tolist()
        spin, speed = twist[:3].tolist(), twist[3:].tolist()
        return Torso._make([*data.xpos[self._torso].tolist(), *xyz, w, *speed, *spin])

    def centre_of_mass_speed(self) -> float:
        """Along x, in m/s, as of the last call of `torso`."""
        mujoco.mj_subtreeVel(self.model, self.data)
        return float(self.data.subtree_linvel[self._torso, 0])

    def push(self, wrench: Array | float) -> None:
        """Hold a force [N] and a torque [N·m] on the torso: shape (6,), in the world's frame."""
        self.data.xfrc_applied[self._torso] = wrench

    def command(self, effort: Array, after: float = 0.0) -> None:
        """Take efforts [N·m] that arrive `after` seconds from now. The motors limit them."""
        lateness = self.imperfections.lateness(self.rng)
        if lateness is not None:
            limited = np.minimum(np.maximum(effort, self._low), self._high)
            self._line.push(self.time_ns / 1e9 + after + lateness, limited)

    def release(self) -> None:
        """Drop all torque now, as a driver does when its commands stop."""
        self._line = DelayLine(len(self._joints))

    def step(self) -> None:
        """Advance by one tick."""
        time = self.time_ns / 1e9
        if time >= self.timeline.due:
            for kind, amount in self.timeline.advance(time).items():
                self._change(kind, amount)
        self._force[self._dofs] = self._motor * self._line.mean(time, time + self._period)
        mujoco.mj_step(self.model, self.data, self._substeps)
        self.time_ns += self.period_ns
        warnings, (position, velocity, acceleration) = self._warnings, _UNSTABLE
        if warnings[position] or warnings[velocity] or warnings[acceleration]:
            raise UnstableSimulation(
                f"the simulation became unstable at {time:.3f} s; "
                "use milder events or a shorter body.period"
            )

    def _change(self, kind: Kind, amount: np.ndarray) -> None:
        array, where = self._targets[kind]
        nominal = self._nominal[kind][where]
        amount = amount[0] if kind in WHOLE_BODY else amount
        array[where] = nominal * amount if NOMINAL[kind] else nominal + amount
        if kind == "payload":  # constants derived from the masses; this overwrites its MjData
            mujoco.mj_setConst(self.model, mujoco.MjData(self.model))
