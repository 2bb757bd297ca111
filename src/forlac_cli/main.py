"""The `forlac` command's arguments. The work is in `commands`, imported only when needed."""

import argparse
import io
import keyword
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from forlac_core.errors import ForlacError

MAX_SEEDS = 100_000
MAX_SECONDS = 1_000_000
_USE_TORCH = ("train", "identify", "import", "reproduce")


def _above_zero(kind: type, most: float = 1e15) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"should be above zero (got {text})")
        if value > most:
            raise argparse.ArgumentTypeError(f"should be at most {most:,.0f} (got {text})")
        return value

    return number


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31 - 10**6:
        raise argparse.ArgumentTypeError(f"should be a whole number from 0 to 2e9 (got {text})")
    return int(text)


def _steps(text: str) -> int:
    return int(_above_zero(float)(text) + 0.5) or 1  # takes 1e6


def _seed_count(text: str) -> int:
    if not (count := float(_above_zero(float, MAX_SEEDS)(text))).is_integer():
        raise argparse.ArgumentTypeError(f"should be a whole number (got {text})")
    return int(count)


def _path(text: str) -> Path:
    """A shell leaves the `~` of `--out=~/p.png` alone."""
    from forlac_core.files import user_path  # not before it is needed: `--help` should be quick

    return user_path(text)


def _pair(text: str) -> tuple[str, str]:
    name, separator, value = text.partition(":=")
    if not (name and separator):
        raise argparse.ArgumentTypeError(f"should be NAME:=VALUE (got {text})")
    return name, value


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="forlac", description="Keep a learned gait when the robot's joints change."
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    count, seconds = _above_zero(int), _above_zero(float, MAX_SECONDS)

    def command(name: str, text: str, *shared: str, under: Any = commands) -> Callable[..., Any]:
        add = under.add_parser(name, help=text, description=text).add_argument
        if "robot" in shared:
            add("--robot", default="cheetah", help="a shipped profile's name, or a path")
        if "model" in shared:
            add("--model", help="the model folder (default: the profile's own)")
        if "seeds" in shared:
            add("--seed", type=_seed, default=0, help="the first seed")
            add("--seeds", type=_seed_count, help="how many seeds")
            add("--jobs", type=count, help="local processes (default: one a core)")
            add("--scheduler", metavar="ADDRESS", help="use this Dask cluster")
        if "steered" in shared:
            add("--command", dest="steering", metavar="VX,VY,WZ", help="in m/s, m/s and rad/s")
            add("--plant", metavar="FILE", help="simulate this MJCF or URDF, not the profile's")
        if "out" in shared:
            add("--out", type=_path, required=True, help="the folder to write")
        return add

    add = command("demo", "Run the three nodes through some faults, and draw what happened.")
    add("--robot", choices=("cheetah", "go2"), default="cheetah")
    add("--speed", type=_above_zero(float, 20), default=1.0, help="1 is real time")
    add(
        "--out", type=_path, default=Path("out/demo"), help="the folder for the picture and the bag"
    )

    command("compile", "Compile now what a robot's first start would.", "robot", "model")

    add = command("run", "Start the nodes, with no ROS install.")
    add("mode", choices=("sim", "hardware"))
    add("pairs", nargs="*", type=_pair, metavar="NAME:=VALUE", help="launch arguments")

    add = command("set", "Set a parameter of a running node.")
    add("node")
    add("name")
    add("value")
    add("pairs", nargs="*", type=_pair, metavar="network:=subnet", help="to reach another machine")

    add = command("call", "Call a service of a running node, such as `controller/enable true`.")
    add("service")
    add("value", nargs="?", default="", help="true or false, if the service takes one")
    add("pairs", nargs="*", type=_pair, metavar="network:=subnet", help="to reach another machine")

    add = command("teleop", "Steer from this terminal, and see the state and the joints' health.")
    add("pairs", nargs="*", type=_pair, metavar="NAME:=VALUE", help="namespace, cmd_vel, network")

    add = command("check", "Test a running driver, with no torque.", "robot", "model")
    add("--duration", type=_above_zero(float, 120), default=5.0, help="seconds to listen")
    add("--json", action="store_true", help="print one JSON object")
    add("pairs", nargs="*", type=_pair, metavar="NAME:=VALUE", help="topics, namespace, network")

    add = command("train", "Train a policy, and write a model folder.", "robot", "seeds", "out")
    add("--steps", type=_steps, help="of the policy, over all robots (default: the profile's)")
    add("--preset", choices=("default", "paper"), default="default")
    add("--device", default="cpu", help="cpu or cuda")
    add("--threads", type=count, default=1, help="for each seed")
    add("--resume", action="store_true", help="go on from the checkpoint in --out")
    add("--overwrite", action="store_true", help="replace the run in --out")
    add("pairs", nargs="*", type=_pair, metavar="NAME:=VALUE", help="changes to the recipe")

    add = command("import", "Make a model folder from another trainer's policy.", "out")
    add("config", type=_path, help="the trainer's config, mjlab's ONNX file, or a description")
    add("--robot", required=True, help="a shipped profile's name, or a path")
    add("--weights", type=_path, metavar="FILE", help="ONNX, or TorchScript, which is code")
    add("--overwrite", action="store_true", help="replace the model in --out")
    add("--no-check", action="store_true", help="write it without the check in simulation")
    add("pairs", nargs="*", type=_pair, metavar="KEY:=VALUE", help="what the config leaves out")

    add = command("identify", "Fit a model's reference models.", "robot", "model")
    add("--bag", type=_path, help="fit to this ROS 2 bag, not to simulation")
    add("--out", type=_path, help="write a new model folder (default: add to the model's own)")
    add("--duration", type=seconds, help="simulated seconds to fit to (default: 600)")
    add("--updates", type=count, default=20_000, help="of the network")
    add("--seed", type=_seed, default=0)
    add("--overwrite", action="store_true", help="replace reference models that exist")
    add("pairs", nargs="*", type=_pair, metavar="TOPIC:=NAME", help="the bag's topic names")

    add = command(
        "evaluate", "Run the closed loop in one process.", "robot", "model", "seeds", "steered"
    )
    add("--law", help="a name, or your own FILE.py; A,B compares (default: as the controller)")
    add("--events", default="none", help="a shipped events file's name, or a path")
    add("--duration", type=seconds, default=20.0, help="simulated seconds")
    add("--json", action="store_true", help="print one JSON object")
    add("--out", type=_path, help="draw it, to a .png, .svg or .pdf (of a sweep: out/sweep.png)")
    text = "gains, noise, delay, terrain; NAME:=A,B sweeps"
    add("pairs", nargs="*", type=_pair, metavar="NAME:=VALUE", help=text)

    text = "Reproduce a study from the literature."
    reproduce = commands.add_parser("reproduce", help=text, description=text)
    studies = reproduce.add_subparsers(dest="name", required=True, metavar="NAME")
    command("second-order", "MRAC of a joint that loses its damping.", "out", under=studies)
    command("wing-rock", "MRAC of a delta wing's roll.", "out", under=studies)
    add = command("q-learning", "Tabular Q-learning beside LQR.", "out", under=studies)
    add("--speed-bonus", type=float, default=0.0, help="reward for moving fast")
    add = command("cheetah", "SAC and MRAC on the cheetah.", "out", "seeds", under=studies)
    add("--steps", type=_steps, default=1_000_000, help="of training (default: 1e6)")
    add("--deployment", type=_steps, default=1_000_000, help="steps after it (default: 1e6)")
    add("--quick", action="store_true", help="train with fewer updates, and only over K0")

    add = command("plot", "Draw a recorded run.")
    add("bag", type=_path)
    add("--out", type=_path, help="a .png, .svg or .pdf file (default: beside the bag)")
    add("pairs", nargs="*", type=_pair, metavar="TOPIC:=NAME", help="the bag's topic names")

    add = command("diagnose", "Say from bags which joint changed, and since when.", "robot")
    add("bags", nargs="+", metavar="BAG", help="of one robot, from the oldest on")
    add("--effort", choices=("commanded", "current", "measured"), help="what the efforts are")
    add("--memory", type=_path, metavar="FILE", help="judge against this saved baseline")
    add("--save-baseline", type=_path, metavar="FILE", help="save the last bag's robot as healthy")
    add("--json", action="store_true", help="print one JSON object")
    add("--out", type=_path, help="also draw it, to a .png, .svg or .pdf file")
    add("pairs", nargs="*", type=_pair, metavar="TOPIC:=NAME", help="the bags' topic names")

    add = command(
        "animate", "Film one fault under `fixed` and `kalman`.", "robot", "model", "steered"
    )
    add("--events", default="animation", help="a shipped events file's name, or a path")
    add("--duration", type=seconds, default=8.0, help="simulated seconds")
    add("--out", type=_path, required=True, help="a .gif or .webp file")
    add("pairs", nargs="*", type=_pair, metavar="NAME:=VALUE", help="the terrain")
    return root


def _joined(words: Sequence[str]) -> list[str]:
    """argparse would take the `-0.5,0,0` after `--command` for an option."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--command"]:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr: Latin-1 has no θ
    # Ubuntu's matplotlib and pip's disagree on a part that forlac does not use.
    warnings.filterwarnings("ignore", "Unable to import Axes3D")
    root = parser()
    # argparse takes positionals in one run only, and pairs may stand among the options.
    arguments, rest = root.parse_known_args(_joined(sys.argv[1:] if argv is None else argv))
    if rest and not (hasattr(arguments, "pairs") and all(":=" in word for word in rest)):
        root.error(f"unrecognized arguments: {' '.join(rest)}")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the arrays are too small to gain
    if arguments.command in _USE_TORCH:
        # They draw no robot, and torch crashes if MuJoCo has loaded OSMesa: each brings an LLVM.
        os.environ.pop("MUJOCO_GL", None)
    try:
        pairs = [*getattr(arguments, "pairs", ()), *(word.split(":=", 1) for word in rest)]
        arguments.pairs = dict(pairs)
        from forlac_cli import commands

        name = arguments.command + "_" * keyword.iskeyword(arguments.command)
        return getattr(commands, name)(arguments) or 0
    except (ForlacError, OSError) as error:
        print(f"forlac: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
