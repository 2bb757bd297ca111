# The README's film: on the camera's side, the hind leg weakens and then a front motor dies.
events:
  - {at: 2.0, kind: motor, scale: 0.3, joints: [RR_hip_joint, RR_thigh_joint, RR_calf_joint]}
  - {at: 4.5, kind: motor, scale: 0.0, joints: [FR_thigh_joint]}
