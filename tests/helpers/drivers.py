"""Drivers as they really are, between the simulated robot and the supervisor, in one process."""

import collections

import numpy as np

from forlac_core.model import load_robot
from forlac_core.policies.sensing import fuse, policy_sensors
from forlac_lab.loop import ClosedLoop
from forlac_mrac.health import Health
from forlac_mrac.supervision.states import State
from forlac_sim.plant import Plant


class Driver:
    """It tells the truth. `Run` asks it from the fault's time on; subclasses lie."""

    def joints(self, position, velocity):
        return position, velocity

    def torso(self, sample):
        return sample

    def reference(self, reference):
        return reference

    def wall_time(self, time_ns):
        return time_ns

    def deliver(self, time_ns, sample):
        """The messages that arrive at this time, as (stamp, arrival, sample)."""
        return [(time_ns, self.wall_time(time_ns), sample)]


class Altering(Driver):
    def __init__(self, **changes):
        vars(self).update(changes)


def repeating(which=slice(None), zeroed=False):
    first = []

    def joints(position, velocity):
        first.append(first[-1] if first else (position.copy(), velocity.copy()))
        position[which], velocity[which] = first[0][0][which], first[0][1][which] * (not zeroed)
        return position, velocity

    return joints


def held(count=10**9):
    """Passes on one value in `count`, and repeats it in between."""
    seen = []

    def hold(*value):
        seen.append(seen[-1] if len(seen) % count else value)
        return seen[-1] if len(value) > 1 else seen[-1][0]

    return hold


def moving_average(count):
    last = collections.deque(maxlen=count)

    def joints(position, velocity):
        last.append(velocity)
        return position, np.mean(last, 0)

    return joints


def second_order(lag, period=0.002):
    stages, share = [], period / (period + lag / 2)

    def joints(position, velocity):
        first, second = stages or (velocity, velocity)
        first = first + share * (velocity - first)
        stages[:] = first, second + share * (first - second)
        return position, stages[1]

    return joints


def differenced(period=0.002):
    last = []

    def joints(position, velocity):
        before, last[:] = last[0] if last else position, [position]
        return position, (position - before) / period

    return joints


def in_bursts(count, stamps):
    waiting = []

    def deliver(time_ns, sample):
        waiting.append((time_ns, sample))
        if len(waiting) < count:
            return []
        burst = [(taken, time_ns + 50_000 * k, s) for k, (taken, s) in enumerate(waiting)]
        waiting.clear()
        return [({"true": t, "arrival": a, "zero": 0}[stamps], a, s) for t, a, s in burst]

    return deliver


class Run:
    """The closed loop as on the wall clock: through `receive` and `watch`."""

    def __init__(self, robot="cheetah", model=None, settings=None, lying=False, rate=None, **start):
        profile, model = load_robot(robot, model)
        loop = ClosedLoop(profile, model, settings, Plant(profile, rate, lying=lying))
        loop.start(start.pop("seed", 0), **start)
        self.supervisor, self.plant, self.policy = loop.supervisor, loop.plant, loop.policy
        self.controller, self._reads = loop.controller, policy_sensors(profile)
        self.efforts, self.states = [], [self.supervisor.state]

    def go(self, seconds, driver=None):
        """Return the time after which the supervisor first stopped driving, or None."""
        driver, plant, supervisor = driver or Driver(), self.plant, self.supervisor
        profile, began, drove, left = plant.profile, plant.time, supervisor.driving, None
        for _ in range(round(1e9 * seconds / plant.period_ns)):
            now, joints = plant.time_ns, driver.joints(*plant.joints())
            torsos = {}
            if "imu" in profile.sensors and (imu := driver.torso(plant.imu())):
                supervisor.take_imu(torsos.setdefault("imu", imu))
            if now % profile.step_ns < plant.period_ns:
                if "odom" in profile.sensors and (odom := driver.torso(plant.odom())):
                    supervisor.take_torso(torsos.setdefault("odom", odom))
                self._step_policy(driver, torsos, joints)
            supervisor.watch(driver.wall_time(now))
            for stamp, arrival, sample in driver.deliver(now, joints):
                self.efforts.append(supervisor.receive(stamp, arrival, *sample))
                servo = self.controller.servo
                plant.servo(servo.command) if servo else plant.command(self.efforts[-1])
            if drove and left is None and not supervisor.driving:
                left = plant.time - began
            if supervisor.state is not self.states[-1]:
                self.states.append(supervisor.state)
            plant.step()
        return left

    def _step_policy(self, driver, torsos, joints):
        supervisor = self.supervisor
        self.policy.halting = supervisor.state is State.HALTING
        seen = fuse(**{name: torsos.get(name) for name in self._reads})
        reference = driver.reference(self.policy.references(seen, *joints, supervisor.armed))
        if reference is not None:
            supervisor.take_reference(reference, self.plant.time_ns)

    @property
    def verdicts(self):
        return Health(self.supervisor).texts()
