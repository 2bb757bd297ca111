"""What the demos share: a recorded run of the real nodes, on a DDS domain of its own."""

import contextlib
import itertools
import os
import signal
import socket
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from forlac_cli.launching.run import run
from forlac_core.errors import ForlacError
from forlac_lab.figures.plots import Curve, read_curves

_DOMAINS = range(85, 102)  # the highest whose ports Linux does not hand out at random

Curves = Mapping[str, Curve]


def new_bag(out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    return next(p for n in itertools.count(1) if not os.path.lexists(p := out / f"bag-{n}"))


def run_nodes(arguments: Mapping[str, object]) -> None:
    """As `forlac run sim` with these arguments. Call it within `own_domain`."""
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    domain = os.environ["ROS_DOMAIN_ID"]
    print(f"Running the nodes for {arguments['duration']} s, on ROS_DOMAIN_ID={domain}", flush=True)
    try:
        if run("sim", {name: str(value) for name, value in arguments.items()}):
            raise ForlacError("the run failed")
    finally:
        for number, handler in handlers.items():  # so that Ctrl-C works on what follows
            signal.signal(number, handler)


def read_whole_run(bag: Path, topics: Collection[str], duration: float) -> Curves:
    try:
        recorded = read_curves(bag, {})
    except ForlacError as error:
        raise ForlacError(f"the run ended early: {error}") from None
    if {"odom", *topics} - {*recorded} or recorded["odom"].time[-1] < duration - 1:
        raise ForlacError(f"the run ended early; `forlac plot {bag}` draws what there is")
    return recorded


@contextlib.contextmanager
def own_domain(domains: Iterable[int] = _DOMAINS) -> Iterator[str]:
    """Set ROS_DOMAIN_ID, unless the user has, to one that nothing on this machine uses."""
    if chosen := os.environ.get("ROS_DOMAIN_ID"):
        yield chosen
        return
    for domain in domains:
        # DDS gives each domain 250 ports. Its first participants take the 10th, 12th and so on,
        # and the last one serves as a lock against other demos.
        first = 7400 + 250 * domain
        with socket.socket(type=socket.SOCK_DGRAM) as lock:
            try:
                lock.bind(("127.0.0.1", first + 249))
                for port in range(first + 10, first + 74, 2):
                    with socket.socket(type=socket.SOCK_DGRAM) as trial:
                        trial.bind(("127.0.0.1", port))
            except OSError:
                continue
            os.environ["ROS_DOMAIN_ID"] = str(domain)
            try:
                yield str(domain)
            finally:
                del os.environ["ROS_DOMAIN_ID"]
            return
    raise ForlacError("found no free DDS domain; set ROS_DOMAIN_ID")
