"""The usual critics on a CPU: two hidden layers in float32, and one output.

    h₁ = relu(x·W₁ + b₁),   h₂ = relu(h₁·W₂ + b₂),   Q = h₂·w₃ + b₃

torch makes the large products. All that lies between them is compiled into one pass over the
memory, where `Networks` takes up to four.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from forlac_core.compiled import njit
from forlac_policy.sac.network import Networks, Tape

_ANY_ORDER = {"reassoc", "contract"}  # lets a sum use vector instructions; the order stays fixed
_ZERO = np.float32(0)
_ROWS = 16  # products are padded to a multiple, for oneDNN compiles a kernel for each shape


@njit(cache=True, fastmath=_ANY_ORDER)
def _finish(
    second: np.ndarray, bias: np.ndarray, head: np.ndarray, head_bias: np.ndarray
) -> np.ndarray:
    """Turn `second` from h₁·W₂ into h₂, and return Q, shape (count, batch, 1)."""
    count, batch, width = second.shape
    values = np.empty((count, batch, 1), np.float32)
    for i in range(count):
        for row in range(batch):
            total = _ZERO
            for unit in range(width):
                second[i, row, unit] = hidden = max(second[i, row, unit] + bias[i, unit], _ZERO)
                total += hidden * head[i, unit]
            values[i, row, 0] = total + head_bias[i, 0]
    return values


@njit(cache=True)
def _back_through_head(
    slope: np.ndarray,
    second: np.ndarray,
    head: np.ndarray,
    second_slope: np.ndarray,
    by_bias: np.ndarray,
    by_head: np.ndarray,
    by_head_bias: np.ndarray,
) -> None:
    """From `slope` = ∂loss/∂Q, fill in the loss's slopes by h₁·W₂, b₂, w₃ and b₃."""
    count, batch, width = second.shape
    by_bias[:], by_head[:], by_head_bias[:] = 0, 0, 0
    for i in range(count):
        for row in range(batch):
            share = slope[i, row, 0]
            by_head_bias[i, 0] += share
            for unit in range(width):
                hidden, through = second[i, row, unit], share * head[i, unit]
                second_slope[i, row, unit] = through = through if hidden > 0 else _ZERO
                by_bias[i, unit] += through
                by_head[i, unit] += share * hidden


@njit(cache=True)
def _pack_slopes(slope: np.ndarray, second: np.ndarray, head: np.ndarray, out: np.ndarray) -> int:
    """For one critic: the slopes by h₁·W₂ of the rows that have any, and how many those are."""
    packed = 0
    for row in range(len(second)):
        share = slope[row, 0]
        if share != 0:
            for unit in range(len(head)):
                through = share * head[unit]
                out[packed, unit] = through if second[row, unit] > 0 else _ZERO
            packed += 1
    return packed


@njit(cache=True, fastmath=_ANY_ORDER)
def _unpack_to_inputs(
    slope: np.ndarray, first: np.ndarray, packed: np.ndarray, weight: np.ndarray, out: np.ndarray
) -> None:
    """For one critic: take the `packed` slopes by h₁ through the first layer, and add to `out`."""
    for index, row in enumerate(np.flatnonzero(slope)):
        for unit in range(first.shape[1]):
            through = packed[index, unit]
            packed[index, unit] = through if first[row, unit] > 0 else _ZERO
        for column in range(len(weight)):
            total = _ZERO
            for unit in range(first.shape[1]):
                total += packed[index, unit] * weight[column, unit]
            out[row, column] += total


class CpuCritics(Networks):
    """The same results as `Networks` up to rounding, for widths (inputs, any, any, 1)."""

    def __init__(
        self, count: int, widths: Sequence[int], dtype: torch.dtype, generator: torch.Generator
    ) -> None:
        super().__init__(count, widths, dtype, generator)
        self._first_weight = self._exact[0].numpy()[:, :-1]
        # b₂, w₃ and b₃, each of shape (count, width), and their gradients.
        self._small, self._small_gradients = (
            [part.view(count, -1).numpy() for part in parts[2:]]
            for parts in (self._exact, self._gradients)
        )

    def forward(self, inputs: Tensor, exact: bool = False) -> tuple[Tensor, Tape]:
        tape = self._begin(inputs, exact=True)
        _, first, second = tape.inputs
        torch.bmm(first.relu_(), self._exact[1], out=second)
        return torch.from_numpy(_finish(second.numpy(), *self._small)), tape

    def parameter_gradient(self, tape: Tape, slope: Tensor) -> Tensor:
        second, second_slope, head = tape.inputs[2], tape.slopes[2], self._small[1]
        arrays = slope.numpy(), second.numpy(), head, second_slope.numpy()
        _back_through_head(*arrays, *self._small_gradients)
        torch.bmm(tape.transposed[1], second_slope, out=self._gradients[1])
        torch.bmm(tape.transposed[0], self._through(1, tape, second_slope), out=self._gradients[0])
        return self._gradient

    def input_gradient(self, tape: Tape, slope: Tensor, last: int) -> Tensor:
        """Rows with no slope are left out: under the twins' min, that is half of them."""
        slopes, heads = slope.float().numpy(), self._small[1]
        first, second, first_slope, second_slope = (
            tensor.numpy() for tensor in (*tape.inputs[1:], *tape.slopes[1:])
        )
        total = np.zeros((slopes.shape[1], last), np.float32)
        for i, share in enumerate(slopes):
            packed = _pack_slopes(share, second[i], heads[i], second_slope[i])
            rows = math.ceil(packed / _ROWS) * _ROWS
            second_slope[i, packed:rows] = 0
            torch.mm(tape.slopes[2][i, :rows], self._transposed[1][i], out=tape.slopes[1][i, :rows])
            _unpack_to_inputs(share, first[i], first_slope[i], self._first_weight[i, -last:], total)
        return torch.from_numpy(total)
