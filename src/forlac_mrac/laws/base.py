"""The kind that every law is: a way to choose the gains of `forlac_mrac.gains`."""

from typing import ClassVar, NamedTuple

from forlac_core.arrays import Array
from forlac_core.parameters import Parameter, Settings
from forlac_core.profile import Profile
from forlac_mrac.estimator.estimator import Estimator
from forlac_mrac.gains import nominal_gains
from forlac_mrac.reference.fitted import FittedModels


class Resources(NamedTuple):
    """What a law may draw on."""

    profile: Profile
    fitted: FittedModels | None
    estimator: Estimator | None
    why_no_estimator: str


class Law:
    """This one is `fixed`: it keeps K0. Others change `gains`, shape (2, joints, 4), in place.

    A tick calls `before_command`, `adjust_command` and `after_command`, in that order. Their arrays
    have shape (joints,), in rad and rad/s. See docs/python.md.
    """

    parameters: ClassVar[tuple[Parameter, ...]] = ()  # its own, beside the controller's

    @staticmethod
    def lacks(resources: Resources) -> str | None:
        """What the law needs and does not find, in words."""
        return None

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.gains = nominal_gains(resources.profile)

    def tune(self, settings: Settings) -> None:
        """Take the controller's parameters: before the first tick, and after each change."""

    def reset(self) -> None:
        """Forget what was learned."""

    def before_command(self, elapsed: float, position: Array, velocity: Array) -> bool:
        """See a sample, `elapsed` s after the last or 0 after a break. Return if `gains` moved."""
        return False

    def adjust_command(
        self, command: Array, reference: Array, position: Array, velocity: Array
    ) -> None:
        """For what no gain can express: change `command`, in shares of the effort limit, in place.

        The controller then bounds it.
        """

    def after_command(self, reference: Array, position: Array, velocity: Array) -> None:
        """Called when the command for that sample went out whole: not while it ramps in."""
