"""SAC steps a second beside Stable-Baselines3 and SBX, at equal work, on one core and on two.

Needs `pip install stable-baselines3 sbx-rl`. Each trial is a process pinned to its cores, on
Gymnasium's HalfCheetah-v5: two layers of 256, twin critics, batch 256, and every network updated
at every step. Start-up and compilation are left out.
"""

import os
import subprocess
import sys
import time

import numpy as np

WARM_UP, SECONDS, REPEATS = 400, 2.5, 3
TRAINERS = ("forlac, bfloat16", "forlac, float32", "SBX", "Stable-Baselines3")


def trial(name, cores):
    import gymnasium
    import torch

    torch.set_num_threads(cores)
    env = gymnasium.make("HalfCheetah-v5", max_episode_steps=WARM_UP // 2)
    if name.startswith("forlac"):
        from forlac_policy.sac.recipe import Recipe
        from forlac_policy.sac.trainer import Trainer

        recipe = Recipe(random_steps=100, actor_every=1, bfloat16="bfloat16" in name)
        advance = Trainer(env, recipe, 10**6, seed=0).run_episode
    else:
        library = __import__("sbx" if name == "SBX" else "stable_baselines3")
        model = library.SAC("MlpPolicy", env, learning_starts=100, batch_size=256, device="cpu")

        def advance():
            model.learn(WARM_UP // 2, reset_num_timesteps=False)

    advance()
    advance()
    rates = []
    for _ in range(REPEATS):
        began, steps = time.perf_counter(), 0
        while time.perf_counter() < began + SECONDS:
            advance()
            steps += WARM_UP // 2
        rates.append(steps / (time.perf_counter() - began))
    print(f"{np.median(rates):.0f} ({min(rates):.0f} to {max(rates):.0f})")


def main():
    print("| Steps a second | One core | Two cores |\n|---|---|---|")
    available = sorted(os.sched_getaffinity(0))
    for name in TRAINERS:
        cells = []
        for cores in (1, 2):
            pinned = ["taskset", "-c", ",".join(map(str, available[:cores]))]
            environment = os.environ | {"OMP_NUM_THREADS": str(cores)}
            command = [*pinned, sys.executable, __file__, name, str(cores)]
            cells.append(
                subprocess.check_output(command, env=environment, text=True).splitlines()[-1]
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    trial(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
