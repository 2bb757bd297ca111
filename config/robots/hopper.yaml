# Gymnasium's Hopper: the example of docs/profiles.md.
model: hopper
body:
  package: gymnasium
  mjcf: envs/mujoco/assets/hopper.xml
  period: 0.002
rates: {controller: 500, policy: 50}
joints:
  thigh_joint: {effort: 200, range: [-2.618, 0]}
  leg_joint: {effort: 200, range: [-2.618, 0]}
  foot_joint: {effort: 200, range: [-0.785, 0.785]}
observation:
  [height, pitch, joint_position, forward_speed, vertical_speed, pitch_rate, joint_velocity]
control: {share: 0.6, reference_scale: 1.2}
safety: {max_tilt: 0.6, min_height: 0.7}
task:
  reset: {position_noise: 0.005, velocity_noise: 0.005}
  reward: {forward: 10, alive: 10, effort: 1, tilt: 30, speed_cap: 2.5}
  disturbances: {delay: 0.003, jitter: 0.004, push_rate: 0.4, push_force: 100, push_torque: 20}
  recipe: {n_step: 5, update_every: 3}
