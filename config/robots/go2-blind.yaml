# The rival of `go2`: the same training, but it is not told the estimate. It sees how the joints
# answered its last two actions instead. Run it under `fixed`.
base: go2
model: go2-blind
policy:
  observation:
    - angular_velocity
    - projected_gravity
    - {term: joint_position, history: 2}
    - joint_velocity
    - {term: last_action, history: 2}
    - command
    - {term: gait_phase, period: 0.44, still_below: 0.1}
