# For `forlac animate --robot go2`: the hind leg on the camera's side weakens.
events:
  - {at: 2.5, kind: motor, scale: 0.4, joints: [RR_hip_joint, RR_thigh_joint, RR_calf_joint]}
