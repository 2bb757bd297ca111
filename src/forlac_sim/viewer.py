"""The `viewer` node: joint_states, odom or imu, and /diagnostics in; MuJoCo's window out."""

import os
import threading
import time
import warnings
from collections.abc import Mapping, Sequence

import glfw
import mujoco.viewer
import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu as ImuMessage
from sensor_msgs.msg import JointState

from forlac_core.errors import ForlacError
from forlac_core.ros.node import ERROR, OK, WARN, RobotNode
from forlac_core.ros.reports import Finding, Reports
from forlac_core.signals.imu import Imu, ImuReader
from forlac_core.signals.joints import JointReader
from forlac_core.signals.messages import read_odometry
from forlac_core.signals.torso import Torso
from forlac_sim.parameters import VIEWER
from forlac_sim.scene import GREEN, ORANGE, RED, Colour, Scene
from forlac_sim.terrain import Terrain

_FRAME = 0.02  # s
_SILENCE = 1.0  # s without a usable message before the log says so
# By the level of a joint's report, the worst last. One that is unknown keeps its link's colours.
_COLOURS = {OK: GREEN, WARN: ORANGE, ERROR: RED}


class ViewerNode(RobotNode):
    def __init__(self) -> None:
        super().__init__("viewer", VIEWER)
        _require_display()
        settings = self.settings
        scene = Scene(
            self.profile, settings["plant"], Terrain.of(settings.values), settings["seed"]
        )
        self._scene = scene
        os.nice(10)  # drawing in software takes whole cores, and the control loop needs them more

        before = set(threading.enumerate())
        self._window = mujoco.viewer.launch_passive(
            scene.model, scene.data, show_left_ui=False, show_right_ui=False
        )
        self._threads = set(threading.enumerate()) - before
        with self._window.lock():
            scene.follow(self._window.cam, distance=4.0)

        self._reader = JointReader(self.profile, ["position"])
        self._position = np.nan_to_num(self.profile.column("pose"))
        self._torso: Torso | None = None
        self._imu_reader, self._imu = ImuReader(self.profile), Imu()
        self._joints_time = self._torso_time = time.monotonic()
        self.subscribe(JointState, "joint_states", self._on_state)
        self.subscribe(Odometry, "odom", self._on_odometry)
        if "imu" in self.profile.sensors:
            self.subscribe(ImuMessage, "imu", self._on_imu)
        self._reports = Reports(self)
        self._tints: dict[str, Colour] = {}
        self.call_every(_FRAME, self._draw)

    def close(self) -> None:
        # `close` only asks. An exit while MuJoCo's thread still draws would crash.
        self._window.close()
        for thread in self._threads:
            thread.join()

    def _on_state(self, message: JointState) -> None:
        if not (sample := self._reader.read(message)):
            return
        _, (position,) = sample
        if np.isfinite(position).all():
            self._position, self._joints_time = position, time.monotonic()

    def _on_odometry(self, message: Odometry) -> None:
        _, torso = read_odometry(message)
        if torso.valid and np.isfinite(torso).all():
            self._torso, self._torso_time = torso, time.monotonic()

    def _on_imu(self, message: ImuMessage) -> None:
        _, imu = self._imu_reader.read(message)
        if self._torso is None and imu.valid:
            self._imu, self._torso_time = imu, time.monotonic()

    def _draw(self) -> None:
        self.finished = not self._window.is_running()
        tints = health_colours(self._reports.current(), self.profile.names)
        with self._window.lock():
            if tints != self._tints:
                self._scene.tint(tints)
            if self._torso:
                self._scene.pose(self._torso, self._position)
            else:
                self._scene.stand(self._imu, self._position)
        self._window.sync()
        self._tints = tints
        now = time.monotonic()
        if now - self._joints_time > _SILENCE:
            self.warn_of_missing("joint_states", self._reader.missing, self._reader.last_names)
        if now - self._torso_time > _SILENCE:
            self.warn_of_missing("odom" if self._torso else self.profile.sensors[0])


def health_colours(findings: Mapping[str, Finding], joints: Sequence[str]) -> dict[str, Colour]:
    levels = {joint: findings[joint].level for joint in joints if joint in findings}
    return {j: colour for level, colour in _COLOURS.items() for j in levels if levels[j] == level}


def _require_display() -> None:
    """Try a hidden window first: when MuJoCo's own fails, it hangs or aborts."""
    with warnings.catch_warnings(record=True) as problems:
        warnings.simplefilter("always")
        if glfw.init():
            glfw.window_hint(glfw.VISIBLE, False)
            window = glfw.create_window(1, 1, "", None, None)
            glfw.terminate()
            if window:
                return
    cause = "".join(f" ({problem.message})" for problem in problems[:1])
    raise ForlacError(f"no usable display, so no window; the other nodes run on{cause}")
