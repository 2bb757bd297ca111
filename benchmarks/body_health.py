"""The tables of `body.py` that say how far the health report can be trusted."""

import sys

import numpy as np
from unlike import AT, LAWS, Fleet

from forlac_mrac.estimator.quantities import DRY_FRICTION, INERTIA, MOTOR
from forlac_mrac.gains import OUTER, REFERENCE
from forlac_mrac.health import Health
from forlac_sim.events import Event
from forlac_sim.terrain import Terrain

WATCHED, TIMED = 4.0, 2.0  # s after the fault: until the report is read, and while it is awaited
SPELL = 20.0  # s for which the healthy hour keeps its load
QUANTITY = {"motor": "motor", "dry_friction": "dry_friction", "added_damping": "damping"}
# A joint counts as loaded from this root mean square torque in N·m, and as moving from this speed.
LOADED, MOVING = {"go2": 4.0, "g1": 10.0}, 1.0
WORN = {"go2": (2.5, 0.8), "g1": (4.0, 1.5)}  # N·m of friction, and N·m·s/rad of damping


def count(some):
    return f"{sum(some)} of {len(some)}"


def faults_in(health, names):
    """{joint: its faulty quantities}"""
    health.update()
    return {name: found for j, name in enumerate(names) if (found := health.joint(j).faults)}


def joints_to_strike(robot, fleet, seed):
    """A loaded joint and a moving one, by what they do in the same run with no fault."""
    loop, rows = fleet.start(seed), []
    loop.run(AT)
    while loop.plant.time < AT + WATCHED - 1e-6:
        loop.step()
        rows.append((loop.efforts.mean(0), loop.joints[1]))
    torques, speeds = np.sqrt(np.mean(np.square(rows), 0))[:, : len(fleet.leg_joints)]
    rng = np.random.default_rng([seed, 15])
    return [
        rng.choice(np.flatnonzero(sizes >= min(least, sizes.max())))
        for sizes, least in ((torques, LOADED[robot]), (speeds, MOVING))
    ]


def naming(robot, folders, seeds):
    """One joint at a time: a loaded one for a weak motor, and else a moving one."""
    fleet, (friction, damping) = Fleet(robot, folders), WORN[robot]
    struck = {seed: joints_to_strike(robot, fleet, seed) for seed in seeds}
    cases = {f"motor ×{share}": ("motor", share) for share in (0.85, 0.7, 0.5)}
    cases[f"{friction:g} N·m of friction"] = "dry_friction", friction
    cases[f"{damping:g} N·m·s/rad of damping"] = "added_damping", damping
    for title, (kind, amount) in cases.items():
        right, times, near, covered, quantity = [], [], [], [], QUANTITY[kind]
        for seed in seeds:
            j = struck[seed][kind != "motor"]
            name = fleet.names[j]
            loop = fleet.start(seed, [Event.of(kind, amount, AT, [name])])
            health, plant, named = Health(loop.supervisor), loop.plant, False
            loop.run(AT)
            while not named and plant.time < AT + TIMED:
                loop.step()
                health.update()
                named = quantity in health.joint(j).faults
            times.append(plant.time - AT if named else np.inf)
            loop.run(AT + WATCHED - plant.time - 1e-6)
            right.append(faults_in(health, fleet.names) == {name: (quantity,)})
            found = health.estimates()["joints"][name]
            truth = {
                "motor": plant.faults["motor"].level[j],
                "dry_friction": plant.model.dof_frictionloss[plant.dofs[j]],
                "damping": plant.model.dof_damping[plant.dofs[j]],
            }
            near.append(abs(found["motor"]["value"] - truth["motor"]) <= 0.05)
            error = found[quantity]["value"] - truth[quantity]
            covered.append(abs(error) <= 2 * found[quantity]["sigma"])
            if not right[-1]:
                print(f"{title}, seed {seed}, {name}: {health.joint(j)}", file=sys.stderr)
        median = np.median(times)
        yield {
            "Fault": title,
            "Named": count(right),
            "Median time [s]": f"{median:.2f}" if np.isfinite(median) else f"over {TIMED:g}",
            "Motor within 0.05": count(near),
            "Within 2σ": count(covered),
        }


def payload(robot, folders, seeds):
    fleet = Fleet(robot, folders)
    for mass in (1.0, 3.0, 5.0):
        readings, blamed = [], []
        for seed in seeds:
            loop = fleet.start(seed, [Event.of("payload", mass, AT)])
            loop.run(AT + 6)
            health = Health(loop.supervisor)
            readings.append(health.payload)
            blamed.append(any(t.startswith(("faulty", "suspect")) for t in health.texts().values()))
        read, sigma = np.transpose(readings)
        yield {
            "Payload [kg]": f"{mass:g}",
            "Read [kg]": f"{read.mean():.2f} ± {read.std():.2f}",
            "Within 15%": count(np.abs(read - mass) <= 0.15 * mass),
            "Within 2σ": count(np.abs(read - mass) <= 2 * sigma),
            "A joint blamed": count(blamed),
        }


def hung(robot, folders, seeds):
    """The policy swings the legs of a robot that hangs, or the robot lies down for a while."""
    fleet = Fleet(robot, folders)
    cases = {"hung from the start": 0, "lifted at 4 s": AT, "lying from 4 s to 10 s": None}
    for title, at in cases.items():
        blamed, gains, errors = [], [], []
        for seed in seeds:
            loop = fleet.start(seed, [] if at is None else [Event.of("hanging", 0.4, at)])
            loop.run(AT)
            if at is None:
                assert loop.supervisor.lie_down() is None
                loop.run(6)
                assert loop.supervisor.enable() is None
            loop.run(6)
            health, model, dofs = Health(loop.supervisor), loop.plant.model, loop.plant.dofs
            blamed.append(bool(faults_in(health, fleet.names)))
            gains.append(np.abs(loop.controller.gains[OUTER, :, REFERENCE] - 1).max())
            friction = health.values[:, DRY_FRICTION] - model.dof_frictionloss[dofs]
            rotor = health.values[:, INERTIA] + loop.profile.body.armature
            errors.append(np.abs([friction, rotor - model.dof_armature[dofs]])[:, :12])
        friction, rotor = np.median(errors, (0, 2))
        yield {
            "Case": title,
            "A joint blamed": count(blamed),
            "Largest change of a gain": f"{max(gains):.0%}",
            "Median error of friction [N·m]": f"{friction:.2f}",
            "Median error of rotor inertia [kg·m²]": f"{rotor:.4f}",
        }


def spell(loop, rng, health):
    """Walk, turn and stand under pushes. Return the squared errors of speed, and who was blamed."""
    errors, blamed, weight = [], [], 9.81 * loop.plant.model.body_mass.sum()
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
            if health and not loop.fell and (faults := faults_in(health, loop.profile.names)):
                blamed.append(f"{loop.plant.time:.1f} s: {faults}")
    return errors, blamed


def payloads(rng, *times):
    """Each is put on at one of the times, and taken off after a spell."""
    amounts = [(rng.uniform(1, 5), 0) for _ in times]
    return [
        Event.of("payload", amount, at + spells * SPELL)
        for at, pair in zip(times, amounts, strict=True)
        for spells, amount in enumerate(pair)
    ]


def hour(robot, folders, seeds):
    """Two minutes a seed, each on one of four grounds, with a payload put on and taken off."""
    grounds = [Terrain(terrain=kind) for kind in ("flat", "rough", "steps", "flat")]
    if robot == "g1":  # these policies were trained on the flat
        grounds[1:3] = (Terrain(terrain=kind, terrain_size=0.015) for kind in ("rough", "steps"))
    for law, settings in LAWS.items():
        fleets = [Fleet(robot, folders, settings, ground) for ground in grounds]
        errors, falls, blames = [], {True: [], False: []}, []
        for seed in seeds:
            ground, rng = seed // len(folders) % 4, np.random.default_rng([seed, 14])
            slippery = ground == 3
            events = [Event.of("ground_friction", 0.35)] * slippery
            loop = fleets[ground].start(seed, events + payloads(rng, SPELL, 4 * SPELL))
            health, blamed = Health(loop.supervisor) if loop.controller.estimator else None, []
            for _ in range(6):
                some, names = spell(loop, rng, health)
                errors, blamed = errors + some, blamed + names
            falls[slippery].append(loop.fell)
            blames.append(len(blamed) / 10)
            if blamed:
                print(f"seed {seed}, for {blames[-1]} s from {blamed[0]}", file=sys.stderr)
        yield {
            "Law": f"`{law}`",
            "Minutes": f"{len(errors) / 600:.0f}",
            "Falls on slippery ground": count(falls[True]),
            "Other falls": count(falls[False]),
            "Error of speed": f"{np.sqrt(np.mean(errors)):.3f}",
            "Runs with a joint called faulty": count(np.sign(blames).astype(int)) * bool(health),
            "For how long in all [s]": f"{sum(blames):.1f}" * bool(health),
        }


def unbroken(robot, folders, seeds):
    """One run of an hour a seed, on flat ground, in which the estimate has time to drift."""
    fleet = Fleet(robot, folders)
    for seed in seeds:
        rng, blamed = np.random.default_rng([seed, 14]), []
        loop = fleet.start(seed, payloads(rng, *np.arange(SPELL, 3600 - 3 * SPELL, 6 * SPELL)))
        health = Health(loop.supervisor)
        while loop.plant.time < 3600 - 1e-3 and not loop.fell:
            blamed += spell(loop, rng, health)[1]
        motors = health.values[: len(fleet.leg_joints), MOTOR]
        yield {
            "Minutes": f"{loop.plant.time / 60:.0f}",
            "Fell": "yes" if loop.fell else "no",
            "A joint called faulty [s]": f"{len(blamed) / 10:.1f}",
            "The legs' motors at the end": f"{motors.min():.2f} to {motors.max():.2f}",
        }
