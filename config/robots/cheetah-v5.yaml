# The resets and reward of HalfCheetah-v5, to compare scores. Unlike there, a fall ends a training
# episode: otherwise some seeds settle on sliding along on their backs.
base: cheetah
model: cheetah-v5
body: {period: 0.01}
rates: {controller: 100, policy: 20}
control: {share: 1.0, reference_scale: 2.0}
safety: {range_margin: 1.0}
task:
  episode: 50.0
  horizon: 5.0
  reward: {forward: 20, effort: 2, tilt: 0}
  disturbances: {position_noise: 0, velocity_noise: 0, delay: 0, jitter: 0, drop: 0, push_rate: 0}
  recipe: {n_step: 1, update_every: 2}
