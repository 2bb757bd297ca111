"""A node that opens another program's window, and lives as long as that does."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import cast

from forlac_core.errors import ForlacError
from forlac_core.parameters import ROBOT
from forlac_core.ros.node import RobotNode

_GRACE = 3.0  # s between asking a program to stop and killing it


class WindowNode(RobotNode):
    def __init__(self, name: str) -> None:
        super().__init__(name, [ROBOT])
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)  # for the programs' settings
        self.programs: list[subprocess.Popen[bytes]] = []
        os.nice(10)  # drawing takes whole cores, and the control loop needs them more
        self.call_every(0.2, self._watch)

    def open(self) -> None:
        """Called until it has started a program."""
        raise NotImplementedError

    def start(self, *command: str | Path) -> None:
        # In a group of its own, so that Ctrl-C reaches it once, from `close`.
        self.programs.append(subprocess.Popen(command, process_group=0))

    def close(self) -> None:
        for program in self.programs:
            program.send_signal(signal.SIGINT)
        for program in self.programs:
            try:
                program.wait(_GRACE)
            except subprocess.TimeoutExpired:
                program.kill()
        self._scratch.cleanup()

    def _watch(self) -> None:
        if not self.programs:
            self.open()
        for program in self.programs:
            if status := program.poll():
                name = Path(cast(tuple[str], program.args)[0]).name
                raise ForlacError(f"{name} ended with status {status}; the other nodes run on")
            self.finished |= status == 0
