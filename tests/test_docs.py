import re
import shlex
from pathlib import Path

import pytest

from forlac_cli.launching.wiring import plan
from forlac_cli.main import parser
from forlac_cli.reference import page
from forlac_lab.bags.interfaces import SERVICES, TOPICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_reference_is_current():
    assert (ROOT / "docs" / "reference.md").read_text() == page()


def test_the_declared_interfaces_are_those_of_the_running_nodes(rig, cheetah):
    from rig import wait_for

    rig.forlac("run", "sim", "paused:=true", f"array_order:={','.join(cheetah.names)}")
    declared = {"/" + i.name.lstrip("/"): [i.type] for i in (*TOPICS, *SERVICES)}
    usual = {"/" + i.name.lstrip("/") for i in (*TOPICS, *SERVICES) if i.usual}

    def graph():
        found = rig.node.get_topic_names_and_types() + rig.node.get_service_names_and_types()
        own = ("rcl_interfaces", "type_description_interfaces")
        return {name: kinds for name, kinds in found if not kinds[0].startswith(own)}

    wait_for(lambda: graph().keys() >= usual)
    assert graph().items() <= declared.items()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_commands_parse(path):
    text = path.read_text()
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (path.parent / link).exists(), link
    for line in re.findall(
        r"^forlac (.+)$", "\n".join(re.findall(r"(?s)```sh(.*?)```", text)), re.M
    ):
        words = shlex.split(line, comments=True)
        given, rest = parser().parse_known_args(words)
        assert all(":=" in word for word in rest), line
        if given.command == "run" and not re.search(r"out/|\.yaml", line):
            assert plan(given.mode, dict(given.pairs)).nodes


def test_the_example_parameter_file_is_accepted():
    (controller,) = (
        node
        for node in plan("sim", {"params_file": str(ROOT / "config" / "params.yaml")}).nodes
        if node.name == "controller"
    )
    assert "joints.ffoot.kalman.clamp.dry_friction:=0.3" in controller.arguments
