"""The controller's parameters."""

import dataclasses

from forlac_core.errors import ForlacError
from forlac_core.parameters import LOCKSTEP, MODEL, PRIORITY, ROBOT, SEED, Parameter
from forlac_core.signals.motors import COMMAND_FORM
from forlac_mrac.laws import LAWS, load_laws

LAW = Parameter("law", "kalman", "The adaptive law; at the start, also your own", choices=(*LAWS,))
# What a gain multiplies: r, θ, θ̇ and tanh 2θ̇. The outer gains take a₀ in the place of r.
COLUMNS = ("reference", "position", "velocity", "friction")
THRESHOLD = 0.1  # the default of `health.threshold`
_UNITS = ("1/rad", "1/rad", "s/rad", "1")


def _per_joint(name: str, default: float, text: str, unit: str, most: float) -> Parameter:
    return Parameter(name, default, text, unit, (0.0, most), per_joint=True)


CONTROLLER = (
    ROBOT,
    MODEL,
    SEED,
    LOCKSTEP,
    PRIORITY,
    COMMAND_FORM,
    Parameter("start_enabled", False, "Arm at the first reference, with no `enable`", live=False),
    Parameter(
        "array_order",
        "",
        "Driver's joint names, with commas: also send commands as a Float64MultiArray",
        live=False,
    ),
    Parameter(
        "reference_model",
        "auto",
        "What the estimator holds the robot against",
        choices=("auto", "body", "learned", "none"),
        live=False,
    ),
    Parameter(
        "memory", "", "A file to start the estimate from, and for `save` to write", live=False
    ),
    LAW,
    Parameter(
        "dither", 0.0, "Random torque for identification; 0.3 suits", "of the limit", (0, 0.5)
    ),
    *(
        _per_joint(f"gradient.gamma.{column}", gamma, f"Γ of the {column} gain", "1/tick", 0.01)
        for column, gamma in zip(COLUMNS, (0.0, 0.0, 1e-7, 0.0), strict=True)
    ),
    *(
        _per_joint(f"gradient.clamp.{column}", 0.3, f"How far the {column} gain may leave K0", u, 1)
        for column, u in zip(COLUMNS, _UNITS, strict=True)
    ),
    Parameter("gradient.as_printed", False, "Pair ωₖ with eₖ as the paper does, not with eₖ₊₁"),
    Parameter("gradient.normalisation", 0.0, "Divide each step by 1 + this·ωᵀω", "1", (0, 10)),
    Parameter("gradient.projection", 0.0, "Keep the gains this near to K0; 0 is off", "1", (0, 2)),
    Parameter("gradient.dead_zone", 0.0, "Do not adapt on errors up to this", "rad/s", (0, 10)),
    Parameter("gradient.leakage", 0.0, "Rate at which the gains return to K0", "1/s", (0, 10)),
    _per_joint("kalman.gamma", 1.0, "Scales how fast estimates follow slow drift", "1", 100),
    _per_joint("kalman.threshold", 12.0, "Evidence needed to accept a sudden change", "nat", 1000),
    *(
        _per_joint(f"kalman.clamp.{quantity}", clamp, f"Largest {text} compensated", unit, most)
        for quantity, clamp, text, unit, most in (
            ("motor", 0.6, "change of motor strength", "of nominal", 0.9),
            ("stiffness", 2.0, "change of stiffness", "limit/rad", 5),
            ("damping", 0.08, "change of damping", "limit·s/rad", 0.3),
            ("dry_friction", 0.4, "change of dry friction", "of the limit", 1),
        )
    ),
    Parameter(
        "kalman.clamp.payload", 0.4, "Largest payload compensated", "of the robot's mass", (0, 1)
    ),
    _per_joint(
        "health.threshold", THRESHOLD, "Least change that is called a fault", "of nominal", 1
    ),
    _per_joint("safety.torque", 1.0, "Most torque that is ever sent", "of the limit", 1),
    Parameter("safety.ramp", 0.5, "Time from `enable` to full torque", "s", (0.01, 10)),
    Parameter(
        "safety.timeout", 0.1, "Time without news after which an input is stale", "s", (0.01, 1)
    ),
)
FOR_THE_NODES = {p.name for p in CONTROLLER if not p.live} - {"reference_model", "memory"}


def controller_parameters(law: object = LAW.default) -> tuple[Parameter, ...]:
    """Of a controller that starts with this law, which may be a user's with its own parameters."""
    laws = load_laws(law)
    declared = {p.name: p for p in CONTROLLER} | {"law": dataclasses.replace(LAW, choices=(*laws,))}
    for name, kind in laws.items():
        for parameter in kind.parameters:
            if declared.setdefault(parameter.name, parameter) != parameter:
                raise ForlacError(f"law {name}: the controller has a `{parameter.name}` already")
    return tuple(declared.values())
