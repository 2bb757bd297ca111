"""Real node processes on a DDS domain of their own, and a real rclpy node to talk to them.

The tests and the benchmarks share this.
"""

import contextlib
import itertools
import json
import mmap
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import QoSProfile, ReliabilityPolicy

from forlac_cli import dds

# For a ROS process as it comes, with none of forlac's settings, that stays on this machine.
UNMODIFIED = {**os.environ, dds.RANGE: "LOCALHOST"}
dds.set_up()  # this process, and all that it starts


def wait_for(condition, timeout=30.0, what=None):
    """Return the condition's first true value. It may look for messages that have not come yet."""
    end = time.monotonic() + timeout
    while time.monotonic() < end:
        with contextlib.suppress(LookupError):
            if value := condition():
                return value
        time.sleep(0.005)
    raise TimeoutError(what or "the condition stayed false")


# In turn, because Cyclone refuses a domain that an earlier stand-in of this process still holds.
_DOMAINS = itertools.cycle(random.sample(range(1, 80), 79))


def _claim_domain():
    """A domain that no other rig on this machine has. The socket is the lock."""
    for domain in itertools.islice(_DOMAINS, 79):
        lock = socket.socket(socket.AF_UNIX)
        try:
            lock.bind(f"\0forlac-domain-{domain}")
        except OSError:
            lock.close()
        else:
            return domain, lock
    raise RuntimeError("every DDS domain is taken")


class Process(subprocess.Popen):
    def __init__(self, command, environment, log):
        self.log = log
        with log.open("w") as file:
            super().__init__(
                command, env=environment, stdout=file, stderr=file, start_new_session=True
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait_for_output(self, text, timeout=60.0):
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: text in self.output or self.poll() is not None, timeout)
        assert text in self.output, f"no {text!r} in:\n{self.output}"

    def children(self):
        """{node's name: process id}, for a launcher."""
        found = {}
        for pid in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            if "--ros-args" in words:
                found[Path(words[words.index("--ros-args") - 1]).name] = int(pid)
        return found

    def memory(self):
        """{node's name: resident MB}, for a launcher."""
        return {
            name: int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE // 10**6
            for name, pid in self.children().items()
        }


class Rig:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.domain, self._lock = _claim_domain()
        self.environment = {**os.environ, "ROS_DOMAIN_ID": str(self.domain)}
        self.environment["OPENBLAS_NUM_THREADS"] = "1"
        self._processes, self._clients = [], {}
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, domain_id=self.domain)
        self.node = rclpy.create_node("probe", context=self.context, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)
        self._closing = False
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._closing = True
        self._executor.create_task(lambda: None)  # makes `spin_once` return
        self._thread.join()
        self.node.destroy_node()
        self.context.shutdown()
        self._lock.close()

    def _spin(self):
        while not self._closing:
            self._executor.spin_once()

    def spawn(self, *command, environment=None):
        """`environment` takes the place of the rig's, but for the domain."""
        environment = {**(environment or self.environment), "ROS_DOMAIN_ID": str(self.domain)}
        log = self.folder / f"process-{self.domain}-{len(self._processes)}.log"
        self._processes.append(Process([str(word) for word in command], environment, log))
        return self._processes[-1]

    def forlac(self, *words):
        return self.spawn(sys.executable, "-m", "forlac_cli", *words)

    def start(self, node, **parameters):
        return self.spawn(*self.command(node, **parameters))

    @staticmethod
    def command(node, **parameters):
        """Of one node alone. In a parameter's name, `__` stands for a dot."""
        pairs = [f"{k.replace('__', '.')}:={json.dumps(v)}" for k, v in parameters.items()]
        flags = [word for pair in pairs for word in ("-p", pair)]
        return [sys.executable, "-m", "forlac_cli.node", node, "--ros-args", *flags]

    def collect(self, kind, topic, depth=1000):
        """A list that grows by each message."""
        messages = []
        qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def lateness(self):
        """A list that grows each second by the simulator's counts of states and late commands."""
        counts = []

        def count(message):
            if message.status[0].name == "simulator: robot":
                values = {pair.key: pair.value for pair in message.status[0].values}
                counts.append((int(values["states"]), int(values["late or lost commands"])))

        self.node.create_subscription(DiagnosticArray, "/diagnostics", count, 10)
        return counts

    def call(self, kind, service, **fields):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
        client = self._clients[service]
        wait_for(client.service_is_ready, what=f"no {service}")
        for _ in range(10):  # DDS drops a request that it gets before discovery is mutual
            future = client.call_async(kind.Request(**fields))
            with contextlib.suppress(TimeoutError):
                wait_for(future.done, 2.0)
                return future.result()
        raise TimeoutError(f"{service} did not answer")

    def set(self, node, name, value):
        message = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, f"/{node}/set_parameters", parameters=[message]).results[0]

    def get(self, node, name):
        response = self.call(GetParameters, f"/{node}/get_parameters", names=[name])
        return parameter_value_to_python(response.values[0])
