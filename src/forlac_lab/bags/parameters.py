"""The recorder's parameters."""

from forlac_core.parameters import ROBOT, Parameter
from forlac_policy.parameters import STAMPED

RECORDER = (
    ROBOT,
    Parameter("folder", "", "The new folder that the bag goes into", live=False),
    STAMPED,
)
