"""The `body` reference model under public policies, on robots that differ from their files.

    python benchmarks/body.py recovery go2=out/go2 go2=out/go2-himloco g1=out/g1

Each ROBOT=MODEL is a folder of `forlac import`. The seeds take a robot's models in turn.
`unlike.py` says how the robots differ.
"""

import argparse
import collections

import body_gait
import body_health
from tables import table

from forlac_lab.workers import Workers

# Each yields its rows as dictionaries, whose keys head the columns.
TABLES = {
    "recovery": body_gait.recovery,
    "pushes": body_gait.pushes,
    "weakest": body_gait.weakest,
    "likeness": body_gait.likeness,
    "naming": body_health.naming,
    "hour": body_health.hour,
    "unbroken": body_health.unbroken,
    "payload": body_health.payload,
    "hung": body_health.hung,
}


def rows_of(name, robot, folders, seeds, more):
    return [{"Robot": robot.capitalize(), **r} for r in TABLES[name](robot, folders, seeds, *more)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("models", nargs="+", metavar="ROBOT=MODEL")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--plant", help="for `likeness`: another MJCF or URDF of the robot")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    seeds, folders = range(given.seed, given.seed + given.seeds), collections.defaultdict(list)
    for robot, folder in (model.split("=", 1) for model in given.models):
        folders[robot].append(folder)
    more = [given.plant] if given.plant else []
    tasks = [(given.table, robot, some, seeds, more) for robot, some in folders.items()]
    rows = [row for some in Workers(given.jobs).map(rows_of, tasks) for row in some]
    print(table(rows[0], [row.values() for row in rows]))


if __name__ == "__main__":
    main()
