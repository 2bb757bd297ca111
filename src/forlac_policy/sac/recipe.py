"""SAC's settings."""

from typing import Annotated, Literal

from pydantic import Field

from forlac_core.files import Positive, Schema

EPISODE_COLUMNS = ("step", "seconds", "return", "length", "temperature")  # what training logs
Count = Annotated[int, Field(gt=0)]
Share = Annotated[Positive, Field(le=1)]


class Recipe(Schema):
    hidden: Annotated[tuple[Count, ...], Field(min_length=1)] = (256, 256)
    batch: Count = 256
    buffer: Count = 1_000_000
    random_steps: Count = 5_000
    discount: Share = 0.99
    n_step: Count = 1  # rewards summed before the critic is asked
    tau: Share = 0.005
    optimiser: Literal["adam", "soap"] = "adam"  # of the networks
    huber: Positive | None = None  # a larger error of the critics pulls no harder than this one
    actor_rate: Positive = 1e-3
    critic_rate: Positive = 1e-3
    temperature_rate: Positive = 1e-3
    final_rate: Share = 0.1  # the rates fall to this share over the second half of the run
    temperature: Positive = 0.2  # at the start
    entropy: float = -1.0  # target, per action
    update_every: Count = 1  # environment steps for each critic update
    actor_every: Count = 2  # critic updates for each actor update
    twins: Literal["min", "mean"] = "min"  # of the two critics' values
    normalise: bool = True  # standardise observations, and centre the critics' output
    least_spread: Positive = 1e-3  # added to each standard deviation
    bfloat16: bool | None = None  # None: where the processor has it
    robots: Annotated[int, Field(ge=2, le=16_384)] | None = None  # simulated at once, as a batch
    # For a batch:
    privileged: bool = True  # the critics also see what only the simulator knows
    mirror: bool = False  # swap left and right in half of the transitions that are drawn


PRESETS = {
    "default": Recipe(),
    "paper": Recipe(
        buffer=100_000,
        random_steps=100,
        actor_rate=3e-4,
        final_rate=1.0,
        temperature=1.0,
        actor_every=1,
        normalise=False,
    ),
}
