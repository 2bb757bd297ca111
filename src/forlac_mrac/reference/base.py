"""The kind that every reference model is."""

import abc
import math
from typing import NamedTuple

import numpy as np

from forlac_core.arrays import Array
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.estimator.quantities import COUNT
from forlac_mrac.estimator.windows import Form, Windows

IGNORANCE = 1.5  # of a large change: the standard deviation with no evidence

# One equation of motion in one window. A joint's is in shares of its effort limit. The rows of a
# block tend to go wrong together, as those of a leg do when it strikes something.
ROW = np.dtype(
    [
        ("needed", float),
        ("spread", float),
        ("block", np.int64),
        ("error", float),  # the part of its residual that is noise and grows with the robot's size
    ]
)
# One entry of w or g.
UNKNOWN = np.dtype(
    [
        ("scale", float),  # the size of a large change
        ("prior", float),  # the standard deviation before any evidence
        # The standard deviation of what it may have changed by while nothing showed it. If that
        # is zero, it neither drifts nor jumps.
        ("changes", float),
        ("mass", float),  # the share of the robot's mass that one unit of it adds
    ]
)


class Jump(NamedTuple):
    """A sudden change that the filter looks for. The arrays have shape (entries of w and g,)."""

    moves: Array  # by this much, if it is large
    opens: Array  # and then the standard deviations grow by this much
    odds: float = 1.0  # weighs its evidence against that of other jumps
    passing: bool = False  # whether it is a push, which is waited out before it is believed


class ReferenceModel(abc.ABC):
    """For each window it gives equations, in groups whose errors are independent:

        needed − a = wᵀx + shared·g + noise,     covariance of the noise = diag(spread²) + loose

    A group's first rows are those of its joints, in the profile's order. Further rows are the
    torso's, and have no a and no wᵀx. g holds the changes that belong to no one joint.
    """

    name: str
    form = Form()
    # Whether one joint's trouble, such as a dead motor, makes the others' equations wrong too.
    entangled: bool
    # Of a jump that was found in one quantity, the share that may really lie in its joint's others.
    resemblance = 1.0
    inflation = 1.5  # of the filter's standard deviations, in the report: its noise is not white
    floor = 0.03  # of a large change: the least standard deviation in the report
    # Quantities in which all legs may differ from the model alike, and by how many large changes.
    alike: tuple[tuple[int, float], ...] = ()
    margin = 0.0  # standard deviations by which a fault must pass the tolerance
    sharpness = 0.0  # s/rad: by how much its dry friction is sharper than tanh 2θ̇
    uses_torso = False  # whether it has a use for the torso's samples

    def __init__(self, groups: int, joints: int, rows: int, shared: int) -> None:
        """`joints`, `rows` and `shared` are those of one group."""
        self.rows = np.zeros((groups, rows), ROW)
        self.loose = np.zeros((groups, rows, rows))
        self.shared = np.zeros((groups, shared, rows))
        self.w = np.zeros((groups * joints, COUNT), UNKNOWN)
        self.g = np.zeros((groups, shared), UNKNOWN)
        # The entry of g, if any, by which all motors differed from the start. It keeps such a fault
        # from being spread over the masses, and `OverallScale` soon settles it.
        self.common = -1
        # The entry of g, if any, that corrects the delay, in steps of `DELAYS`. A late torque
        # looks much like less damping, so the two are best found together.
        self.delay = -1
        self.loads: list[int] = []  # the entries of g that are kg of load
        self.g_names: list[str] = []
        self.scale: Array = self.w["scale"]
        # The least change of w that is a fault, at the default `health.threshold`, where the
        # healthy robot's own values are known.
        self.tolerance: Array = np.zeros(self.w.shape)
        # How far a healthy robot may be from this model, where they are not.
        self.variety: Array = np.zeros(self.w.shape)
        # For each joint, the share by which its work grows with 1 kg of payload.
        self.burden: Array = np.zeros(groups * joints)
        self.known_until = math.inf  # s: no window may end later

    @property
    def faint(self) -> Array:
        """For each joint, a torque that is lost in the model's errors, as that of friction is."""
        return np.zeros(len(self.w))

    @property
    def jitter(self) -> Array:
        """For each joint, the torque that the noise in its θ̈ seems to need."""
        return np.zeros(len(self.w))

    def jumps(self, group: int) -> list[Jump]:
        """Beside those of single entries of w."""
        return []

    def take_torso(self, time: float, sample: Imu | Torso) -> None:  # noqa: B027
        """Take a sample of the torso."""

    @abc.abstractmethod
    def explain(self, windows: Windows) -> bool:
        """Fill in `rows` and `shared`. Return False if this window shows nothing."""

    def loosen(self, residuals: Array, joints: np.ndarray, noise: Array) -> None:  # noqa: B027
        """Fill in `loose`. The arguments are the filter's, for the window just explained."""

    def payload(self, g: Array, covariance: Array, as_load: bool) -> tuple[float, float] | None:
        """What the robot carries, in kg, with its standard deviation.

        With `as_load` that allows for links which are heavier than the file says. To the
        compensation they are as good as a load.
        """
        return None
