"""forlac from Python, with no ROS. docs/python.md describes each of these names."""

from forlac.controllers import Controller, TorqueController
from forlac.mujoco_controller import MujocoController
from forlac.robots import simulate
from forlac.wrapper import AdaptiveTorque
from forlac_core.errors import ForlacError
from forlac_core.model import load_robot
from forlac_core.parameters import Parameter
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_lab.env import LocomotionEnv
from forlac_lab.loop import ClosedLoop
from forlac_mrac.gains import FRICTION, INNER, OUTER, POSITION, REFERENCE, VELOCITY
from forlac_mrac.laws.base import Law
from forlac_sim.events import Event

__all__ = [
    "FRICTION",
    "INNER",
    "OUTER",
    "POSITION",
    "REFERENCE",
    "VELOCITY",
    "AdaptiveTorque",
    "ClosedLoop",
    "Controller",
    "Event",
    "ForlacError",
    "Imu",
    "Law",
    "LocomotionEnv",
    "MujocoController",
    "Parameter",
    "TorqueController",
    "Torso",
    "load_robot",
    "simulate",
]
