# The Go2's left hind leg weakens, and then a motor of its right front leg dies.
events:
  - {at: 8.0, kind: motor, scale: 0.5, joints: [RL_hip_joint, RL_thigh_joint, RL_calf_joint]}
  - {at: 18.0, kind: motor, scale: 0.0, joints: [FR_thigh_joint]}
