"""`forlac evaluate` with lists of laws and values."""

import json

import pytest

from forlac_cli.main import main
from forlac_lab.loop.sweep import expand

GAMMA = "gradient.gamma.velocity"


def test_a_laws_parameter_varies_only_under_that_law():
    sweep = expand({"law": "fixed, gradient", f"joints.bshin.{GAMMA}": "1e-7,1e-6", "delay": "0"})
    assert [list(each.values()) for each in sweep.combinations] == [
        ["fixed", "0"],
        ["gradient", "1e-7", "0"],
        ["gradient", "1e-6", "0"],
    ]
    assert [each["law"] for each in expand({GAMMA: "1e-7,1e-6"}).combinations] == ["gradient"] * 2


@pytest.mark.parametrize(
    ("text", "values"),
    [("1,10", "1 10"), ("[0,1]", "0 1"), ("0, 1,1", "0 1"), ("0,0.5", "0 0.5"), ("[2]", "2")],
)
def test_lists_as_people_type_them(text, values):
    combinations = expand({"kalman.gamma": text, "memory": "a,b.yaml"}).combinations
    assert combinations == [{"kalman.gamma": x, "memory": "a,b.yaml"} for x in values.split()]


def test_each_row_is_what_evaluate_gives_alone(capsys):
    def evaluate(*words):
        assert main(["evaluate", "--duration", "2", "--seeds", "2", "--json", *words]) == 0
        return json.loads(capsys.readouterr().out)

    rows = evaluate("--law", "fixed,gradient", "delay:=0,0.004")["sweep"]
    assert len({str(row["speed"]) for row in rows}) == 4
    for row in rows:
        assert evaluate(*(f"{k}:={v}" for k, v in row.pop("settings").items())) == row


def test_one_table_and_one_picture(tmp_path, capsys):
    out = tmp_path / "sweep.svg"
    assert main(["evaluate", "--duration=2", f"{GAMMA}:=1e-7,1e-6", f"--out={out}"]) == 0
    _, head, *rows, path = capsys.readouterr().out.splitlines()
    assert head.split()[:3] == ["law", GAMMA, "falls"] and path == str(out)
    assert [row.split()[:2] for row in rows] == [["gradient", "1e-7"], ["gradient", "1e-6"]]
    assert f"gradient  {GAMMA}=1e-6" in out.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("delay:=0,005", "with a point, as 0.005, or a list in brackets, as [0,005]"),
        ("dither:=0.1,,0.2", "has an empty value"),
        ("dither:=0.1,7", "dither: "),
        (f"--law fixed {GAMMA}:=1e-7,1e-6", "acts only under the law gradient"),
        ("kalman.gamma:=" + ",".join(map(str, range(101))), "at most 100 combinations"),
        ("--law fixed,kalman", "times combinations should be at most"),
        ("--law fixed,kalman --out sweep.txt", "should end in .png"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(words, cause, capsys):
    seeds = ["--seeds", "2"] * ("combinations" in cause)
    assert main(["evaluate", "--duration=4e5", *seeds, *words.split()]) == 1
    assert cause in capsys.readouterr().err


def test_an_event_that_can_do_nothing_is_named_once(tmp_path, caplog):
    (events := tmp_path / "events.yaml").write_text(
        "events: [{at: 0, kind: stiffness, scale: 0.5}, {at: 0, kind: damping, scale: 0.5}]"
    )
    words = "--robot", "hopper", "--events", str(events), "--law", "fixed,kalman"
    assert main(["evaluate", *words, "--duration", "0.1", "--json"]) == 0
    (note,) = (text for text in caplog.messages if "does nothing" in text)
    assert "stiffness ×0.5" in note  # the Hopper has dampers, and no springs
