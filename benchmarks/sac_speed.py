"""SAC steps a second beside Stable-Baselines3 and SBX, at equal work, on one core and on two.

Needs `pip install stable-baselines3 sbx-rl`. Each trial is a process pinned to its cores, on
Gymnasium's HalfCheetah-v5: two layers of 256, twin critics, batch 256, and every network updated
at every step. Start-up and compilation are left out. The trials take turns, so that a machine whose
speed drifts favours none.
"""

import contextlib
import importlib.metadata
import os
import subprocess
import sys
import time

import numpy as np
from tables import table

EPISODE, SECONDS, REPEATS = 200, 0.6, 5
RATE = "steps/s:"  # libraries print too
OBSERVATIONS, ACTIONS, WIDTH = 17, 6, 256  # the batch has as many rows as a layer has units


def ours(env, bfloat16):
    from forlac_policy.sac.recipe import Recipe
    from forlac_policy.sac.trainer import Trainer

    recipe = Recipe(random_steps=100, actor_every=1, bfloat16=bfloat16)
    return Trainer(env, recipe, 10**6, seed=0).run_episode


def peer(env, library):
    model = __import__(library).SAC("MlpPolicy", env, learning_starts=100, device="cpu")
    return lambda: model.learn(EPISODE, reset_num_timesteps=False)


def products_alone(_):
    """As many float32 multiplications as the updates need, in the shape that runs fastest."""
    import torch

    from forlac_policy.sac.network import full_width_products

    # A pass costs, for each row and hidden unit, the sum of the widths that it goes through.
    actor, critic = OBSERVATIONS + WIDTH + 2 * ACTIONS, OBSERVATIONS + ACTIONS + WIDTH + 1
    actor_passes = 4 * actor - OBSERVATIONS  # forward on s and s′, then slopes and gradients
    # Forward as target, learner and judge of the actor; slopes and gradients; slopes to the action.
    critic_passes = 6 * critic - 2 * OBSERVATIONS - ACTIONS
    squares = (actor_passes + 2 * critic_passes) / WIDTH
    left, right, out = torch.rand(3, 2, WIDTH, WIDTH)

    @full_width_products()
    def advance():
        for _ in range(round(EPISODE * squares / len(out))):
            torch.bmm(left, right, out=out)

    return advance


# What makes a function that does one episode of steps, and the package whose version is shown.
TRIALS = {
    "forlac, bfloat16": (lambda env: ours(env, True), None),
    "forlac, float32": (lambda env: ours(env, False), None),
    "SBX": (lambda env: peer(env, "sbx"), "sbx-rl"),
    "Stable-Baselines3": (lambda env: peer(env, "stable_baselines3"), "stable-baselines3"),
    "The limit in float32: its matrix products alone": (products_alone, None),
}


def trial(name, cores):
    """Answer each line of input with a rate."""
    import gymnasium
    import torch

    torch.set_num_threads(cores)
    make, _ = TRIALS[name]
    advance = make(gymnasium.make("HalfCheetah-v5", max_episode_steps=EPISODE))
    advance()
    for _ in sys.stdin:
        began, steps = time.perf_counter(), 0
        while time.perf_counter() < began + SECONDS:
            advance()
            steps += EPISODE
        print(RATE, steps / (time.perf_counter() - began), flush=True)


def start(name, cores):
    pinned = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", pinned, sys.executable, __file__, name, str(cores)]
    environment = os.environ | {"OMP_NUM_THREADS": str(cores)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def ask(process):
    print(file=process.stdin, flush=True)
    return next(float(line.split()[-1]) for line in process.stdout if line.startswith(RATE))


def column(cores):
    """A cell for each trial."""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(start(name, cores)) for name in TRIALS]
        _warming, *rates = [list(map(ask, processes)) for _ in range(1 + REPEATS)]
    return [f"{np.median(own):.0f} ± {np.ptp(own) / 2:.0f}" for own in np.transpose(rates)]


def main():
    import torch

    from forlac_policy.sac.agent import has_bfloat16

    if not has_bfloat16(torch.device("cpu")):  # emulated, it would take minutes
        del TRIALS["forlac, bfloat16"]
    labels = [
        f"{name} {importlib.metadata.version(package)}" if package else name
        for name, (_, package) in TRIALS.items()
    ]
    rows = list(zip(labels, column(1), column(2), strict=True))
    print(table(["Trainer", "One core [steps/s]", "Two cores [steps/s]"], rows))


if __name__ == "__main__":
    trial(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
