# The Go2 with no faults in training, and a small policy: `forlac train` makes it in minutes.
base: go2
model: null
policy:
  observation:
    - angular_velocity
    - projected_gravity
    - joint_position
    - joint_velocity
    - last_action
    - command
    - {term: gait_phase, period: 0.44, still_below: 0.1}
task:
  steps: 600000
  horizon: 0.4
  steering: {every: 2, still: 0.1, gentle: 0}
  gait: {lift: 0.08}
  reward:
    alive: 25
    track_turning: 10
    velocity_error: 20
    gait: 20
    slip: 0.5
    height: 600
    torso_height: 0.3
    tilt: 100
    posture: 1
    action_change: 1.5
  disturbances:
    velocity_noise: 0.5
    gyro_noise: 0.1
    delay: 0.004
    jitter: 0.008
    push_force: 100
    push_torque: 8
    after: 0
    rough: 0
    faults: null
    failures: []
  recipe:
    robots: 64
    hidden: [128, 128]
    batch: 512
    buffer: 150000
    actor_rate: 0.003
    critic_rate: 0.003
    final_rate: 0.03
    huber: 0.5
    temperature: 0.01
    update_every: 24
