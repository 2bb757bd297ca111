# The README's film: on the camera's side, the hind leg weakens and then a front motor dies.
# Its caption counts the falls of:
#   forlac evaluate --robot go2 --command 0.6,0,0 --events animation-go2 --duration 7 --seeds 10 --law fixed,kalman
events:
  - {at: 2.0, kind: motor, scale: 0.3, joints: [RR_hip_joint, RR_thigh_joint, RR_calf_joint]}
  - {at: 4.5, kind: motor, scale: 0.0, joints: [FR_thigh_joint]}
