# The resets, reward and episodes of HalfCheetah-v5, to compare scores.
base: cheetah
model: cheetah-v5
body: {period: 0.01}
rates: {controller: 100, policy: 20}
control: {share: 1.0, reference_scale: 2.0}
safety: {max_tilt: 2.4, min_height: 0.0, range_margin: 1.0}
task:
  episode: 50.0
  horizon: 5.0
  end_on_fall: false
  reward: {forward: 20, effort: 2, tilt: 0}
  disturbances: {position_noise: 0, velocity_noise: 0, delay: 0, jitter: 0, drop: 0, push_rate: 0}
  recipe: {n_step: 1, update_every: 1}
