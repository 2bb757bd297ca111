"""`forlac demo`: the three nodes meet three faults, beside the same seed under `fixed`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from forlac_cli.demos.nodes import Curves, new_bag, own_domain, read_whole_run, run_nodes
from forlac_core.model import load_model
from forlac_core.profile import Profile, load_profile
from forlac_lab.figures.plots import HEALTH, Curve, draw_health, draw_speed, save_with_legend
from forlac_lab.loop import ClosedLoop
from forlac_mrac.health import Health
from forlac_sim.events import NOMINAL, Event, Timeline, load_events

ROBOT, EVENTS, DURATION, SEED = "cheetah", "demo", 30, 0
_RUN_UP = 4.0  # s that the robot needs to reach its speed

Phase = tuple[float, float, str]  # start, end, the fault


def demo(out: Path, speed: float) -> None:
    profile, bag = load_profile(ROBOT), new_bag(out)
    events = load_events(EVENTS, profile.names)
    scene = {"robot": ROBOT, "events": EVENTS, "duration": DURATION, "seed": SEED}
    with own_domain():
        run_nodes(scene | {"speed": speed, "record": bag})
    recorded = read_whole_run(bag, HEALTH.values(), DURATION)

    print("\nThe same seed again, with no adaptation...", flush=True)
    laws = {"fixed": simulate(profile, events, "fixed", DURATION), "kalman": recorded}
    phases = _phases(events)
    print(summary(laws, phases))
    draw(laws, profile, events, phases, out / "demo.png")
    print(f"\nPicture: {out / 'demo.png'}\nBag:     {bag}")


def simulate(profile: Profile, events: Sequence[Event], law: str, duration: float) -> Curves:
    """What a bag of the nodes would hold: in lock-step they follow the same trajectory."""
    loop = ClosedLoop(profile, load_model(profile), {"law": law})
    loop.start(SEED, events)
    health = Health(loop.supervisor)  # it estimates under every law
    times, torsos, estimates = [], [], []
    while True:
        times.append(loop.plant.time)
        torsos.append([[loop.torso.forward_speed, loop.torso.x]])
        health.update()
        estimates.append(np.stack([health.values, health.sigmas], -1))
        if loop.plant.time >= duration:
            break
        loop.step()
    time, values = np.array(times), np.array(estimates)
    curves = {t: Curve(time, values[:, :, k], profile.names) for k, t in enumerate(HEALTH.values())}
    return curves | {"odom": Curve(time, np.array(torsos), ["torso"])}


def _phases(events: Sequence[Event]) -> list[Phase]:
    """Each fault lasts until the next; the events that undo one go unnamed."""
    faults = [event for event in events if event.amount != NOMINAL[event.kind]]
    edges = [_RUN_UP, *(event.at for event in faults), DURATION]
    return list(zip(edges[:-1], edges[1:], ["healthy", *map(str, faults)], strict=True))


def summary(laws: Mapping[str, Curves], phases: Sequence[Phase]) -> str:
    lines = [f"\n{'Mean speed [m/s]':<44}" + "".join(f"{law:>8}" for law in laws)]
    for start, end, fault in phases:
        line = f"{start:3.0f} to {end:2.0f} s  {fault:<32}"
        for curves in laws.values():
            time, values, _ = curves["odom"]
            span = np.clip([start, end], time[0], time[-1])
            line += f"{np.diff(np.interp(span, time, values[:, 0, 1]))[0] / np.ptp(span):8.2f}"
        lines.append(line)
    return "\n".join(lines)


def draw(
    laws: Mapping[str, Curves],
    profile: Profile,
    events: Sequence[Event],
    phases: Sequence[Phase],
    out: Path,
) -> None:
    figure = Figure(figsize=(14, 9.5), layout="constrained")
    grid = figure.subplots(5, 2, sharex=True, sharey="row", height_ratios=[2, 1, 1, 1, 1])
    time, truth = _truth(profile, events)
    notes = {"fixed": "estimates, but does not adapt", "kalman": "adapts (three ROS 2 nodes)"}
    for (law, curves), (top, *below) in zip(laws.items(), grid.T, strict=True):
        draw_speed(top, curves["odom"])
        heading = f"{law}: {notes[law]}"
        top.text(0.5, 1.16, heading, transform=top.transAxes, ha="center", size=13, weight="bold")
        for axes, (quantity, topic) in zip(below, HEALTH.items(), strict=True):
            draw_health(axes, curves[topic], profile.names, quantity)
            axes.plot(time, truth[quantity], "k--", linewidth=1)
        for start, _, fault in phases[1:]:
            place = top.get_xaxis_transform()
            top.text(start + 0.2, 0.97, fault, transform=place, size=8, va="top", color="C3")
            for axes in (top, *below):
                axes.axvline(start, color="C3", linewidth=0.8, alpha=0.6)
        below[-1].set(xlabel="time [s]", xlim=(0, DURATION))
    grid[0, 0].set_ymargin(0.14)  # room for the faults' names
    true = Line2D([], [], color="black", linestyle="--", linewidth=1, label="true value")
    save_with_legend(figure, profile.names, out, [true])


def _truth(profile: Profile, events: Sequence[Event]) -> tuple[list[float], dict[str, list[float]]]:
    """What the simulator did to the first joint; the demo's faults strike all alike."""
    timeline, now = Timeline(profile.names, events), {str(k): v for k, v in NOMINAL.items()}
    time, states = np.linspace(0, DURATION, 20 * DURATION + 1).tolist(), []
    for moment in time:
        now = now | {kind: amounts[0] for kind, amounts in timeline.advance(moment).items()}
        states.append(now)
    return time, {quantity: [state[quantity] for state in states] for quantity in HEALTH}
