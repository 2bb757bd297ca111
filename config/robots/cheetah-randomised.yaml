# The alternative to forlac: full torque, trained on random joint faults, run under `fixed`.
base: cheetah
model: cheetah-randomised
control: {share: 1.0, reference_scale: 2.0}
task:
  disturbances:
    faults:
      damping: [0.25, 1.5]
      motor: [0.75, 1.3]
      stiffness: [0.6, 1.2]
      dry_friction: [0, 8]
