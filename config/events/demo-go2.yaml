# The Go2's right hind leg weakens, and then a motor of its right front leg dies.
events:
  - {at: 8.0, kind: motor, scale: 0.4, joints: [RR_hip_joint, RR_thigh_joint, RR_calf_joint]}
  - {at: 18.0, kind: motor, scale: 0.0, joints: [FR_thigh_joint]}
