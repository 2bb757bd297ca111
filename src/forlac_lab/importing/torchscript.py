"""From TorchScript to ONNX. Opening a TorchScript file runs its code.

Recurrent policies keep their state in tensors that `forward` overwrites. Those become inputs and
outputs of the graph, counted from their values in the file, so that zeros start the policy afresh.
"""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit import _serialization  # since torch 2.16, the only place that has `load`
from torch.nn.attention import SDPBackend, sdpa_kernel

from forlac_core.errors import ForlacError
from forlac_lab.importing.graph import WrongInput
from forlac_policy.network import open_session

STEPS = 200  # of the comparison
TOLERANCE = 1e-4  # of an action, as a share of the largest one


def convert(path: Path, content: bytes, observations: int) -> tuple[bytes, float]:
    """The graph, and the largest difference between its actions and the original's."""
    with (
        warnings.catch_warnings(action="ignore"),
        mock.patch("torch._C._jit_onnx_log"),  # or a failure prints the whole graph
        torch.no_grad(),
        # With these three, every step is a plain operator that ONNX has too.
        torch.jit.optimized_execution(False),  # type: ignore[attr-defined]
        torch.backends.mkldnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
    ):
        _check_input(path, _load(path, content), observations)
        try:
            graph = _export(_load(path, content), observations)
        except Exception as error:  # torch's errors share no other base class
            raise ForlacError(
                f"{path}: cannot be converted: {_cause(error)}. Export ONNX from the trainer"
            ) from None
        return graph, _difference(path, _load(path, content), graph, observations)


def _cause(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1] if "TorchScript interpreter" in lines[0] else lines[0]


def _load(path: Path, content: bytes) -> Any:
    try:
        module = _serialization.load(io.BytesIO(content), map_location="cpu").eval()
    except RuntimeError as error:
        raise ForlacError(f"{path}: damaged TorchScript: {_cause(error)}") from None
    if not hasattr(module, "forward"):
        raise ForlacError(f"{path}: has no `forward`")
    return module


def _check_input(path: Path, module: Any, observations: int) -> None:
    _, *arguments = module.forward.schema.arguments
    needed = [argument.name for argument in arguments if not argument.has_default_value()]
    if len(needed) != 1:
        raise ForlacError(
            f"{path}: takes {', '.join(needed) or 'nothing'}; forlac gives one observation. "
            "Export ONNX from the trainer, with any state as further inputs and outputs"
        )
    try:
        module(torch.zeros(1, observations))
    except (RuntimeError, torch.jit.Error) as error:
        # The file does not say what size it takes, but its first layer has that width.
        for size in sorted({size for each in module.state_dict().values() for size in each.shape}):
            with contextlib.suppress(RuntimeError, torch.jit.Error):
                module(torch.zeros(1, size))
                raise WrongInput(path, size, observations) from None
        raise ForlacError(
            f"{path}: fails on the config's {observations} observations: {_cause(error)}"
        ) from None


def _tensors(module: Any) -> Iterator[tuple[Any, str, torch.Tensor]]:
    """(owner, name, value) of the buffers and plain attributes that `forward` may reach."""
    graph = module.inlined_graph  # its nodes live only as long as it does
    names = sorted({node.s("name") for node in graph.findAllNodes("prim::GetAttr")})
    for owner in module.modules():
        for name in names:
            if isinstance(value := getattr(owner, name, None), torch.Tensor):
                yield owner, name, value


def _export(module: Any, observations: int) -> bytes:
    example = torch.randn(1, observations, generator=torch.Generator().manual_seed(0))
    saved = [(owner, name, value.detach().clone()) for owner, name, value in _tensors(module)]
    for _ in range(3):  # a state may take some steps to move
        module(example)
    state = [
        (owner, name, first)
        for owner, name, first in saved
        if not torch.equal(getattr(owner, name), first)
    ]

    def step(observation: torch.Tensor, *changes: torch.Tensor) -> tuple[torch.Tensor, ...]:
        for (owner, name, first), change in zip(state, changes, strict=True):
            setattr(owner, name, (first + change).to(first.dtype))
        action = _action(module(observation)).reshape(1, -1).float()
        return action, *((getattr(owner, name) - first).float() for owner, name, first in state)

    # The first pass records the operators, and the second takes out those that work in place.
    inputs = (example, *(torch.zeros(first.shape) for _, _, first in state))
    recorded = make_fx(step)(*inputs)
    pure = make_fx(torch.func.functionalize(recorded, remove="mutations"))(*inputs)
    pure.graph.eliminate_dead_code()
    for node in pure.graph.nodes:
        node.target = _EXPORTABLE.get(node.target, node.target)
    pure.recompile()
    file = io.BytesIO()
    torch.onnx.export(
        pure,
        inputs,
        file,  # type: ignore[arg-type]
        input_names=["observation", *(f"state{i}" for i in range(len(state)))],
        output_names=["action", *(f"next_state{i}" for i in range(len(state)))],
        opset_version=17,
        dynamo=False,
    )
    return file.getvalue()


def _copy(target: torch.Tensor, source: torch.Tensor, *_: Any) -> torch.Tensor:
    return source.to(target.dtype).expand(target.shape)


def _slice_scatter(
    base: torch.Tensor,
    source: torch.Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> torch.Tensor:
    places = torch.arange(base.shape[dim])[start:end:step]
    return base.index_copy(dim, places, source)


def _select_scatter(base: torch.Tensor, source: torch.Tensor, dim: int, at: int) -> torch.Tensor:
    return base.index_copy(dim, torch.arange(base.shape[dim])[at][None], source.unsqueeze(dim))


# Operators that the two passes bring in, and that the exporter does not know.
_aten = torch.ops.aten
_EXPORTABLE = {
    _aten.copy.default: _copy,
    _aten.slice_scatter.default: _slice_scatter,
    _aten.select_scatter.default: _select_scatter,
    _aten.native_layer_norm.default: lambda *given: (torch.layer_norm(*given),),
    _aten.native_batch_norm.default: lambda *given: (_aten.batch_norm(*given, False),),
    _aten._softmax.default: lambda values, dim, _: torch.softmax(values, dim),
    _aten._safe_softmax.default: torch.softmax,
    _aten.convolution.default: lambda *given: _aten._convolution(
        *given, False, False, False, False
    ),
    _aten._to_copy.default: lambda values, dtype=None, **_: values.to(dtype or values.dtype),
    _aten._unsafe_view.default: torch.reshape,
    _aten.lift_fresh_copy.default: torch.clone,
}


def _action(output: Any) -> torch.Tensor:
    return output[0] if isinstance(output, tuple | list) else output


def _difference(path: Path, module: Any, graph: bytes, observations: int) -> float:
    """Run both on one sequence, of small and large observations, each with its own state."""
    session = open_session(path, graph, {})
    ports = session.get_inputs()
    state = [np.zeros(port.shape, np.float32) for port in ports[1:]]
    rng = np.random.default_rng(0)
    theirs, ours = [], []
    for size in rng.choice([0.02, 0.3, 1.0, 3.0], STEPS):
        observation = rng.normal(0, size, (1, observations)).astype(np.float32)
        feed = dict(zip((port.name for port in ports), (observation, *state), strict=True))
        action, *state = session.run(None, feed)
        ours.append(action.ravel())
        theirs.append(_action(module(torch.tensor(observation))).numpy().flatten())
    difference = float(np.abs(np.subtract(ours, theirs)).max())
    if not difference <= TOLERANCE * max(1.0, np.abs(theirs).max()):
        raise ForlacError(
            f"{path}: its actions differ by {difference:.2g} once converted, so it draws random "
            "numbers, branches on its input or counts steps. Export ONNX from the trainer"
        )
    return difference
