"""The policy node's parameters."""

from forlac_core.parameters import LOCKSTEP, MODEL, ROBOT, SEED

POLICY = (ROBOT, MODEL, SEED, LOCKSTEP)
