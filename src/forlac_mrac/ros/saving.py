"""The controller node's services that save what it has learned."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from std_srvs.srv import Trigger

from forlac_core.files import can_write, user_path, write_atomic
from forlac_core.ros.node import RobotNode
from forlac_mrac.estimator.memory import remember
from forlac_mrac.health import Health, Verdict
from forlac_mrac.supervision.supervisor import Supervisor


class Saving:
    def __init__(self, node: RobotNode, supervisor: Supervisor) -> None:
        self._node, self._supervisor = node, supervisor
        self._writer = ThreadPoolExecutor(1)  # a slow disk must not hold up a command
        node.create_service(Trigger, "~/save", lambda _, reply: self._save(reply, False))
        node.create_service(Trigger, "~/save_baseline", lambda _, reply: self._save(reply, True))

    def _save(self, response: Trigger.Response, healthy: bool) -> Trigger.Response:
        controller, path = self._supervisor.controller, Path(self._node.settings["memory"])
        if refusal := self._refusal(user_path(path), healthy):
            response.success, response.message = False, refusal
            return response
        estimator = controller.estimator
        assert estimator
        if healthy:
            estimator.baseline = estimator.filter.w
        self._writer.submit(self._write, user_path(path), remember(controller.profile, estimator))
        response.success, response.message = True, f"saving to {path}"
        return response

    def _refusal(self, path: Path, healthy: bool) -> str | None:
        if not path.name:
            return "start the controller with memory:=FILE"
        if not can_write(path.parent):
            return f"{path.parent} cannot be written to"
        health, names = Health(self._supervisor), self._node.profile.names
        found = [health.joint(j) for j in range(len(names))]
        for name, joint in zip(names, found, strict=True):
            if joint.verdict is Verdict.SUSPECT:
                return f"{name} is {joint}"
        if healthy and all(joint.verdict is Verdict.UNKNOWN for joint in found):
            return "no joint has been measured lately; save a baseline while the robot walks"
        return None

    def _write(self, path: Path, content: bytes) -> None:
        try:
            write_atomic(path, content)
        except OSError as error:
            self._node.log.error(f"{path} was not saved: {error.strerror}")
