# The Go2 with no faults in training, and a small policy: `forlac train` makes it in minutes.
base: go2-blind
task:
  steps: 600000
  episode: 6
  horizon: 0.4
  steering: {every: 2, still: 0.1, beyond: 0.1}
  reward: {alive: 25, progress: 0, velocity_error: 20, track_turning: 10, height: 600, tilt: 100}
  disturbances:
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
    optimiser: soap
    actor_rate: 0.003
    critic_rate: 0.003
    final_rate: 0.03
    huber: 0.5
    update_every: 24
    actor_every: 1
    tau: 0.1
