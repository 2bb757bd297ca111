"""The frozen policy: from a robot's state to joint references."""

import numpy as np
import onnxruntime

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.model import POLICY, Model
from forlac_core.observation import Torso, observation_size, observe
from forlac_core.profile import Profile


class Policy:
    """Runs an ONNX graph whose first input is the observation and first output the action.

    A second input, `noise`, gets standard normal draws: such a policy samples its actions.
    """

    def __init__(self, profile: Profile, model: Model, seed: int = 0) -> None:
        self._profile = profile
        self._joints = len(profile.joints)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        size = observation_size(profile.observation, self._joints)
        self.seed(0)
        try:
            self._session = onnxruntime.InferenceSession(
                model.policy, options, ["CPUExecutionProvider"]
            )
            self._input, *others = (port.name for port in self._session.get_inputs())
            self._output = [self._session.get_outputs()[0].name]
            self._sampled = others == ["noise"]
            actions = len(self.action(np.zeros(size)))
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise ForlacError(
                f"{model.folder / POLICY}: truncated, or no policy for {size} observations: "
                + " ".join(str(error).split())
            ) from None
        if actions != self._joints:
            raise ForlacError(
                f"{model.folder / POLICY}: gives {actions} actions for {self._joints} joints"
            )
        self.seed(seed)

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 1])

    def action(self, observation: Array) -> Array:
        """In [−1, 1], shape (joints,)."""
        inputs = {self._input: observation.astype(np.float32)[None]}
        if self._sampled:
            inputs["noise"] = self._rng.standard_normal((1, self._joints), dtype=np.float32)
        action = self._session.run(self._output, inputs)[0].ravel()
        return np.minimum(np.maximum(action, -1.0), 1.0, dtype=np.float64)

    def references(self, torso: Torso, position: Array, velocity: Array) -> Array:
        """In rad, shape (joints,)."""
        observation = observe(self._profile.observation, torso, position, velocity)
        return self._profile.control.reference_scale * self.action(observation)
