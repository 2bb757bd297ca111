"""Every kind of fault. A new one is a subclass of `Fault`, and a line here.

Events files, the `fault.*` parameters, training's disturbances and the manual follow this table.
Faults that alter the same signal do so in its order.
"""

from forlac_sim.faults import mechanics, motors, sensors
from forlac_sim.faults.kind import SWITCH, Fault

_KINDS: list[type[Fault]] = [
    mechanics.Damping,
    mechanics.AddedDamping,
    mechanics.Stiffness,
    mechanics.DryFriction,
    mechanics.Locked,
    motors.Motor,
    motors.TorqueLimit,
    motors.LostPower,
    mechanics.GroundFriction,
    mechanics.Payload,
    mechanics.Hanging,
    sensors.PositionOffset,
    sensors.VelocityScale,
    sensors.VelocityOffset,
    sensors.VelocityFilter,
    sensors.FrozenPosition,
    sensors.FrozenVelocity,
    sensors.FrozenEncoder,
    sensors.FrozenOdom,
    sensors.FrozenImu,
]
FAULTS = {fault.kind: fault for fault in _KINDS}


def manual_table() -> str:
    """For docs/simulator.md; a test keeps that current."""
    rows = ["| Kind | Key | Unit | Undone by | Range | Joints | Meaning |", "|---" * 7 + "|"]
    for kind, fault in FAULTS.items():
        key, unit, nominal, (low, high) = fault.amount
        undone = "`false`" if fault.amount is SWITCH else f"{nominal:g}"
        joints = "any" if fault.per_joint else ""
        cells = f"`{kind}`", f"`{key}`", unit, undone, f"{low:g} to {high:g}", joints, fault.text
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
