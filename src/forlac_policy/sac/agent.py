"""Soft actor-critic (Haarnoja et al., 2018) with twin critics and a learned temperature α.

    y       = r + d·(min Q̄(s′, a′) − α·log π(a′|s′)),  a′ ~ π(·|s′)
    critics : minimise ½·Σᵢ mean (Qᵢ(s, a) − y)²
    actor   : minimise mean (α·log π(a|s) − min Q(s, a)),  a = tanh(μ + σ·ε)
    α       : minimise −log α · mean (log π(a|s) + target entropy)

d is the discount, or zero after a termination. Actions lie in [−1, 1]. The recipe may put the
twins' mean in the place of their min. The actor sees all of s but its `privileged` last entries.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from forlac_policy.sac.cpu_critics import CpuCritics
from forlac_policy.sac.network import Adam, Networks, Tape, full_width_products
from forlac_policy.sac.recipe import Recipe
from forlac_policy.sac.soap import Soap

# log σ = MIDDLE + HALF·tanh(output), which lies in [−5, 2].
LOG_STD_MIDDLE, LOG_STD_HALF = -1.5, 3.5
_through_tanh = torch.ops.aten.tanh_backward.default  # slope·(1 − output²)


class Batch(NamedTuple):
    observation: Tensor  # (batch, observations)
    action: Tensor  # (batch, actions)
    next_observation: Tensor
    reward: Tensor  # (batch, 1)
    discount: Tensor  # (batch, 1)


class Sample(NamedTuple):
    action: Tensor  # (batch, actions)
    log_probability: Tensor  # (batch, 1)
    offset: Tensor  # σ·ε
    squashed: Tensor  # the tanh inside log σ
    tape: Tape

    def after(self, row: int) -> "Sample":
        *parts, tape = self
        return Sample._make([*(part[row:] for part in parts), tape.after(row)])


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))


class Agent:
    def __init__(
        self,
        observations: int,
        actions: int,
        recipe: Recipe,
        generator: torch.Generator,
        privileged: int = 0,
    ) -> None:
        self.seen = observations - privileged  # by the actor
        self.recipe, self.generator, self.actions = recipe, generator, actions
        device = generator.device
        fast = has_bfloat16(device) if recipe.bfloat16 is None else recipe.bfloat16
        dtype = torch.bfloat16 if fast else torch.float32
        critic_widths = [observations + actions, *recipe.hidden, 1]
        self.actor = Networks(1, [self.seen, *recipe.hidden, 2 * actions], dtype, generator)
        usual = device.type == "cpu" and not fast and len(recipe.hidden) == 2
        critics = CpuCritics if usual else Networks
        self.critics = critics(2, critic_widths, dtype, generator)
        self.targets = critics(2, critic_widths, dtype, generator)
        self.targets.master.copy_(self.critics.master)
        self.targets.refresh()
        self.log_temperature = torch.full((1,), math.log(recipe.temperature), device=device)
        learning = {"actor": self.actor, "critic": self.critics}
        self.optimisers: dict[str, Adam | Soap] = {
            name: Soap(networks, dtype) if recipe.optimiser == "soap" else Adam(networks.master)
            for name, networks in learning.items()
        }
        self.optimisers["temperature"] = Adam(self.log_temperature)
        self.scale_rates(1.0)
        self.mean = torch.zeros(observations, device=device)
        self.spread = torch.ones(observations, device=device)
        # Q = baseline + the critic's output, which stays small enough for bfloat16 to resolve.
        self.baseline = torch.zeros(1, device=device)

    def scale_rates(self, share: float) -> None:
        for name, optimiser in self.optimisers.items():
            optimiser.rate.fill_(share * getattr(self.recipe, f"{name}_rate"))

    def tensors(self) -> dict[str, Tensor]:
        """All that training changes. After writing to them, call `refresh`."""
        state = {name: getattr(self, name) for name in ("mean", "spread", "baseline")}
        for name, optimiser in self.optimisers.items():
            for part in ("values", "moments", "steps", "rate"):
                state[f"{name}.{part}"] = getattr(optimiser, part)
            if isinstance(optimiser, Soap):
                state |= {f"{name}.{part}": x for part, x in optimiser.tensors().items()}
        return state | {"targets": self.targets.master}

    def refresh(self) -> None:
        for networks in (self.actor, self.critics, self.targets):
            networks.refresh()

    def act(self, observation: Tensor, explore: bool) -> Tensor:
        """Actions for observations of shape (batch, observations), in float32 as deployed."""
        standard = (observation - self.mean) / self.spread
        output, _ = self.actor.forward(standard[:, : self.seen], exact=True)
        mean, raw = output[0].chunk(2, 1)
        if explore:
            mean = mean.addcmul(_log_std(raw.tanh()).exp_(), self.noise(mean.shape[0]))
        return mean.tanh()

    def noise(self, rows: int) -> Tensor:
        return torch.randn(rows, self.actions, generator=self.generator, device=self.mean.device)

    @full_width_products()
    def update(self, batch: Batch, with_actor: bool) -> None:
        # One pass of the actor serves both halves: it does not change in between.
        size = batch.reward.shape[0]
        seen = torch.cat((batch.next_observation, batch.observation))
        seen.sub_(self.mean).div_(self.spread)
        rows = 2 * size if with_actor else size
        sample = self.sample(seen[:rows], self.noise(rows))
        inputs = torch.cat((seen[:rows], sample.action), 1)
        observation, alpha = seen[size:], self.log_temperature.exp()

        target = self.target(batch, inputs[:size], sample.log_probability[:size], alpha)
        self.critic_gradient(torch.cat((observation, batch.action), 1), target)
        self.optimisers["critic"].step()
        self.critics.refresh()
        self.targets.master.lerp_(self.critics.master, self.recipe.tau)
        self.targets.refresh()
        if with_actor:
            self.actor_gradient(inputs[size:], sample.after(size), alpha)
            self.optimisers["actor"].step()
            self.optimisers["temperature"].step()
            self.actor.refresh()

    def target(self, batch: Batch, following: Tensor, log_pi: Tensor, alpha: Tensor) -> Tensor:
        """y less the baseline, shape (batch, 1). `following` is [s′, a′]."""
        values, _ = self.targets.forward(following)
        value = values.amin(0) if self.recipe.twins == "min" else values.mean(0)
        value.add_(self.baseline).addcmul_(log_pi, alpha, value=-1)
        return batch.reward.addcmul(batch.discount, value).sub_(self.baseline)

    def critic_gradient(self, inputs: Tensor, target: Tensor) -> None:
        """`inputs` is [s, a]."""
        values, tape = self.critics.forward(inputs)
        error = values.sub_(target)
        if self.recipe.huber:
            error.clamp_(-self.recipe.huber, self.recipe.huber)
        slope = error.div_(target.shape[0])
        self.optimisers["critic"].gradient.copy_(self.critics.parameter_gradient(tape, slope))

    def actor_gradient(self, inputs: Tensor, sample: Sample, alpha: Tensor) -> None:
        """With u = μ + σ·ε: ∂L/∂u = 2α·a − (1 − a²)·∂Q/∂a, and ∂L/∂log σ = σ·ε·∂L/∂u − α."""
        action, log_probability, offset, squashed, actor_tape = sample
        values, tape = self.critics.forward(inputs)
        if self.recipe.twins == "min":
            lower = values[0] <= values[1]
            shares = torch.stack((lower, ~lower))
        else:
            shares = torch.full_like(values, 0.5)
        by_action = self.critics.input_gradient(tape, shares, self.actions)
        by_mean = _through_tanh(by_action, action).neg_().addcmul_(action, alpha, value=2)
        by_raw = _through_tanh((by_mean * offset).sub_(alpha), squashed).mul_(LOG_STD_HALF)
        slope = torch.cat((by_mean, by_raw), 1).div_(action.shape[0])[None]
        self.optimisers["actor"].gradient.copy_(self.actor.parameter_gradient(actor_tape, slope))
        surplus = self.optimisers["temperature"].gradient.fill_(-self.recipe.entropy * self.actions)
        surplus.sub_(log_probability.mean())

    def sample(self, observation: Tensor, noise: Tensor) -> Sample:
        output, tape = self.actor.forward(observation[:, : self.seen])
        mean, raw = output[0].chunk(2, 1)
        squashed = raw.contiguous().tanh_()
        log_std = _log_std(squashed)
        offset = log_std.exp().mul_(noise)
        unbounded = mean + offset
        # −log(1 − tanh² u) = 2·(u + softplus(−2u) − log 2), which stays finite.
        terms = torch.nn.functional.softplus(-2 * unbounded).add_(unbounded).mul_(2)
        terms.sub_(log_std).addcmul_(noise, noise, value=-0.5)
        constant = self.actions * (2 * math.log(2) + 0.5 * math.log(2 * math.pi))
        log_probability = terms.sum(1, keepdim=True).sub_(constant)
        return Sample(unbounded.tanh_(), log_probability, offset, squashed, tape)


def _log_std(squashed: Tensor) -> Tensor:
    return (LOG_STD_HALF * squashed).add_(LOG_STD_MIDDLE)
