"""The small studies, against SciPy, the theory and the lecture's worked update."""

import json

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import solve_continuous_lyapunov, solve_discrete_lyapunov
from scipy.signal import cont2discrete

from forlac_core.errors import ForlacError
from forlac_lab.studies import joint_task, q_learning, second_order, tabular, wing_rock


def held(stiffness, damping, gain, step):
    system = np.array([[0, 1], [-stiffness, -damping]]), np.array([[0], [gain]]), np.eye(2), 0
    a, b, *_ = cont2discrete(system, step)
    return a, b[:, 0]


def assert_saved(out, name, numbers):
    assert json.loads((out / f"{name}.json").read_text()) == numbers
    assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("ratio", "gains"), [(10, [100, -99, 0]), (0.1, [100, -99, -19.8])])
def test_ideal_gains_tend_to_the_continuous_matching_gains(ratio, gains):
    assert second_order.ideal_gains(ratio, step=1e-6) == pytest.approx(gains, abs=0.01)


def test_second_order_error_falls_before_and_after_the_change(tmp_path):
    numbers = second_order.run(tmp_path / "new")
    assert_saved(tmp_path / "new", "second-order", numbers)
    for phase in numbers["before_change"], numbers["after_change"]:
        errors = phase["rms_error_each_10_s_rad"]
        assert errors[-1] < errors[0] / 2
        assert phase["rms_error_rad"] < phase["open_loop_rms_error_rad"] / 10
    assert numbers["after_change"]["final_gains"][2] == pytest.approx(-19.8, rel=0.15)
    assert numbers["stale_error_diverges_at_s"] < 1


@pytest.mark.parametrize(("ratio", "rows"), [(10, slice(0, 5000)), (0.1, slice(5000, None))])
def test_lyapunov_function_falls_up_to_the_discretisation_term(ratio, rows):
    trace = second_order.Trace(*(column[rows] for column in second_order.simulate()))
    (a, b), (a_model, b_model) = held(1, 2 * ratio, 1, 0.01), held(100, 20, 100, 0.01)
    p = solve_discrete_lyapunov(a_model.T, np.eye(2))
    error, offset = trace.state - trace.model, trace.gains - trace.ideal
    lyapunov = (error @ p * error).sum(axis=1) + (offset**2).sum(axis=1) / 100
    omega = np.column_stack([trace.command, trace.state])[:-1]
    unmatched = omega @ (np.column_stack([-b_model, a - a_model]) + np.outer(b, trace.ideal[0])).T
    push = np.outer((offset[:-1] * omega).sum(axis=1), b) + unmatched
    discretisation = (
        100 * (omega**2).sum(axis=1) * (error[1:] @ p @ b) ** 2
        + 2 * (unmatched @ p * error[1:]).sum(axis=1)
        - (push @ p * push).sum(axis=1)
    )
    fall = (error[:-1] ** 2).sum(axis=1)
    np.testing.assert_allclose(np.diff(lyapunov), discretisation - fall, atol=1e-9)
    assert lyapunov[-1] < lyapunov[0] / 2


def continuous_wing_rock(sign, duration):
    """[x, xₘ, W] under a command of 1 rad, with Ẇ = sign·Γ·φ·eᵀPB."""
    a_model = np.array([[0, 1], [-4, -2.8]])
    p = solve_continuous_lyapunov(a_model.T, -np.eye(2))
    true = np.array([0.8, 0.2314, 0.6918, -0.6245, 0.0095, 0.0214])

    def rates(_, y):
        (roll, rate), state, model, weights = y[:2], y[:2], y[2:4], y[4:]
        phi = np.array([1, roll, rate, abs(roll) * rate, abs(rate) * rate, roll**3])
        plant = a_model @ state + [0, 4 + (true - weights) @ phi]
        update = sign * 100 * phi * ((state - model) @ p[:, 1])
        return np.concatenate([plant, a_model @ model + [0, 4], update])

    def rolled_over(_, y):
        return abs(y[0]) - np.pi

    rolled_over.terminal = True
    return solve_ivp(rates, (0, duration), np.zeros(10), events=rolled_over, rtol=1e-7, atol=1e-9)


def test_wing_rock_follows_the_continuous_law():
    exact, trace = continuous_wing_rock(1, 5), wing_rock.simulate(wing_rock.structured, 100, 1)
    error = np.interp(exact.t, trace.time, (trace.state - trace.model)[:, 0])
    np.testing.assert_allclose(error, exact.y[0] - exact.y[2], atol=1e-3)
    np.testing.assert_allclose(trace.weights[1000], exact.y[4:, -1], atol=0.01)


def test_wing_rock_rolls_over_with_the_sign_that_its_source_prints(monkeypatch):
    assert continuous_wing_rock(-1, 5).t[-1] < 0.5
    monkeypatch.setattr(wing_rock, "COMMANDS", (1.0,))
    monkeypatch.setattr(wing_rock, "HOLD", 0.5)
    assert np.abs(wing_rock.simulate(wing_rock.structured, 100, 1).state[:, 0]).max() < 1
    with pytest.raises(OverflowError), np.errstate(all="ignore"):  # the roll grows without bound
        wing_rock.simulate(wing_rock.structured, -100, 1)


def test_wing_rock_needs_features_that_span_the_disturbance(tmp_path):
    numbers = wing_rock.run(tmp_path)
    assert_saved(tmp_path, "wing-rock", numbers)
    error = {name: case["last_cycle_rms_error_rad"] for name, case in numbers.items()}
    assert error["none"] == pytest.approx(0.8 / 4, rel=0.15)  # the bias over the stiffness
    assert max(error["structured"], error["rbf"]) < error["linear"] / 20
    assert error["linear"] < error["none"]


@pytest.mark.parametrize(("terminated", "expected"), [(False, 1.94), (True, 1.4)])
def test_the_lectures_worked_update(terminated, expected):
    assert tabular.backup(2.0, -1.0, 3.0, terminated, 0.9, 0.2) == pytest.approx(expected)


@pytest.mark.parametrize(("successor", "expected"), [(0, -10), (tabular.TERMINAL, -1)])
def test_a_time_limit_bootstraps_and_a_termination_does_not(successor, expected):
    one = np.ones((1, 1, 1))
    mdp = tabular.Mdp(np.full((1, 1, 1), successor), one, -one, np.array([0]), 0.9, 1)
    q, visits = np.zeros((1, 1)), np.zeros((1, 1))
    tabular.train(mdp, q, visits, 20_000, 0.3, np.random.default_rng(0))
    assert q[0, 0] == pytest.approx(expected, abs=1e-3)
    assert tabular.values(mdp, one[0]) == pytest.approx([expected])


def test_transitions_average_to_the_joints_motion():
    mdp, (a, b) = joint_task.build(), held(0, 0.5, 1, 0.1)
    np.testing.assert_allclose(mdp.chances.sum(axis=2), 1)
    exact = (joint_task.STATES @ a.T)[:, None] + joint_task.ACTIONS[:, None] * b
    mean = (mdp.chances[..., None] * joint_task.STATES[mdp.successors]).sum(axis=2)
    ends = (mdp.chances * (mdp.successors == tabular.TERMINAL)).sum(axis=2) > 1e-12
    np.testing.assert_allclose(mean[~ends], exact[~ends], atol=1e-10)
    np.testing.assert_array_equal(ends, (abs(exact) > np.array([0.8, 2]) + 1e-12).any(axis=2))


@pytest.mark.parametrize("step", [0.1, 0.01])
def test_the_return_does_not_depend_on_the_time_step(step):
    coast = np.tile([0.0, 0, 1, 0, 0], (len(joint_task.STATES), 1))
    at_rest = np.isclose(joint_task.STATES, [0.5, 0]).all(axis=1)
    value = tabular.values(joint_task.build(step=step), coast)[at_rest]
    assert value == pytest.approx([-(0.5**2) * 2], rel=0.03)  # −∫θ²·exp(−t / 2 s) dt


def test_no_nearby_gain_costs_less_than_lqrs():
    a, b = (0.95**0.5 * matrix for matrix in held(0, 0.5, 1, 0.1))

    def cost(k):
        closed, each_step = a - np.outer(b, k), np.diag([1, 0.05]) + 0.001 * np.outer(k, k)
        return solve_discrete_lyapunov(closed.T, each_step).trace()

    best = joint_task.lqr_gain(0.95)
    assert all(cost(best * (1 + d)) > cost(best) for d in 0.01 * np.vstack([np.eye(2), -np.eye(2)]))


def test_policy_iteration_matches_value_iteration():
    mdp, value = joint_task.build(), np.zeros(len(joint_task.STATES) + 1)
    for _ in range(500):
        q = (mdp.chances * (mdp.rewards + mdp.discount * value[mdp.successors])).sum(axis=2)
        value[:-1] = q.max(axis=1)
    optimum = tabular.values(mdp, tabular.policy_iteration(mdp))
    np.testing.assert_allclose(optimum, value[:-1], atol=1e-8)


def test_measures_of_known_episodes():
    states = np.zeros((51, 2, 2))
    states[0, :, 0], states[1, 0, 0], states[1:, 1] = 0.5, -0.2, np.nan
    expected = {"success": 0.5, "violations": 0.5, "rms_speed_rad_s": 0, "overshoot_rad": 0.1}
    expected["rms_angle_rad"] = (0.54 / 52) ** 0.5
    assert joint_task.measures(states) == pytest.approx(expected)


def test_a_seed_repeats_and_another_differs():
    mdp = joint_task.build()
    first, again, other = (q_learning.learn(mdp, seed).policy for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize(("bonus", "success"), [(0.0, 1), (0.5, 0)])
def test_q_learning_nears_the_optimum_which_a_speed_bonus_makes_overshoot(
    tmp_path, monkeypatch, bonus, success
):
    monkeypatch.setattr(q_learning, "SEEDS", range(2))
    numbers = q_learning.run(tmp_path, bonus)
    assert_saved(tmp_path, "q-learning", numbers)
    learned, optimal = numbers["q_learning"], numbers["optimal"]
    assert learned["return"] == pytest.approx([optimal["return"]] * 3, rel=0.02)
    assert optimal["return"] > numbers["lqr"]["return"] > numbers["random"]["return"]
    assert numbers["random"]["violations"][0] > 0.9
    for policy in learned, optimal:
        assert policy["success"][0] == pytest.approx(success, abs=0.01)
        assert (policy["overshoot_rad"][0] > 0.1) == (bonus > 0)


@pytest.mark.parametrize("bonus", [-1.0, float("nan"), float("inf")])
def test_a_bad_speed_bonus_is_refused(tmp_path, bonus):
    with pytest.raises(ForlacError, match="speed bonus should be from 0 to 100"):
        q_learning.run(tmp_path, bonus)


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ForlacError, match="cannot write there"):
        second_order.run(tmp_path / "file")
