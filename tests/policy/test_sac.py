import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from forlac_core.arrays import pack, unpack
from forlac_core.errors import ForlacError
from forlac_policy.sac.agent import Agent, Batch
from forlac_policy.sac.cpu_critics import CpuCritics
from forlac_policy.sac.environments import Mirror, Result, Swap
from forlac_policy.sac.export import to_onnx
from forlac_policy.sac.network import Networks, full_width_products
from forlac_policy.sac.recipe import Recipe
from forlac_policy.sac.replay import Replay
from forlac_policy.sac.trainer import Trainer

torch.set_num_threads(1)
SMALL = {"hidden": (32, 32), "batch": 64, "buffer": 10_000, "random_steps": 200}
KINDS = [{"bfloat16": True}, {"bfloat16": False}, {"optimiser": "soap"}]


class Slider(gym.Env):
    """Bring x to zero with steps of at most 0.2. The best return from x = ±1 is −1.2."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Box(-0.2, 0.2, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.steps = self.np_random.choice([-1.0, 1.0], 1), 0
        return self.x, {}

    def step(self, action):
        self.x, self.steps = self.x + action, self.steps + 1
        return self.x, -float(self.x[0] ** 2), False, self.steps == 20, {}


def train(trainer):
    while not trainer.done:
        trainer.run_episode()
    return trainer


@pytest.mark.parametrize("bfloat16", [False, True])
def test_sac_learns_a_small_task(bfloat16):
    recipe = Recipe(**SMALL, discount=0.9, tau=0.02, actor_rate=3e-3, bfloat16=bfloat16)
    trainer = Trainer(Slider(), recipe, 2000, seed=0)
    assert trainer.evaluate(0, 4) < -10
    assert train(trainer).evaluate(0, 4) > -1.6


def forward(networks, flat, inputs):
    *hidden, (weight, bias) = networks.layers(flat)
    for hidden_weight, hidden_bias in hidden:
        inputs = (inputs @ hidden_weight + hidden_bias).relu()
    return inputs @ weight + bias


def draw(agent, flat, observation, noise):
    mean, raw = forward(agent.actor, flat, observation[:, : agent.seen])[0].chunk(2, 1)
    std = (-1.5 + 3.5 * raw.tanh()).exp()
    squash = TanhTransform(cache_size=1)
    action = squash(mean + std * noise)
    density = TransformedDistribution(Normal(mean, std), squash)
    return action, density.log_prob(action).sum(1, keepdim=True)


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-4), (True, 0.1)])
@pytest.mark.parametrize(("twins", "privileged"), [("min", 0), ("mean", 2)])
def test_an_update_has_the_gradients_that_autograd_gives(bfloat16, tolerance, twins, privileged):
    both = torch.amin if twins == "min" else torch.mean
    generator = torch.Generator().manual_seed(0)
    agent = Agent(5, 3, Recipe(**SMALL, bfloat16=bfloat16, twins=twins), generator, privileged)
    agent.baseline += 0.7
    agent.targets.master.mul_(0.9)
    agent.refresh()
    batch = Batch(*(torch.rand(64, n, generator=generator) for n in (5, 3, 5, 1, 1)))
    actor = agent.actor.master.clone().requires_grad_()
    critics = agent.critics.master.clone().requires_grad_()
    log_alpha = agent.log_temperature.clone().requires_grad_()
    targets, alpha = agent.targets.master.clone(), agent.log_temperature.exp()
    state = generator.get_state()
    next_noise, noise = agent.noise(128).chunk(2)
    generator.set_state(state)
    agent.update(batch, with_actor=True)

    with torch.no_grad():
        action, log_pi = draw(agent, actor, batch.next_observation, next_noise)
        value = forward(agent.targets, targets, torch.cat((batch.next_observation, action), 1))
        y = batch.reward + batch.discount * (0.7 + both(value, 0) - alpha * log_pi)
    q = 0.7 + forward(agent.critics, critics, torch.cat((batch.observation, batch.action), 1))
    (0.5 * (q - y).square().mean(1).sum()).backward()
    action, log_pi = draw(agent, actor, batch.observation, noise)
    q = forward(agent.critics, agent.critics.master, torch.cat((batch.observation, action), 1))
    (alpha * log_pi - both(q, 0)).mean().backward()
    (-log_alpha * (log_pi.detach() - 3).mean()).backward()

    for name, leaf in (("critic", critics), ("actor", actor), ("temperature", log_alpha)):
        error = (agent.optimisers[name].gradient - leaf.grad).norm() / leaf.grad.norm()
        assert error < tolerance, name
    assert torch.allclose(agent.targets.master, 0.995 * targets + 0.005 * agent.critics.master)


@pytest.mark.parametrize("rows", [(0, 37), (5, 32), (37, 37)])
def test_the_compiled_critics_equal_the_plain_ones(rows):
    """`rows` is how many of the batch have a slope, for each twin."""
    generator = torch.Generator().manual_seed(0)
    inputs, slope = (torch.randn(shape, generator=generator) for shape in ((37, 7), (2, 37, 1)))
    for twin, count in enumerate(rows):
        slope[twin, torch.randperm(37, generator=generator)[count:]] = 0
    results = []
    for kind in (Networks, CpuCritics):
        critics = kind(2, (7, 40, 21, 1), torch.float32, torch.Generator().manual_seed(1))
        values, tape = critics.forward(inputs)
        by_inputs = critics.input_gradient(tape, slope, 3)
        results.append((values, by_inputs, critics.parameter_gradient(tape, slope)))
    torch.testing.assert_close(*results)


def test_float32_products_are_not_rounded_and_torch_is_left_as_it_was():
    left, right = torch.randn(2, 2, 256, 256, generator=torch.Generator().manual_seed(0))
    before = torch.backends.mkldnn.matmul.fp32_precision
    with full_width_products():
        product = torch.bmm(left, right)
    assert (product - left.double() @ right.double()).abs().max() < 1e-3  # bfloat16 gives 0.2
    assert torch.backends.mkldnn.matmul.fp32_precision == before


def add(replay, step, rewards, **flags):
    count = len(rewards)
    flags = {"terminated": False, "truncated": False, "valid": True, "changing": False} | flags
    flags = {name: np.full(count, flag) for name, flag in flags.items()}
    seen = np.full((count, 1), float(step))
    replay.add(seen, np.zeros((count, 1)), Result(seen + 1, np.array(rewards), **flags))


@pytest.mark.parametrize("terminated", [False, True])
def test_only_a_termination_stops_the_bootstrap(terminated):
    replay = Replay(1, 1, Recipe(n_step=2, discount=0.5, buffer=8), "cpu")
    add(replay, 0, [1.0])
    add(replay, 1, [2.0])
    add(replay, 2, [4.0], terminated=terminated, truncated=not terminated)
    going = 0.0 if terminated else 1.0
    assert replay.rows[: len(replay)].tolist() == [
        [0, 0, 2, 2.0, 0.25],
        [1, 0, 3, 4.0, 0.25 * going],
        [2, 0, 3, 4.0, 0.5 * going],
    ]


def test_no_transition_spans_a_reset_or_a_change_of_the_task():
    replay = Replay(1, 1, Recipe(n_step=2, discount=0.5, buffer=8), "cpu", count=2)
    add(replay, 0, [1.0, 10.0], terminated=[True, False], changing=[False, True])
    add(replay, 1, [0.0, 20.0], valid=[False, True])
    add(replay, 2, [4.0, 40.0])
    add(replay, 3, [8.0, 80.0])
    assert replay.rows[: len(replay)].tolist() == [
        [0, 0, 1, 1, 0],
        [0, 0, 1, 10, 0.5],
        [2, 0, 4, 8, 0.25],
        [2, 0, 4, 80, 0.25],
    ]


def test_half_of_a_drawn_batch_is_mirrored():
    mirror = Mirror(Swap(np.array([1, 0]), np.array([1, -1])), Swap(np.array([0]), np.array([-1])))
    replay = Replay(2, 1, Recipe(buffer=8), "cpu", mirror=mirror)
    flags = np.array([[True], [False], [True], [False]])
    replay.add([[1, 2]], [[3]], Result(np.array([[4, 5]]), np.array([6]), *flags))
    rows = torch.cat(replay.sample(2, torch.Generator()), 1)
    assert rows.tolist() == [[2, -1, -3, 5, -4, 6, 0], [1, 2, 3, 4, 5, 6, 0]]


@pytest.mark.parametrize("changes", KINDS)
def test_a_restored_and_evaluated_run_equals_the_unbroken_one(changes):
    recipe = Recipe(**SMALL | {"buffer": 250}, n_step=3, update_every=3, **changes)
    whole = train(Trainer(Slider(), recipe, 500, seed=3))
    first, second = Trainer(Slider(), recipe, 500, seed=3), Trainer(Slider(), recipe, 500, seed=9)
    while first.step < 320:
        first.run_episode()
        first.evaluate(0, 1)
    second.restore(unpack(pack(first.state()), "checkpoint"))
    assert to_onnx(train(second).agent) == to_onnx(whole.agent)
    assert to_onnx(train(Trainer(Slider(), recipe, 500, seed=4)).agent) != to_onnx(whole.agent)


@pytest.mark.parametrize("changes", KINDS)
def test_a_diverged_run_stops_with_a_message(changes):
    env = gym.wrappers.TransformReward(Slider(), lambda _: float("nan"))
    with pytest.raises(ForlacError, match="diverged at step"):
        train(Trainer(env, Recipe(**SMALL, **changes), 500, seed=0))


@pytest.mark.parametrize("bfloat16", [False, True])
def test_soap_finds_a_small_departure_from_inputs_that_move_together(bfloat16):
    def error(optimiser):
        generator = torch.Generator().manual_seed(0)
        recipe = Recipe(**SMALL, optimiser=optimiser, bfloat16=bfloat16, critic_rate=3e-3)
        agent = Agent(7, 1, recipe, generator)
        learner = agent.optimisers["critic"]
        for update in range(300):
            common, own = (torch.randn(64, n, generator=generator) for n in (1, 8))
            inputs, target = common + 0.05 * own, own[:, 7:] - own[:, 6:7]
            agent.critic_gradient(inputs, target)
            learner.step()
            agent.critics.refresh()
            if optimiser == "soap":
                learner.adapt(update)
        return (agent.critics.forward(inputs)[0] - target).square().mean()

    assert error("soap") < min(0.1, error("adam") / 2)


def test_under_a_huber_loss_a_wild_target_pulls_no_harder_than_a_far_one():
    agent = Agent(2, 1, Recipe(**SMALL, huber=1), torch.Generator().manual_seed(0))
    gradients = []
    for target in (0.3, 5.0, 500.0):
        agent.critic_gradient(torch.ones(4, 3), torch.full((4, 1), target))
        gradients.append(agent.optimisers["critic"].gradient.clone())
    near, far, wild = gradients
    assert torch.equal(far, wild) and near.norm() < far.norm()


def test_the_exported_policy_acts_as_the_agent():
    agent = Agent(5, 3, Recipe(**SMALL), torch.Generator().manual_seed(0))
    agent.mean += 0.3
    agent.spread *= 2
    seen = torch.linspace(-1, 1, 5)[None]
    inputs = {"observation": seen.numpy()}
    (action,) = onnxruntime.InferenceSession(to_onnx(agent)).run(None, inputs)
    np.testing.assert_allclose(action, agent.act(seen, explore=False), atol=1e-6)

    state = agent.generator.get_state()
    inputs["noise"] = agent.noise(1).numpy()
    agent.generator.set_state(state)
    (action,) = onnxruntime.InferenceSession(to_onnx(agent, sampled=True)).run(None, inputs)
    np.testing.assert_allclose(action, agent.act(seen, explore=True), atol=1e-6)


def test_with_a_mirror_the_exported_policy_is_the_symmetric_part_of_the_agent():
    seen, acts = Swap(np.array([1, 0, 2, 3]), np.array([1, 1, -1, 1])), Swap([1, 0], -np.ones(2))
    agent = Agent(4, 2, Recipe(**SMALL), torch.Generator().manual_seed(0), privileged=1)
    agent.mean += 0.3
    session = onnxruntime.InferenceSession(to_onnx(agent, mirror=Mirror(seen, acts)))
    both = np.float32([[0.2, -1, 0.5, 9], seen(np.array([0.2, -1, 0.5, 9]))])
    ours, theirs = (session.run(None, {"observation": row[None, :3]})[0][0] for row in both)
    np.testing.assert_allclose(acts(ours), theirs, atol=1e-6)
    own, image = agent.act(torch.from_numpy(both), explore=False).atanh().numpy()
    assert np.abs(own - acts(image)).max() > 0.01
    np.testing.assert_allclose(ours, np.tanh((own + acts(image)) / 2), atol=1e-6)
