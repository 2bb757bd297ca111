"""Faults of the joints' mechanics, and changes to the body and its surroundings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from forlac_sim.faults.kind import SWITCH, Amount, Fault, scale

if TYPE_CHECKING:
    from forlac_sim.plant import Plant

_HOIST_SPEED = 0.5  # m/s


class Damping(Fault):
    kind, text, amount = "damping", "Viscous joint friction", scale(5)

    def why_no_effect(self, joints: list[int]) -> str | None:
        plant, nominal = self.plant, self.plant.nominal
        dofs, actuators = plant.dofs[joints], [a for j in joints for a in plant.actuators[j]]
        of_joints = nominal.dof_damping[dofs], nominal.dof_dampingpoly[dofs]
        of_actuators = nominal.actuator_damping[actuators], nominal.actuator_dampingpoly[actuators]
        if any(map(np.any, (*of_joints, *of_actuators))):
            return None
        return "the body has no damping to scale there; use added_damping"

    def apply(self) -> None:
        plant = self.plant
        model, nominal, dofs = plant.model, plant.nominal, plant.dofs
        added = plant.faults[AddedDamping.kind].level
        model.dof_damping[dofs] = nominal.dof_damping[dofs] * self.level + added
        model.dof_dampingpoly[dofs] = nominal.dof_dampingpoly[dofs] * self.level[:, None]
        # MuJoCo adds an actuator's own damping to its joint's, even with actuation off.
        for level, actuators in zip(self.level, plant.actuators, strict=True):
            for actuator in actuators:
                model.actuator_damping[actuator] = nominal.actuator_damping[actuator] * level
                polynomial = nominal.actuator_dampingpoly[actuator]
                model.actuator_dampingpoly[actuator] = polynomial * level


class AddedDamping(Fault):
    kind, text = "added_damping", "Added viscous friction, also where the body has none to scale"
    amount = Amount("coefficient", "N·m·s/rad", 0.0, (0, 20))

    def apply(self) -> None:
        self.plant.faults[Damping.kind].apply()


class Stiffness(Fault):
    kind, text, amount = "stiffness", "Joint stiffness", scale(3)

    def why_no_effect(self, joints: list[int]) -> str | None:
        nominal, ids = self.plant.nominal, self.plant.joint_ids[joints]
        has_springs = nominal.jnt_stiffness[ids].any() or nominal.jnt_stiffnesspoly[ids].any()
        return None if has_springs else "the body has no stiffness to scale there"

    def apply(self) -> None:
        model, nominal, joints = self.plant.model, self.plant.nominal, self.plant.joint_ids
        model.jnt_stiffness[joints] = nominal.jnt_stiffness[joints] * self.level
        model.jnt_stiffnesspoly[joints] = nominal.jnt_stiffnesspoly[joints] * self.level[:, None]


class DryFriction(Fault):
    kind, text = "dry_friction", "Added dry joint friction"
    amount = Amount("torque", "N·m", 0.0, (0, 50))

    def apply(self) -> None:
        plant, dofs = self.plant, self.plant.dofs
        plant.model.dof_frictionloss[dofs] = plant.nominal.dof_frictionloss[dofs] + self.level


class Locked(Fault):
    kind, text, amount = "locked", "The joint is rigid where it stands", SWITCH

    def apply(self) -> None:
        self.plant.clamps.hold(self.kind, self.plant.dofs[self.level > 0])

    def after_reset(self) -> None:
        self.apply()


class GroundFriction(Fault):
    kind, text, amount = "ground_friction", "Friction against the ground", scale(5)
    per_joint = False

    def apply(self) -> None:
        model, nominal = self.plant.model, self.plant.nominal
        model.geom_friction[:, 0] = nominal.geom_friction[:, 0] * self.level[0]
        # A listed pair of geoms has its own friction, along two tangents.
        model.pair_friction[:, :2] = nominal.pair_friction[:, :2] * self.level[0]


class Payload(Fault):
    kind, text = "payload", "Mass added to the torso"
    amount = Amount("mass", "kg", 0.0, (0, 20))
    per_joint = False

    def apply(self) -> None:
        plant, torso = self.plant, self.plant.torso_id
        plant.model.body_mass[torso] = plant.nominal.body_mass[torso] + self.level[0]
        plant.derive_constants()


class Hanging(Fault):
    kind, text = "hanging", "A hoist lifts the torso by this and holds it; 0 lets go"
    amount = Amount("height", "m", 0.0, (0, 2))
    per_joint = False

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant)
        self._lifted = 0.0  # m

    def apply(self) -> None:
        plant = self.plant
        plant.clamps.hold(self.kind, plant.root.dofs if self.active else plant.root.dofs[:0])
        if not self.active:
            self._lifted = 0.0
            return
        plant.support.restart(wanted=False)
        if plant.time_ns == 0:  # it hung there before the run began
            plant.root.lift(self.level[0] - self._lifted)
            self._lifted = self.level[0]

    def before_step(self) -> None:
        period = self.plant.period_ns / 1e9
        speed = np.clip((self.level[0] - self._lifted) / period, -_HOIST_SPEED, _HOIST_SPEED)
        self.plant.root.rise_at(speed)
        self._lifted += speed * period

    def after_reset(self) -> None:
        self.plant.root.lift(self._lifted)
        self.plant.root.rise_at(0.0)
