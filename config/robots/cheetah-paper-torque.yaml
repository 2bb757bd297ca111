# The paper's plain SAC: the action is the torque, with no joint controller under it.
base: cheetah-paper
model: null
control: {k_position: 0, reference_scale: 1}
