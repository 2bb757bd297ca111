"""What the estimator costs for one window, and for one tick without a window.

python benchmarks/window.py go2=out/go2 g1=out/g1
"""

import sys
import time

import numpy as np
from tables import table
from unlike import UnlikeLoop


def timed(function, spent):
    def call(*arguments):
        began = time.perf_counter()
        result = function(*arguments)
        spent.append(time.perf_counter() - began)
        return result

    return call


rows = []
for robot, folder in (given.split("=", 1) for given in sys.argv[1:]):
    loop = UnlikeLoop(robot, folder)
    loop.start(0)
    loop.run(2)
    estimator, windows, ticks = loop.controller.estimator, [], []
    estimator.update = timed(estimator.update, windows)
    loop.supervisor.tick = timed(loop.supervisor.tick, ticks)
    loop.run(20)
    window, worst = 1e6 * np.percentile(windows, [50, 99])
    rows.append(
        (robot.capitalize(), f"{window:.0f}", f"{worst:.0f}", f"{1e6 * np.median(ticks):.1f}")
    )
print(table(("Robot", "Window, median [µs]", "Window, p99 [µs]", "Tick, median [µs]"), rows))
