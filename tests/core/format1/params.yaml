# An example for `params_file:=`. docs/reference.md lists every parameter.
controller:
  ros__parameters:
    law: kalman
    gradient:
      gamma: {velocity: 1.0e-7}
      clamp: {velocity: 0.3}
    joints:
      ffoot:
        kalman.clamp.dry_friction: 0.3
simulator:
  ros__parameters:
    velocity_noise: 0.1
    delay: 0.002
