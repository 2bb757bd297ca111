"""Each node's parameters, for checks before it starts."""

from forlac_core.parameters import ROBOT, Parameter
from forlac_lab.bags.parameters import RECORDER
from forlac_mrac.parameters import CONTROLLER, controller_parameters
from forlac_policy.parameters import POLICY
from forlac_sim.parameters import SIMULATOR, VIEWER
from forlac_unitree.parameters import UNITREE

DECLARED: dict[str, tuple[Parameter, ...]] = {
    "simulator": SIMULATOR,
    "controller": CONTROLLER,
    "policy": POLICY,
    "unitree": UNITREE,
    "viewer": VIEWER,
    "recorder": RECORDER,
    "rqt": (ROBOT,),
    "rviz": (ROBOT,),
}


def declared_with(law: object) -> dict[str, tuple[Parameter, ...]]:
    """The same where a law is given, which may be a user's with parameters of its own."""
    return DECLARED | {"controller": controller_parameters(law)} if law else DECLARED
