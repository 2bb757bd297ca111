"""How hard the motors are driven: past their reserve, or stalled."""

import numpy as np

from forlac_core.arrays import Array
from forlac_core.compiled import njit
from forlac_mrac.controller import Controller

MEMORY = 1.0  # s
SPENT = 0.08  # mean shortfall, as a share of the effort limit, that counts as a spent reserve
# A joint that is pushed with `STALL` of the limit for `STALL_AFTER` s, and that does not move, only
# heats its motor. It is eased to `RELIEF`, by `EASING` a second, until K0 asks for something else.
STALL, STALL_AFTER, RELIEF, EASING = 0.5, 0.5, 0.2, 2.0
# If it then moves by this many rad it is not stalled: its power is back, or it carries a load.
FREED = 0.04

_JOINT = np.dtype(
    [
        ("shortfall", float),  # the law's mean wish beyond the effort limit
        ("pushed", float),  # s, without moving
        ("stalled", float),  # the sign of the push while it is stalled, else 0
        ("stalled_at", float),  # rad
        ("allowed", float),  # of the effort limit
        ("spring", float),  # its own, in effort limits a rad
        ("loaded", bool),  # it gave way when it was eased, and is left alone while the push lasts
    ],
    align=True,
)


@njit(cache=True)
def _ease(joint: np.void, push: float, encoder: np.void, elapsed: float) -> None:
    pushing = abs(push) > STALL and encoder["still"] > elapsed
    joint["pushed"] = joint["pushed"] + elapsed if pushing else 0.0
    if abs(push) < RELIEF:
        joint["loaded"] = False
    if joint["pushed"] > STALL_AFTER and not (joint["stalled"] or joint["loaded"]):
        joint["stalled"], joint["stalled_at"] = np.sign(push), encoder["position"]
    onwards = joint["stalled"] * (encoder["position"] - joint["stalled_at"])
    sprung = joint["spring"] * joint["stalled"] * joint["stalled_at"] > RELIEF
    if onwards < -FREED and not sprung:
        joint["loaded"] = True
    if abs(onwards) > FREED and not (sprung and onwards < 0):
        joint["stalled"], joint["pushed"], joint["allowed"] = 0.0, 0.0, 1.0
    if joint["stalled"] * push > RELIEF:
        joint["allowed"] = max(joint["allowed"] - EASING * elapsed, RELIEF)
    else:
        joint["stalled"] = 0.0
        joint["allowed"] = min(joint["allowed"] + EASING * elapsed, 1.0)


@njit(cache=True)
def _update(
    joints: np.ndarray, commands: np.ndarray, encoders: np.ndarray, most: Array, elapsed: float
) -> None:
    for j in range(len(joints)):
        joint, command = joints[j], commands[j]
        lacking = max(abs(command["wanted"]) - 1, 0.0)
        joint["shortfall"] += elapsed / MEMORY * (lacking - joint["shortfall"])
        inner, wanted = command["inner"], command["wanted"]
        _ease(joint, wanted if abs(wanted) > abs(inner) else inner, encoders[j], elapsed)
        command["ceiling"] = min(joint["allowed"], most[j])


class Strain:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._joints = np.zeros(len(controller.commands), _JOINT)
        self._spring = controller.profile.column("stiffness") / controller.profile.column("effort")
        self.shortfall = self._joints["shortfall"]
        self.reset()

    def reset(self) -> None:
        self._joints[:] = 0
        self._joints["spring"] = self._spring
        self._joints["allowed"] = 1.0
        self._controller.commands["ceiling"] = self._controller.most_torque

    def update(self, elapsed: float) -> None:
        controller = self._controller
        encoders = controller.encoders.joints
        _update(self._joints, controller.commands, encoders, controller.most_torque, elapsed)

    @property
    def spent(self) -> np.ndarray:
        return self.shortfall > SPENT

    @property
    def stalled(self) -> np.ndarray:
        return self._joints["stalled"] != 0
