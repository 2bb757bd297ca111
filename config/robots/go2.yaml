# Unitree's Go2. The limits are the URDF's, and the joints stand in the order of Unitree's SDK.
model: go2
body:
  urdf: package://example-robot-data/robots/go2_description/urdf/go2.urdf
  period: 0.002
rates: {controller: 500}
sensors: [imu]
imu: {position: [-0.02557, 0, 0.04232]}
joints:
  FR_hip_joint: {pose: 0, lying: -0.1}
  FR_thigh_joint: {pose: 0.8, lying: 1.22}
  FR_calf_joint: {pose: -1.5, lying: -2.7}
  FL_hip_joint: {pose: 0, lying: 0.1}
  FL_thigh_joint: {pose: 0.8, lying: 1.22}
  FL_calf_joint: {pose: -1.5, lying: -2.7}
  RR_hip_joint: {pose: 0, lying: -0.4}
  RR_thigh_joint: {pose: 0.8, lying: 1.22}
  RR_calf_joint: {pose: -1.5, lying: -2.7}
  RL_hip_joint: {pose: 0, lying: 0.4}
  RL_thigh_joint: {pose: 0.8, lying: 1.22}
  RL_calf_joint: {pose: -1.5, lying: -2.7}
postures: {kp: 60, kd: 1.5}
safety: {max_tilt: 1.0, min_height: 0.13, range_margin: 0.3, max_velocity: 60, damping: 0.035}
policy:
  period: 0.02
  action:
    joints: [FR_hip_joint, FR_thigh_joint, FR_calf_joint, FL_hip_joint, FL_thigh_joint, FL_calf_joint,
             RR_hip_joint, RR_thigh_joint, RR_calf_joint, RL_hip_joint, RL_thigh_joint, RL_calf_joint]
    pose: [0, 0.8, -1.5, 0, 0.8, -1.5, 0, 0.8, -1.5, 0, 0.8, -1.5]
    scale: [0.5, 0.8, 0.8, 0.5, 0.8, 0.8, 0.5, 0.8, 0.8, 0.5, 0.8, 0.8]
    kp: 30
    kd: 0.8
    clip: 1
  observation:
    - angular_velocity
    - projected_gravity
    - joint_position
    - joint_velocity
    - last_action
    - command
    - {term: gait_phase, period: 0.44, still_below: 0.1}
    # Above that, the law hides a motor's weakness, and the gait should stay as it is.
    - {term: strength, clip: [0, 0.45]}
  command: {forward: [-1, 1.5], sideways: [-0.5, 0.5], turning: [-1, 1]}
task:
  steps: 3200000
  tick: 0.005
  episode: 6
  horizon: 0.5
  reset: {position_noise: 0.02}
  steering: {every: 3, still: 0.12, gentle: 0.4, beyond: 0.1}
  gait:  # a trot
    feet: {FR_calf: 0, FL_calf: 0.5, RR_calf: 0.5, RL_calf: 0}
    at: [0, 0, -0.213]
    radius: 0.022
    lift: 0.07
  reward:
    forward: 0
    alive: 60
    track_velocity: 10
    track_turning: 20
    tolerance: 0.5
    velocity_error: 50
    gait: 25
    slip: 1.5
    height: 800
    torso_height: 0.32
    tilt: 120
    sway: 0.1
    bounce: 2
    posture: 10  # with less, it walks with its feet close together
    action_change: 5  # with less, it trembles when it stands
    effort: 1
  disturbances:
    position_noise: 0.01
    velocity_noise: 1.5
    gyro_noise: 0.2
    orientation_noise: 0.02
    delay: 0.01
    jitter: 0.015
    drop: 0.01
    push_rate: 0.3
    push_force: 150
    push_torque: 10
    rough: 0.2
    after: 150000  # it learns to trot first
    faults:
      motor: [0.45, 1.15]
      added_damping: [0, 0.4]
      dry_friction: [0, 1.2]
      payload: [0, 5]
      ground_friction: [0.4, 1.2]
    failures:
      - {kind: motor, amount: [0, 0], chance: 0.38}
      - {kind: motor, amount: [0, 0.45], chance: 0.05}
      - {kind: locked, chance: 0.37}
  recipe:
    robots: 96
    hidden: [256, 128]
    batch: 768
    buffer: 500000
    optimiser: soap
    actor_rate: 0.002
    critic_rate: 0.0025
    final_rate: 0.02
    huber: 2
    update_every: 40
    actor_every: 1
    twins: mean
    mirror: true
    tau: 0.1
    temperature: 0.015
    least_spread: 0.05
