"""Many robots at once on `mujoco.batch`, for training."""
