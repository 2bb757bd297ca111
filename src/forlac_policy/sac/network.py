"""An ensemble of ReLU networks with a hand-written backward pass, and Adam.

At this size autograd spends as long on bookkeeping as on products. All parameters lie in one flat
tensor, so that an optimiser step or a target update is one operation.
"""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Adam on one flat tensor. All its state is tensors, so a CUDA graph can replay it."""

    def __init__(self, values: Tensor) -> None:
        self.values = values
        self.gradient = torch.zeros_like(values)
        self.moments = values.new_zeros(2, *values.shape)
        self.steps = values.new_zeros(())
        self.rate = values.new_zeros(())
        self._lists = [[t] for t in (values, self.gradient, *self.moments)]

    def step(self) -> None:
        values, gradient, first, second = self._lists
        adam(
            values, gradient, first, second, [], [self.steps],
            fused=True, amsgrad=False, maximize=False,
            beta1=0.9, beta2=0.999, lr=self.rate, weight_decay=0.0, eps=1e-8,
        )  # fmt: skip


class Networks:
    """`count` networks of one shape. Activations have shape (count, batch, width).

    `master` holds the parameters in float32. The products use a copy in `dtype`.
    """

    def __init__(
        self, count: int, widths: Sequence[int], dtype: torch.dtype, generator: torch.Generator
    ) -> None:
        self._shapes = [
            shape
            for fan_in, fan_out in itertools.pairwise(widths)
            for shape in ((count, fan_in, fan_out), (count, 1, fan_out))
        ]
        self.master = torch.empty(sum(map(math.prod, self._shapes)), device=generator.device)
        self.exact = self.layers(self.master)
        for weight, bias in self.exact:
            bound = weight.shape[1] ** -0.5
            weight.uniform_(-bound, bound, generator=generator)
            bias.uniform_(-bound, bound, generator=generator)
        self.dtype = dtype
        self._working = self.master.to(dtype)
        self._layers = self.layers(self._working)
        self._transposed = [weight.mT for weight, _ in self._layers]
        self._gradient = torch.zeros_like(self._working)
        self._gradient_layers = self.layers(self._gradient)
        self._buffers: dict[tuple[str, int, int], Tensor] = {}

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of a flat tensor as a weight and a bias for each layer."""
        parts = flat.split([math.prod(shape) for shape in self._shapes])
        views = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))

    def refresh(self) -> None:
        """Call after changing `master`."""
        self._working.copy_(self.master)

    def forward(self, inputs: Tensor, exact: bool = False) -> tuple[Tensor, list[Tensor]]:
        """The float32 outputs for `inputs` of shape (batch, width), and each layer's input.

        The next call overwrites that tape.
        """
        *hidden, (weight, bias) = self.exact if exact else self._layers
        tape = [inputs.to(weight.dtype).expand(len(weight), -1, -1)]
        for layer, (hidden_weight, hidden_bias) in enumerate(hidden, 1):
            out = None if exact else self._buffer("activation", layer, len(inputs))
            tape.append(torch.baddbmm(hidden_bias, tape[-1], hidden_weight, out=out))
            _bits(tape[-1]).relu_()
        return torch.baddbmm(bias, tape[-1], weight).float(), tape

    def parameter_gradient(self, tape: list[Tensor], slope: Tensor) -> Tensor:
        """∂loss/∂parameters, flat, given `slope` = ∂loss/∂outputs."""
        slope = slope.to(self.dtype)
        for layer in reversed(range(len(tape))):
            weight, bias = self._gradient_layers[layer]
            if weight.shape[2] == 1:  # a row comes out twice as fast as a column
                torch.bmm(slope.mT, tape[layer], out=weight.view(len(weight), 1, -1))
            else:
                torch.bmm(tape[layer].mT, slope, out=weight)
            torch.sum(slope, 1, keepdim=True, out=bias)
            if layer:
                slope = self._through(layer, tape, slope)
        return self._gradient

    def input_gradient(self, tape: list[Tensor], slope: Tensor, last: int) -> Tensor:
        """∂loss/∂inputs for the `last` inputs, summed over the networks: shape (batch, last)."""
        slope = slope.to(self.dtype)
        for layer in reversed(range(1, len(tape))):
            slope = self._through(layer, tape, slope)
        return torch.bmm(slope, self._transposed[0][..., -last:]).sum(0, dtype=torch.float32)

    def _through(self, layer: int, tape: list[Tensor], slope: Tensor) -> Tensor:
        """Back through one layer's weights and the ReLU before it."""
        out = self._buffer("slope", layer, slope.shape[1])
        slope = torch.bmm(slope, self._transposed[layer], out=out)
        bits = _bits(slope)
        torch.ops.aten.threshold_backward.grad_input(bits, _bits(tape[layer]), 0, grad_input=bits)
        return slope

    def _buffer(self, use: str, layer: int, batch: int) -> Tensor:
        """Fresh tensors of this size come from the kernel, which costs a fifth of an update."""
        if (use, layer, batch) not in self._buffers:
            count, width, _ = self._layers[layer][0].shape
            self._buffers[use, layer, batch] = self._working.new_empty(count, batch, width)
        return self._buffers[use, layer, batch]


def _bits(values: Tensor) -> Tensor:
    """ReLU and its mask need only the sign, which integers give with no bfloat16 conversion."""
    return values.view(torch.int16) if values.dtype == torch.bfloat16 else values
