# The rival of `cheetah-aware`: the same training, but it is not told the estimate. It sees how the
# joints answered its last two actions instead. Run it under `fixed`.
base: cheetah-aware
model: cheetah-blind
policy:
  observation:
    - height
    - pitch
    - {term: joint_position, history: 3}
    - forward_speed
    - vertical_speed
    - pitch_rate
    - {term: joint_velocity, history: 3}
    - {term: last_action, history: 2}
    - {term: command, pick: [0]}
