"""Each trainer's format, with the traps that it has, on configs that are made here."""

import numpy as np
import pytest
from foreign import BY_LEG, BY_PART, RAMP, SDK, Probe, linear, read, rl_sar, robot, write
from numpy.testing import assert_allclose

from forlac_core.errors import ForlacError
from forlac_core.files import to_yaml

pytest.importorskip("cmeel", reason="needs the `robots` extra")

NAMES = [SDK[motor] for motor in BY_PART]
POSE = -RAMP / 50
RANGES = {f"command__{axis}": "-1,1" for axis in ("forward", "sideways", "turning")}


def asked(config, *robot_name, **pairs):
    """The keys that the import asks for."""
    with pytest.raises(ForlacError, match="will not guess") as error:
        read(config, *robot_name, **pairs)
    return [line.split(":=")[0].strip() for line in str(error.value).splitlines()[1:]]


def test_rl_sar_keeps_its_arrays_in_the_policys_order(tmp_path):
    probe = Probe(model := read(rl_sar(tmp_path)))
    assert model.description.period == 0.02
    assert_allclose([probe.kp[BY_PART], probe.kd[BY_PART]], [10 * RAMP, RAMP / 10])
    assert_allclose(probe.limit, 20)
    assert_allclose(probe.act(np.full(12, 5.0))[BY_PART], POSE + 3 * RAMP / 100)
    joints = [*(probe.position[BY_PART] - POSE), *(0.05 * probe.velocity[BY_PART])]
    seen = probe.see(spin=(4, 0, 800), command=(1, -1, 1))
    assert_allclose(seen, [2, -2, 0.25, 1, 0, 100, 0, 0, -1, *joints, *[3] * 12])


@pytest.mark.parametrize(
    ("priority", "expected"),
    [("time", [4, 0.5, 2, 0.25, 0, 0]), ("term", [4, 2, 0, 0.5, 0.25, 0])],
)
def test_rl_sars_history_has_the_newest_first_and_starts_as_zeros(tmp_path, priority, expected):
    history = {"observations_history": [0, 1, 2], "observations_history_priority": priority}
    probe = Probe(read(rl_sar(tmp_path, 18, observations=["commands", "ang_vel"], **history)))
    probe.see((1, 0, 0), (1, 0, 0))
    assert probe.see((2, 0, 0), (2, 0, 0))[::3].tolist() == expected


def test_rl_sar_without_its_base_file_asks_for_what_that_holds(tmp_path):
    config = rl_sar(tmp_path, torque_limits=[20] * 12)
    (tmp_path / "go2" / "base.yaml").unlink()
    assert asked(config) == ["motors", "period"]
    description = read(config, motors=",".join(SDK), period=0.01).description
    assert (list(description.action.joints), description.period) == (NAMES, 0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 48}, "takes 48 observations, and the config makes 45: command 3, "),
        ({"size": 270}, "add history.frames:=6"),
        ({"rl_kp": [20] * 11}, "rl_kp: has 11 values for 12 joints"),
        ({"joint_mapping": [0] * 12}, "joint_mapping: has 0 twice"),
        ({"joint_mapping": list(range(1, 13))}, "has 12, and should be below 12"),
        ({"observations": ["height_scan"]}, "observes height_scan, which forlac cannot give"),
        ({"observations": ["lin_vel"], "lin_vel_scale": 2}, r"sensors: \[imu, odom\]"),
        ({"wheel_indices": [3]}, "not wheels"),
        ({"dof_vel_scale": "0,05"}, "dof_vel_scale: write decimals with a point"),
        ({"model_name": "other.onnx"}, "found no weights in .*mine; name the file with --weights"),
    ],
)
def test_what_does_not_match_is_named(tmp_path, changes, message):
    with pytest.raises(ForlacError, match=message):
        read(rl_sar(tmp_path, **changes))


def test_whole_numbers_in_quotes_read_as_numbers(tmp_path):
    quoted = read(rl_sar(tmp_path / "quoted", joint_mapping=[str(motor) for motor in BY_PART]))
    assert quoted.description == read(rl_sar(tmp_path)).description


def deploy(folder, observations, size, metadata=None):
    action = {"scale": [0.25] * 12, "offset": POSE.tolist(), "clip": [[-1, 1]] * 12}
    ranges = {"lin_vel_x": [-0.5, 1], "lin_vel_y": [-0.3, 0.3], "ang_vel_z": [-0.2, 0.2]}
    settings = {
        "joint_ids_map": BY_PART,
        "step_dt": 0.02,
        "stiffness": (10 * RAMP).tolist(),
        "damping": (RAMP / 10).tolist(),
        "default_joint_pos": POSE.tolist(),
        "commands": {"base_velocity": {"ranges": ranges | {"heading": None}}},
        "actions": {"JointPositionAction": action | {"joint_ids": "SLICE"}},
        "observations": observations,
    }
    tag = b"!!python/object/apply:builtins.slice [null, null, null]"
    write(folder / "exported" / "policy.onnx", linear(size, metadata=metadata))
    return write(folder / "params" / "deploy.yaml", to_yaml(settings).replace(b"SLICE", tag))


def test_deploy_yaml_has_its_gains_in_the_sdks_order_and_the_rest_in_the_policys(tmp_path):
    terms = {"velocity_commands": {}, "joint_pos_rel": {}, "last_action": {}}
    probe = Probe(model := read(deploy(tmp_path, terms, 27)))
    assert model.description.command.ranges.tolist() == [[-0.5, 1], [-0.3, 0.3], [-0.2, 0.2]]
    assert_allclose([probe.kp, probe.kd], [10 * RAMP, RAMP / 10])
    assert_allclose(probe.act(RAMP)[BY_PART], np.minimum(POSE + RAMP / 4, 1))
    assert_allclose(probe.see()[3:], [*(probe.position[BY_PART] - POSE), *RAMP])


def test_deploy_yaml_clips_before_it_scales_and_has_its_history_by_term(tmp_path):
    terms = {
        "base_ang_vel": {"clip": [-2, 2], "scale": [0.5] * 3, "history_length": 3},
        "velocity_commands": {"params": {"command_name": "base_velocity"}, "history_length": 2},
    }
    probe = Probe(read(deploy(tmp_path, terms, 15)))
    probe.see((1, 0, 0), (7, 0, 0))
    assert probe.see((4, 0, 0), (8, 0, 0))[::3].tolist() == [0.5, 0.5, 1, 7, 8]


@pytest.mark.parametrize(("metadata", "cosine"), [({}, 1), ({"observation_names": "phase"}, 0)])
def test_the_gait_phase_stands_still_for_mjlabs_weights_alone(tmp_path, metadata, cosine):
    config = deploy(tmp_path, {"gait_phase": {"params": {"period": 0.6}}}, 2, metadata)
    assert Probe(read(config)).see().tolist() == [0, cosine]


def test_weights_that_name_another_joint_order_are_refused(tmp_path):
    config = deploy(tmp_path, {"last_action": {}}, 12, {"joint_names": ",".join(SDK)})
    with pytest.raises(ForlacError, match=r"FL_hip_joint .* has FR_hip_joint there"):
        read(config)


def test_no_python_tag_runs(tmp_path):
    text = f"step_dt: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}]"
    with pytest.raises(ForlacError, match=r"line 1: .*os.mkdir"):
        read(write(tmp_path / "deploy.yaml", text.encode()))
    assert not (tmp_path / "ran").exists()


def rl_gym(folder, size=47, **changes):
    settings = {
        "policy_path": "{LEGGED_GYM_ROOT_DIR}/deploy/pre_train/motion.onnx",
        "simulation_dt": 0.002,
        "control_decimation": 10,
        "kps": (10 * RAMP).tolist(),
        "kds": [2] * 12,
        "default_angles": POSE.tolist(),
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 1.0,
        "dof_vel_scale": 0.05,
        "action_scale": 0.25,
        "cmd_scale": [2.0, 2.0, 0.25],
        "num_actions": 12,
        "num_obs": size,
    }
    write(folder / "deploy" / "pre_train" / "motion.onnx", linear(size))
    return write(folder / "deploy" / "deploy_mujoco" / "configs" / "g1.yaml", settings | changes)


def test_rl_gym_drives_the_legs_and_holds_the_rest(tmp_path):
    probe = Probe(read(rl_gym(tmp_path), "g1"), "g1")
    assert_allclose(probe.act(RAMP), [*(POSE + RAMP / 4), *[0] * 17])
    assert_allclose(probe.kp[:13], [*(10 * RAMP), 300])
    seen = [probe.see((4, 0, 0), (1, 1, 1)) for _ in range(11)][-1]  # a quarter of the gait
    joints = [*(probe.position[:12] - POSE), *(0.05 * probe.velocity[:12])]
    assert_allclose(seen, [1, 0, 0, 0, 0, -1, 2, 2, 0.25, *joints, *RAMP, 1, 0], atol=1e-12)


def test_rl_gyms_file_for_the_real_robot_gives_the_held_joints(tmp_path):
    real = {
        "leg_joint2motor_idx": list(range(12)),
        "arm_waist_joint2motor_idx": list(range(12, 29)),
        "arm_waist_target": [0.1] * 17,
        "arm_waist_kps": [50] * 17,
        "arm_waist_kds": [3] * 17,
        "max_cmd": [0.8, 0.5, 1.57],
    }
    probe = Probe(model := read(rl_gym(tmp_path, **real), "g1"), "g1")
    assert_allclose(probe.act(RAMP)[12:], 0.1)
    assert_allclose(probe.kd[12:], [10] * 3 + [3] * 14)  # the waist rings at 3
    assert model.description.command.forward == (-0.8, 0.8)


def test_rl_gym_takes_its_joints_from_its_scene(tmp_path):
    bodies = "".join(f'<body><joint name="{name}"/><geom size="1"/></body>' for name in NAMES)
    write(tmp_path / "scene.xml", f"<mujoco><worldbody>{bodies}</worldbody></mujoco>".encode())
    config = rl_gym(tmp_path, xml_path="{LEGGED_GYM_ROOT_DIR}/scene.xml")
    assert list(read(config).description.action.joints) == NAMES


def test_rl_gym_asks_for_an_observation_that_is_not_the_trainers(tmp_path):
    config = rl_gym(tmp_path, 45)
    assert asked(config) == ["observation"]
    terms = "command,angular_velocity,projected_gravity,joint_position,joint_velocity,last_action"
    seen = Probe(read(config, observation=terms)).see((4, 0, 0), (1, 0, 0))
    assert_allclose(seen[[0, 3, *range(21, 33)]], [2, 1, *np.multiply(BY_LEG, 0.05)])


def mjlab(folder, size=18, **changes):
    metadata = {
        "run_path": "a run",
        "joint_names": ",".join(NAMES),
        "joint_stiffness": ",".join(f"{x:.3f}" for x in 10 * RAMP),
        "joint_damping": ",".join(["1.000"] * 12),
        "default_joint_pos": ",".join(f"{x:.3f}" for x in POSE),
        "observation_names": "base_ang_vel,joint_pos,command",
        "action_scale": "0.25",
    }
    return write(folder / "run.onnx", linear(size, metadata=metadata | changes))


def test_mjlab_asks_for_its_rate_its_limits_and_its_ranges(tmp_path):
    config = mjlab(tmp_path)
    ranges = [key.replace("__", ".") for key in RANGES]
    assert asked(config) == ["period", "action.limit", *ranges]
    probe = Probe(read(config, period=0.02, action__limit="robot", **RANGES))
    assert_allclose(probe.limit, robot("go2").column("effort"))
    assert_allclose(probe.kp[BY_PART], 10 * RAMP)
    assert_allclose(probe.act(RAMP)[BY_PART], POSE + RAMP / 4)
    seen = probe.see((1, 2, 3), (4, 5, 6))
    assert_allclose(seen, [1, 2, 3, *(probe.position[BY_PART] - POSE), 4, 5, 6])


def test_newer_mjlab_gives_each_terms_scale_clip_and_history(tmp_path):
    newer = {
        "observation_names": "base_ang_vel,command",
        "observation_terms_scale": "0.500,2.000;1.000;1.000",
        "observation_terms_clip": "-2.000;2.000,-inf;inf",
        "observation_terms_history_length": "2.000,0.000",
    }
    probe = Probe(read(mjlab(tmp_path, 9, **newer), period=0.02, action__limit=20, **RANGES))
    probe.see((1, 0, 0))
    assert probe.see((4, 0, 0), (3, 0, 0))[::3].tolist() == [0.5, 1, 6]


def isaac_lab(folder, kp, **first_term):
    plain = {"scale": None, "clip": None, "history_length": 0, "flatten_history_dim": True}
    terms = [
        {"name": "base_ang_vel", "overloads": plain | {"scale": 0.5, "clip": [-2, 2]}} | first_term,
        {"name": "generated_commands", "shape": [3], "overloads": plain},
        {"name": "joint_pos_rel", "joint_names": NAMES, "joint_pos_offsets": POSE.tolist()},
        {"name": "joint_vel_rel", "joint_names": SDK[:2], "joint_vel_offsets": [0, 0]},
    ]
    action = {"joint_names": NAMES, "scale": 0.5, "offset": POSE.tolist(), "clip": None}
    body = {
        "joint_names": NAMES[::-1],
        "default_joint_pos": POSE[::-1].tolist(),
        "default_joint_stiffness": kp[::-1].tolist(),
        "default_joint_damping": (kp[::-1] / 100).tolist(),
    }
    settings = {
        "actions": [{"name": "joint_position_action"} | action],
        "articulations": {"robot": body},
        "observations": {"policy": terms},
        "scene": {"decimation": 4, "dt": 0.02, "physics_dt": 0.005},
    }
    write(folder / "exported" / "policy.onnx", linear(20))
    return write(folder / "io_descriptors" / "IO_descriptors.yaml", settings)


def test_isaac_labs_descriptors_go_by_joint_name(tmp_path):
    probe = Probe(read(isaac_lab(tmp_path, 10 * RAMP), action__limit=15, **RANGES))
    assert_allclose([probe.kp[BY_PART], probe.kd[BY_PART]], [10 * RAMP, RAMP / 10])
    assert_allclose(probe.act(RAMP)[BY_PART], POSE + RAMP / 2)
    seen = probe.see((1, 4, 0), (4, 5, 6))
    assert_allclose(seen, [0.5, 1, 0, 4, 5, 6, *(probe.position[BY_PART] - POSE), 0, 1])


def test_isaac_labs_zero_gains_are_asked_for(tmp_path):
    config, given = isaac_lab(tmp_path, 0 * RAMP), {"action__limit": 15, **RANGES}
    assert asked(config, **given) == ["action.kp", "action.kd"]
    assert_allclose(Probe(read(config, action__kp=25, action__kd=0.5, **given)).kp, 25)


def test_a_modifier_of_isaac_labs_is_not_passed_over(tmp_path):
    with pytest.raises(ForlacError, match="base_ang_vel: has modifiers"):
        read(isaac_lab(tmp_path, RAMP, extras={"modifiers": ["a filter"]}))


def test_a_pair_replaces_what_the_file_says(tmp_path):
    model = read(rl_sar(tmp_path), action__kp="[30]", angular_velocity__scale="1, 2, 3")
    assert_allclose(Probe(model).kp, 30)
    assert Probe(model).see((1, 1, 1))[3:6].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ({"motors": ",".join(["FR_hip", *SDK[1:]])}, "did you mean 'FR_hip_joint'"),
        ({"kp": 30}, "did you mean 'action.kp'"),
        ({"action__kd": "0,5"}, "kd: has 2 numbers for 12 joints"),
        ({"action__kp": ""}, "should be a value"),
        ({"gait_phase__period": 1}, "observes no gait_phase"),
        ({"period": 0.001}, "faster than the controller"),
    ],
)
def test_a_bad_pair_is_refused(tmp_path, pairs, message):
    with pytest.raises(ForlacError, match=message):
        read(rl_sar(tmp_path), **pairs)


@pytest.mark.parametrize("named", ["go2/base.yaml", "go2/mine", "go2/mine/policy.onnx"])
def test_a_neighbour_of_the_config_leads_to_it(tmp_path, named):
    config = rl_sar(tmp_path)
    with pytest.raises(ForlacError, match=f"Did you mean {config}"):
        read(tmp_path / named)
