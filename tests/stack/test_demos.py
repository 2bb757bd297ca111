"""`forlac demo` from end to end, faster than real time."""

import os
import re
import socket
import sys

import numpy as np
import pytest
from matplotlib.image import imread

from forlac_cli.demos import course, go2
from forlac_cli.demos.nodes import own_domain
from forlac_core.model import load_robot
from forlac_core.resources import shipped
from forlac_sim.events import load_events


def run_demo(rig, folder, *options, forlac=("-m", "forlac_cli")):
    demo = rig.spawn(sys.executable, *forlac, "demo", "--speed", "20", "--out", folder, *options)
    assert demo.wait(600) == 0, demo.output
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


def test_the_go2_is_steered_and_names_its_weak_and_its_dead_motors(rig, tmp_path):
    """At a third of its length, for a Go2 in lock-step costs the most."""
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    events = shipped("config", "events", "demo-go2.yaml").read_text()
    sooner = tmp_path / "sooner.yaml"
    sooner.write_text(events.replace("at: 8.0", "at: 4").replace("at: 18.0", "at: 7"))
    shorter = f"go2.EVENTS, go2.DURATION = {str(sooner)!r}, 10"
    script = f"from forlac_cli import main; from forlac_cli.demos import go2; {shorter}"
    script += "; raise SystemExit(main.main())"
    output = run_demo(rig, tmp_path, "--robot", "go2", forlac=("-c", script))
    healthy, weak = map(float, re.findall(r"kalman +(\S+) m/s", output)[:2])
    assert (healthy, weak) == pytest.approx((course.SPEED, course.SPEED), abs=0.2), output
    report = output.partition("health report")[2]
    motors = {j: int(left) for j, left in re.findall(r"(\w+)_joint +faulty: motor (\S+)%", report)}
    expected = {"RR_hip": 40, "RR_thigh": 40, "RR_calf": 40, "FR_thigh": 0}
    assert motors == pytest.approx(expected, abs=6), report
    assert imread(tmp_path / "demo-go2.png").std() > 0.05


def test_the_go2_walks_the_whole_course_and_more_upright_than_under_fixed_gains():
    pytest.importorskip("cmeel", reason="needs the `robots` extra")
    profile, model = load_robot("go2")
    events = load_events(go2.EVENTS, profile.names)
    fixed, adapted = (go2.simulate(profile, model, events, law) for law in ("fixed", "kalman"))
    _, torso = adapted.between(0, go2.DURATION)
    assert torso.x[-1] > 13 and np.abs(torso.y - course.centre_line(torso.x)).max() < 0.4
    assert not profile.safety.fallen(torso).any()
    weak_leg = events[0].at, events[1].at
    assert adapted.between(*weak_leg)[1].tilt.mean() < 0.8 * fixed.between(*weak_leg)[1].tilt.mean()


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
