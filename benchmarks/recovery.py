"""How much speed each law keeps after a fault: a table and a figure.

python benchmarks/recovery.py --out out/recovery
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from forlac_core.model import load_model
from forlac_core.profile import load_profile
from forlac_lab.loop import ClosedLoop
from forlac_lab.studies.deployment import deploy
from forlac_lab.studies.intervals import interval
from forlac_lab.workers import Workers
from forlac_mrac.estimator.quantities import COMPENSATED
from forlac_mrac.health import Health
from forlac_sim.events import NOMINAL, Event
from forlac_sim.imperfections import Imperfections

SUITE = [
    ("damping", 0.5),
    ("damping", 0.25),
    ("damping", 1.5),
    ("motor", 0.75),
    ("motor", 1.3),
    ("stiffness", 0.6),
    ("dry_friction", 8.0),
]
HUNGRY = {SUITE[i] for i in (2, 3, 5, 6)}  # these draw on the torque reserve
AT, START, END = 5, 7, 17  # s: the event, and the span over which speed is kept
HEALTHY = np.array([NOMINAL[quantity] for quantity in COMPENSATED])
SMALLEST = np.array([0.25, 0.4, 0.5, 8.0])  # the suite's smallest change of each quantity
SOME = (["bthigh", "fshin"], ["bthigh", "bshin", "bfoot"], ["bshin", "fthigh", "ffoot"])
BODY = {"law": "kalman", "reference_model": "body"}
TUNING_SEEDS = range(1000, 1003)
EVERY_LAW = ("no event", "suite", "noise and delay", "beyond")  # other groups: kalman alone


def cases():
    """{(group, name): events}"""
    pairs = [
        ([Event.of(*one, AT), Event.of(*other, AT)], {one, other} <= HUNGRY)
        for one, other in itertools.combinations(SUITE, 2)
        if one[0] != other[0]
    ]
    groups = {
        "no event": [[]],
        "suite": [[Event.of(*fault, AT)] for fault in SUITE],
        "some joints": [[Event.of(*f, AT, SOME[i % 3])] for i, f in enumerate(SUITE)],
        "ramps": [[Event.of(*fault, AT, over=5)] for fault in SUITE],
        "two at once": [events for events, hungry in pairs if not hungry],
        "two that both need more torque": [events for events, hungry in pairs if hungry],
        "undone": [[Event.of(k, x, AT), Event.of(k, NOMINAL[k], 10)] for k, x in SUITE],
        "noise and delay": [[Event.of(*fault, AT)] for fault in SUITE],
        "beyond": [
            [Event.of("damping", 2.5, AT)],
            [Event.of("motor", 0, AT, ["bthigh"])],
            [Event.of("motor", 0, AT, ["fshin"])],
            [Event.of("payload", 2.5, AT)],
            [Event.of("ground_friction", 0.5, AT)],
        ],
    }
    return {
        (group, ", ".join(map(str, events)) or "healthy"): events
        for group, members in groups.items()
        for events in members
    }


def rough(seed):
    delay = np.random.default_rng(seed).uniform(0, 0.004)
    return Imperfections(position_noise=0.002, velocity_noise=0.1, encoder_bits=12, delay=delay)


def run_case(robot, folder, settings, group, events, seeds):
    """For each seed: the speed of each second, a fall, and how long the estimates took."""
    profile = load_profile(robot)
    model = load_model(profile, folder)
    if settings["law"] == "fixed":  # its health estimates would only cost time
        settings = {**settings, "reference_model": "none"}
    loop = ClosedLoop(profile, model, settings)
    timed = settings["law"] == "kalman" and group in ("suite", "noise and delay")
    result = {"speed": [], "fell": [], "settled": []}
    for seed in seeds:
        loop.start(seed, events, rough(seed) if group == "noise and delay" else None)
        estimator, places, estimates = loop.controller.estimator, [loop.torso.x], []
        for step in range(1, END * 50 + 1):
            loop.step()
            if step % 50 == 0:
                places.append(loop.torso.x)
            if timed and step > AT * 50:
                estimates.append(estimator.filter.w)
        result["speed"].append(np.diff(places).tolist())
        result["fell"].append(loop.fell)
        if timed:
            (event,) = events
            column = COMPENSATED.index(event.kind)
            values = Health(loop.supervisor).scales.physical(np.array(estimates))[:, :, column]
            wrong = np.abs(values - event.amount) > 0.2 * abs(event.amount - NOMINAL[event.kind])
            last = [np.flatnonzero(joint).max(initial=-1) for joint in wrong.T]
            result["settled"].append([(index + 2) / 50 for index in last])
    return result


def mean_speed(result):
    return np.array(result["speed"])[:, START:].mean(1)


def best_gamma(folder, workers):
    """On seeds apart from the reported ones."""
    gammas = [10.0**power for power in range(-9, -2)]
    tasks = [
        (
            "cheetah",
            folder,
            {"law": "gradient", "gradient.gamma.velocity": gamma},
            "",
            events,
            TUNING_SEEDS,
        )
        for gamma in gammas
        for (group, _), events in cases().items()
        if group == "suite"
    ]
    speeds = np.reshape([mean_speed(r) for r in workers.map(run_case, tasks)], (len(gammas), -1))
    return gammas[speeds.mean(1).argmax()]


def drift(loop, seconds):
    """Run on, and return the largest error of an estimate, over the suite's smallest change."""
    health, largest = Health(loop.supervisor), np.zeros(4)
    for _ in range(seconds * 10):
        loop.run(0.1)
        health.update()
        errors = np.abs(health.values[:, : len(HEALTHY)] - HEALTHY)
        largest = np.maximum(largest, errors.max(0) / SMALLEST)
    return float(largest.max())


def healthy_hour(profile, model, seed):
    loop = ClosedLoop(profile, model)
    loop.start(seed)
    return {"largest drift": drift(loop, 3600), "fell": loop.fell}


class Still:
    aware = False

    def references(self, torso, position, velocity, armed):
        return np.zeros(len(position))


def standing_still(profile, model, seconds, seed):
    """With noisy sensors, and then 15 s of running."""
    loop = ClosedLoop(profile, model)
    loop.start(seed, (), rough(seed))
    policy, loop.policy = loop.policy, Still()
    loop.run(2)
    before = loop.controller.estimator.filter.w_variance.sum()
    loop.run(seconds)
    growth = float(np.sqrt(loop.controller.estimator.filter.w_variance.sum() / before))
    verdicts = {
        joint["verdict"] for joint in Health(loop.supervisor).estimates()["joints"].values()
    }
    loop.policy = policy
    largest = drift(loop, 10)
    return {
        "uncertainty growth": growth,
        "verdicts at rest": verdicts,
        "largest drift": largest,
        "speed": loop.run(5),
        "fell": loop.fell,
    }


def paper_episode(law, seeds):
    """Returns of the episodes before and after the damping halves."""
    profile = load_profile("cheetah-paper")
    model = load_model(profile)
    return [deploy(profile, model, {"law": law}, seed, 1, 1).returns.tolist() for seed in seeds]


def cell(values, falls=0):
    middle, low, high = interval(np.asarray(values), np.mean)
    return f"{middle:.2f} ± {(high - low) / 2:.2f}" + (f" ({falls} fell)" if falls else "")


def table(results, laws, healthy):
    lines = [f"| Case | {' | '.join(laws)} |", "|---" * (len(laws) + 1) + "|"]
    for group in dict.fromkeys(group for group, _ in cases()):
        names = [name for g, name in cases() if g == group]
        rows = [(name, [name]) for name in names] * (len(names) > 1)
        for label, members in [(f"**{group}**", names), *rows]:
            cells = []
            for law in laws:
                found = [
                    results[key] for name in members if (key := f"{law}|{group}|{name}") in results
                ]
                kept = np.mean([mean_speed(r) for r in found], 0) / healthy if found else None
                cells.append(cell(kept, sum(sum(r["fell"]) for r in found)) if found else "")
            lines.append(f"| {label} | {' | '.join(cells)} |")
    return "\n".join(lines)


def draw(results, laws, healthy, path):
    shown = [key for key in cases() if key[0] == "suite"] + [
        k for k in cases() if k[0] == "beyond"
    ][:1]
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    grid = figure.subplots(2, 4, sharex=True, sharey=True)
    for axes, (group, name) in zip(grid.flat, shown, strict=True):
        for law in laws:
            middle, low, high = interval(
                np.array(results[f"{law}|{group}|{name}"]["speed"]), np.mean
            )
            seconds = np.arange(END) + 0.5
            (line,) = axes.plot(
                seconds, middle, label=law, linewidth=2.2 if law == "kalman" else 1.2
            )
            axes.fill_between(seconds, low, high, color=line.get_color(), alpha=0.25, linewidth=0)
        axes.axvline(AT, color="grey", linewidth=0.8)
        axes.axhline(healthy, color="grey", linewidth=0.8, linestyle=":")
        axes.set_title(name + " (past the reserve)" * (group == "beyond"), fontsize=10)
    figure.supxlabel("time [s]")
    figure.supylabel("speed [m/s], mean and 95% interval")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(laws)
    )
    figure.savefig(path, dpi=90)


def main_rows(law, setup, seeds):
    return {
        f"{law}|{group}|{case}": (*setup, group, events, seeds)
        for (group, case), events in cases().items()
        if group in EVERY_LAW
    }


def one_column(reference, folder, seeds, workers):
    setup = "cheetah", folder, {"law": "kalman", "reference_model": reference}
    tasks = main_rows(reference, setup, seeds)
    results = dict(zip(tasks, workers.map(run_case, list(tasks.values())), strict=True))
    healthy = run_case("cheetah", folder, {"law": "fixed"}, "", [], seeds)
    print(table(results, [reference], mean_speed(healthy).mean()))
    for group in ("suite", "noise and delay"):
        print(settling(results, reference, group))


def settling(results, law, group):
    times = np.array(
        [r["settled"] for key, r in results.items() if key.startswith(f"{law}|{group}")]
    )
    return (
        f"Settling, {group}: median {np.median(times):.2f} s, 90% within "
        f"{np.percentile(times, 90):.2f} s; slowest joint of a run, median "
        f"{np.median(times.max(2)):.2f} s; by fault {np.median(times, (1, 2)).round(2)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--model", help="a model folder for the profile cheetah")
    parser.add_argument("--bag-model", help="also run the suite on this model, fitted to a bag")
    parser.add_argument("--only", choices=("learned", "body"), help="print this column alone")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    seeds, workers, folder = range(given.seeds), Workers(given.jobs), given.model
    if given.only:
        one_column(given.only, folder, seeds, workers)
        return

    gamma = best_gamma(folder, workers)
    laws = {
        "fixed": ("cheetah", folder, {"law": "fixed"}),
        "gradient, Γ 1e-07": ("cheetah", folder, {"law": "gradient"}),
        f"gradient, best Γ {gamma:g}": (
            "cheetah",
            folder,
            {"law": "gradient", "gradient.gamma.velocity": gamma},
        ),
        "kalman": ("cheetah", folder, {"law": "kalman"}),
        "randomised policy": ("cheetah-randomised", None, {"law": "fixed"}),
    }
    tasks = {
        f"{law}|{group}|{name}": (*setup, group, events, seeds)
        for law, setup in laws.items()
        for (group, name), events in cases().items()
        if group in EVERY_LAW or law == "kalman" or (law == "fixed" and "both" in group)
    }
    drawn = list(laws)
    laws[name := "kalman, `body`"] = "cheetah", folder, BODY
    tasks |= main_rows(name, laws[name], seeds)
    if given.bag_model:
        laws[name := "kalman, from a bag"] = setup = "cheetah", given.bag_model, {"law": "kalman"}
        for (group, case), events in cases().items():
            if group in ("no event", "suite"):
                tasks[f"{name}|{group}|{case}"] = (*setup, group, events, seeds)
    results = dict(zip(tasks, workers.map(run_case, list(tasks.values())), strict=True))
    (given.out / "recovery.json").write_text(json.dumps(results))
    healthy = mean_speed(results["fixed|no event|healthy"]).mean()
    draw(results, drawn, healthy, given.out / "recovery.png")

    lines = [
        f"The healthy robot under fixed runs at {healthy:.2f} m/s.",
        "",
        table(results, laws, healthy),
        "",
    ]
    lines += [settling(results, "kalman", group) for group in ("suite", "noise and delay")]
    profile = load_profile("cheetah")
    model = load_model(profile, folder)
    lines += [
        f"An hour, healthy: {r}"
        for r in workers.map(healthy_hour, [(profile, model, s) for s in (0, 1)])
    ]
    lines += [
        f"Ten minutes standing: {r}"
        for r in workers.map(standing_still, [(profile, model, 600, s) for s in (0, 1)])
    ]
    paper = np.array(
        workers.map(paper_episode, [(law, seeds) for law in ("fixed", "gradient", "kalman")])
    )
    for law, returns in zip(("fixed", "gradient", "kalman"), paper, strict=True):
        kept = cell(returns[:, 1] / paper[0, :, 0].mean())
        lines.append(f"cheetah-paper, first episode with damping halved, {law}: {kept}")
    (given.out / "recovery.md").write_text("\n".join(lines) + "\n")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
