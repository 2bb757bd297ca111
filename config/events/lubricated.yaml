# The paper's fault.
events:
  - {at: 5.0, kind: damping, scale: 0.5}
