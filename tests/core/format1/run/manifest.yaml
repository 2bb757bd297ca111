format: 1
robot: hopper
trained_for:
  joints: [thigh_joint, leg_joint, foot_joint]
  effort: [200.0, 200.0, 200.0]
  rates: {controller: 500.0, policy: 50.0}
  observation: [height, pitch, joint_position, forward_speed, vertical_speed, 
      pitch_rate, joint_velocity]
  control: {k_reference: 1.0, k_position: -1.0, k_velocity: 0.0, share: 0.6, 
      reference_scale: 1.2}
training:
  steps: 100
  seed: 0
  minutes: 0.0
  return: 1.0
  recipe:
    hidden: [8, 8]
    batch: 16
    buffer: 400
    random_steps: 60
    discount: 0.99
    n_step: 5
    tau: 0.005
    actor_rate: 0.001
    critic_rate: 0.001
    temperature_rate: 0.001
    final_rate: 0.1
    temperature: 0.2
    entropy: -1.0
    update_every: 3
    actor_every: 2
    normalise: true
    bfloat16: false
  task:
    episode: 10.0
    horizon: 2.0
    end_on_fall: true
    reset: {position_noise: 0.005, velocity_noise: 0.005, joints_anywhere: false,
      settle: 0.0}
    reward: {forward: 10.0, alive: 10.0, effort: 1.0, tilt: 30.0, speed_cap: 2.5,
      centre_of_mass: false}
    disturbances:
      position_noise: 0.0
      velocity_noise: 0.0
      delay: 0.003
      jitter: 0.004
      drop: 0.0
      push_rate: 0.4
      push_force: 100.0
      push_torque: 20.0
      faults: {}
identification: {}
