"""The `rqt` node: opens rqt with forlac's perspective, once there is something to plot.

rqt_plot silently drops a curve whose topic does not exist when it starts, and a perspective holds
absolute names. So this waits, and fits the names to the namespace, the remaps and the joints.
"""

import ast
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from forlac_core.errors import ForlacError
from forlac_core.parameters import ROBOT
from forlac_core.resources import shipped
from forlac_core.ros.node import RobotNode

_CURVE = re.compile(r"/(.+?)/(twist/.+|position)(\[\d+\])?")  # topic, field, a joint's index
_MOST_CURVES = 12  # joints in one plot
_PATIENCE = 30.0  # s; then rqt opens without the topics that are missing
_GRACE = 3.0  # s between asking rqt to stop and killing it


class RqtNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("rqt", [ROBOT])
        if not shutil.which("rqt"):
            raise ForlacError("no rqt here, so no plots; it comes with a ROS 2 desktop install")
        self._folder = tempfile.TemporaryDirectory()
        self._file = Path(self._folder.name, "forlac.perspective")
        self._topics: set[str] = set()
        text = shipped("config", self._file.name).read_text()
        self._file.write_text(json.dumps(json.loads(text, object_hook=self._fitted)))
        self._rqt: subprocess.Popen[bytes] | None = None
        self._deadline = time.monotonic() + _PATIENCE
        self.every(0.2, self._watch)

    def close(self) -> None:
        if self._rqt:
            self._rqt.send_signal(signal.SIGINT)
            try:
                self._rqt.wait(_GRACE)
            except subprocess.TimeoutExpired:
                self._rqt.kill()
        self._folder.cleanup()

    def _fitted(self, settings: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for key, fit in (("topics", self._curves), ("selected_nodes", self._nodes)):
            if key in settings:
                settings[key]["repr"] = repr(fit(ast.literal_eval(settings[key]["repr"])))
        return settings

    def _curves(self, curves: list[str]) -> list[str]:
        indices = [f"[{index}]" for index in range(len(self.profile.joints))][:_MOST_CURVES]
        fitted = []
        for match in filter(None, map(_CURVE.fullmatch, curves)):
            topic = self.resolve_topic_name(match[1])
            self._topics.add(topic)
            fitted += [f"{topic}/{match[2]}{index}" for index in (indices if match[3] else [""])]
        return list(dict.fromkeys(fitted))

    def _nodes(self, names: list[str]) -> list[str]:
        return [self.get_namespace().rstrip("/") + name for name in names]

    def _watch(self) -> None:
        if self._rqt:
            self.finished = self._rqt.poll() is not None
        elif all(map(self.count_publishers, self._topics)) or time.monotonic() > self._deadline:
            os.nice(10)  # plotting takes a whole core, and the control loop needs it more
            # In a group of its own, so that Ctrl-C reaches it once, from `close`.
            command = ["rqt", "--perspective-file", str(self._file)]
            self._rqt = subprocess.Popen(command, process_group=0)
