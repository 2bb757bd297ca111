"""An ensemble of ReLU networks with a hand-written backward pass, and Adam.

At this size autograd spends as long on bookkeeping as on products. All parameters lie in one flat
tensor, so that an optimiser step or a target update is one operation.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

_mask = torch.ops.aten.threshold_backward.grad_input  # the slope where the activation is above 0
_FEATURES = torch.cpu.get_capabilities()
_STAYS_FLOAT32 = _FEATURES.get("avx512_bf16") and not _FEATURES.get("amx_bf16")


@contextlib.contextmanager
def full_width_products() -> Iterator[None]:
    """Within this, float32 products take half the time on AMD's Zen 4 and later.

    torch leaves them to MKL, which uses half of those processors' vector width. It hands them to
    oneDNN only together with leave to round them to bfloat16. oneDNN rounds only for Intel's AMX
    unit, so without one they stay float32.
    """
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = matmul.fp32_precision
    if _STAYS_FLOAT32:
        matmul.fp32_precision = "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before


class Adam:
    """Adam on one flat tensor. All its state is tensors, so a CUDA graph can replay it."""

    def __init__(self, values: Tensor) -> None:
        self.values = values
        self.gradient = torch.zeros_like(values)
        self.moments = values.new_zeros(2, *values.shape)
        self.steps = values.new_zeros(())
        self.rate = values.new_zeros(())
        self._state = [values], [self.gradient], [self.moments[0]], [self.moments[1]]

    def step(self) -> None:
        # The kernel of torch.optim.Adam(fused=True), whose wrapper takes as long as the kernel.
        torch._fused_adam_(
            *self._state, [], [self.steps.add_(1)], lr=self.rate,
            beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip


class Tape:
    """Each layer's input in a forward pass, and room for the slopes of the backward pass.

    Tensors have shape (count, batch, width). They are made once, with all their views: fresh
    memory of this size costs a fifth of an update.
    """

    def __init__(self, inputs: list[Tensor]) -> None:
        self.inputs, self.transposed = inputs, [x.mT for x in inputs]
        self.given = inputs[0][..., :-1]  # the last column stays 1, for the first layer's bias
        self.slopes = [torch.empty_like(x) for x in inputs]
        # ReLU and its mask need only signs, which integers give with no bfloat16 conversion.
        integer = torch.int16 if inputs[0].dtype == torch.bfloat16 else inputs[0].dtype
        self.input_bits = [x.view(integer) for x in inputs]
        self.slope_bits = [x.view(integer) for x in self.slopes]
        self._tails: dict[int, Tape] = {}

    def after(self, row: int) -> "Tape":
        if row not in self._tails:
            self._tails[row] = Tape([x[:, row:] for x in self.inputs])
        return self._tails[row]


class Networks:
    """`count` networks of one shape.

    `master` holds the parameters in float32. The products use a copy in `dtype`.
    """

    def __init__(
        self, count: int, widths: Sequence[int], dtype: torch.dtype, generator: torch.Generator
    ) -> None:
        (inputs, first), *others = itertools.pairwise(widths)
        self._shapes = [(count, inputs + 1, first)]  # with its bias as the last row
        for fan_in, fan_out in others:
            self._shapes += [(count, fan_in, fan_out), (count, 1, fan_out)]
        self.master = torch.empty(sum(map(math.prod, self._shapes)), device=generator.device)
        for weight, bias in self.layers(self.master):
            bound = weight.shape[1] ** -0.5
            weight.uniform_(-bound, bound, generator=generator)
            bias.uniform_(-bound, bound, generator=generator)
        self._working = self.master.to(dtype)
        self._gradient = torch.zeros_like(self._working)
        self._exact, self._fast, self._gradients = map(
            self._split, (self.master, self._working, self._gradient)
        )
        self._transposed = [self._fast[0].mT, *(weight.mT for weight in self._fast[1::2])]
        self._tapes: dict[tuple[int, bool], Tape] = {}

    def layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of a flat tensor as a weight and a bias for each layer."""
        first, *rest = self._split(flat)
        return [(first[:, :-1], first[:, -1:]), *zip(rest[::2], rest[1::2], strict=True)]

    def refresh(self) -> None:
        """Call after changing `master`."""
        self._working.copy_(self.master)

    def forward(self, inputs: Tensor, exact: bool = False) -> tuple[Tensor, Tape]:
        """Float32 outputs (count, batch, width) for `inputs` (batch, width), and the tape.

        The next call with that batch size overwrites the tape.
        """
        parts, tape = self._exact if exact else self._fast, self._begin(inputs, exact)
        output = tape.inputs[1]
        for layer, out in enumerate([*tape.inputs[2:], None], 1):
            tape.input_bits[layer].relu_()
            output = torch.baddbmm(parts[2 * layer], output, parts[2 * layer - 1], out=out)
        return output.float(), tape

    def parameter_gradient(self, tape: Tape, slope: Tensor) -> Tensor:
        """∂loss/∂parameters, flat, given `slope` = ∂loss/∂outputs."""
        slope = slope.to(self._working.dtype)
        for layer in reversed(range(1, len(tape.inputs))):
            weight, bias = self._gradients[2 * layer - 1 : 2 * layer + 1]
            if layer == len(tape.inputs) - 1:  # a few rows come out faster than a few columns
                weight.mT.copy_(torch.bmm(slope.mT, tape.inputs[layer]))
            else:
                torch.bmm(tape.transposed[layer], slope, out=weight)
            torch.sum(slope, 1, keepdim=True, out=bias)
            slope = self._through(layer, tape, slope)
        torch.bmm(tape.transposed[0], slope, out=self._gradients[0])
        return self._gradient

    def input_gradient(self, tape: Tape, slope: Tensor, last: int) -> Tensor:
        """∂loss/∂inputs for the `last` inputs, summed over the networks: shape (batch, last)."""
        slope = slope.to(self._working.dtype)
        for layer in reversed(range(1, len(tape.inputs))):
            slope = self._through(layer, tape, slope)
        weight = self._transposed[0][..., -last - 1 : -1]
        return torch.bmm(slope, weight).sum(0, dtype=torch.float32)

    def _begin(self, inputs: Tensor, exact: bool) -> Tape:
        """A tape that holds the first layer's product, before its ReLU."""
        parts, key = self._exact if exact else self._fast, (inputs.shape[0], exact)
        if key not in self._tapes:
            weights = parts[:1] + parts[1::2]
            self._tapes[key] = Tape([w.new_ones(len(w), key[0], w.shape[1]) for w in weights])
        tape = self._tapes[key]
        tape.given.copy_(inputs)
        torch.bmm(tape.inputs[0], parts[0], out=tape.inputs[1])
        return tape

    def _through(self, layer: int, tape: Tape, slope: Tensor) -> Tensor:
        """Back through one layer's weights and the ReLU before it."""
        multiply = torch.mul if slope.shape[2] == 1 else torch.bmm  # the same, and sooner
        slope = multiply(slope, self._transposed[layer], out=tape.slopes[layer])
        bits = tape.slope_bits[layer]
        _mask(bits, tape.input_bits[layer], 0, grad_input=bits)
        return slope

    def _split(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([math.prod(shape) for shape in self._shapes])
        return [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
