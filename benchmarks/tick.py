"""The time of a controller tick as the joints grow in number."""

import time

import numpy as np
from tables import table

from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_lab.loop import ClosedLoop
from forlac_mrac.controller import Controller
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.supervision.supervisor import Supervisor


def repeated(profile, models, copies):
    """A robot of `copies` cheetahs that move alike, with a network of the same width."""

    def inputs(weights):
        blocks = np.tile(weights[:-1].reshape(3, 6, -1), (1, copies, 1)) / np.float32(copies)
        return np.vstack([blocks.reshape(18 * copies, -1), weights[-1:]])

    def outputs(weights):
        return np.tile(weights.reshape(-1, 2, 6), copies).reshape(len(weights), -1)

    joints = {f"{n}{copy}": joint for copy in range(copies) for n, joint in profile.joints.items()}
    return profile.model_copy(update={"joints": joints}), FittedModels(
        np.tile(models.linear, (copies, 1, 1)),
        np.tile(models.typical, (copies, 1)),
        inputs(models.first),
        models.second,
        outputs(models.third),
        outputs(inputs(models.skip)),
    )


def main():
    profile = load_profile("cheetah")
    model = load_model(profile)
    loop, log = ClosedLoop(profile, model), []
    loop.start(0)
    for _ in range(1000):
        loop.step(log)

    rows = []
    for copies, law in (
        (1, "kalman"),
        (1, "gradient"),
        (2, "kalman"),
        (5, "kalman"),
        (10, "kalman"),
    ):
        robot = repeated(profile, FittedModels.of(model), copies)
        supervisor = Supervisor(Controller(*robot, {"law": law, "start_enabled": True}))
        spent = []
        for tick, row in enumerate(log):
            position, velocity, _, reference = np.tile(row[1:].reshape(4, 6), copies)
            supervisor.take_reference(reference)
            began = time.perf_counter()
            supervisor.tick(tick * 2_000_000, position, velocity)
            spent.append(time.perf_counter() - began)
        assert supervisor.armed
        by_phase = 1e6 * np.reshape(spent[1000:], (-1, 5)).mean(0)
        rows.append([6 * copies, f"`{law}`", f"{by_phase.mean():.0f}", f"{by_phase.max():.0f}"])
    print(table(["Joints", "Law", "Mean tick [µs]", "Tick that runs the estimator [µs]"], rows))


if __name__ == "__main__":
    main()
