"""The short form of a policy's description: `observation`, `control` and `rates.policy`.

Profiles may use it, and model folders of format 1 do. `expand` is the one migration from it.
"""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from forlac_core.files import Number, Positive, Schema
from forlac_core.policies.terms import Term


class Control(Schema):
    """K0: a₀ = clip(k_r·r + k_θ·θ + k_θ̇·θ̇, ±share), with r = reference_scale · action."""

    k_reference: Number = 1.0  # 1/rad
    k_position: Number = -1.0  # 1/rad
    k_velocity: Number = 0.0  # s/rad
    share: Annotated[Positive, Field(le=1)] = 0.75  # the rest is the adaptive law's reserve
    reference_scale: Positive = 1.5  # rad


def expand(
    joints: Sequence[str],
    effort: Sequence[float],
    rate: float,
    observation: Sequence[Term] | None,
    control: Control | None,
) -> dict[str, Any]:
    """The content of a description. The policy drives every joint, with actions in [−1, 1]."""
    control = control or Control()

    def torques(share: float) -> list[float]:
        return [share * limit + 0.0 for limit in effort]

    action = {
        "joints": joints,
        "pose": 0.0,
        "kp": torques(-control.k_position),
        "kd": torques(-control.k_velocity),
        "limit": torques(control.share),
        "scale": control.reference_scale,
        "clip": 1.0,
    }
    if (
        control.k_reference != -control.k_position
        or max(control.k_position, control.k_velocity) > 0
    ):
        action["k_target"] = torques(control.k_reference)
    return {"period": 1 / rate, "action": action, "observation": observation}
