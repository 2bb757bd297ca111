"""The recorder's parameters."""

from forlac_core.parameters import ROBOT, Parameter

RECORDER = (ROBOT, Parameter("folder", "", "The new folder that the bag goes into", live=False))
