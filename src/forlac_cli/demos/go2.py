"""`forlac demo --robot go2`: a slalom with a weak leg and then a dead motor."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from forlac_cli import dds
from forlac_cli.demos import course
from forlac_cli.demos.course import Walk
from forlac_cli.demos.go2_picture import draw
from forlac_cli.demos.nodes import new_bag, own_domain, read_whole_run, run_nodes
from forlac_core.model import Model, load_robot
from forlac_core.profile import Profile
from forlac_lab.figures.plots import HEALTH
from forlac_lab.loop import ClosedLoop
from forlac_sim.events import Event, load_events
from forlac_sim.imperfections import Imperfections

ROBOT, EVENTS, DURATION, SEED = "go2", "demo-go2", 30, 0
_DRIVER = {"position_noise": 0.002, "velocity_noise": 0.1, "delay": 0.002}
_RUN_UP = 2.0  # s that the robot needs to rise and reach its speed


def demo(out: Path, speed: float) -> None:
    profile, model = load_robot(ROBOT)
    events, bag = load_events(EVENTS, profile.names), new_bag(out)
    scene = {"robot": ROBOT, "events": EVENTS, "duration": DURATION, "seed": SEED, **_DRIVER}
    with own_domain():
        dds.set_up()
        from forlac_cli.demos.pilot import piloting  # rclpy may be imported only now

        with piloting() as pilot:
            run_nodes(scene | {"speed": speed, "record": bag})
    motors = read_whole_run(bag, [HEALTH["motor"]], DURATION)[HEALTH["motor"]]

    print("\nThe same course and faults again, with no adaptation...", flush=True)
    walks = {"fixed": simulate(profile, model, events, "fixed"), "kalman": pilot.walk}
    falls = {law: _fall(profile, walk) for law, walk in walks.items()}
    report = {name: pilot.report.get(name, "unknown") for name in profile.names}
    print(summary(walks, falls, events))
    print("\nThe controller's health report, at the end:")
    print(*(f"  {name:<16}{text}" for name, text in report.items()), sep="\n")
    draw(walks, falls, events, motors, report, out / "demo-go2.png")
    print(f"\nPicture: {out / 'demo-go2.png'}\nBag:     {bag}")


def simulate(
    profile: Profile, model: Model, events: Sequence[Event], law: str, seed: int = SEED
) -> Walk:
    """The nodes' run, in this process."""
    loop, walk = ClosedLoop(profile, model, {"law": law}), Walk()
    loop.start(seed, events, Imperfections.model_validate(_DRIVER))
    while loop.plant.time < DURATION:
        walk.add(loop.plant.time, loop.torso)
        loop.steer(course.steer(loop.torso))
        loop.step()
    return walk


def _fall(profile: Profile, walk: Walk) -> float:
    """When the robot fell, in s; infinite if it did not."""
    time, torso = walk.between(0, DURATION)
    return float(time[profile.safety.fallen(torso)].min(initial=math.inf))


def summary(walks: Mapping[str, Walk], falls: Mapping[str, float], events: Sequence[Event]) -> str:
    edges = [_RUN_UP, *(event.at for event in events), DURATION]
    lines = [f"\nTold {course.SPEED} m/s. Means of speed, height and tilt:"]
    for start, end, fault in zip(edges[:-1], edges[1:], ["healthy", *events], strict=True):
        lines.append(f"{start:3.0f} to {end:2.0f} s  {fault}")
        for law, walk in walks.items():
            _, torso = walk.between(start, end)
            speed, height, tilt = np.mean([torso.forward_speed, torso.z, torso.tilt], axis=1)
            means = f"{speed:.2f} m/s  {100 * height:.1f} cm  {math.degrees(tilt):.1f}°"
            fell = f"fell at {falls[law]:.1f} s"
            lines.append(f"    {law:<8}{fell if falls[law] <= end else means}")
    return "\n".join(lines)
