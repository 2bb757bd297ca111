"""A simulated Go2 or G1 that speaks Unitree's DDS topics, on loopback.

The tests and the benchmarks share this. Like Unitree's simulator, it holds the last command for
ever. Unlike that, it checks each command, and has a battery, a remote and a motion service.
"""

import json
import threading
import time
from collections import deque
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from cyclonedds.idl import types

from forlac_core.signals.motors import MotorCommand
from forlac_unitree import messages, other_senders, remote
from forlac_unitree.bus import BATTERY, COMMANDS, STATES, Bus
from forlac_unitree.robots import make_robot

_MOST_BEHIND = 0.02  # s; after a longer pause its clock slips
_MACHINE = 5  # the G1 with 29 joints


class Heard(NamedTuple):
    at: float  # s, on the steady clock
    after: float  # s since the last state went out
    drives: bool
    damps: bool


class StandIn(threading.Thread):
    """Change its attributes, and the fields of `state`, as it runs.

    With `patience` [s] it waits so long for a driving controller's answer to each state. `byte` is
    how it announces its bytes; see `Bus.finds`.
    """

    def __init__(self, plant, domain, patience=0.0, byte=types.byte):
        super().__init__(daemon=True)
        self.plant, self.patience = plant, patience
        self.heard = deque(maxlen=100_000)
        self.requests = []  # to the motion service, but for its questions
        self.pauses = []  # its own: when in s, and for how many ms
        self.refused = 0  # commands that a robot would not take
        self.mode = ""  # of the motion service; with None, that does not answer
        self.rival = self.silent = self.closing = False
        self.torso = plant.torso()

        self._robot = robot = make_robot(plant.profile)
        self.state, self._hg = robot.state.fields, robot.battery is not None
        self.motors = self.state["motor_state"]
        self.battery = robot.battery.fields if self._hg else self.state["bms_state"]
        self.battery["soc"], self.motors["temperature"] = 80, 40
        if self._hg:
            self.state["mode_machine"] = _MACHINE
        else:
            self.motors["lost"] = 5  # as real ones have, from their start

        self._bus = bus = Bus("lo", domain)
        bus.byte = byte
        self._states = bus.writer(STATES, robot.state_type)
        self._commands = bus.reader(COMMANDS, robot.command_type, depth=8)
        self._rival = bus.writer(COMMANDS, robot.command_type)
        self._battery = bus.writer(BATTERY, messages.HG_BATTERY)
        self._answers = bus.writer(f"{other_senders.SWITCHER}/response", messages.RESPONSE)
        self._asked = [
            bus.reader(f"{service}/request", messages.REQUEST, depth=8)
            for service in (other_senders.SPORT, other_senders.SWITCHER)
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.closing = True
        self.join()

    def press(self, *buttons, left=(0.0, 0.0), right=(0.0, 0.0)):
        """Hold these, and the sticks at (right, up)."""
        bits = sum(1 << remote.BUTTONS.index(button) for button in buttons)
        data = remote.LAYOUT.pack(bits, left[0], *right, left[1])
        self._robot.remote[: len(data)] = [0x55, 0x51, *data[2:]]

    @property
    def driven(self):
        return bool(self.heard) and self.heard[-1].drives

    def run(self):
        plant, period = self.plant, self.plant.period_ns / 1e9
        due, epoch = time.monotonic(), time.time_ns() - 10**15  # its clock shows another date
        while not self.closing:
            sample = self._measure()
            sent = time.monotonic()
            if not self.silent:
                self._states.write(sample, epoch + plant.time_ns)
            if sent - due > _MOST_BEHIND:
                self.pauses.append((round(plant.time), round(1e3 * (sent - due))))
            due = max(due, sent - _MOST_BEHIND) + period
            patient_until = sent + self.patience * self.driven
            while (left := max(due, patient_until) - time.monotonic()) > 0:
                if self._commands.wait(left):
                    self._listen(sent, period)
                    patient_until = 0
            self._listen(sent, period)
            plant.step()
            if plant.time_ns // plant.period_ns % 10 == 0:
                self._serve()

    def _measure(self):
        plant, slots, imu = self.plant, self._robot.slots, self.state["imu_state"]
        self.motors["q"][slots], self.motors["dq"][slots] = plant.joints()
        self.motors["tau_est"][slots] = plant.effort()
        x, y, z, w, *rest = plant.imu_reading()
        imu["quaternion"], imu["gyroscope"], imu["accelerometer"] = (w, x, y, z), rest[:3], rest[3:]
        self.state["tick"] = plant.time_ns // 10**6
        return self._robot.state.encode()

    def _listen(self, sent, period):
        now, record = time.monotonic(), self._robot.command
        for wire, _ in self._commands.take():
            if not (record.decode(wire) and self._accepts(record)):
                self.refused += 1
                continue
            motors = record.fields["motor_cmd"][self._robot.slots]
            rows = [(motors[a], motors[b]) for a, b in (("q", "kp"), ("dq", "kd"))]
            command = MotorCommand(np.array([*rows, (motors["tau"], self.plant.effort_limit)]))
            drives = command.drives
            self.heard.append(Heard(now, now - sent, drives, not drives and command.kd.all()))
            self.plant.servo(command, min(now - sent, period))

    def _accepts(self, record):
        fields = record.fields
        if self._hg:
            addressed = fields["mode_machine"] == _MACHINE and fields["mode_pr"] == 0
        else:
            addressed = fields["head"].tolist() == [0xFE, 0xEF] and fields["level_flag"] == 0xFF
        enabled = fields["motor_cmd"]["mode"][self._robot.slots].all()
        return addressed and enabled and fields["crc"] == record.checksum()

    def _serve(self):
        self.torso = self.plant.torso()
        if self._hg:
            self._battery.write(self._robot.battery.encode())
        if self.rival:
            self._rival.write(self._robot.command.encode())
        for wire, _ in (request for reader in self._asked for request in reader.take()):
            identity = other_senders.Request.deserialize(wire).header.identity
            if identity.api_id != other_senders.CHECK_MODE:
                self.requests.append(identity.api_id)
            if identity.api_id == other_senders.RELEASE_MODE:
                self.mode = ""
            if self.mode is None:
                continue
            header = SimpleNamespace(identity=identity, status=SimpleNamespace(code=0))
            answer = json.dumps({"form": "0", "name": self.mode})
            self._answers.write(other_senders.Response(header, answer, []).serialize())
