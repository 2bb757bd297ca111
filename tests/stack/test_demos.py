"""`forlac demo` from end to end, faster than real time."""

import os
import re
import socket

import pytest
from matplotlib.image import imread

from forlac_cli.demos.nodes import own_domain


def run_demo(rig, folder, *options):
    demo = rig.forlac("demo", "--speed", "20", "--out", folder, *options)
    assert demo.wait(300) == 0, demo.output
    assert "Traceback" not in demo.output and (folder / "bag-1" / "metadata.yaml").is_file()
    return demo.output


def test_the_cheetah_keeps_its_speed_through_three_faults(rig, tmp_path):
    output = run_demo(rig, tmp_path)
    rows = re.findall(r"^ *\d+ to +\d+ s .* (\S+) +(\S+)$", output, re.MULTILINE)
    (_, healthy), *faulty = [tuple(map(float, row)) for row in rows]
    assert len(faulty) == 3 and healthy > 7
    for fixed, kalman in faulty:
        assert kalman > 0.9 * healthy and fixed < kalman - 0.5
    assert imread(tmp_path / "demo.png").std() > 0.05


def test_the_go2_walks_its_course_and_names_its_weak_and_its_dead_motors(rig, tmp_path):
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    output = run_demo(rig, tmp_path, "--robot", "go2")
    speeds = re.findall(r"kalman +(\S+) m/s", output)  # a robot that fell has none
    assert len(speeds) == 3 and min(map(float, speeds)) > 0.4, output
    report = output.partition("health report")[2]
    motors = {j: int(left) for j, left in re.findall(r"(\w+)_joint +faulty: motor (\S+)%", report)}
    expected = {"RR_hip": 40, "RR_thigh": 40, "RR_calf": 40, "FR_thigh": 0}
    assert motors == pytest.approx(expected, abs=6), report
    assert imread(tmp_path / "demo-go2.png").std() > 0.05


def test_the_demo_finds_a_free_domain_unless_given_one(monkeypatch):
    monkeypatch.delenv("ROS_DOMAIN_ID", raising=False)
    with socket.socket(type=socket.SOCK_DGRAM) as participant:
        participant.bind(("127.0.0.1", 7410 + 250 * 83))
        with own_domain([83, 84]):
            assert os.environ["ROS_DOMAIN_ID"] == "84"
    assert "ROS_DOMAIN_ID" not in os.environ
    monkeypatch.setenv("ROS_DOMAIN_ID", "83")
    with own_domain([84]) as domain:
        assert domain == "83"
