format: 2
robot: go2-blind
policy:
  period: 0.02
  action:
    joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint, RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
    pose: [0.0, 0.8, -1.5, 0.0, 0.8, -1.5, 0.0, 0.8, -1.5, 0.0, 0.8, -1.5]
    kp: 30.0
    kd: 0.8
    scale: [0.5, 0.8, 0.8, 0.5, 0.8, 0.8, 0.5, 0.8, 0.8, 0.5, 0.8, 0.8]
    clip: {low: -1.0, high: 1.0}
  observation:
  - angular_velocity
  - projected_gravity
  - {term: joint_position, history: 2}
  - joint_velocity
  - {term: last_action, history: 2}
  - command
  - {term: gait_phase, period: 0.44, still_below: 0.1}
  command:
    forward: [-1.0, 1.5]
    sideways: [-0.5, 0.5]
    turning: [-1.0, 1.0]
trained_for:
  joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint, RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
  effort: [23.7, 23.7, 45.43, 23.7, 23.7, 45.43, 23.7, 23.7, 45.43, 23.7, 23.7, 45.43]
  rates: {controller: 500.0, policy: 50.0}
training:
  steps: 3200000
  seed: 0
  minutes: 66.5
  device: cpu
  return: 557.9
  recipe:
    hidden: [256, 128]
    batch: 768
    buffer: 500000
    random_steps: 5000
    discount: 0.96
    n_step: 1
    tau: 0.1
    optimiser: soap
    huber: 2.0
    actor_rate: 0.002
    critic_rate: 0.0025
    temperature_rate: 0.001
    final_rate: 0.02
    temperature: 0.015
    entropy: -1.0
    update_every: 40
    actor_every: 1
    twins: mean
    normalise: true
    least_spread: 0.05
    bfloat16: null
    robots: 96
    privileged: true
    mirror: true
  task:
    tick: 0.005
    episode: 6.0
    horizon: 0.5
    end_on_fall: true
    reset:
      position_noise: 0.02
      velocity_noise: 0.0
      joints_anywhere: false
      settle: 0.0
    steering: {every: 3.0, still: 0.12, beyond: 0.1, gentle: 0.4}
    reward:
      forward: 0.0
      alive: 60.0
      track_velocity: 10.0
      track_turning: 20.0
      progress: 0.0
      gait: 25.0
      velocity_error: 50.0
      effort: 1.0
      tilt: 120.0
      action_change: 5.0
      height: 800.0
      bounce: 2.0
      sway: 0.1
      posture: 10.0
      slip: 1.5
      speed_cap: null
      centre_of_mass: false
      along: heading
      tolerance: 0.5
      torso_height: 0.32
    gait:
      feet: {FR_calf: 0.0, FL_calf: 0.5, RR_calf: 0.5, RL_calf: 0.0}
      at: [0.0, 0.0, -0.213]
      radius: 0.022
      lift: 0.07
    disturbances:
      position_noise: 0.01
      velocity_noise: 1.5
      gyro_noise: 0.2
      orientation_noise: 0.02
      delay: 0.01
      jitter: 0.015
      drop: 0.01
      push_rate: 0.3
      push_force: 150.0
      push_torque: 10.0
      faults:
        motor: [0.45, 1.15]
        added_damping: [0.0, 0.4]
        dry_friction: [0.0, 1.2]
        payload: [0.0, 5.0]
        ground_friction: [0.4, 1.2]
      failures:
      - kind: motor
        amount: [0.0, 0.0]
        chance: 0.38
      - kind: motor
        amount: [0.0, 0.45]
        chance: 0.05
      - kind: locked
        amount: [1.0, 1.0]
        chance: 0.37
      rough: 0.2
      estimate: {delay: 0.4, noise: 0.1, absent: 0.1}
      after: 150000
identification: {}
checksums:
  "policy.onnx": "f2c59365fa017fb3688183cff5ad38efb991cc200c81241f042644c8743dca91"
