"""Many simulated robots, each with faults of its own.

One ordinary `Plant` is the workbench. It makes the starts and applies the faults, and what that
did to its model and its state is copied to a simulation of the batch.
"""

import copy
from operator import attrgetter

import mujoco
import numpy as np
from mujoco.batch import MODEL_FIELDS, Batch

from forlac_core.arrays import Array, Arrays
from forlac_core.errors import ForlacError, unknown
from forlac_core.profile import Profile
from forlac_core.signals.torso import Torso
from forlac_sim.faults import FAULTS
from forlac_sim.faults.kind import Signal
from forlac_sim.plant import Plant, UnstableSimulation
from forlac_sim.terrain import Terrain

# The faults with no memory of their own, as they are applied. `locked` is last, for the impulse
# that stops a joint depends on the others.
KINDS = (
    "damping", "added_damping", "stiffness", "dry_friction", "ground_friction", "payload",
    "motor", "torque_limit", "lost_power",
    "position_offset", "velocity_scale", "velocity_offset", "locked",
)  # fmt: skip
_STARTS = 128  # at most; made once, since each takes as long as hundreds of ticks
_FAR_BELOW = -100.0  # m, where the terrain lies in an episode on flat ground
_ABOVE = 1.0  # m over a place, from where a ray seeks the ground
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_MOTION = mujoco.mjtStage.mjSTAGE_VEL  # makes the bodies' poses and velocities current


class Plants:
    """Arrays have a leading axis of length `count`. `which` is an array of indices into it."""

    def __init__(
        self, profile: Profile, count: int, rng: np.random.Generator, threads: int = 1
    ) -> None:
        limits = profile.task.disturbances
        wanted = [*limits.faults, *(failure.kind for failure in limits.failures)]
        for kind in set(wanted) - set(KINDS):
            cause = unknown("kind", kind, KINDS)
            raise ForlacError(f"profile {profile.name}: task.disturbances, in a batch: {cause}")
        self.kinds = [kind for kind in KINDS if kind in wanted]  # those that can occur
        self._rough = limits.rough
        self.bench = bench = Plant(
            profile, terrain=Terrain(terrain="rough") if self._rough else None
        )
        bench.start(rng, supported=False)
        self._starts = [self._make_start(rng) for _ in range(min(_STARTS, 4 * count))]

        self._period = bench.period_ns / 1e9
        self._substeps = round(self._period / bench.model.opt.timestep)
        self._model = model = copy.copy(bench.model)
        model.geom_group[:] = ~bench.world.ground_geoms  # rays see group 0 alone
        self.batch = batch = Batch(model, count, threads)
        self._fields = {name: batch.expand(name) for name in self._fields_that_faults_change()}
        self._angles, self._dofs = model.jnt_qposadr[bench.joint_ids], bench.dofs
        self._qpos, self._qvel, self._force = batch.qpos, batch.qvel, batch.qfrc_applied
        self.xpos, self.xmat, self._xquat = batch.xpos, batch.xmat, batch.xquat
        self._twists, self._centres = batch.cvel, batch.subtree_com

        # A fault's `alter` serves the whole batch once its level has a leading axis.
        faults = [fault(bench) for kind, fault in FAULTS.items() if kind in KINDS]
        for fault in faults:
            fault.level = np.tile(fault.level, (count, 1))
        self.levels = {fault.kind: fault.level for fault in faults}
        self._altering = [fault for fault in faults if fault.signals and fault.kind in wanted]

    def arrays(self) -> Arrays:
        """All that changes. After writing to them, call `refresh`."""
        return {"state": self.batch.state, **self._fields, **self.levels}

    def refresh(self, which: np.ndarray | None = None) -> None:
        self.batch.forward(which, _MOTION)

    def restart(self, robot: int, rng: np.random.Generator) -> None:
        """Put it on its feet. Then set its `levels`, and call `apply_faults` and `refresh`."""
        self.batch.state[robot] = self._starts[rng.integers(len(self._starts))]

    def apply_faults(self, robot: int) -> None:
        """Its `levels` have changed."""
        bench, state = self.bench, self.batch.state[robot]
        mujoco.mj_setState(bench.model, bench.data, state, _STATE)
        for kind in self.kinds:
            fault, level = bench.faults[kind], self.levels[kind][robot]
            if (fault.level != level).any() or (kind == "locked" and level.any()):
                fault.level[:] = level
                fault.apply()
        mujoco.mj_getState(bench.model, bench.data, state, _STATE)
        for name, values in self._fields.items():
            values[robot] = attrgetter(name)(bench.model)

    def field(self, name: str) -> Array:
        """A field of the model that faults may change, shape (count, …)."""
        shared = getattr(self._model, name)
        return self._fields.get(name, np.broadcast_to(shared, (self.batch.nsim, *shared.shape)))

    def joints(self) -> tuple[Array, Array]:
        """True position [rad] and velocity [rad/s], in the profile's order."""
        return self._qpos.take(self._angles, 1), self._qvel.take(self._dofs, 1)

    def altered(self, signal: Signal, values: Array) -> Array:
        for fault in self._altering:
            if signal in fault.signals:
                values = fault.alter(signal, values)
        return values

    def push(self, wrench: Array) -> None:
        """As `Plant.push`, with shape (count, 6)."""
        self.batch.xfrc_applied[:, self.bench.torso_id] = wrench

    def step(self, effort: Array, refresh: bool) -> None:
        """Advance by one tick, under efforts [N·m] within the limits."""
        self._force[:, self._dofs] = self.altered("torque", self.altered("current", effort))
        due = self.batch.time + 0.999 * self._period
        self.batch.step(None, self._substeps, _MOTION if refresh else mujoco.mjtStage.mjSTAGE_NONE)
        if (self.batch.time < due).any():  # MuJoCo has reset it
            raise UnstableSimulation(
                "a simulation became unstable; use milder disturbances, or a shorter "
                "body.period or task.tick"
            )

    def torso(self) -> Torso:
        """As `Plant.torso`, as of the last refresh."""
        torso = self.bench.torso_id
        place, axes = self.xpos[:, torso], self.xmat[:, torso].reshape(-1, 3, 3)
        # MuJoCo keeps a twist at the centre of mass of the body's tree, along the world's axes.
        spin, speed = np.hsplit(self._twists[:, torso], 2)
        speed = speed + np.cross(spin, place - self._centres[:, self._model.body_rootid[torso]])
        local = (np.stack((speed, spin), 1) @ axes).reshape(-1, 6)
        columns = np.hstack((place, self._xquat[:, torso, [1, 2, 3, 0]], local))
        columns[:, 2] -= self.ground_below(place[:, None])[:, 0]
        return Torso._make(columns.T)

    def centre_of_mass(self) -> Array:
        """In m, shape (count, 3), as of the last refresh."""
        return self._centres[:, self.bench.torso_id].copy()

    def ground_below(self, places: Array) -> Array:
        """The ground's height [m] at places of shape (count, n, 3)."""
        if self.bench.world.level or not places.size:
            return np.zeros(places.shape[:-1])
        origins = places + np.array([0.0, 0.0, _ABOVE])
        distance, _ = self.batch.ray(origins, (0, 0, -1), np.eye(6)[0])
        return np.where(distance < 0, 0.0, origins[..., 2] - distance)

    def _make_start(self, rng: np.random.Generator) -> Array:
        bench = self.bench
        bench.reset(rng)
        if self._rough and rng.random() >= self._rough:
            bench.root.lift(-bench.world.ground_below(bench.data.xpos[bench.torso_id]))
            bench.data.mocap_pos[-1, 2] = _FAR_BELOW
        state = np.empty(mujoco.mj_stateSize(bench.model, _STATE))
        mujoco.mj_getState(bench.model, bench.data, state, _STATE)
        return state

    def _fields_that_faults_change(self) -> list[str]:
        """Found by trying, so that a fault says in one place what it does."""
        model = self.bench.model
        before = copy.copy(model)
        for kind in self.kinds:
            self.bench.faults[kind].level += 1
            self.bench.faults[kind].apply()
        pairs = {name: map(attrgetter(name), (before, model)) for name in sorted(MODEL_FIELDS)}
        return [name for name, pair in pairs.items() if not np.array_equal(*pair)]
