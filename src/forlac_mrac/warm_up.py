"""Running every compiled function once, on a spare controller, so that no real tick waits."""

from collections.abc import Mapping

import numpy as np

from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso
from forlac_mrac.controller import Controller
from forlac_mrac.health import Health
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.supervision.supervisor import Supervisor


def warm_up(profile: Profile, models: FittedModels | None, like: Mapping[str, object]) -> None:
    """`like` holds the real controller's settings."""
    settings = {
        name: like[name] for name in ("command_form", "reference_model", "law") if name in like
    }
    settings |= {"start_enabled": True, "safety.ramp": 0.01}
    spare = Supervisor(Controller(profile, models, settings))
    controller, middle = spare.controller, profile.column("range").mean(1)
    laws = list(controller.laws)
    ticks = int(0.06 / profile.period) + 6
    for tick in range(len(laws) * ticks):
        if tick % ticks == 0:
            controller.configure({"law": laws[tick // ticks]})
        spare.take_reference(middle)
        for topic, torso in spare.torsos.items():
            torso.take(Torso(z=1e3) if topic == "odom" else Imu(), spare.now)
        spare.tick(round(tick * profile.period * 1e9), middle, np.zeros_like(middle))
    # A robot at rest may teach nothing, and one with postures is still rising.
    if estimator := controller.estimator:
        for tick in range(ticks + int(0.1 / profile.period)):
            time = 10 + tick * profile.period
            estimator.model.take_torso(time, Imu())
            if estimator.observe(time, middle, controller.command):
                estimator.update(controller.commands)
        estimator.model.explain(estimator.windows)
        estimator.filter.rehearse(estimator.windows)
    Health(spare).texts()


def warm_up_filter(
    profile: Profile, models: FittedModels | None, settings: Mapping[str, object]
) -> None:
    """Only the part of `warm_up` that takes longest to compile."""
    if estimator := Controller(profile, models, settings).estimator:
        estimator.filter.rehearse(estimator.windows)
