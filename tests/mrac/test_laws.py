import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov

from forlac_core.errors import ForlacError
from forlac_mrac.controller import Controller
from forlac_mrac.estimator.windows import DELAYS, MOTION, Form, Windows
from forlac_mrac.gains import INNER, OUTER
from forlac_mrac.laws.gradient import Safeguards, adapt, error_weights
from forlac_mrac.reference.fitted import LEAST_SPREAD, FittedModels
from forlac_mrac.reference.fitting import fit_linear
from forlac_mrac.reference.learned import LearnedModel

TICK = 2_000_000


def test_fixed_is_k0_within_the_policys_share(cheetah):
    controller = Controller(cheetah)
    controller.reference = np.array([0.5, 1.5, -1.5, 0.0, 0.1, -0.2])
    effort = controller.tick(0, np.full(6, 0.1), np.full(6, 3.0))
    assert effort == pytest.approx([48, 67.5, -45, -12, 0, -9])


def test_an_adaptive_law_needs_reference_models(cheetah):
    with pytest.raises(ForlacError, match="forlac identify"):
        Controller(cheetah.model_copy(update={"body": None}), None, {"law": "kalman"})


def test_error_weights_solve_the_lyapunov_equation():
    a, b = np.array([[0.9, 0.1], [-0.4, 0.7]]), np.array([0.2, 1.0])
    assert error_weights(a, b) == pytest.approx(b @ solve_discrete_lyapunov(a.T, np.eye(2)))


@pytest.mark.parametrize("as_printed", [False, True])
def test_gradient_is_the_papers_law(cheetah, models, as_printed):
    override = {"joints.ffoot.gradient.clamp.velocity": 1e-4, "gradient.as_printed": as_printed}
    controller = Controller(cheetah, models, {"law": "gradient", **override})
    clamp = np.array([0.3] * 5 + [1e-4])
    b, a = models.linear[:, :, 0], models.linear[:, :, 1:]
    p = np.array([solve_discrete_lyapunov(m.T, np.eye(2)) for m in a])
    rng, gain, last = np.random.default_rng(0), np.zeros(6), None
    error = np.zeros((6, 2))
    for tick in range(50):
        r, state = rng.normal(0, 0.5, 6), rng.normal(0, [0.3, 5], (6, 2))
        if last:
            earlier = error
            error = state - np.einsum("jik,jk->ji", a, last[1]) - b * last[0][:, None]
            paired = earlier if as_printed else error
            step = 1e-7 * last[1][:, 1] * np.einsum("ji,jik,jk->j", b, p, paired)
            gain = np.clip(gain - step, -clamp, clamp)
        last, controller.reference = (r, state), r
        controller.tick(tick * TICK, state[:, 0].copy(), state[:, 1].copy())
        expected = np.clip(r - state[:, 0] + gain * state[:, 1], -0.75, 0.75)
        np.testing.assert_allclose(controller.command, expected, atol=1e-12)
    assert np.abs(gain[:5]).max() > 1e-4
    np.testing.assert_allclose(controller.gains[INNER, :, 2], gain)


@pytest.mark.parametrize(
    ("safeguards", "expected"),
    [
        (Safeguards(), [-0.4, -0.8]),
        (Safeguards(normalisation=0.04), [-0.1, -0.4]),
        (Safeguards(dead_zone=2.5), [0.2, 0.0]),
        (Safeguards(dead_zone=2.5, leakage=0.5), [0.1, 0.0]),
        (Safeguards(projection=0.2 * 5**0.5), [-0.2, -0.4]),
    ],
)
def test_each_safeguard(safeguards, expected):
    gains, ones = np.array([0.2, 0.0]), np.ones(2)
    omega, error = np.array([3.0, 4.0]), np.array([2.0])
    adapt(gains, 0 * ones, 0.1 * ones, 9 * ones, omega, error, np.ones(1), safeguards)
    assert gains == pytest.approx(expected)


def test_the_linear_fit_finds_a_known_system():
    rng, true = np.random.default_rng(0), np.array([[0.01, 0.99, 0.002], [0.8, -1.5, 0.95]])
    run = np.zeros((500, 5))
    run[:, 0], run[:, 4] = 0.002 * np.arange(500), rng.normal(size=500)
    for k in range(499):
        run[k + 1, 1:3] = true @ run[k, [4, 1, 2]]
    np.testing.assert_allclose(fit_linear([run], 0.002)[0], true, atol=1e-9)


def test_windows_hold_the_integrals_of_uneven_samples():
    rng, windows = np.random.default_rng(0), Windows(1, 0.002, Form())
    times, commands = np.cumsum(rng.uniform(0.001, 0.003, 700)), rng.normal(size=700)
    ends = []
    for time, command in zip(times, commands, strict=True):
        if windows.add(time, np.array([2 * time]), np.array([30 * time]), np.array([command])):
            assert windows.cut()
            ends.append(time)
    start, end = ends[-2:]
    assert list(windows.motion[0]) == pytest.approx([start + end, 15 * (start + end), 30, 1])
    grid = np.linspace(start, end, 20_000)
    for delay, mean in zip(DELAYS, windows.commands[:, 0], strict=True):
        held = commands[np.searchsorted(times, grid - delay) - 1]
        assert mean == pytest.approx(held.mean(), abs=1e-3)


def test_the_compiled_network_matches_numpy(cheetah, models):
    values = np.random.default_rng(0).normal(0, [0.3, 6, 200, 1], (6, 4))
    learned = LearnedModel(cheetah, models)
    learned.expect(values.view(MOTION)[:, 0].copy())
    out = [learned.rows[field][:, 0] for field in ("needed", "spread")]
    x = hidden = np.append(values.T[:3], 1)
    for layer in (models.first, models.second):
        hidden = np.append(np.maximum(hidden @ layer, 0), 1)
    expected = hidden @ models.third + x @ models.skip
    np.testing.assert_allclose(out, [expected[:6], LEAST_SPREAD + np.exp(expected[6:])], atol=1e-4)


def test_kalman_finds_the_ideal_gains_and_the_delay_of_a_joint_known_in_closed_form(cheetah):
    """0.002·θ̈ = m·a − k·θ − d·θ̇ − f·tanh 2θ̇, with the healthy m, k, d, f = 1, 2, 0.05, 0."""
    skip = np.array([[2, 0], [0.05, 0], [0.002, 0], [0, np.log(0.005)]], dtype=np.float32)
    zeros = [np.zeros(shape, np.float32) for shape in ((4, 8), (9, 8), (9, 2))]
    typical = np.array([[0.5, 0.2, 5.0, 1.0]])
    fitted = FittedModels(np.zeros((1, 2, 3)), typical, *zeros, skip)
    control = cheetah.control.model_copy(update={"k_position": 0, "share": 1})
    joints = {"bthigh": cheetah.joints["bthigh"]}
    controller = Controller(
        cheetah.model_copy(update={"joints": joints, "control": control}), fitted
    )
    commands, theta, speed = [], 0.0, 0.0
    for tick, reference in enumerate(np.random.default_rng(0).uniform(-1, 1, 200).repeat(10)):
        controller.reference = np.array([reference])
        controller.tick(tick * TICK, np.array([theta]), np.array([speed]))
        commands.append(controller.command[0])
        for part in range(20):
            acting = commands[max(0, (20 * tick + part - 25) // 20)]  # 2.5 ms late
            torque = 0.8 * acting - 1.5 * theta - 0.03 * speed - 0.05 * np.tanh(2 * speed)
            theta, speed = theta + 1e-4 * speed, speed + 1e-4 * torque / 0.002
    ideal = np.array([1, -0.5, -0.02, 0.05]) / 0.8
    assert controller.gains[OUTER, 0] == pytest.approx(ideal, rel=0.12)
    assert controller.estimator.delay == pytest.approx(0.0025, abs=2e-4)
