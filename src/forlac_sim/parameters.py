"""The simulator's parameters."""

from forlac_core.parameters import LOCKSTEP, PRIORITY, ROBOT, SEED, Parameter

_SCALE = "of nominal"
SIMULATOR = (
    ROBOT,
    SEED,
    LOCKSTEP,
    PRIORITY,
    Parameter("events", "none", "A shipped events file's name, or a path", live=False),
    Parameter("duration", 0.0, "End the run after this; 0 never does", "s", (0, 1e7), live=False),
    Parameter("rate", 0.0, "Of the joint states; 0 is the profile's", "Hz", (0, 5000), live=False),
    Parameter(
        "speed", 1.0, "Simulated time per wall time; 0 is as fast as lock-step goes", "1", (0, 20)
    ),
    Parameter("paused", False, "Hold the simulation"),
    Parameter("fault.damping", 1.0, "Viscous joint friction", _SCALE, (0, 5), per_joint=True),
    Parameter("fault.stiffness", 1.0, "Joint stiffness", _SCALE, (0, 3), per_joint=True),
    Parameter("fault.motor", 1.0, "Motor strength", _SCALE, (0, 2), per_joint=True),
    Parameter(
        "fault.dry_friction", 0.0, "Added dry joint friction", "N·m", (0, 50), per_joint=True
    ),
    Parameter("fault.ground_friction", 1.0, "Friction against the ground", _SCALE, (0, 5)),
    Parameter("fault.payload", 0.0, "Mass added to the torso", "kg", (0, 20)),
    Parameter("fault.over", 0.0, "Time over which a change of a fault ramps in", "s", (0, 60)),
    Parameter("position_noise", 0.0, "Standard deviation of the sensor", "rad", (0, 0.05)),
    Parameter("velocity_noise", 0.0, "Standard deviation of the sensor", "rad/s", (0, 2)),
    Parameter("encoder_bits", 0, "Resolution of the positions; 0 is exact", "bit/turn", (0, 32)),
    Parameter("delay", 0.0, "From a command's arrival to its torque", "s", (0, 0.05)),
    Parameter("jitter", 0.0, "Further delay, uniform up to this", "s", (0, 0.05)),
    Parameter("drop", 0.0, "Share of commands lost and, free-running, of states", "1", (0, 1)),
    Parameter(
        "command_timeout", 0.05, "Free-running: zero torque after this silence", "s", (0.005, 1)
    ),
)
VIEWER = (ROBOT,)
