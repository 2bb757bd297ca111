# The fault that `forlac animate` films, once the robot is up to speed.
events:
  - {at: 3.5, kind: damping, scale: 1.5}
