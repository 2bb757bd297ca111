"""Whether SBX's SAC, CrossQ or PPO teaches a Go2 to follow commands in twice forlac's time.

Needs `pip install sbx-rl`. Each trainer is a process on one core, with the batch of robots of
`go2-quick`, and time is that process's CPU time. SBX gets the recipe's settings where it has them,
with normalised observations and rates that fall over the second half of its time. It has no
privileged critic, no mirror and no SOAP. Each result is judged as `walking.py` does it.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time

import numpy as np
from tables import header, row
from trials import open_loop
from walking import follow

from forlac_core.profile import load_profile
from forlac_lab.training.batch.env import BatchEnv
from forlac_lab.training.run import recipe_for

ROBOT, PEERS, BAR = "go2-quick", ("SAC", "CrossQ", "PPO"), 0.1
PPO_ROBOTS, RATE = 256, 1e-3


def vector_env(profile, robots, seed, **normalising):
    from gymnasium.spaces import Box
    from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

    batch = BatchEnv(profile, robots, seed, privileged=False)

    class Robots(VecEnv):
        """After an episode's end, a robot's next step is its reset, and earns nothing."""

        def reset(self):
            return batch.observe()

        def step_async(self, actions):
            self.result = batch.step(np.clip(actions, -1, 1))

        def step_wait(self):
            seen, reward, terminated, truncated, *_ = self.result
            over, infos = terminated | truncated, [{} for _ in range(robots)]
            for i in np.flatnonzero(over):
                infos[i]["terminal_observation"] = seen[i]
                infos[i]["TimeLimit.truncated"] = not terminated[i]
            return seen, reward, over, infos

        def get_attr(self, *_):
            return [None] * robots

        set_attr = env_method = env_is_wrapped = close = get_attr

    spaces = Box(-np.inf, np.inf, (batch.observations,)), Box(-1, 1, (batch.actions,))
    return VecNormalize(VecMonitor(Robots(robots, *spaces)), **normalising)


def make_peer(name, seed, seconds):
    import flax.linen
    import optax
    import sbx

    profile = load_profile(ROBOT)
    recipe = recipe_for(profile, "default", {})

    def rate(_):
        return RATE * np.interp(time.process_time(), [seconds / 2, seconds], [1, recipe.final_rate])

    network = {"net_arch": list(recipe.hidden)}
    common = {"learning_rate": rate, "gamma": recipe.discount, "seed": seed, "device": "cpu"}
    if name == "PPO":  # as legged robots are usually trained
        network |= {"log_std_init": -1.0, "activation_fn": flax.linen.elu}
        options = {"n_steps": 24, "batch_size": 24 * PPO_ROBOTS // 4, "n_epochs": 5}
        options["max_grad_norm"] = 1.0
        env = vector_env(profile, PPO_ROBOTS, seed, gamma=recipe.discount)
        return sbx.PPO("MlpPolicy", env, policy_kwargs=network, **options, **common)
    options = {
        "buffer_size": recipe.buffer,
        "learning_starts": recipe.random_steps,
        "batch_size": 256,
        "gradient_steps": round(recipe.robots * recipe.batch / recipe.update_every / 256),
        "ent_coef": f"auto_{recipe.temperature}",
    }
    if name == "SAC":
        options |= {"tau": 0.05, "policy_delay": 2}
    else:  # so that `learn` can lower its rate
        network["optimizer_class"] = optax.inject_hyperparams(optax.adam)
        network["optimizer_kwargs"] = {"b1": 0.5}
    env = vector_env(profile, recipe.robots, seed, norm_reward=False)
    return getattr(sbx, name)("MlpPolicy", env, policy_kwargs=network, **options, **common)


def learn(model, seconds):
    def goes_on(*_):
        if type(model).__name__ == "CrossQ":  # which follows no schedule by itself
            for state in (model.policy.actor_state, model.policy.qf_state):
                state.opt_state.hyperparams["learning_rate"] = model.lr_schedule(0)
        return time.process_time() < seconds

    model.learn(10**9, callback=goes_on)


class PeerNetwork:
    """Takes the place of a policy's ONNX network."""

    def __init__(self, model):
        self.model = model

    def __call__(self, observation):
        seen = self.model.get_env().normalize_obs(observation)
        return self.model.predict(seen, deterministic=True)[0]

    def seed(self, *_):
        """It has no state."""

    reset = seed


def judged(loop, name, seconds, steps):
    _, error, fell = follow(loop, runs=1)
    worst = np.abs(error).max(0)
    cells = f"{seconds:.0f}", f"{steps:,}", *(f"{x:.2f}" for x in worst)
    met = worst.max() <= BAR and not fell.any()
    return row(name, *cells, f"{fell.sum()} of {len(fell)}", "yes" if met else "no")


def peer_row(name, seed, seconds, folder):
    model = make_peer(name, seed, seconds)
    learn(model, seconds)
    spent = time.process_time()
    loop = open_loop(ROBOT, f"{folder}:fixed")
    loop.policy.network = PeerNetwork(model)
    print(judged(loop, f"SBX {name}", spent, model.num_timesteps))


def compare(seed, folder):
    worst = (f"Worst {axis}" for axis in ("forward, m/s", "sideways, m/s", "turning, rad/s"))
    print(header("Trainer", "CPU time, s", "Steps", *worst, "Falls", f"Within {BAR}"))
    options = "--seed", str(seed), "--out", folder
    train = sys.executable, "-m", "forlac_cli", "train", "--robot", ROBOT, *options
    subprocess.run(train, check=True, stdout=sys.stderr)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    loop = open_loop(ROBOT, f"{folder}:fixed")
    print(judged(loop, "forlac", seconds, loop.profile.task.steps), flush=True)
    for name in PEERS:
        peer = "--peer", name, "--seconds", str(2 * seconds)
        subprocess.run([sys.executable, __file__, *options, *peer], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="a new folder, to keep forlac's model")
    parser.add_argument("--peer", choices=PEERS, help="only this one, given that model")
    parser.add_argument("--seconds", type=float, default=360, help="for --peer")
    given = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    if given.peer:
        peer_row(given.peer, given.seed, given.seconds, given.out)
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(given.seed, given.out or folder)


if __name__ == "__main__":
    main()
