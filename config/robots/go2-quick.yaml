# The Go2 with no faults in training, and a small policy: `forlac train` makes it in minutes.
base: go2-blind
task:
  steps: 600000
  horizon: 0.4
  steering: {every: 2}
  disturbances:
    delay: 0.004
    jitter: 0.008
    push_force: 100
    push_torque: 8
    after: 0
    rough: 0
    faults: null
    failures: []
  recipe: {robots: 64, hidden: [128, 128], buffer: 150000, huber: 0.5}
