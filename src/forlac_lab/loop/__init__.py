"""Robot, controller and policy in one process, and the commands that run them."""

from forlac_lab.loop.closed_loop import ClosedLoop, Loop

__all__ = ["ClosedLoop", "Loop"]
