"""The robot profile: all that the stack knows about a robot. See docs/profiles.md."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from forlac_core.arrays import Array
from forlac_core.bodies.joints import check_ranges, complete_joints
from forlac_core.bodies.packages import names_a_package
from forlac_core.bodies.schema import Body, ImuMounting, Joint, JointName, in_degrees
from forlac_core.errors import ForlacError
from forlac_core.files import NonNegative, Number, Positive, Schema, read_yaml, user_path, validate
from forlac_core.policies.actions import K0
from forlac_core.policies.amounts import Amounts, check_sizes
from forlac_core.policies.description import Description
from forlac_core.policies.short_form import Control, expand
from forlac_core.policies.terms import AnyTerm, Term
from forlac_core.resources import find_config
from forlac_core.signals.torso import Torso
from forlac_core.task import Task

MAX_JOINTS = 256
MAX_BASES = 8


def whole_multiple(long: float, short: float) -> bool:
    return long >= short * (1 - 1e-9) and abs(long / short - round(long / short)) < 1e-6


class Rates(Schema):
    controller: Annotated[Number, Field(ge=20, le=10_000)]  # Hz
    policy: Annotated[Number, Field(ge=1)] = 50.0  # Hz; of the short form. Use `policy_period`


class Safety(Schema):
    max_tilt: Positive = 1.3  # rad from upright
    min_height: Number = 0.0  # m
    range_margin: NonNegative = 0.5  # rad past a joint's range
    max_velocity: Positive = 100.0  # rad/s; a faster sample is taken for a bad one
    damping: NonNegative = 0.03  # s/rad: command per velocity after a fault

    @model_validator(mode="after")
    def _in_radians(self) -> Self:
        if 10 < self.max_tilt <= 180:  # anything from π up means "never"
            raise ValueError(f"max_tilt: {in_degrees(self.max_tilt)}")
        return self

    def fallen(self, torso: Torso) -> bool:
        return (torso.tilt > self.max_tilt) | (torso.z < self.min_height)


class Postures(Schema):
    """How the robot stands up and lies down. The gains' lists are in the joints' order."""

    kp: Amounts  # N·m/rad
    kd: Amounts  # N·m·s/rad
    speed: Annotated[Number, Field(ge=0.01, le=10)] = 0.8  # rad/s: the mean of the fastest joint

    @model_validator(mode="after")
    def _holds(self) -> Self:
        if min(self.kp, default=0) <= 0 or min(self.kd, default=0) < 0:
            raise ValueError("kp should be above zero, and kd should not be negative")
        return self


class Profile(Schema):
    name: str
    model: str | None = None  # the default model folder, or a shipped model's name
    joints: Annotated[dict[JointName, Joint], Field(min_length=1, max_length=MAX_JOINTS)]
    rates: Rates
    sensors: Annotated[tuple[Literal["odom", "imu"], ...], Field(min_length=1)] = ("odom",)
    imu: ImuMounting = ImuMounting()
    policy: Description | None = None  # what `forlac train` trains; a model brings its own
    # The short form of that description, with `rates.policy`.
    observation: Annotated[tuple[AnyTerm, ...], Field(min_length=1)] | None = None
    control: Control = Control()
    safety: Safety = Safety()
    postures: Postures | None = None
    body: Body | None = None  # hardware needs none
    task: Task = Task()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.body and not whole_multiple(self.period, self.body.period):
            raise ValueError("body.period: should divide the controller's period")
        if len(set(self.driver_names)) < len(self.joints):
            raise ValueError("joints: two joints have the same driver_name")
        if self.task.horizon <= self.policy_period:
            raise ValueError("task.horizon: should be longer than the policy's period")
        if self.has_short_form and not whole_multiple(self.rates.controller, self.rates.policy):
            raise ValueError(
                "rates: the controller's rate should be a whole multiple of the policy's"
            )
        return self

    @model_validator(mode="after")
    def _whole_postures(self) -> Self:
        lies = any(joint.lying is not None for joint in self.joints.values())
        if not self.postures:
            if lies:
                raise ValueError("postures: a `lying` pose needs their gains, kp and kd")
            return self
        gains = {"postures.kp": self.postures.kp, "postures.kd": self.postures.kd}
        check_sizes(len(self.joints), "joints", **gains)
        for name, joint in self.joints.items():
            if joint.pose is None or (lies and joint.lying is None):
                key = "pose" if joint.pose is None else "lying"
                raise ValueError(f"joints.{name}.{key}: `postures` needs it of every joint")
        return self

    @property
    def can_lie(self) -> bool:
        return next(iter(self.joints.values())).lying is not None

    @property
    def has_short_form(self) -> bool:
        return self.policy is None and self.observation is not None

    def described(self) -> Description:
        """The policy that this profile runs or trains."""
        if not (self.policy or self.observation):
            raise ForlacError(
                f"profile {self.name} describes no policy; give it a `policy` or an `observation`"
            )
        return self.policy or self._expanded(self.observation)

    def with_policy(self, description: Description) -> Profile:
        """Fold a model's description in. From here on, everything reads only the profile."""
        description.check_robot(self.name, self.names, self.sensors)
        if description.period < self.period * (1 - 1e-9):
            raise ForlacError(
                f"the policy runs at {1 / description.period:g} Hz, faster than the controller "
                f"of profile {self.name}; raise its rates.controller"
            )
        if self.has_short_form and description.written() == self.described().written():
            return self
        return self.model_copy(update={"policy": description})

    @property
    def k0(self) -> K0:
        """The nominal gains. With no policy described, they are those of `control`."""
        description = self.policy or self._expanded([Term(term="up")])
        return K0.of(description, self.names, self.column("effort"))

    def _expanded(self, observation: Sequence[Term] | None) -> Description:
        effort = self.column("effort").tolist()
        content = expand(self.names, effort, self.rates.policy, observation, self.control)
        return validate(Description, content, f"profile {self.name}")

    @property
    def names(self) -> list[str]:
        return list(self.joints)

    @property
    def driver_names(self) -> list[str]:
        return [joint.driver_name or name for name, joint in self.joints.items()]

    @property
    def period(self) -> float:
        """Of the controller, in s."""
        return 1 / self.rates.controller

    @property
    def policy_period(self) -> float:
        return self.policy.period if self.policy else 1 / self.rates.policy

    @property
    def ticks_per_step(self) -> int:
        """Controller ticks in one step of the policy, to the nearest; see `begins_step`."""
        return round(self.policy_period / self.period)

    @property
    def step_ns(self) -> int:
        """The policy's period on the ticks' clock."""
        if whole_multiple(self.policy_period, self.period):
            return self.ticks_per_step * round(1e9 * self.period)
        return round(1e9 * self.policy_period)

    def begins_step(self, time_ns: int) -> bool:
        """Whether the policy steps at this tick: the first one in each of its periods."""
        return time_ns % self.step_ns < round(1e9 * self.period)

    def column(self, field: str) -> Array:
        """One field of every joint, in the profile's order."""
        return np.array([getattr(joint, field) for joint in self.joints.values()], dtype=float)


def load_profile(robot: str | Path) -> Profile:
    """Load a shipped profile by name, or a user's by path."""
    path = find_config("robots", robot)
    content = _read(path, MAX_BASES)
    body = validate(_BodyAlone, {"body": content.get("body")}, path).body
    content["joints"] = complete_joints(content.get("joints"), body, path)
    profile = validate(Profile, content, path)
    check_ranges(profile.joints, body, path)
    return profile


class _BodyAlone(Schema):
    body: Body | None


def _read(path: Path, bases_left: int) -> dict[str, Any]:
    content = {"name": path.stem} | read_yaml(path)
    body = content.get("body")
    for key, other in (("urdf", "mjcf"), ("mjcf", "urdf")):
        if isinstance(body, dict) and isinstance(body.get(key), str):
            body.setdefault(other, None)  # this file takes the place of the base's
            if not body.setdefault("package", None) and not names_a_package(body[key]):
                body[key] = str(path.parent.resolve() / user_path(body[key]))
    if isinstance(content.get("model"), str) and (path.parent / content["model"]).is_dir():
        content["model"] = str(path.parent.resolve() / content["model"])
    if "base" not in content:
        return content
    if not bases_left:
        raise ForlacError(f"{path}: base: circular, or more than {MAX_BASES} profiles deep")
    base = find_config("robots", str(content.pop("base")), path.parent)
    if base.resolve() == path.resolve():
        raise ForlacError(f"{path}: base: is the profile itself")
    return _merged(_read(base, bases_left - 1), content)


def _merged(base: Any, change: Any) -> Any:
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: _merged(base.get(key), value) for key, value in change.items()}
    return change
