"""A simulated robot that differs from the controller's file, under changing commands."""

import numpy as np

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_sim.imperfections import Imperfections
from forlac_sim.plant import Plant

AT = 4.0  # s: when a fault begins
LAWS = {"fixed": {"reference_model": "none"}, "kalman": {}}
COMMAND_LASTS = 2.0  # s
COMMANDS = {
    "go2": ([-0.5, -0.3, -0.6], [1.0, 0.3, 0.6]),
    "g1": ([-0.2, -0.2, -0.2], [0.8, 0.2, 0.2]),
}


class UnlikeLoop(ClosedLoop):
    """Each seed draws link masses within ±10%, rotor inertias from ×0.5 to ×3, friction up to
    1 N·m, a delay up to 4 ms, an IMU with bias and 1° of misalignment, and its commands.
    """

    def __init__(self, robot, folder, settings=None, terrain=None, plant=None):
        profile, model = load_robot(robot, folder)
        super().__init__(profile, model, settings, Plant(profile, plant=plant, terrain=terrain))
        fields = "body_mass", "body_inertia", "dof_armature", "dof_frictionloss"
        self._file = {name: getattr(self.plant.model, name).copy() for name in fields}
        self._varies = plant is None

    def start(self, seed, events=(), command=None):
        rng = np.random.default_rng([seed, 12])
        plant, file, dofs = self.plant, self._file, self.plant.dofs
        plant.start(rng)  # takes back the last run's faults
        masses = rng.uniform(0.9, 1.1, plant.model.nbody)
        rotors = np.exp(rng.uniform(np.log(0.5), np.log(3), len(dofs)))
        friction = rng.uniform(0, 1, len(dofs))
        # An arm of the G1 with a lighter rotor chatters under any law: see docs/simulator.md.
        rotors = np.where(file["dof_armature"][dofs] > 0.03, np.maximum(rotors, 1), rotors)
        for model in (plant.model, plant.nominal) * self._varies:
            model.body_mass[:] = file["body_mass"] * masses
            model.body_inertia[:] = file["body_inertia"] * masses[:, None]
            model.dof_armature[dofs] = plant.clamps.armature[dofs] = (
                file["dof_armature"][dofs] * rotors
            )
            model.dof_frictionloss[dofs] = file["dof_frictionloss"][dofs] + friction
        plant.derive_constants()
        sensors = Imperfections(
            position_noise=0.002,
            velocity_noise=0.1,
            delay=rng.uniform(0, 0.004),
            accelerometer_bias=0.1,
            imu_misalignment=np.radians(1),
        )
        self._rng = np.random.default_rng([seed, 13])  # the same commands on every body
        self._steers, self._next_command = command is None, 0.0
        self.stands = False  # whether the next command is zero
        super().start(seed, events, sensors, command)

    def step(self, log=None):
        if self._steers and self.plant.time > self._next_command - 1e-6:
            self._next_command += COMMAND_LASTS
            self.steer(self._rng.uniform(*COMMANDS[self.profile.name]) * (not self.stands))
        super().step(log)


class Fleet:
    """One robot under several policies, which the seeds take in turn."""

    def __init__(self, robot, folders, settings=None, terrain=None):
        self.loops = [UnlikeLoop(robot, folder, settings, terrain) for folder in folders]
        self.names = self.loops[0].profile.names
        size = 3 if robot == "go2" else 6
        self.legs = [tuple(self.names[first : first + size]) for first in range(0, 12, size)]
        self.leg_joints = sum(self.legs, ())

    def start(self, seed, events=()):
        loop = self.loops[seed % len(self.loops)]
        loop.start(seed, events)
        return loop
