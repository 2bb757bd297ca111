"""The frozen policy: from a robot's state to joint references."""

import math
from collections.abc import Sequence

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.model import Model
from forlac_core.policies.description import Commands
from forlac_core.policies.pipeline import Pipeline
from forlac_core.profile import Profile
from forlac_core.signals.torso import Torso
from forlac_policy.network import Network


class Policy:
    """A network in the pipeline that its model describes, and the command that it follows."""

    def __init__(self, profile: Profile, model: Model, seed: int = 0) -> None:
        self.description = description = model.description
        self._pipeline = Pipeline(description, profile.names)
        self.network = Network(model, self._pipeline.size)
        self._references = self._pipeline.actions.pose
        self.steerable = bool(description.uses("command"))
        self.commands = description.command or Commands()
        self.halting = False  # while the controller asks for a standstill, whatever the command
        self.observes_estimate = bool(description.uses("estimate"))
        self.strength: Array | None = None  # of each motor, as estimated; None is nominal
        self.steer(None)
        self.seed(seed)

    def seed(self, seed: int) -> None:
        """Begin a run."""
        self.network.seed(seed)
        self.reset()

    def reset(self) -> None:
        """Forget the recurrent state, the history, the last action and the gait's phase."""
        self.network.reset()
        self._pipeline.reset()

    def check(self, command: Sequence[float] | Array | None) -> None:
        if command is not None and not self.steerable:
            raise ForlacError("command: this model's policy observes none, so it cannot be steered")

    def steer(self, command: Sequence[float] | Array | None) -> None:
        """Follow (forward, sideways, turning), cut to the model's ranges. None is its default."""
        self.check(command)
        self.command = self.commands.cut(self.commands.default if command is None else command)

    def action(self, observation: Array) -> Array:
        """For an observation that was made elsewhere. Shape (driven joints,), after the clip."""
        return self._pipeline.actions.clipped(self.network(observation))

    def references(
        self, torso: Torso, position: Array, velocity: Array, armed: bool = True
    ) -> Array:
        """In rad, shape (joints,).

        While the controller is not armed, each step is the first one after a reset: nothing winds
        up, and the step that it arms on begins the gait. An unusable sample would stay
        in the memory, so it gets the last references again.
        """
        if not armed:
            self.reset()
        if torso.valid and math.isfinite(position.dot(velocity)):
            command = 0 * self.command if self.halting else self.command
            observation = self._pipeline.observe(torso, position, velocity, command, self.strength)
            self._references = self._pipeline.act(self.network(observation))
        return self._references
