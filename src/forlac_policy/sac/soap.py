"""SOAP (Vyas et al., 2024): Adam along the principal axes of each layer's gradients.

    A = eigenvectors of mean G·Gᵀ,  B = eigenvectors of mean Gᵀ·G,  G = ∂loss/∂W (inputs, outputs)
    W ← W + A·adam(Aᵀ·G·B)·Bᵀ

In a gait, all observations move together. What an action is worth shows only in the small
departures from that, which plain Adam fits last. Biases get plain Adam.
"""

import torch
from torch import Tensor

from forlac_policy.sac.network import Adam, Networks

WATCH_EVERY, TURN_EVERY = 10, 400  # updates between samples of the gradient, and between new axes
FIRST_TURNS = (20, 60, 200)  # the networks change fastest at the start
FORGETTING = 0.03  # the weight of each new sample


class Soap:
    """Used as `Adam` is. Also call `adapt` after each update, outside any CUDA graph."""

    def __init__(self, networks: Networks, dtype: torch.dtype) -> None:
        self.values, self._networks = networks.master, networks
        self.gradient = torch.zeros_like(self.values)
        self._adam = Adam(torch.zeros_like(self.values))  # its values are one step, along the axes
        self.moments, self.steps, self.rate = self._adam.moments, self._adam.steps, self._adam.rate
        self._work = torch.zeros_like(self.values, dtype=dtype)
        self._work_weights = self._weights(self._work)
        # For each layer, a pair for its inputs and its outputs: (count, width, width).
        self._axes = [
            [torch.eye(width).to(weight).repeat(len(weight), 1, 1) for width in weight.shape[1:]]
            for weight in self._work_weights
        ]
        self._covariances = [
            [torch.zeros_like(axes, dtype=torch.float32) for axes in pair] for pair in self._axes
        ]

    def tensors(self) -> dict[str, Tensor]:
        """What it keeps beyond Adam's state."""
        state = {"gradient": self.gradient}
        for name, pairs in (("axes", self._axes), ("covariance", self._covariances)):
            for layer, (inputs, outputs) in enumerate(pairs):
                state |= {f"{name}.{layer}.inputs": inputs, f"{name}.{layer}.outputs": outputs}
        # numpy has no bfloat16, so checkpoints hold the bits.
        return {name: tensor.view(torch.int16) for name, tensor in state.items()}

    def step(self) -> None:
        self._work.copy_(self.gradient)
        for weight, (inputs, outputs) in zip(self._work_weights, self._axes, strict=True):
            weight.copy_(torch.bmm(torch.bmm(inputs.mT, weight), outputs))
        self._adam.gradient.copy_(self._work)
        self._adam.values.zero_()
        self._adam.step()
        self._work.copy_(self._adam.values)
        for weight, (inputs, outputs) in zip(self._work_weights, self._axes, strict=True):
            weight.copy_(torch.bmm(torch.bmm(inputs, weight), outputs.mT))
        self.values.add_(self._work)

    def adapt(self, updates: int) -> None:
        """`updates` counts those of the critics."""
        if updates % WATCH_EVERY == 0:
            gradients = self._weights(self.gradient)
            for gradient, (inputs, outputs) in zip(gradients, self._covariances, strict=True):
                inputs.baddbmm_(gradient, gradient.mT, beta=1 - FORGETTING)
                outputs.baddbmm_(gradient.mT, gradient, beta=1 - FORGETTING)
        if updates in FIRST_TURNS or (updates and updates % TURN_EVERY == 0):
            self._turn()

    def _turn(self) -> None:
        """Find new axes, and carry Adam's moments over to them."""
        means, squares = map(self._weights, self.moments)
        for mean, square, axes, covariances in zip(
            means, squares, self._axes, self._covariances, strict=True
        ):
            turns = []
            for old, covariance in zip(axes, covariances, strict=True):
                new = _principal_axes(covariance)
                turns.append(old.float().mT @ new)
                old.copy_(new)
            inputs, outputs = turns
            mean.copy_(inputs.mT @ mean @ outputs)
            square.copy_(inputs.square().mT @ square @ outputs.square())

    def _weights(self, flat: Tensor) -> list[Tensor]:
        return [weight for weight, _ in self._networks.layers(flat)]


def _principal_axes(covariance: Tensor) -> Tensor:
    # Dead units leave entries that decay towards zero, on which the solver may not converge.
    scaled = (covariance / covariance.amax((1, 2), keepdim=True)).nan_to_num_(0.0, 0.0, 0.0)
    scaled.masked_fill_(scaled.abs() < 1e-12, 0.0).diagonal(dim1=1, dim2=2).add_(1e-7)
    axes: Tensor = torch.linalg.eigh(scaled).eigenvectors
    return axes
