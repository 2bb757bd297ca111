"""Small random policies that use every kind of memory, and robots to run them on."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from forlac_core.model import Model
from forlac_core.policies.description import Description
from forlac_core.policies.pipeline import Pipeline
from forlac_core.profile import load_profile

STEERED = {
    "period": 0.02,
    "action": {
        "joints": ["fshin", "bthigh", "fthigh", "bshin"],
        "pose": [0.1, -0.1, 0, 0.05],
        "kp": 60,
        "kd": 1,
        "scale": 0.3,
    },
    "hold": {"joints": ["bfoot", "ffoot"], "pose": [0.1, 0], "kp": 20, "kd": 0.2, "limit": 15},
    "observation": [
        {"term": "angular_velocity", "scale": 0.25},
        "projected_gravity",
        "command",
        "joint_position",
        {"term": "joint_velocity", "scale": 0.05},
        "last_action",
        {"term": "gait_phase", "period": 0.4, "history": 1},
    ],
    "history": {"frames": 3},
    "command": {"forward": [-1, 1.5], "sideways": [-0.5, 0.5], "turning": [-1, 1]},
    "recurrent": {"h_in": "h_out"},
}


def build(nodes, inputs, outputs, weights):
    """A graph from (operator, inputs, output) triples and {name: shape} ports."""
    inputs, outputs = (
        [helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, v) for k, v in ports.items()]
        for ports in (inputs, outputs)
    )
    constants = [numpy_helper.from_array(np.float32(v), k) for k, v in weights.items()]
    nodes = [helper.make_node(operator, given, [made]) for operator, given, made in nodes]
    graph = helper.make_graph(nodes, "policy", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def recurrent(observations, actions, width=16):
    """h' = tanh(x·U + h·W), and the action is h'·V."""
    rng = np.random.default_rng(0)
    shapes = {"U": (observations, width), "W": (width, width), "V": (width, actions)}
    nodes = [
        ("MatMul", ["x", "U"], "xU"),
        ("Gemm", ["h_in", "W", "xU"], "sum"),
        ("Tanh", ["sum"], "h_out"),
        ("MatMul", ["h_out", "V"], "action"),
    ]
    return build(
        nodes,
        {"x": ["batch", observations], "h_in": ["batch", width]},
        {"action": ["batch", actions], "h_out": ["batch", width]},
        {name: rng.normal(0, 0.7 / shape[0] ** 0.5, shape) for name, shape in shapes.items()},
    )


def echo(observations, actions, first):
    """Its actions are the observations from index `first` on."""
    weights = {"pick": np.eye(observations, actions, -first)}
    nodes = [("MatMul", ["x", "pick"], "action")]
    return build(nodes, {"x": [1, observations]}, {"action": [1, actions]}, weights)


def make(folder, sensors="[imu]", graph=recurrent, more="", **changes):
    """Write a Half-Cheetah with these sensors and a model for it. Return their paths."""
    robot = folder / "robot.yaml"
    robot.write_text(f"base: cheetah\nsensors: {sensors}\n{more}")
    description = Description(**STEERED | changes)
    profile = load_profile(robot).with_policy(description)
    size = Pipeline(description, profile.names).size
    policy = graph(size, len(description.action.joints)).SerializeToString()
    Model.new(profile, policy, {}).save(folder / "model")
    return str(robot), str(folder / "model")


def make_bobbing(folder, robot):
    """Its actions are the gait's phase times the forward command. Return the model's path."""
    profile = load_profile(robot)
    action = {"joints": profile.names, "pose": profile.column("pose").tolist(), "scale": 1}
    description = Description(
        period=0.02,
        action=action | {"kp": 40, "kd": 1},
        observation=[{"term": "gait_phase", "period": 0.5}, "command", "projected_gravity"],
        command={"forward": [0, 1], "default": [1, 0, 0]},
    )
    n = len(profile.joints)
    phase, forward = np.zeros((2, 8, n))
    phase[0], forward[2] = 0.1 * np.resize([0, 1, -2], n), 1
    nodes = [
        ("MatMul", ["x", "phase"], "swing"),
        ("MatMul", ["x", "forward"], "size"),
        ("Mul", ["swing", "size"], "action"),
    ]
    graph = build(nodes, {"x": [1, 8]}, {"action": [1, n]}, {"phase": phase, "forward": forward})
    Model.new(profile.with_policy(description), graph.SerializeToString(), {}).save(
        folder / "model"
    )
    return str(folder / "model")
