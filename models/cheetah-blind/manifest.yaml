format: 2
robot: cheetah-blind
policy:
  period: 0.04
  action:
    joints: [bthigh, bshin, bfoot, fthigh, fshin, ffoot]
    pose: 0.0
    kp: [120.0, 90.0, 60.0, 120.0, 60.0, 30.0]
    kd: 0.0
    scale: 2.0
    clip: {low: -1.0, high: 1.0}
  observation:
  - height
  - pitch
  - {term: joint_position, history: 3}
  - forward_speed
  - vertical_speed
  - pitch_rate
  - {term: joint_velocity, history: 3}
  - {term: last_action, history: 2}
  - term: command
    pick: [0]
  command:
    forward: [0.0, 16.0]
    default: [16.0, 0.0, 0.0]
trained_for:
  joints: [bthigh, bshin, bfoot, fthigh, fshin, ffoot]
  effort: [120.0, 90.0, 60.0, 120.0, 60.0, 30.0]
  rates: {controller: 500.0, policy: 50.0}
training:
  steps: 1700000
  seed: 0
  minutes: 63.3
  device: cpu
  return: 861.7
  recipe:
    hidden: [256, 128]
    batch: 512
    buffer: 400000
    random_steps: 5000
    discount: 0.9733333333333334
    n_step: 2
    tau: 0.08
    optimiser: soap
    huber: 3.0
    actor_rate: 0.002
    critic_rate: 0.003
    temperature_rate: 0.001
    final_rate: 0.03
    temperature: 0.2
    entropy: -1.0
    update_every: 12
    actor_every: 2
    twins: mean
    normalise: true
    least_spread: 0.05
    bfloat16: null
    robots: 96
    privileged: true
    mirror: false
  task:
    tick: 0.004
    episode: 14.0
    horizon: 1.5
    end_on_fall: true
    reset:
      position_noise: 0.1
      velocity_noise: 0.1
      joints_anywhere: false
      settle: 0.0
    steering: {every: 7.0, still: 0.03, beyond: 0.0}
    reward:
      forward: 0.0
      alive: 10.0
      track_velocity: 10.0
      track_turning: 0.0
      progress: 10.0
      gait: 0.0
      velocity_error: 0.0
      effort: 1.0
      tilt: 20.0
      action_change: 0.0
      height: 0.0
      bounce: 0.0
      sway: 0.0
      posture: 0.0
      slip: 0.0
      speed_cap: null
      centre_of_mass: true
      along: heading
      tolerance: 0.6
      torso_height: 0.0
    gait: null
    disturbances:
      position_noise: 0.003
      velocity_noise: 0.15
      gyro_noise: 0.0
      orientation_noise: 0.0
      delay: 0.005
      jitter: 0.008
      drop: 0.003
      push_rate: 0.2
      push_force: 125.0
      push_torque: 50.0
      faults:
        damping: [0.25, 1.8]
        motor: [0.7, 1.3]
        stiffness: [0.6, 1.2]
        dry_friction: [0.0, 8.0]
        payload: [0.0, 3.0]
        ground_friction: [0.5, 1.1]
      failures:
      - kind: motor
        amount: [0.0, 0.0]
        chance: 0.35
      - kind: motor
        amount: [0.0, 0.7]
        chance: 0.05
      rough: 0.0
      estimate: {delay: 0.4, noise: 0.1, absent: 0.1}
      after: 200000
identification: {}
checksums:
  "policy.onnx": "54a435de0492986ed8cfc22624c1eaf7a456dd7c59ecdce7c600b599a9f0dd34"
