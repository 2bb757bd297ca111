import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from forlac_core.signals.torso import Torso
from forlac_lab.loop import ClosedLoop
from forlac_mrac.controller import Controller
from forlac_mrac.gains import INNER, OUTER, REFERENCE, nominal_gains
from forlac_mrac.health import Health
from forlac_mrac.parameters import COLUMNS, CONTROLLER
from forlac_mrac.supervision.supervisor import State, Supervisor

TICK = 2_000_000
UPRIGHT, ON_ITS_BACK = Torso(z=0.6), Torso(z=0.3, qy=1.0, qw=0.0)


class Bench:
    def __init__(self, profile, models):
        self.supervisor, self.time = Supervisor(Controller(profile, models)), 0
        self.travelled = 0.0

    def tick(self, count=1, position=0.0, velocity=0.0, reference=0.5):
        for _ in range(count):
            self.time += TICK
            if reference is not None:
                self.supervisor.take_reference(reference * np.ones(6))
            self.travelled += velocity * TICK / 1e9 if abs(velocity) < 2 else 0.0
            angle = position + self.travelled
            effort = self.supervisor.tick(self.time, angle * np.ones(6), velocity * np.ones(6))
        return effort

    def arm(self):
        self.tick(2)
        assert self.supervisor.enable() is None
        self.tick(260)
        assert self.supervisor.state is State.ACTIVE
        return self


@pytest.fixture
def bench(cheetah, models):
    return Bench(cheetah, models)


def test_it_starts_disarmed_and_ramps_in(bench):
    assert "no usable joint states" in bench.supervisor.enable()
    assert not bench.tick(5, reference=None).any()
    assert "references are stale" in bench.supervisor.enable()
    assert not bench.tick().any()
    assert bench.supervisor.enable() is None
    assert [bench.tick(125)[0] for _ in range(3)] == pytest.approx([30, 60, 60])
    bench.supervisor.disable()
    assert not bench.tick().any()


@pytest.mark.parametrize("fault", ["references are stale", "has fallen", "well past its range"])
def test_a_fault_damps_the_joints_and_lasts_until_a_new_enable(bench, fault):
    supervisor = bench.arm().supervisor
    where = {"position": 1.5 if "range" in fault else 0.0, "velocity": 0.5}
    for _ in range(13):
        supervisor.take_torso(ON_ITS_BACK if "fallen" in fault else UPRIGHT)
        effort = bench.tick(4, **where, reference=None if "stale" in fault else 0.5)
    assert supervisor.state is State.DAMPING and fault in supervisor.reason
    assert effort == pytest.approx(-0.03 * 0.5 * supervisor.controller.profile.column("effort"))
    assert fault in supervisor.enable()
    for _ in range(10):
        supervisor.take_torso(UPRIGHT)
        bench.tick(10, velocity=0.5)
    assert supervisor.state is State.DAMPING
    assert not supervisor.controller.estimator.filter.w.any()
    assert supervisor.enable() is None


def test_one_bad_odometry_sample_is_no_fall(bench):
    supervisor = bench.arm().supervisor
    for torso in (ON_ITS_BACK, UPRIGHT, Torso(z=np.nan), Torso(qw=0.0), ON_ITS_BACK):
        supervisor.take_torso(torso)
        bench.tick()
    assert supervisor.state is State.ACTIVE


def test_the_emergency_stop_latches(bench):
    supervisor = bench.arm().supervisor
    supervisor.stop()
    supervisor.disable()
    supervisor.watch(10**12)
    assert "latched" in supervisor.enable()
    assert not bench.tick(5, velocity=1.0).any()
    assert supervisor.release() is None
    assert "not latched" in supervisor.release()
    assert not bench.tick(5).any()
    assert supervisor.enable() is None


def test_lasting_bad_samples_end_in_zero_torque(bench):
    held = bench.arm().tick()
    np.testing.assert_array_equal(bench.tick(1, position=np.nan), held)
    assert not bench.tick(51, position=np.nan).any()
    assert bench.supervisor.state is State.LIMP
    assert not bench.tick(5).any()


@pytest.mark.parametrize(
    "bad", [(np.nan, 0), (0, np.inf), (1e300, 0), (3.0, 0), (0.4, 0), (0, 60.0), (0, -1e9)]
)
def test_one_bad_sample_never_reaches_the_estimates(cheetah, model, bad):
    def estimates(fault):
        loop = ClosedLoop(cheetah, model)
        loop.start(7005)
        loop.run(2)
        position, velocity = loop.plant.joints()
        position[2] += fault[0]
        velocity[2] += fault[1]
        loop.plant.command(loop.supervisor.tick(loop.plant.time_ns, position, velocity))
        loop.plant.step()
        loop.joints = loop.plant.joints()
        loop.run(0.5)
        assert (loop.supervisor.state, loop.supervisor.states.skipped) == (State.ACTIVE, 1)
        return loop.controller.estimator.filter.w

    np.testing.assert_array_equal(estimates(bad), estimates((np.nan, np.nan)))


ANY = st.floats(-2, 2) | st.floats(-99, 99) | st.floats()
TUNING = st.fixed_dictionaries(
    {
        p.name: st.sampled_from([*(p.choices or p.range or [True]), p.default])
        for p in CONTROLLER
        if p.live
    }
)


@settings(phases=[Phase.generate])  # shrinking a failure would take minutes
@given(TUNING, st.lists(st.tuples(ANY, ANY, ANY, st.integers(1, 40)), max_size=12))
def test_no_input_or_setting_gives_an_unsafe_command(cheetah, models, tuning, samples):
    bench, limit = Bench(cheetah, models).arm(), cheetah.column("effort")
    supervisor, controller = bench.supervisor, bench.supervisor.controller
    controller.configure(tuning)
    bench.tick()  # a bad sample repeats the last command, which should be one under these settings
    inner_room = np.array([tuning[f"gradient.clamp.{column}"] for column in COLUMNS]) + 1e-9
    weakest, strongest = 1 + np.array([-1, 1]) * (tuning["kalman.clamp.motor"] + 1e-9)
    for position, velocity, reference, count in samples:
        for _ in range(count):
            skipped = supervisor.states.skipped
            effort = bench.tick(1, position, velocity, reference)
            assert (np.abs(effort) <= tuning["safety.torque"] * limit + 1e-9).all()
            # That much is the last clip's work. The rest must hold without it.
            assert (np.abs(controller.gains - nominal_gains(cheetah))[INNER] <= inner_room).all()
            believed_motor = 1 / controller.gains[OUTER, :, REFERENCE]
            assert (weakest <= believed_motor).all() and (believed_motor <= strongest).all()
            if supervisor.state is State.LIMP:
                assert not effort.any()
            elif not supervisor.armed and supervisor.states.skipped == skipped:
                assert (effort * velocity <= 0).all()  # it only takes energy out
            supervisor.enable()
    assert np.isfinite(controller.gains).all() and np.isfinite(Health(supervisor).sigmas).all()
