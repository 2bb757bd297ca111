"""The trained actor as an ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from forlac_policy.sac.agent import LOG_STD_HALF, LOG_STD_MIDDLE, Agent
from forlac_policy.sac.environments import Mirror


def to_onnx(agent: Agent, sampled: bool = False, mirror: Mirror | None = None) -> bytes:
    """Map `observation` (1, observations) to `action` (1, actions) in [−1, 1].

    A `sampled` policy takes a second input, `noise`: standard normal, shaped as the action.

    With a `mirror`, the actor also judges the observation's image, and its two answers are
    averaged. Training leaves it only nearly symmetric, and a robot would drift to one side.
    """
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def apply(
        operator: str, *inputs: str | np.ndarray | float, name: str = "", **options: Any
    ) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value, dtype=np.float32)
                constants.append(numpy_helper.from_array(array, f"constant{len(constants)}"))
                value = constants[-1].name
            names.append(value)
        nodes.append(helper.make_node(operator, names, [name or f"value{len(nodes)}"], **options))
        return str(nodes[-1].output[0])

    actor = agent.actor
    layers = [(w[0].numpy(), b[0, 0].numpy()) for w, b in actor.layers(actor.master.cpu())]
    value = "observation"
    if mirror:  # the image is a second row
        swap = mirror.observation(np.eye(len(agent.mean)))[: agent.seen, : agent.seen]
        value = apply("Concat", value, apply("MatMul", value, swap), axis=0)
    value = apply("Sub", value, agent.mean[: agent.seen].cpu().numpy())
    value = apply("Div", value, agent.spread[: agent.seen].cpu().numpy())
    for weight, bias in layers[:-1]:
        value = apply("Relu", apply("Gemm", value, weight, bias))
    (weight, bias), n = layers[-1], agent.actions

    def head(columns: slice, signed: bool) -> str:
        """Of the last layer, shape (1, actions)."""
        rows = apply("Gemm", value, weight[:, columns], bias[columns])
        if not mirror:
            return rows
        back = mirror.action(np.eye(n))
        averaging = np.vstack((np.eye(n), back if signed else np.abs(back))) / 2
        return apply("MatMul", apply("Flatten", rows, axis=0), averaging)

    unbounded = head(slice(n), signed=True)
    sizes = {"observation": agent.seen}
    if sampled:
        squashed = apply("Tanh", head(slice(n, None), signed=False))
        std = apply("Exp", apply("Add", apply("Mul", squashed, LOG_STD_HALF), LOG_STD_MIDDLE))
        unbounded = apply("Add", unbounded, apply("Mul", std, "noise"))
        sizes["noise"] = n
    apply("Tanh", unbounded, name="action")

    *inputs, output = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, size])
        for name, size in (sizes | {"action": n}).items()
    )
    graph = helper.make_graph(nodes, "policy", inputs, [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
