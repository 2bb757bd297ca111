"""What may differ from the body's file, by how much, and which sudden changes are looked for."""

from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_mrac.estimator.quantities import (
    COUNT,
    DAMPING,
    DRY_FRICTION,
    INERTIA,
    LOAD,
    MOTOR,
    STIFFNESS,
)
from forlac_mrac.reference.base import IGNORANCE, UNKNOWN, Jump
from forlac_mrac.reference.body import equations as kinds
from forlac_mrac.reference.body.skeleton import Skeleton

# A sound joint's friction reaches this share of the robot's median effort limit: 1.6 N·m on a Go2,
# one of whose knees was measured at 1.4. It is the yardstick for every other torque here.
FRICTION = 0.068
USUAL_SPEED, USUAL_ACCELERATION = 3.5, 150.0  # rad/s and rad/s², of a walking joint
# A rotor that takes so many yardsticks of torque, at that acceleration, is too heavy for a guess.
# It is held to this share of its value, since it would else take up a weak motor.
HEAVY_ROTOR, HEAVY_ROTOR_DOUBT = 5.0, 0.02
RARE = 0.05  # how much less a joint is expected to gain a spring or a steady load
LINK_MASS = 0.06  # the standard deviation of a link's mass, as a share of it
LARGE_PAYLOAD = 0.15  # of the robot's mass
SURPLUS_COUNTS = 0.04, 0.052  # likewise: where a load that was on from the start is reported


def yardstick(skeleton: Skeleton) -> float:
    """In N·m."""
    return FRICTION * float(np.median(skeleton.rows["unit"][: skeleton.joints]))


def of_joints(skeleton: Skeleton) -> tuple[np.ndarray, Array, Array]:
    """w, the least change that is a fault, and a healthy robot's variety: (joints, quantities)."""
    rows, torque = skeleton.rows[: skeleton.joints], yardstick(skeleton)
    large, variety = np.zeros((2, skeleton.joints, COUNT))
    large[:, STIFFNESS] = np.maximum(0.4 * rows["stiffness"], torque)
    large[:, DAMPING] = np.maximum(0.5 * rows["damping"], torque / USUAL_SPEED)
    large[:, INERTIA] = np.maximum(rows["armature"], torque / USUAL_ACCELERATION)
    large[:, DRY_FRICTION] = large[:, LOAD] = torque
    tolerance = 0.5 * large
    tolerance[:, STIFFNESS] = np.maximum(0.1 * rows["stiffness"], 2 * torque)
    tolerance[:, DAMPING] = np.maximum(0.1 * rows["damping"], 0.4 * torque / USUAL_SPEED)
    tolerance[:, INERTIA], tolerance[:, LOAD] = np.inf, 1.5 * torque
    variety[:, DAMPING] = 0.45 * torque / USUAL_SPEED * (rows["damping"] == 0)
    variety[:, DRY_FRICTION] = 0.5 * torque
    large, tolerance, variety = (x / rows["unit"][:, None] for x in (large, tolerance, variety))
    large[:, MOTOR], tolerance[:, MOTOR] = 0.3, 0.1

    w = np.zeros(large.shape, UNKNOWN)
    w["scale"], w["changes"] = large, IGNORANCE * large
    doubts = {MOTOR: 0.07, STIFFNESS: 0.05, DAMPING: 0.3, DRY_FRICTION: 0.4, INERTIA: 1, LOAD: 0.05}
    for quantity, share in doubts.items():
        w["prior"][:, quantity] = share * large[:, quantity]
    heavy = rows["armature"] * USUAL_ACCELERATION > HEAVY_ROTOR * torque
    w["prior"][heavy, INERTIA] *= HEAVY_ROTOR_DOUBT
    w["changes"][:, INERTIA] = 0.0
    w["changes"][:, LOAD] *= RARE
    w["changes"][rows["stiffness"] == 0, STIFFNESS] *= RARE
    return w, tolerance, variety


class _Entry(NamedTuple):
    kind: int
    link: int
    axis: int
    scale: float
    prior: float
    changes: float
    mass: float


class Shared:
    """The entries of g. `payloads` and `surplus` are places in it."""

    def __init__(self, skeleton: Skeleton) -> None:
        self._skeleton, self._entries = skeleton, list[_Entry]()
        self.names: list[str] = []
        self._first = skeleton.joints * COUNT  # of g, behind w
        masses = skeleton.model.body_mass[skeleton.links["body"]]
        torso = skeleton.link_of[skeleton.torso]
        legs = {row for foot in skeleton.feet for row in skeleton.chain(foot)}
        payload, size = LARGE_PAYLOAD * skeleton.mass, skeleton.height
        for link in range(len(masses)):
            self._add(kinds.LINK_MASS, link, 1, LINK_MASS, LINK_MASS)
        # What the torso weighed from the start, beyond the file's word. Its prior is wide, so that
        # a load which is already on is never taken for weak motors.
        (self.surplus,) = self._add(kinds.POINT_MASS, torso, 1, 2 * payload, payload)
        self.payloads: list[int] = []
        self._comes_with: dict[int, list[int]] = {}
        in_legs = [skeleton.links["row"][link] in legs for link in range(len(masses))]
        trunk = dict.fromkeys([torso, int(np.where(in_legs, 0, masses).argmax())])
        for link in (*trunk, *(end for end in skeleton.ends if end not in skeleton.feet)):
            large = payload if link in trunk else 0.2 * payload
            (mass,) = self._add(kinds.POINT_MASS, link, 1, large, 1e-3 * large, changes=True)
            self.payloads.append(mass)
            self._comes_with[mass] = []
            if link in trunk:
                moment, inertia = 0.3 * size * payload, (0.3 * size) ** 2 * payload
                self._comes_with[mass] = [
                    *self._add(kinds.MASS_MOMENT, link, 3, moment, 0.5 * moment, changes=True),
                    *self._add(kinds.LINK_INERTIA, link, 3, inertia, inertia),
                ]
        pull = 0.1 * skeleton.mass * skeleton.gravity
        self._pulls = self._add(kinds.PULL, torso, 2, pull, 1e-3 * pull, changes=True)
        *_, upward = self._add(kinds.BIAS, torso, 3, 0.2, 0.1)
        # Along gravity a bias looks like mass, and the two would slide together.
        self._entries[upward] = self._entries[upward]._replace(prior=0.02)
        self._add(kinds.LAG, torso, 1, 0.004, 0.002)
        (self.common,) = self._add(kinds.MOTORS, torso, 1, 0.3, 0.15)
        (self.delay,) = self._add(kinds.DELAY, torso, 1, 10.0, 3.0, changes=True)

        self.parts = np.array([entry[:3] for entry in self._entries], kinds.PART)
        self.g = np.array([entry[3:] for entry in self._entries], UNKNOWN)

    def _add(
        self, kind: int, link: int, axes: int, scale: float, prior: float, changes: bool = False
    ) -> list[int]:
        first, skeleton = len(self._entries), self._skeleton
        own = skeleton.model.body_mass[skeleton.links["body"][link]]
        mass = {kinds.LINK_MASS: own, kinds.POINT_MASS: 1.0}.get(kind, 0.0) / skeleton.mass
        self._entries += [
            _Entry(kind, link, k, scale, prior, changes * scale, mass) for k in range(axes)
        ]
        body = skeleton.model.body(skeleton.links["body"][link])
        name = f"{body.name or body.id}/{'payload' if changes and mass else kinds.NAMES[kind]}"
        self.names += [f"{name}/{axis}" for axis in "xyz"[:axes]] if axes > 1 else [name]
        return list(range(first, first + axes))

    def jumps(self, scale_of_w: Array) -> list[Jump]:
        """Faults often strike many joints at once, and a load or a push must not pass for one."""
        skeleton, scale = self._skeleton, self.g["scale"]
        legs = [skeleton.chain(foot) for foot in skeleton.feet]
        limbs = [*legs, [row for leg in legs for row in leg], range(skeleton.joints)]
        jumps = []
        for rows in dict.fromkeys(frozenset(limb) for limb in limbs if len(limb) > 1):
            motors = {row * COUNT + MOTOR: 0.3 for row in rows}
            # On a robot that stands, weak legs and a load look just the same. A load is likelier.
            odds = 0.8 if all(set(leg) <= rows for leg in legs) else 1.0 - 0.1 * (len(legs) == 2)
            jumps.append(self._jump(motors, {}, {}, odds))
            sprung = all(skeleton.rows["stiffness"][row] > 0 for row in rows)
            quantities = DAMPING, DRY_FRICTION, *[STIFFNESS] * sprung
            for k in quantities * (rows <= {row for leg in legs for row in leg}):
                jumps.append(self._jump({r * COUNT + k: scale_of_w[r, k] for r in rows}, {}, {}))
        for mass, others in self._comes_with.items():
            own = {mass: scale[mass]}
            jumps.append(self._jump({}, own, {k: scale[k] for k in others}, odds=1.15))
            jumps += [self._jump({}, {k: scale[k]}, own) for k in others[:3]]
        # A heavier robot with stronger motors moves alike but for its swinging limbs, so a wrong
        # choice between the two must be undone in one step.
        motors = {row * COUNT + MOTOR: 0.15 for row in range(skeleton.joints)}
        jumps.append(self._jump(motors, {self.payloads[0]: 0.15 * skeleton.mass}, {}, 0.6))
        jumps.append(self._jump({}, {self.delay: scale[self.delay]}, {}))
        forward, sideways = self._pulls
        both = {k: scale[k] for k in self._pulls}
        for angle in np.arange(4) * np.pi / 4:
            pull = {
                forward: np.cos(angle) * scale[forward],
                sideways: np.sin(angle) * scale[forward],
            }
            jumps.append(self._jump({}, pull, both, odds=1.1)._replace(passing=True))
        return jumps

    def _jump(
        self, of_w: dict[int, float], of_g: dict[int, float], too: dict[int, float], odds: float = 1
    ) -> Jump:
        moves, opens = np.zeros((2, self._first + len(self.g)))
        for index, size in of_w.items():
            moves[index], opens[index] = size, 0.5 * size
        for index, size in of_g.items():
            moves[self._first + index] = size
        for index, size in too.items():
            opens[self._first + index] = size
        return Jump(moves, opens, odds)
