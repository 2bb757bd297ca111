# The experiment of Vernade et al. (2026), section 3.4: dm_control's cheetah-run.
model: cheetah-paper
body:
  package: dm_control
  mjcf: suite/cheetah.xml
  period: 0.01
  iterations: 4
  ls_iterations: 8
  eulerdamp: false
rates: {controller: 100, policy: 100}
joints:
  bthigh: {effort: 120, range: [-0.5235987756, 1.0471975512], damping: 6.0, stiffness: 240}
  bshin: {effort: 90, range: [-0.8726646260, 0.8726646260], damping: 4.5, stiffness: 180}
  bfoot: {effort: 60, range: [-4.0142572796, 0.8726646260], damping: 3.0, stiffness: 120}
  fthigh: {effort: 90, range: [-0.9948376736, 0.0069813170], damping: 4.5, stiffness: 180}
  fshin: {effort: 60, range: [-1.2217304764, 0.8726646260], damping: 3.0, stiffness: 120}
  ffoot: {effort: 30, range: [-0.4886921906, 0.4886921906], damping: 1.5, stiffness: 60}
observation:
  [height, pitch, joint_position, forward_speed, vertical_speed, pitch_rate, joint_velocity]
control: {share: 1.0, reference_scale: 6.283185307179586}
safety: {max_tilt: 2.4, range_margin: 1.0}
task:
  episode: 10.0
  horizon: 1.0
  end_on_fall: false
  reset: {joints_anywhere: true, settle: 2.0}
  reward: {forward: 10, speed_cap: 10, centre_of_mass: true}
  recipe: {n_step: 5, update_every: 4}
