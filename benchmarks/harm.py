"""Adaptation does no harm: `kalman` beside `fixed`, under faults that it cannot cure.

python benchmarks/harm.py --seeds 30
"""

import argparse
from typing import NamedTuple

import numpy as np
from tables import table

from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_lab.loop import ClosedLoop
from forlac_lab.workers import Workers
from forlac_mrac.health import Health
from forlac_sim.events import Event
from forlac_sim.imperfections import Imperfections

AT, END = 3.0, 10.0  # s: the fault, and the run's end
STALL = 1.0  # s over which a joint that moves less than `STILL` counts as stalled
STILL = 0.02  # rad
NOISE = {"position_noise": 0.002, "velocity_noise": 0.1, "encoder_bits": 12}

LAWS = {"fixed": "none", "learned": "learned", "body": "body"}  # and their reference models
COMMAND = {"go2": (0.5, 0, 0)}


class Case(NamedTuple):
    """With `one_joint`, the seeds take the joints in turn."""

    kind: str | None = None
    amount: float = 1.0
    one_joint: bool = False
    at: float = AT
    undo: tuple[float, float] | None = None  # when, and to what amount
    sensors: dict = {}

    def events(self, joint):
        changes = [(self.at, self.amount), *[self.undo] * bool(self.undo)] if self.kind else []
        joints = [joint] if self.one_joint else None
        return [Event.of(self.kind, amount, at, joints) for at, amount in changes]


CASES = {
    "healthy": Case(),
    "healthy, with noise": Case(sensors=NOISE),
    "the driver repeats a sample": Case("frozen_encoder"),
    "`odom` repeats": Case("frozen_odom"),
    "one encoder frozen": Case("frozen_encoder", one_joint=True),
    "one position frozen": Case("frozen_position", one_joint=True),
    "one velocity frozen": Case("frozen_velocity", one_joint=True),
    "one velocity reads zero": Case("velocity_scale", 0, True),
    "the same from the start, with noise": Case("velocity_scale", 0, True, 0, sensors=NOISE),
    "all velocities read zero": Case("velocity_scale", 0),
    "all velocities ×0.6": Case("velocity_scale", 0.6),
    "all velocities have the wrong sign": Case("velocity_scale", -1, at=0),
    "one position offset by 0.15 rad": Case("position_offset", 0.15, True),
    "one velocity offset by 2 rad/s": Case("velocity_offset", 2, True),
    "velocity filter of 5 ms": Case("velocity_filter", 0.005, at=0),
    "velocity filter of 10 ms, from 3 s": Case("velocity_filter", 0.01),
    "velocity filter of 20 ms": Case("velocity_filter", 0.02, at=0),
    "the same with noise": Case("velocity_filter", 0.02, at=0, sensors=NOISE),
    "delay of 15 ms": Case(sensors={"delay": 0.015}),
    "delay of 25 ms": Case(sensors={"delay": 0.025}),
    "one joint locked": Case("locked", one_joint=True),
    "all joints seized": Case("dry_friction", 150),
    "one motor dead": Case("motor", 0, True),
    "one torque limit ×0.4": Case("torque_limit", 0.4, True),
    "all torque limits ×0.6": Case("torque_limit", 0.6),
    "no power for 2 s": Case("lost_power", undo=(AT + 2, 0)),
    "no power for 0.2 s": Case("lost_power", undo=(AT + 0.2, 0)),
    "hanging in the air": Case("hanging", 0.5, at=0),
}


class Run(NamedTuple):
    speed: float  # m/s, from the fault on
    fell: bool
    # On a stalled joint, as shares of its limit: the highest mean command, and the most by which
    # that exceeds what K0 asked for at the same samples.
    stalled: float
    added: float
    struck: str  # the verdict on the joint that was struck


def run(loop, case, seed):
    names = loop.profile.names
    joint = names[seed % len(names)]
    loop.start(
        seed, case.events(joint), Imperfections(**case.sensors), COMMAND.get(loop.profile.name)
    )
    loop.run(AT)
    speeds, stalled, added = [], 0.0, 0.0
    while loop.plant.time < END - 1e-6:
        angles, commands = [], []
        for _ in range(round(STALL / loop.profile.policy_period)):
            loop.step()
            speeds.append(loop.velocity[0])
            angles.append(loop.plant.data.qpos[loop.plant.model.jnt_qposadr[loop.plant.joint_ids]])
            last = loop.controller.commands
            commands.append(np.abs([last["sent"], last["inner"]]) * loop.supervisor.driving)
        sent, asked = np.mean(commands, 0)[:, np.ptp(angles, axis=0) < STILL]
        stalled = max(stalled, sent.max(initial=0))
        added = max(added, (sent - asked).max(initial=0))
    verdict = Health(loop.supervisor).joint(names.index(joint)).verdict
    return Run(np.mean(speeds), loop.fell, stalled, added, str(verdict) if case.one_joint else "")


def compare(robot, case, seeds):
    """{column: its runs}. A robot with an IMU has no use for `learned`."""
    profile = load_profile(robot)
    model = load_model(profile)
    loops = {
        law: ClosedLoop(profile, model, {"reference_model": reference})
        for law, reference in LAWS.items()
        if law != "learned" or "imu" not in profile.sensors
    }
    return {law: [run(loop, case, seed) for seed in seeds] for law, loop in loops.items()}


def row(name, runs):
    cells = {"Case": name}
    cells |= {f"`{law}` [m/s]": f"{np.mean([r.speed for r in runs[law]]):.2f}" for law in runs}
    cells |= {f"`{law}`: falls": sum(r.fell for r in runs[law]) for law in runs}
    struck = [r.struck for law in runs if law != "fixed" for r in runs[law] if r.struck]
    named = sum(verdict in ("faulty", "suspect") for verdict in struck)
    return cells | {"That joint is named": f"{named} of {len(struck)}" if struck else ""}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--robots", nargs="+", default=["cheetah", "hopper", "go2"])
    parser.add_argument("--cases", nargs="+", default=[""], help="those with any of these words")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.seeds)
    cases = {name: c for name, c in CASES.items() if any(word in name for word in given.cases)}
    for robot in given.robots:
        sensors = load_profile(robot).sensors
        some = {n: c for n, c in cases.items() if c.kind != "frozen_odom" or "odom" in sensors}
        results = Workers(given.jobs).map(compare, [(robot, c, seeds) for c in some.values()])
        rows = list(map(row, some, results))
        runs = {law: [r for case in results for r in case[law]] for law in results[0]}
        highest = (f"{max(r.stalled for r in runs[law]):.0%} under `{law}`" for law in runs)
        added = max(r.added for some in runs.values() for r in some)
        print(f"**`{robot}`**\n\n{table(rows[0], [cells.values() for cells in rows])}")
        print(
            f"A stalled joint gets at most this share of its limit: {', '.join(highest)}. "
            f"The law adds at most {added:.0%} to what K0 asks of it.\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
