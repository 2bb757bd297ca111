# Three faults in turn, each undone when the next begins.
events:
  - {at: 6.0, kind: damping, scale: 1.5}
  - {at: 14.0, kind: damping, scale: 1.0}
  - {at: 14.0, kind: motor, scale: 0.75}
  - {at: 22.0, kind: motor, scale: 1.0}
  - {at: 22.0, kind: dry_friction, torque: 8.0, over: 2.0}
