"""The `rqt` node: opens rqt with forlac's perspective, once there is something to plot.

rqt_plot silently drops a curve whose topic does not exist when it starts, and a perspective holds
absolute names. So this waits, and fits the names to the namespace, the remaps and the joints.
"""

import itertools
import json
import re
import shutil
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from forlac_cli.viewers.window import WindowNode
from forlac_core.errors import ForlacError
from forlac_core.resources import shipped
from forlac_mrac.supervision.states import State

_MOST_CURVES = 7  # whose legend leaves room in one plot
_MOST_LIMBS = 5  # the plots in limbs.perspective
_MOTOR = "controller/health/motor"
_TIMEOUT = 30.0  # s; then rqt opens without the topics that are missing
_SAMPLE = 0.2  # s between the points of a limb's curves


class Plot(NamedTuple):
    curves: list[str]  # a topic, and the path to a number in its messages
    title: str = ""  # by default the perspective's
    y_limits: tuple[float, float] | None = None


def limbs(names: Sequence[str]) -> list[list[str]]:
    """The joints in runs that begin with the same word or, where that is no help, evenly."""
    runs = [list(run) for _, run in itertools.groupby(names, lambda n: re.split(r"[\W_]", n)[0])]
    if len(runs) <= _MOST_LIMBS and max(map(len, runs)) <= _MOST_CURVES:
        return runs
    count = min(-(-len(names) // _MOST_CURVES), _MOST_LIMBS)
    return [part.tolist() for part in np.array_split(np.array(names), count)]


class RqtNode(WindowNode):
    def __init__(self) -> None:
        super().__init__("rqt")
        if not shutil.which("rqt"):
            raise ForlacError("no rqt here, so no plots; it comes with a ROS 2 desktop install")
        self._plots_limbs = len(self.profile.joints) > _MOST_CURVES
        self._deadline, self._published_at = time.monotonic() + _TIMEOUT, 0.0
        self._motors: dict[str, Any] = {}
        if self._plots_limbs:  # a legend shows the topic, so each joint gets one with its name
            for name in self.profile.names:
                token = re.sub(r"[^A-Za-z0-9]+", "_", name).removesuffix("_joint").strip("_")
                self._motors[name] = self.add_publisher(
                    Float64, f"~/{'j' * (not token[:1].isalpha())}{token}"
                )
            self.subscribe(JointState, _MOTOR, self._on_motors)

    def open(self) -> None:
        needed = ["controller/state", *["odom"] * ("odom" in self.profile.sensors)]
        if not all(map(self._is_published, needed)) and time.monotonic() < self._deadline:
            return
        name = "limbs" if self._plots_limbs else "forlac"
        perspective = json.loads(shipped("config", f"{name}.perspective").read_text())
        manager = perspective["groups"]["pluginmanager"]
        plots = [self._speed(), *(self._by_limb() if self._plots_limbs else self._by_quantity())]
        for number, plot in enumerate(plots, 1):
            groups = manager["groups"][f"plugin__rqt_plot__Plot__{number}"]["groups"]
            _put(groups["plugin"], topics=plot.curves, y_limits=plot.y_limits and [*plot.y_limits])
            _put(groups["dock_widget__DataPlotWidget"], dock_widget_title=plot.title)
        plugins = {"rqt_plot/Plot": [*range(1, len(plots) + 1)], "rqt_reconfigure/Param": [1]}
        _put(manager, **{"running-plugins": plugins})
        nodes = [f"{self.get_namespace().rstrip('/')}/{n}" for n in ("controller", "simulator")]
        tuning = manager["groups"]["plugin__rqt_reconfigure__Param__1"]["groups"]["plugin"]
        if not self._plots_limbs:  # else the hundreds of sliders would keep the window from opening
            _put(tuning, selected_nodes=nodes)

        file = self.folder / "forlac.perspective"
        file.write_text(json.dumps(perspective))
        self.start("rqt", "--perspective-file", file)

    def _is_published(self, topic: str) -> bool:
        return bool(self.count_publishers(self.resolve_topic_name(topic)))

    def _speed(self) -> Plot:
        if self._is_published("odom"):
            return Plot([f"{self.resolve_topic_name('odom')}/twist/twist/linear/x"])
        return Plot(
            [f"{self.resolve_topic_name('controller/state')}/data"],
            "State",
            (-0.5, len(State) - 0.5),
        )

    def _by_quantity(self) -> list[Plot]:
        topics = map(
            self.resolve_topic_name, ("controller/error", "controller/health/damping", _MOTOR)
        )
        joints = range(len(self.profile.joints))
        return [Plot([f"{topic}/position[{j}]" for j in joints]) for topic in topics]

    def _by_limb(self) -> list[Plot]:
        plots = []
        for limb in limbs(self.profile.names):
            curves = [f"{self._motors[name].topic_name}/data" for name in limb]
            plots.append(Plot(curves, y_limits=(0.0, 1.0 + 0.4 * len(limb))))  # under the legend
        return plots

    def _on_motors(self, message: JointState) -> None:
        if (now := time.monotonic()) > self._published_at + _SAMPLE:
            self._published_at = now
            for name, value in zip(message.name, message.position, strict=False):
                if name in self._motors:
                    self._motors[name].publish(Float64(data=value))


def _put(group: dict[str, Any], **settings: object) -> None:
    """Into a group of a perspective, those that are given."""
    group["keys"] |= {k: {"type": "repr", "repr": repr(v)} for k, v in settings.items() if v}
