"""What a profile says of its body and its joints. See docs/profiles.md."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from forlac_core.files import NonNegative, Number, Positive, Schema

JointName = Annotated[str, Field(min_length=1)]
_Iterations = Annotated[int, Field(gt=0, le=100_000)]


def in_degrees(*angles: float) -> str:
    """The question to ask of angles that make no sense in radians."""
    converted = ", ".join(f"{math.radians(angle):.3g}" for angle in angles)
    return f"degrees? Angles are in radians, which would be {converted}"


class Joint(Schema):
    effort: Positive  # N·m, the limit that a command of 1 stands for
    range: tuple[Number, Number]  # rad
    pose: Number | None = None  # rad, when the robot stands
    lying: Number | None = None  # rad, when it lies on the ground with its feet beneath it
    armature: NonNegative | None = None  # kg·m², the rotor's inertia in the place of the body's
    damping: NonNegative = 0.0  # N·m·s/rad when healthy; only the health report uses it
    stiffness: NonNegative = 0.0  # N·m/rad, likewise
    # driver's angle = sign · our angle + offset
    driver_name: str | None = None
    sign: Literal[1, -1] = 1
    offset: Number = 0.0

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        low, high = self.range
        if low >= high:
            raise ValueError("range should be [low, high]")
        for key, angle in (("pose", self.pose), ("lying", self.lying)):
            if angle is not None and not low <= angle <= high:
                fits = low <= math.radians(angle) <= high and abs(angle) > math.pi
                hint = f"; {in_degrees(angle)}" if fits else ""
                raise ValueError(f"{key} {angle:g} is outside the range [{low:g}, {high:g}]{hint}")
        return self


class Body(Schema):
    # One of the two: relative to `package` if there is one, else to the profile; or `package://`.
    urdf: str | None = None
    mjcf: str | None = None
    package: str | None = None  # of Python or of ROS
    torso: str | None = None  # by default the body named `torso`, or else the root
    fixed: tuple[str, ...] = ()  # a URDF's joints that are to be rigid
    armature: NonNegative = 0.01  # kg·m², of each joint of a URDF, which cannot state it
    keyframe: str | Literal[False] | None = None  # by default `home`, or the only one
    support: Annotated[NonNegative, Field(le=60)] | None = None  # s; see `forlac_sim.start`
    period: Annotated[Number, Field(ge=1e-6)]  # s, of the physics
    iterations: _Iterations | None = None
    ls_iterations: _Iterations | None = None
    eulerdamp: bool = True

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if bool(self.urdf) == bool(self.mjcf):
            raise ValueError("should name one file, as `urdf` or as `mjcf`")
        return self


class ImuMounting(Schema):
    """The sensor's frame in the torso's, as the origin of a URDF's joint."""

    position: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)  # m
    rpy: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)  # rad

    @model_validator(mode="after")
    def _in_radians(self) -> Self:
        if max(map(abs, self.rpy)) > 6.3:
            raise ValueError(f"rpy: {in_degrees(*self.rpy)}")
        return self
