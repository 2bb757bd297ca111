"""`forlac diagnose` on bags of a Go2 that differs from its file, as `unlike.py` says.

python benchmarks/diagnose.py speed out/go2      # a model folder, to make the bags with
python benchmarks/diagnose.py naming out/go2
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from made_bags import log_of, topics_of, write_bag
from rosbags.highlevel import AnyReader
from tables import header, row
from unlike import UnlikeLoop

from forlac_lab.diagnosis.command import Examination
from forlac_sim.events import Event

AT, END = 8.0, 16.0  # s
QUANTITY = {"motor": "motor", "dry_friction": "dry_friction", "added_damping": "damping"}
CASES = {
    "motor ×0.85 at 8 s": ("motor", 0.85, AT),
    "motor ×0.6 at 8 s": ("motor", 0.6, AT),
    "motor ×0.8 from the start": ("motor", 0.8, 0.0),
    "1.5 N·m of friction at 8 s": ("dry_friction", 1.5, AT),
    "0.5 N·m·s/rad of damping at 8 s": ("added_damping", 0.5, AT),
    "3 kg of payload at 8 s": ("payload", 3.0, AT),
    "3 kg of payload from the start": ("payload", 3.0, 0.0),
    "healthy": ("payload", 0.0, 0.0),
}


def timed(bag):
    """The whole command's seconds, and its report."""
    command = [sys.executable, "-m", "forlac_cli", "diagnose", bag, "--robot", "go2", "--json"]
    began = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - began, json.loads(output)["bags"][0]


def speed(loop, folder, given):
    """The 2 s bag stands for the start-up. The peer only deserialises each message, by rosbags."""
    bags = {
        "2s": (2, "mcap"),
        "1min": (60, "mcap"),
        "10min": (600, "mcap"),
        "db3": (600, "sqlite3"),
    }
    if not (folder / "db3").exists():
        loop.start(given.seed)
        topics = topics_of(log_of(loop, 600))
        for name, (seconds, storage) in bags.items():
            some = {key: topic.where(topic.stamp < seconds) for key, topic in topics.items()}
            write_bag(folder / name, some, storage)
    timed(folder / "2s")  # compiles
    print(header("Bag", "Time [s]", "Times real time", "Findings"))
    for name, (seconds, storage) in bags.items():
        times, reports = zip(*(timed(folder / name) for _ in range(3)), strict=True)
        spent = f"{np.median(times):.1f} ± {np.ptp(times) / 2:.1f}"
        cells = spent, f"{seconds / np.median(times):.0f}"
        print(row(f"{seconds} s, {storage}", *cells, len(reports[0]["findings"])))
    began = time.perf_counter()
    with AnyReader([folder / "10min"]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)
    print(f"\nrosbags alone reads the 600 s of MCAP in {time.perf_counter() - began:.1f} s.")


def naming(loop, folder, given):
    """The seeds take the joints in turn. Right: that joint and quantity, and no other finding."""
    names = loop.profile.names
    print(header("Case", "Right", "Onset within 0.5 s", "Value within 2σ"))
    for title, (kind, amount, at) in CASES.items():
        right, timely, covered = [], [], []
        for seed in range(given.seed, given.seed + given.seeds):
            j = seed * 5 % len(names)
            joints = None if kind == "payload" else [names[j]]
            loop.start(seed, [Event.of(kind, amount, at, joints)])
            topics = topics_of(log_of(loop, END))
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                report = Examination(loop.profile).add(write_bag(Path(scratch, "bag"), topics))
            found = [(x["joint"], x["quantity"]) for x in report["findings"]]
            if kind == "payload":
                right.append(not found and not report["suspicions"])
                entries, truth = report["payloads"][-1:], amount
            else:
                right.append(found == [(names[j], QUANTITY[kind])])
                entries = report["findings"] * right[-1]
                model, dof = loop.plant.model, loop.plant.dofs[j]
                truths = {
                    "dry_friction": model.dof_frictionloss,
                    "added_damping": model.dof_damping,
                }
                truth = truths[kind][dof] if kind in truths else amount
            timely.append(any(abs(x["since"] - at) <= 0.5 for x in entries))
            covered.append(any(abs(x["value"] - truth) <= 2 * x["sigma"] for x in entries))
            if not (right[-1] and timely[-1]):
                dated = [(*x, y["since"]) for x, y in zip(found, report["findings"], strict=True)]
                print(f"seed {seed}, {joints}: {dated}", file=sys.stderr)
        print(row(title, *(f"{sum(some)} of {len(some)}" for some in (right, timely, covered))))


def main():
    tables = {"speed": speed, "naming": naming}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("model")
    parser.add_argument("--plant", help="simulate this MJCF instead")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the bags for the next time")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--seeds", type=int, default=12)
    given = parser.parse_args()
    loop = UnlikeLoop("go2", given.model, {"reference_model": "none"}, plant=given.plant)
    with tempfile.TemporaryDirectory() as scratch:
        tables[given.table](loop, given.keep or Path(scratch), given)


if __name__ == "__main__":
    main()
