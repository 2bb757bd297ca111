# The Half-Cheetah with all its torque. Its policy is steered, and is told what is left of each motor.
base: cheetah
model: cheetah-aware
observation: null
policy:
  period: 0.04
  action:
    joints: [bthigh, bshin, bfoot, fthigh, fshin, ffoot]
    pose: 0
    scale: 2
    kp: [120, 90, 60, 120, 60, 30]
    kd: 0
    clip: 1
  observation:
    - height
    - pitch
    - joint_position
    - forward_speed
    - vertical_speed
    - pitch_rate
    - joint_velocity
    - {term: command, pick: [0]}
    - strength
  command: {forward: [0, 16], default: [16, 0, 0]}  # flat out, unless it is told otherwise
task:
  steps: 1700000
  episode: 14
  tick: 0.004
  horizon: 1.5
  steering: {every: 7, still: 0.03}
  reward:
    forward: 0
    alive: 10
    progress: 10
    track_velocity: 10
    tolerance: 0.6
    centre_of_mass: true
    tilt: 20
  disturbances:
    drop: 0.003
    push_rate: 0.2
    push_force: 125
    push_torque: 50
    after: 200000
    faults:
      damping: [0.25, 1.8]
      motor: [0.7, 1.3]
      stiffness: [0.6, 1.2]
      dry_friction: [0, 8]
      payload: [0, 3]
      ground_friction: [0.5, 1.1]
    failures:
      - {kind: motor, amount: [0, 0], chance: 0.35}
      - {kind: motor, amount: [0, 0.7], chance: 0.05}
  recipe:
    robots: 96
    hidden: [256, 128]
    batch: 512
    buffer: 400000
    optimiser: soap
    huber: 3
    n_step: 2
    update_every: 12
    twins: mean
    tau: 0.08
    actor_rate: 0.002
    critic_rate: 0.003
    final_rate: 0.03
    temperature: 0.2
    least_spread: 0.05
