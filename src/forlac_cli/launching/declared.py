"""Each node's parameters, for checks before it starts."""

from forlac_core.parameters import ROBOT
from forlac_lab.bags.parameters import RECORDER
from forlac_mrac.parameters import CONTROLLER
from forlac_policy.parameters import POLICY
from forlac_sim.parameters import SIMULATOR, VIEWER
from forlac_unitree.parameters import UNITREE

DECLARED = {
    "simulator": SIMULATOR,
    "controller": CONTROLLER,
    "policy": POLICY,
    "unitree": UNITREE,
    "viewer": VIEWER,
    "recorder": RECORDER,
    "rqt": (ROBOT,),
    "rviz": (ROBOT,),
}
