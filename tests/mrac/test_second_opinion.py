"""Under the `body` model a jump is acted on at once, and called a fault only once it has held."""

import numpy as np
import pytest
from recovery import rough
from unlike import UnlikeLoop

from forlac_core.model import load_robot
from forlac_lab.loop import ClosedLoop
from forlac_mrac.estimator.quantities import COUNT, DAMPING, DRY_FRICTION, MOTOR, STIFFNESS
from forlac_mrac.gains import OUTER, REFERENCE
from forlac_mrac.health import Health
from forlac_sim.events import Event

pytest.importorskip("cmeel", reason="needs the `robots` extra")
WALK, STAND = (0.5, 0.0, 0.2), (0.0, 0.0, 0.0)
KNEE = 2  # FR_calf_joint


@pytest.fixture(scope="module")
def go2():
    return UnlikeLoop("go2", None)


def watch(loop, seconds):
    """{(joint, quantity): s after which it was first called faulty}"""
    health, began, first = Health(loop.supervisor), loop.plant.time, {}
    while loop.plant.time < began + seconds:
        loop.step()
        health.update()
        for j in range(len(loop.profile.names)):
            for quantity in health.joint(j).faults:
                first.setdefault((j, quantity), loop.plant.time - began)
    return first


def motor_gains(loop):
    return loop.controller.gains[OUTER, :, REFERENCE]


def test_a_weak_knee_is_named_within_a_stride_and_nothing_else_ever_is(go2):
    go2.start(2000, [Event.of("motor", 0.6, 4, ["FR_calf_joint"])], WALK)
    go2.run(4)
    first = watch(go2, 1.5)
    assert list(first) == [(KNEE, "motor")] and first[KNEE, "motor"] < 0.6


@pytest.mark.parametrize("quantity", [MOTOR, DRY_FRICTION])
def test_a_jump_that_did_not_happen_is_taken_back_and_never_reported(go2, quantity):
    go2.start(2000, (), WALK)
    go2.run(4)
    kalman = go2.controller.estimator.filter
    before, entry = kalman.w, KNEE * COUNT + quantity
    (wrong,) = np.flatnonzero(kalman.challengers["entry"][0] == entry)
    kalman.challengers[["size", "evidence"]][0, wrong] = -1.5, 100.0
    go2.step()
    assert (
        abs(kalman.w - before)[KNEE, quantity]
        > 0.5 * go2.controller.estimator.model.scale[KNEE, quantity]
    )
    assert not watch(go2, 1.5)
    assert kalman.w[:, MOTOR] == pytest.approx(before[:, MOTOR], abs=0.03)


@pytest.mark.parametrize("seed", [2000, 2001, 2002])
def test_a_load_that_is_dropped_on_a_standing_robot_is_never_called_weak_motors(go2, seed):
    go2.start(seed, [Event.of("payload", 3, 4)], WALK)
    go2.run(3)
    go2.steer(STAND)
    go2.run(1)
    go2.plant.push(np.random.default_rng(seed).normal(0, [18, 18, 5, 1, 1, 1]))
    first = watch(go2, 0.2)
    go2.plant.push(0.0)
    assert not first | watch(go2, 1.5)


def test_failing_motors_are_not_taken_for_a_delay(go2):
    go2.start(2000, [Event.of("motor", 0.5, 3)], STAND)
    go2.run(4)
    assert go2.controller.estimator.delay < 0.008


def test_a_very_weak_motor_gets_the_largest_gain_and_a_dead_one_none(go2):
    for strength, gain in ((0.15, 2.5), (0, 1)):
        go2.start(2000, [Event.of("motor", strength, 3, ["FR_thigh_joint"])], WALK)
        go2.run(4.5)
        assert motor_gains(go2)[1] == pytest.approx(gain, abs=0.05)


def test_a_false_jump_in_stance_does_not_raise_a_gain_to_its_clamp(go2):
    go2.start(2000, (), WALK)
    go2.run(4.2)  # the knee now bears weight; in a swing, little shows that the jump is false
    kalman, gains = go2.controller.estimator.filter, []
    (wrong,) = np.flatnonzero(kalman.challengers["entry"][0] == KNEE * COUNT + MOTOR)
    kalman.challengers[["size", "evidence"]][0, wrong] = -2.6, 100.0
    for _ in range(25):
        go2.step()
        gains.append(motor_gains(go2)[KNEE])
    assert 1.3 < max(gains) < 1.8 and gains[-1] < 1.05


def test_weak_motors_that_replace_a_payload_are_not_made_up_for_twice(go2):
    go2.start(2000, [Event.of("motor", 0.6, 4)], WALK)
    go2.run(4)
    kalman, gains = go2.controller.estimator.filter, []
    payload = kalman.w.size + go2.controller.estimator.model.loads[1]
    (wrong,) = np.flatnonzero(kalman.challengers["entry"][0] == payload)
    kalman.challengers[["size", "evidence"]][0, wrong] = 4.0, 100.0
    for _ in range(50):
        go2.step()
        gains.append(np.median(motor_gains(go2)))
    assert gains[-1] == pytest.approx(1 / 0.6, abs=0.1) and max(gains) < 1.95


@pytest.mark.parametrize("joint", ["thigh_joint", "leg_joint"])
def test_a_locked_joint_is_not_driven_as_if_its_motor_were_weak(joint):
    loop = ClosedLoop(*load_robot("hopper"), {"reference_model": "body"})
    loop.start(1006, [Event.of("locked", 1, 3, [joint])])
    loop.run(3.2)
    for _ in range(30):
        loop.step()
        assert motor_gains(loop)[loop.profile.names.index(joint)] < 1.2


@pytest.mark.parametrize("seed", [2000, 2001])
def test_a_hopper_whose_motors_are_weak_from_the_start_hops(seed):
    loop = ClosedLoop(*load_robot("hopper"), {"reference_model": "body"})
    loop.start(seed, [Event.of("motor", 0.75)])
    loop.run(3)
    assert Health(loop.supervisor).values[:, MOTOR] == pytest.approx(0.75, abs=0.05)


def test_a_drift_that_no_motion_supports_fades_and_slow_wear_is_followed(go2):
    go2.start(2000, [Event.of("motor", 0.8, 4, ["FR_calf_joint"], over=30)], WALK)
    go2.run(36)
    kalman = go2.controller.estimator.filter
    assert 1 + kalman.w[KNEE, MOTOR] == pytest.approx(0.8, abs=0.04)
    kalman.estimates[0, MOTOR], worn = -0.08, kalman.w[KNEE, MOTOR]
    for _ in range(400):
        kalman.review()
    assert kalman.w[[0, KNEE], MOTOR] == pytest.approx([-0.02, worn], abs=0.015)


def test_less_damping_than_none_is_no_fault_and_more_is(go2):
    go2.start(2000, (), WALK)
    go2.run(4)
    estimator, verdicts = go2.controller.estimator, []
    for change in (1.4, -1.4):
        w = change * estimator.model.scale[KNEE, DAMPING]
        estimator.filter.estimates[0, KNEE * COUNT + DAMPING] = w
        estimator.filter.confirmed[KNEE, DAMPING] = w
        verdicts.append(Health(go2.supervisor).joint(KNEE).verdict)
    assert verdicts == ["unknown", "faulty"]


def test_a_payload_that_was_found_just_before_a_sensor_failed_is_not_kept(go2):
    go2.start(
        2000,
        [Event.of("payload", 4, 4), Event.of("velocity_scale", 0, 4.3, ["FR_calf_joint"])],
        WALK,
    )
    go2.run(4.3)
    assert go2.controller.estimator.payload > 1
    go2.run(0.7)
    assert go2.controller.estimator.trust.troubled and go2.controller.estimator.payload < 0.1


def test_no_gain_is_wound_up_when_the_power_returns(go2):
    go2.start(2000, [Event.of("lost_power", 1, 3), Event.of("lost_power", 0, 4)], WALK)
    go2.run(4)
    assert motor_gains(go2).max() < 1.1


def test_several_faults_at_once_are_not_replaced_by_the_best_single_one():
    loop = ClosedLoop(*load_robot("cheetah"), {"reference_model": "body"})
    loop.start(2000, [Event.of("stiffness", 0.6, 3, ["bthigh", "bshin", "fshin"])])
    loop.run(5)
    found = Health(loop.supervisor).values[:, STIFFNESS]
    assert found == pytest.approx([0.6, 0.6, 1, 1, 0.6, 1], abs=0.07)


@pytest.mark.parametrize("seed", [2000, 2001])
def test_the_hopper_is_judged_in_stance_too_on_odometry_alone(seed):
    loop = ClosedLoop(*load_robot("hopper"), {"reference_model": "body"})
    loop.start(seed, [Event.of("motor", 0.85, 5)], rough(seed))
    assert not watch(loop, 5)
    loop.run(4)
    assert not loop.fell
    health = Health(loop.supervisor)
    assert health.values[1:, MOTOR] == pytest.approx(0.85, abs=0.05)
    # The thigh does little but turn its own rotor.
    assert abs(health.values[0, MOTOR] - 0.85) < 2.5 * health.sigmas[0, MOTOR]
