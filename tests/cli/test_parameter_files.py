"""What reaches each node from launch arguments and parameter files. rcl reads the files."""

import pytest

from forlac_cli.launching import single_node
from forlac_cli.launching.wiring import plan
from forlac_core.errors import ForlacError
from forlac_core.model import Model
from forlac_core.resources import shipped

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return str(tmp_path / "file.yaml")

    return write


def parameters(launch, node="controller"):
    (process,) = (p for p in launch.nodes if p.name == node)
    return single_node.typed_parameters(process.arguments)


ROBOTS = """
/**:
  ros__parameters: {seed: 1, dither: 0.1, frame_id: base, use_sim_time: true}
controller_manager: {ros__parameters: {update_rate: 500, joints: [a, b]}}
controller: {ros__parameters: {safety.ramp: 1}}
/*: {ros__parameters: {safety.timeout: 0.2}}
/left/controller: {ros__parameters: {law: fixed, dither: 0.3}}
right:
  controller: {ros__parameters: {law: gradient}}
/*/controller: {ros__parameters: {gradient: {leakage: 1e-7}}}
/**/controller: {ros__parameters: {seed: 2}}
"""
EVERYWHERE = {"seed": "2", "dither": "0.1", "use_sim_time": "true"}


@pytest.mark.parametrize(
    ("namespace", "expected"),
    [
        ("", {"safety.ramp": "1.0", "safety.timeout": "0.2"}),
        ("left", {"law": "fixed", "dither": "0.3", "gradient.leakage": "1e-07"}),
        ("/right/", {"law": "gradient", "gradient.leakage": "1e-07"}),
        ("lab/left", {}),
    ],
)
def test_namespaces_and_wildcards_choose_the_nodes(write, namespace, expected):
    launch = plan("hardware", {"params_file": write(ROBOTS), "namespace": namespace})
    assert parameters(launch) == EVERYWHERE | expected
    assert parameters(launch, "policy") == {"seed": "1", "use_sim_time": "true"}
    assert ["`controller` is ignored" in note for note in launch.notes] == [True] * bool(namespace)


def test_the_later_entry_wins_then_the_argument_and_a_parents_parameter_gives_way(write):
    file = write(
        "controller: {ros__parameters: {law: fixed, dither: 0.1, seed: 5}}\n"
        "/**/controller: {ros__parameters: {dither: 0.2}}"
    )
    inherited = ["-p", "seed:=4", "-p", "safety.ramp:=2", "-p", "robot_name:=other"]
    found = parameters(plan("hardware", {"params_file": file, "law": "gradient"}, inherited))
    assert found == {"law": "gradient", "dither": "0.2", "seed": "5", "safety.ramp": "2.0"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(write, encoding):
    text = "controller:\r\n  ros__parameters:\r\n    gradient.gamma.velocity: 1e-6 # Γ\r\n"
    launch = plan("hardware", {"params_file": write(text, encoding)})
    assert parameters(launch) == {"gradient.gamma.velocity": "1e-06"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("controller: {ros__parameters: {lwa: fixed}}", "controller: .* did you mean 'law'"),
        ("controller: {law: fixed}", "should be under `NODE: ros__parameters:`"),
        ("controller: {ros__parameters: {dither: .nan}}", "dither: should be a finite number"),
        ("controller: {ros__parameters: {dither: 0,3}}", "with a point"),
        ("controller:\n\tros__parameters: {}", "line 2"),
    ],
)
def test_a_bad_parameter_file_is_refused(write, text, message):
    with pytest.raises(ForlacError, match=rf"file\.yaml: .*{message}"):
        plan("sim", {"params_file": write(text)})


def test_near_misses_that_may_be_somebody_elses_are_named_and_pass(write):
    file = write("/**: {ros__parameters: {lwa: fixed}}\ncontroler: {ros__parameters: {law: fixed}}")
    launch = plan("hardware", {"params_file": file})
    assert not parameters(launch)
    assert "did you mean 'law'" in launch.notes[0]
    assert "did you mean 'controller'" in launch.notes[1]


def test_hardware_starts_disarmed_and_watchful_even_from_a_dump_of_the_simulation(write):
    dump = write(
        "/controller: {ros__parameters: {start_enabled: true, lockstep: true, law: fixed}}"
    )
    launch = plan("hardware", {"params_file": dump}, ["-p", "start_enabled:=true"])
    assert parameters(launch) == {"law": "fixed"}


def test_one_nodes_model_is_every_nodes_and_the_viewer_shows_the_simulators_world(
    write, cheetah, tmp_path
):
    other = shipped("models", "cheetah-randomised", "policy.onnx").read_bytes()
    Model.new(cheetah, other, {}).save(folder := tmp_path / "model")
    text = (
        f"policy: {{ros__parameters: {{model: {folder}, command: [0.5, 0.0, 0.1]}}}}\n"
        "simulator: {ros__parameters: {terrain: rough}}\n"
    )
    with pytest.raises(ForlacError, match="model: should be the same"):
        plan("sim", {"params_file": write(text + "controller: {ros__parameters: {model: ''}}")})
    launch = plan("sim", {"params_file": write(text), "viewer": "true"})
    assert {parameters(launch, p.name)["model"] for p in launch.nodes} == {str(folder)}
    assert parameters(launch, "viewer")["terrain"] == "rough"
    assert parameters(launch, "policy")["command"] == "0.5,0.0,0.1"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("events", "demo", "unknown argument 'events'"),
        ("namespace", "left-1", "namespace: .* no ROS name"),
        ("imu", "imu data", "imu: .* no ROS name"),
        ("dither", "1e-7,1e-6", "should be one number"),
        ("dither", "0,1", "with a point"),
    ],
)
def test_a_bad_argument_is_refused(name, value, message):
    with pytest.raises(ForlacError, match=message):
        plan("hardware", {name: value})


def test_a_node_alone_takes_a_shared_file_and_refuses_what_is_misspelt_for_it(write):
    def check(*words):
        return single_node.check("controller", ["controller", "--ros-args", *words])

    assert check("-p", "robot_name:=x", "-p", "speed:=2") == "loopback"
    file = write(ROBOTS + "/lab/brain: {ros__parameters: {network: subnet}}")
    assert check("--params-file", file, "-r", "__ns:=/lab", "-r", "__node:=brain") == "subnet"
    with pytest.raises(ForlacError, match="did you mean 'law'"):
        check("-p", "lwa:=fixed")
    with pytest.raises(ForlacError, match="unknown parameter 'colour'"):
        check("--params-file", write("controller: {ros__parameters: {colour: red}}"))
