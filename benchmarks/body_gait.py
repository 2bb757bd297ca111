"""The tables of `body.py` that say how the robot walks."""

import sys
from pathlib import Path

import numpy as np
from unlike import AT, LAWS, Fleet, UnlikeLoop

from forlac_core.bodies.packages import body_file
from forlac_core.profile import load_profile
from forlac_sim.events import Event

FROM, END = 5.0, 10.0  # s: the span over which the gait is compared
ERRORS = {"velocity [m/s]": ".3f", "turning [rad/s]": ".3f", "height [cm]": ".1f"}


def gait(loop, seconds):
    """The mean forward, sideways and turning speed, and the height."""
    means = loop.measure(seconds)
    return np.array([*means.velocity, means.height])


def distance(one, other):
    """As `ERRORS` lists them."""
    forward, sideways, turning, height = np.abs(one - other)
    return np.hypot(forward, sideways), turning, 100 * height


def error_cells(law, errors):
    return {
        f"`{law}`: {title}": "" if errors is None else format(errors[k], form)
        for k, (title, form) in enumerate(ERRORS.items())
    }


def gait_after(fleet, seed, event=None, end=END):
    """None if the robot falls."""
    loop, seconds = fleet.start(seed, [event] if event else []), []
    loop.run(FROM)
    while loop.plant.time < end - 1e-6 and not loop.fell:
        seconds.append(gait(loop, 1.0))
    return None if loop.fell else np.mean(seconds, 0)


def recovery(robot, folders, seeds):
    """The gait after a fault, against that of the same robot and law without one."""
    fleets = {law: Fleet(robot, folders, settings) for law, settings in LAWS.items()}
    legs, joints = fleets["fixed"].legs, fleets["fixed"].leg_joints
    groups = {
        "none": [None],
        "each leg joint ×0.5": [Event.of("motor", 0.5, AT, [joint]) for joint in joints],
        "each leg ×0.5": [Event.of("motor", 0.5, AT, leg) for leg in legs],
    }
    if robot == "go2":
        groups["all motors ×0.5"] = [Event.of("motor", 0.5, AT)]
        groups["2 N·m of friction"] = [Event.of("dry_friction", 2.0, AT)]
        groups["0.7 N·m·s/rad of damping"] = [Event.of("added_damping", 0.7, AT)]
    else:
        groups["both legs ×0.6"] = [Event.of("motor", 0.6, AT, joints)]
        # Under `fixed`, this is what a law would give that knew the fault at once.
        groups["both legs' torque limits ×0.6"] = [Event.of("torque_limit", 0.6, AT, joints)]
    healthy = {law: {seed: gait_after(fleets[law], seed) for seed in seeds} for law in LAWS}
    for name, events in groups.items():
        row = {"Fault": name}
        for law, fleet in fleets.items():
            falls, means = [], []
            for which, event in enumerate(events):
                # Under `fixed` the seeds take a group's faults in turn, to save time.
                tried = seeds if law == "kalman" else seeds[which :: len(events)]
                after = {
                    s: gait_after(fleet, s, event) if event else healthy[law][s] for s in tried
                }
                falls += [one is None for one in after.values()]
                errors = [
                    distance(one, healthy[law][seed])
                    for seed, one in after.items()
                    if event and one is not None and healthy[law][seed] is not None
                ]
                means += [np.mean(errors, 0)] if errors else []
            row[f"`{law}`: falls"] = f"{sum(falls)} of {len(falls)}"
            row |= error_cells(law, np.max(means, 0) if means else None)
        yield row


def pushes_survived(loop, rng):
    """Of eight, each from a new side and harder than the last."""
    weight = 9.81 * loop.plant.model.body_mass.sum()
    loop.run(FROM)
    for survived in range(8):
        angle, force = rng.uniform(0, 2 * np.pi), weight * (0.25 + 0.05 * survived)
        loop.plant.push(force * np.array([np.cos(angle), np.sin(angle), 0, 0, 0, 0]))
        loop.run(0.2)
        loop.plant.push(0.0)
        loop.run(1.8)
        if loop.fell:
            print(loop.supervisor.reason, file=sys.stderr)
            return survived
    return 8


def pushes(robot, folders, seeds):
    """A healthy robot, in turn with and without slippery ground and a payload."""
    row = {}
    for law, settings in LAWS.items():
        fleet, counts = Fleet(robot, folders, settings), []
        for seed in seeds:
            turn = seed // len(folders)
            events = [Event.of("ground_friction", 0.35)] * (turn % 2)
            events += [Event.of("payload", 3, 2)] * (turn // 2 % 2)
            rng = np.random.default_rng([seed, 16])
            counts.append(pushes_survived(fleet.start(seed, events), rng))
        error = np.std(counts) / np.sqrt(len(counts))
        row[f"Pushes survived under `{law}`"] = f"{np.mean(counts):.1f} ± {error:.1f}"
    yield row


def weakest(robot, folders, seeds):
    """The least of 0, 0.1, … 1 at which no seed falls, by bisection. One side stands for both."""
    fleets = {law: Fleet(robot, folders, settings) for law, settings in LAWS.items()}
    legs = fleets["fixed"].legs
    places = {f"`{joint}`": (joint,) for leg in legs[::2] for joint in leg}
    places |= {f"the leg of `{leg[0]}`": leg for leg in legs[::2]} | {"all legs": sum(legs, ())}
    for name, joints in places.items():
        row = {"Motors": name}
        for law, fleet in fleets.items():
            falls, stands = -1, 10
            while stands - falls > 1:
                tenths = (falls + stands) // 2
                event = Event.of("motor", tenths / 10, AT, joints)
                fell = any(gait_after(fleet, seed, event, end=8.0) is None for seed in seeds)
                falls, stands = (tenths, stands) if fell else (falls, tenths)
            row[f"`{law}`"] = f"{stands / 10:g}"
        yield row


def likeness(robot, folders, seeds, plant=None):
    """How far the gait is from that on the file's own body under `fixed`, by two-second means."""

    def gaits(folder, law, file, events=()):
        loop, found = UnlikeLoop(robot, folder, LAWS[law], plant=file), []
        for seed in seeds:
            loop.start(seed, events)
            loop.run(AT)
            found += [gait(loop, 2.0) for _ in range(3)]
        return found

    own = str(body_file(load_profile(robot).body))
    cases = {"the identified joints": (plant,)} if plant else {}
    cases["5 kg of payload"] = own, [Event.of("payload", 5, 2)]
    for folder in folders:
        wanted = gaits(folder, "fixed", own)
        for name, case in cases.items():
            row = {"Policy": f"`{Path(folder).name}`", "With": name}
            for law in LAWS:
                errors = list(map(distance, gaits(folder, law, *case), wanted))
                row |= error_cells(law, np.mean(errors, 0))
            yield row
