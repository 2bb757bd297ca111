# Gymnasium's Half-Cheetah, with a torque reserve for the adaptive law.
model: cheetah
body:
  package: gymnasium
  mjcf: envs/mujoco/assets/half_cheetah.xml
  period: 0.002
rates: {controller: 500, policy: 50}
joints:
  bthigh: {effort: 120, range: [-0.52, 1.05], damping: 6.0, stiffness: 240}
  bshin: {effort: 90, range: [-0.785, 0.785], damping: 4.5, stiffness: 180}
  bfoot: {effort: 60, range: [-0.4, 0.785], damping: 3.0, stiffness: 120}
  fthigh: {effort: 120, range: [-1.0, 0.7], damping: 4.5, stiffness: 180}
  fshin: {effort: 60, range: [-1.2, 0.87], damping: 3.0, stiffness: 120}
  ffoot: {effort: 30, range: [-0.5, 0.5], damping: 1.5, stiffness: 60}
observation:
  [height, pitch, joint_position, forward_speed, vertical_speed, pitch_rate, joint_velocity]
control: {share: 0.75, reference_scale: 1.5}
safety: {max_tilt: 1.3, min_height: 0.2, range_margin: 0.8}
task:
  episode: 10.0
  horizon: 2.0
  reset: {position_noise: 0.1, velocity_noise: 0.1}
  reward: {forward: 10, effort: 1, tilt: 30}
  disturbances:
    position_noise: 0.003
    velocity_noise: 0.15
    delay: 0.005
    jitter: 0.008
    drop: 0.01
    push_rate: 0.4
    push_force: 250
    push_torque: 100
  recipe: {n_step: 3, update_every: 3}
