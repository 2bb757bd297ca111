"""The reference model for a simulation: MuJoCo's inverse dynamics of the healthy robot.

It needs the whole state and its acceleration, which no real robot measures. In return it serves
any body, with its contacts, tendons, fluid forces and joints that nothing drives.
"""

from collections import deque
from typing import NamedTuple

import mujoco
import numpy as np

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_mrac.estimator.quantities import DAMPING, DRY_FRICTION, LOAD, MOTOR, STIFFNESS
from forlac_mrac.estimator.windows import WINDOW, Windows
from forlac_mrac.parameters import THRESHOLD
from forlac_mrac.reference.base import IGNORANCE, ReferenceModel

# In shares of the effort limit, and those per rad or per rad/s: a large change, and the least that
# is called a fault.
LARGE = {MOTOR: 0.3, STIFFNESS: 0.2, DAMPING: 0.02, DRY_FRICTION: 0.1, LOAD: 0.1}
LEAST = {MOTOR: THRESHOLD, STIFFNESS: 0.05, DAMPING: 0.004, DRY_FRICTION: 0.02, LOAD: 0.05}
PRIOR = 0.01  # of a large change: the robot is presumed to be the file's
LEAST_SPREAD = 0.005  # of the effort limit


class _Tick(NamedTuple):
    time: float  # s
    needed: Array  # shares of the effort limit
    unexplained: float  # the force that the undriven joints would have needed, in the same unit


class TwinModel(ReferenceModel):
    """Each joint is a group of its own. `dofs` are their places in MuJoCo's arrays."""

    name = "twin"
    entangled = False

    def __init__(self, profile: Profile, healthy: mujoco.MjModel, dofs: np.ndarray) -> None:
        super().__init__(groups=len(dofs), joints=1, rows=1, shared=0)
        self._model, self._data = healthy, mujoco.MjData(healthy)
        self._dofs, self._undriven = dofs, np.setdiff1d(np.arange(healthy.nv), dofs)
        self._effort = profile.column("effort")
        self._usual_effort = float(self._effort.mean())
        self._ticks: deque[_Tick] = deque(maxlen=round(4 * WINDOW / profile.period) + 4)
        for quantity, large in LARGE.items():
            self.scale[:, quantity], self.tolerance[:, quantity] = large, LEAST[quantity]
        for quantity, name in ((STIFFNESS, "stiffness"), (DAMPING, "damping")):
            nominal = profile.column(name) / self._effort
            self.scale[:, quantity] = np.maximum(LARGE[quantity], 0.4 * nominal)
            self.tolerance[:, quantity] = np.maximum(LEAST[quantity], THRESHOLD * nominal)
        self.w["prior"], self.w["changes"] = PRIOR * self.scale, IGNORANCE * self.scale

    def take_state(self, time: float, actual: mujoco.MjData) -> None:
        """Call at each tick, once `actual.qacc` is that under the tick's command."""
        data = self._data
        data.qpos, data.qvel, data.qacc = actual.qpos, actual.qvel, actual.qacc
        data.mocap_pos, data.mocap_quat = actual.mocap_pos, actual.mocap_quat
        mujoco.mj_inverse(self._model, data)
        force = data.qfrc_inverse
        unexplained = float(np.linalg.norm(force[self._undriven])) / self._usual_effort
        self._ticks.append(_Tick(time, force[self._dofs] / self._effort, unexplained))

    def explain(self, windows: Windows) -> bool:
        start, _, end = windows.shape
        ticks = [tick for tick in self._ticks if start <= tick.time < end]
        if not ticks:
            return False
        self.rows["needed"][:, 0] = sum(tick.needed for tick in ticks) / len(ticks)
        # A push, a load or other ground shows there, and would pass for a fault of the joints.
        self.rows["spread"] = LEAST_SPREAD + max(tick.unexplained for tick in ticks)
        return True
