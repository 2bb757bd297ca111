"""The simulator's parameters."""

from forlac_core.parameters import LOCKSTEP, MODEL, PRIORITY, ROBOT, SEED, Parameter
from forlac_core.signals.motors import COMMAND_FORM
from forlac_sim.faults import FAULTS
from forlac_sim.imperfections import Imperfections
from forlac_sim.terrain import SHAPES

_FAULTS = [
    Parameter(
        f"fault.{kind}",
        fault.amount.nominal,
        fault.text,
        fault.amount.unit,
        fault.amount.range,
        per_joint=fault.per_joint,
    )
    for kind, fault in FAULTS.items()
]
_IMU = [
    Parameter(name, Imperfections.model_fields[name].default, text, unit, (0, most))
    for name, text, unit, most in (
        ("gyro_noise", "Standard deviation of each sample", "rad/s", 1),
        ("gyro_bias", "Standard deviation of a run's constant error", "rad/s", 1),
        ("accelerometer_noise", "Standard deviation of each sample", "m/s²", 5),
        ("accelerometer_bias", "Standard deviation of a run's constant error", "m/s²", 5),
        ("orientation_noise", "Standard deviation of each `imu` sample", "rad", 0.2),
        ("imu_misalignment", "The IMU is turned by this, about a seeded axis", "rad", 0.5),
    )
]
WORLD = (
    ROBOT,
    MODEL,
    SEED,
    Parameter("plant", "", "A URDF or MJCF to simulate in the place of the profile's", live=False),
    Parameter("terrain", "flat", "The ground", choices=("flat", *SHAPES), live=False),
    Parameter(
        "terrain_size",
        0.0,
        "Height of the bumps, of a step, or of a slope in one metre; 0 takes the default",
        "m",
        (0, 1),
        live=False,
    ),
)
SIMULATOR = (
    *WORLD,
    LOCKSTEP,
    PRIORITY,
    COMMAND_FORM,
    Parameter(
        "start", "standing", "The robot's first pose", choices=("standing", "lying"), live=False
    ),
    Parameter("events", "none", "A shipped events file's name, or a path", live=False),
    Parameter("duration", 0.0, "End the run after this; 0 never does", "s", (0, 1e7), live=False),
    Parameter(
        "rate", 0.0, "Rate of the joint states; 0 takes the profile's", "Hz", (0, 5000), live=False
    ),
    Parameter(
        "speed", 1.0, "Simulated time per wall time; 0 is as fast as lock-step goes", "1", (0, 20)
    ),
    Parameter("paused", False, "Hold the simulation"),
    *_FAULTS,
    Parameter("fault.over", 0.0, "Time over which a change of a fault ramps in", "s", (0, 60)),
    Parameter("position_noise", 0.0, "Standard deviation of the sensor", "rad", (0, 0.05)),
    Parameter("velocity_noise", 0.0, "Standard deviation of the sensor", "rad/s", (0, 2)),
    Parameter("encoder_bits", 0, "Resolution of the positions; 0 is exact", "bit/turn", (0, 32)),
    *_IMU,
    Parameter("delay", 0.0, "From a command's arrival to its torque", "s", (0, 0.05)),
    Parameter("jitter", 0.0, "Further delay, uniform up to this", "s", (0, 0.05)),
    Parameter(
        "drop", 0.0, "Share of the commands lost; on the wall clock, of the states too", "1", (0, 1)
    ),
    Parameter(
        "command_timeout",
        0.05,
        "On the wall clock, stop driving after this long without commands",
        "s",
        (0.005, 1),
    ),
)
VIEWER = WORLD
