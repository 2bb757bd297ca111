"""The `body` reference model under public policies, on robots that differ from their files.

    python benchmarks/body.py recovery go2=out/go2 g1=out/g1

Each ROBOT=MODEL is a folder of `forlac import`. `unlike.py` says how the robots differ.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from unlike import UnlikeLoop

from forlac_core.bodies.packages import body_file
from forlac_core.profile import load_profile
from forlac_lab.workers import Workers
from forlac_mrac.estimator.quantities import DRY_FRICTION, INERTIA
from forlac_mrac.gains import OUTER, REFERENCE
from forlac_mrac.health import Health
from forlac_sim.events import Event
from forlac_sim.terrain import Terrain

AT, FROM, END = 4.0, 5.0, 10.0  # s: the fault, and the span over which the gait is compared
LAWS = {"fixed": {"reference_model": "none"}, "kalman": {}}
SPELL = 20.0  # s for which the healthy hour keeps its ground and its load
QUANTITY = {"motor": "motor", "dry_friction": "dry_friction", "added_damping": "damping"}


class Fault(NamedTuple):
    kind: str
    amount: float
    joints: tuple[str, ...] | None = None

    def events(self):
        return [Event.of(self.kind, self.amount, AT, self.joints)]


class Run(NamedTuple):
    fell: bool
    gait: np.ndarray  # forward and sideways speed, turning speed and height, from `FROM` on
    named_after: float  # s until every struck joint was called faulty in the right quantity
    report: dict


def legs_of(loop):
    names = loop.profile.names
    size = 3 if loop.profile.name == "go2" else 6
    return [tuple(names[first : first + size]) for first in range(0, 12, size)]


def names_it(health, names, fault):
    health.update()
    found = (health.joint(names.index(joint)) for joint in fault.joints or names)
    return all(QUANTITY[fault.kind] in joint.faults for joint in found)


def run(loop, seed, fault=None, timed=False, end=END):
    loop.start(seed, fault.events() if fault else ())
    health, named_after = Health(loop.supervisor), np.inf
    loop.run(AT)
    while loop.plant.time < FROM - 1e-6:
        loop.step()
        if timed and named_after == np.inf and names_it(health, loop.profile.names, fault):
            named_after = loop.plant.time - AT
    seconds = []
    while loop.plant.time < end - 1e-6 and not (loop.fell and seconds):
        means = loop.measure(1.0)
        seconds.append([*means.velocity, means.height])
    health.update()
    return Run(loop.fell, np.mean(seconds, 0), named_after, health.estimates())


def recovery(robot, folder, seeds):
    """The gait after a fault, against that of the same robot and law without one."""
    loops = {law: UnlikeLoop(robot, folder, settings) for law, settings in LAWS.items()}
    legs = legs_of(loops["fixed"])
    joints = [joint for leg in legs for joint in leg]
    groups = {
        "each joint ×0.5": [Fault("motor", 0.5, (joint,)) for joint in joints],
        "each leg ×0.5": [Fault("motor", 0.5, leg) for leg in legs],
    }
    if robot == "go2":
        groups["all motors ×0.5"] = [Fault("motor", 0.5)]
        groups["2 N·m of friction"] = [Fault("dry_friction", 2.0)]
        groups["0.7 N·m·s/rad of damping"] = [Fault("added_damping", 0.7)]
    else:
        groups["both legs ×0.6"] = [Fault("motor", 0.6, tuple(joints))]
    healthy = {law: [run(loop, seed) for seed in seeds] for law, loop in loops.items()}
    fell = " | ".join(
        f"{sum(r.fell for r in runs)} of {len(runs)} | | |" for runs in healthy.values()
    )
    yield "| Fault |" + " Falls | m/s | rad/s | cm |" * 2 + "\n" + "|---" * 9 + "|"
    yield f"| none | {fell} |"
    for name, faults in groups.items():
        cells = []
        for law, loop in loops.items():
            # Under `fixed` the seeds take a group's faults in turn, to save time.
            tried = [
                (fault, index)
                for which, fault in enumerate(faults)
                for index in range(len(seeds))
                if law == "kalman" or index % len(faults) == which
            ]
            runs = {key: run(loop, seeds[key[1]], key[0]) for key in tried}
            errors = {fault: [] for fault in faults}
            for (fault, index), one in runs.items():
                if not (one.fell or healthy[law][index].fell):
                    change = np.abs(one.gait - healthy[law][index].gait)
                    errors[fault].append([np.hypot(*change[:2]), change[2], 100 * change[3]])
            means = [np.mean(some, 0) for some in errors.values() if some]
            cells.append(f"{sum(r.fell for r in runs.values())} of {len(runs)}")
            cells += map(format, np.max(means, 0), (".3f", ".3f", ".1f")) if means else [""] * 3
        yield f"| {name} | {' | '.join(cells)} |"


def naming(robot, folder, seeds):
    """One loaded joint at a time. On the G1 those are the hip's pitch and roll, and the knee."""
    loop = UnlikeLoop(robot, folder)
    joints = [joint for leg in legs_of(loop) for joint in leg]
    loaded = [
        j for j in joints if robot == "go2" or any(w in j for w in ("p_pitch", "p_roll", "knee"))
    ]
    cases = [
        ("motor", 0.85),
        ("motor", 0.7),
        ("motor", 0.5),
        ("dry_friction", 2.5),
        ("added_damping", 0.8),
    ]
    yield "| Fault | Named, and no other | Median time [s] | Motor within 0.05 | Within 2σ |"
    yield "|---" * 5 + "|"
    for kind, amount in cases:
        right, times, near, covered = [], [], [], []
        for seed in seeds:
            struck = loaded[seed % len(loaded)]
            one = run(loop, seed, Fault(kind, amount, (struck,)), timed=True, end=8.0)
            found = one.report["joints"]
            faulty = {name for name, joint in found.items() if joint["verdict"] == "faulty"}
            words = QUANTITY[kind].replace("_", " ")
            reason = found[struck]["reason"]
            right.append(faulty == {struck} and reason.startswith(words) and "," not in reason)
            times.append(one.named_after)
            model, dofs = loop.plant.model, loop.plant.dofs
            truths = {
                "motor": loop.plant.faults["motor"].level,
                "dry_friction": model.dof_frictionloss[dofs],
                "damping": model.dof_damping[dofs],
            }
            j = loop.profile.names.index(struck)
            near.append(abs(found[struck]["motor"]["value"] - truths["motor"][j]) <= 0.05)
            estimate = found[struck][QUANTITY[kind]]
            covered.append(
                abs(estimate["value"] - truths[QUANTITY[kind]][j]) <= 2 * estimate["sigma"]
            )
        counts = [f"{sum(some)} of {len(some)}" for some in (right, near, covered)]
        counts.insert(1, f"{np.median(times):.2f}")
        yield f"| {kind} {amount:g} | {' | '.join(counts)} |"


def payload(robot, folder, seeds):
    loop = UnlikeLoop(robot, folder)
    yield "| Payload [kg] | Read: mean ± deviation | Within 15% | Within 2σ | A joint blamed |"
    yield "|---" * 5 + "|"
    for mass in (1.0, 3.0, 5.0):
        reports = [run(loop, seed, Fault("payload", mass)).report for seed in seeds]
        read, sigma = np.array([list(report["payload"].values()) for report in reports]).T
        blamed = sum(
            any(joint["verdict"] in ("faulty", "suspect") for joint in report["joints"].values())
            for report in reports
        )
        near, covered = (np.sum(np.abs(read - mass) <= bound) for bound in (0.15 * mass, 2 * sigma))
        yield f"| {mass:g} | {read.mean():.2f} ± {read.std():.2f} | {near} | {covered} | {blamed} |"


def weakest(robot, folder, seeds):
    """The least of 0, 0.1, … 1 at which no seed falls, by bisection. One side stands for both."""
    loops = [UnlikeLoop(robot, folder, settings) for settings in LAWS.values()]
    legs = legs_of(loops[0])
    places = {joint: (joint,) for leg in legs[::2] for joint in leg}
    places |= {f"the leg of {leg[0]}": leg for leg in legs[::2]} | {"all legs": sum(legs, ())}
    yield "| Motors | `fixed` | `kalman` |\n|---|---|---|"
    for name, joints in places.items():
        cells = []
        for loop in loops:
            falls, stands = -1, 10
            while stands - falls > 1:
                tenths = (falls + stands) // 2
                fault = Fault("motor", tenths / 10, joints)
                fell = any(run(loop, seed, fault, end=8.0).fell for seed in seeds)
                falls, stands = (tenths, stands) if fell else (falls, tenths)
            cells.append(f"{stands / 10:g}")
        yield f"| {name} | {' | '.join(cells)} |"


def hung(robot, folder, seeds):
    """The policy swings the legs of a robot that hangs from the start, or is lifted at 4 s."""
    loop = UnlikeLoop(robot, folder)
    yield "| Hung from | Blamed | Largest change of a gain | Friction [N·m] | Rotor [kg·m²] |"
    yield "|---" * 5 + "|"
    for at in (0, AT):
        blamed, gains, errors = 0, [], []
        for seed in seeds:
            loop.start(seed, [Event.of("hanging", 0.4, at)])
            loop.run(END)
            health, model, dofs = Health(loop.supervisor), loop.plant.model, loop.plant.dofs
            blamed += any(text.startswith("faulty") for text in health.texts().values())
            gains.append(np.abs(loop.controller.gains[OUTER, :, REFERENCE] - 1).max())
            friction = health.values[:, DRY_FRICTION] - model.dof_frictionloss[dofs]
            rotor = (
                health.values[:, INERTIA] + loop.profile.body.armature - model.dof_armature[dofs]
            )
            errors.append(np.abs([friction, rotor])[:, :12])
        friction, rotor = np.median(errors, (0, 2))
        yield f"| {at:g} s | {blamed} | {max(gains):.2f} | {friction:.2f} | {rotor:.4f} |"


def likeness(robot, folder, seeds, plant=None):
    """How far the gait is from that on the file's own body under `fixed`, by two-second means."""

    def gait(loop, seed, events=()):
        loop.start(seed, events)
        loop.run(AT)
        spans = [loop.measure(2.0) for _ in range(3)]
        return np.array([[*means.velocity, means.height] for means in spans])

    own = str(body_file(load_profile(robot).body))
    trained = UnlikeLoop(robot, folder, LAWS["fixed"], plant=own)
    wanted = [gait(trained, seed) for seed in seeds]
    rows = {"5 kg of payload": (own, [Event.of("payload", 5, 2)])}
    rows |= {Path(plant).name: (plant, [])} if plant else {}
    yield "| Robot |" + " m/s | rad/s | cm |" * 2 + "\n" + "|---" * 7 + "|"
    for name, (file, events) in rows.items():
        cells = []
        for settings in LAWS.values():
            loop = UnlikeLoop(robot, folder, settings, plant=file)
            change = np.abs(np.subtract([gait(loop, seed, events) for seed in seeds], wanted))
            forward, sideways, turning, height = change.mean((0, 1))
            cells += f"{np.hypot(forward, sideways):.3f}", f"{turning:.3f}", f"{100 * height:.1f}"
        yield f"| {name} | {' | '.join(cells)} |"


def spell(loop, rng, health):
    """Walk, turn and stand under pushes. Return the squared errors of speed, and who was blamed."""
    errors, blamed, weight = [], set(), 9.81 * loop.plant.model.body_mass.sum()
    began = loop.plant.time
    while loop.plant.time < began + SPELL - 1e-6 and not loop.fell:
        loop.stands = rng.random() < 0.15
        if rng.random() < 0.4:
            force = rng.normal(0, 0.12 * weight, 3) * [1, 1, 0.3]
            loop.plant.push(np.concatenate([force, np.cross(rng.normal(0, 0.08, 3), force)]))
        for tenth in range(20):
            if tenth == 2:
                loop.plant.push(0.0)
            errors.append(np.sum((loop.measure(0.1).velocity - loop.policy.command) ** 2))
            if loop.controller.estimator and not loop.fell:
                health.update()
                blamed |= {
                    f"{loop.plant.time:5.1f} s {name}: {text}"
                    for name, text in health.texts().items()
                    if text.startswith("faulty")
                }
    return errors, blamed


def hour(robot, folder, seeds):
    """Two minutes a seed, each on one of four grounds, with a payload put on and taken off."""
    grounds = [Terrain(terrain=kind) for kind in ("flat", "rough", "steps", "flat")]
    if robot == "g1":  # these policies were trained on the flat
        grounds[1:3] = (Terrain(terrain=kind, terrain_size=0.015) for kind in ("rough", "steps"))
    yield "| Law | Minutes | Falls | Speed error | Runs with a joint called faulty |"
    yield "|---" * 5 + "|"
    for law, settings in LAWS.items():
        loops = [UnlikeLoop(robot, folder, settings, ground) for ground in grounds]
        errors, falls, blames = [], 0, []
        for seed in seeds:
            loop, rng = loops[seed % 4], np.random.default_rng([seed, 14])
            events = [Event.of("ground_friction", 0.35)] * (seed % 4 == 3)
            for at in (SPELL, 4 * SPELL):
                events += [
                    Event.of("payload", rng.uniform(1, 5), at),
                    Event.of("payload", 0, at + SPELL),
                ]
            loop.start(seed, events)
            health, blamed = Health(loop.supervisor), set()
            for _ in range(6):
                some, names = spell(loop, rng, health)
                errors, blamed = errors + some, blamed | names
            falls += loop.fell
            blames += [f"seed {seed}, {min(blamed)}"] if blamed else []
        cells = (
            law,
            f"{len(errors) / 600:.0f}",
            falls,
            f"{np.sqrt(np.mean(errors)):.3f}",
            len(blames),
        )
        yield f"| {' | '.join(map(str, cells))} | {'; '.join(blames)}"


def tabulate(table, robot, folder, seeds, more):
    title = f"\n{table.__name__}: {robot}, {Path(folder).name}\n"
    return "\n".join([title, *table(robot, folder, seeds, *more)])


def main():
    tables = recovery, naming, payload, weakest, hour, hung, likeness
    tables = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("models", nargs="+", metavar="ROBOT=MODEL")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--plant", help="for `likeness`: another MJCF or URDF of the robot")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.seeds)
    more = [given.plant] if given.plant else []
    tasks = [(tables[given.table], *model.split("=", 1), seeds, more) for model in given.models]
    for text in Workers(given.jobs).each(tabulate, tasks):
        print(text, flush=True)


if __name__ == "__main__":
    main()
