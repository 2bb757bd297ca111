import re
import shlex
from pathlib import Path

import pytest
import results

from forlac_cli.launching.wiring import plan
from forlac_cli.main import parser
from forlac_cli.reference import page
from forlac_lab.bags.interfaces import SERVICES, TOPICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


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


def anchors(path):
    """Of the page's headings, as GitHub makes them."""
    text = re.sub(r"(?s)```.*?```", "", path.read_text())
    headings = re.findall(r"^#+ (.+)$", text, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = re.findall(r"\]\(([^)#]+)", (docs / "README.md").read_text())
    assert {str(page.relative_to(docs)) for page in docs.rglob("*.md")} <= {*listed, "README.md"}


def test_the_version_is_the_same_everywhere():
    version = re.search(r"<version>(.+)<", (ROOT / "package.xml").read_text())[1]
    assert f'version="{version}"' in (ROOT / "setup.py").read_text()
    assert f"forlac-{version}-py3" in (ROOT / "docs" / "install.md").read_text()
    assert f"## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_each_table_of_results_names_a_benchmark():
    tables = results.find_tables(ROOT / "docs")
    assert len(tables) == sum(page.read_text().count("<!-- table ") for page in PAGES)
    for table in tables.values():
        assert (ROOT / "benchmarks" / table.command.split()[0]).is_file(), table.command


def test_a_measurement_replaces_its_table_and_a_failed_one_does_not(tmp_path):
    page = tmp_path / "page.md"
    failing = "<!-- table bad: results.py --nonsense -->\nkept\n<!-- end of table -->\n"
    marker = "<!-- table good: weak_motors.py hopper --seeds 1 -->\n"
    page.write_text(f"{marker}outdated\n<!-- end of table -->\n{failing}")
    with pytest.raises(SystemExit, match="stays as it was"):
        results.main(["good", "bad", "--docs", str(tmp_path)])
    text = page.read_text()
    assert text.startswith(marker) and text.endswith(failing) and "outdated" not in text
    assert re.search(r"\| healthy \| `kalman`[^|]* \| 1\.\d\d ± 0.00 \| 0 of 1 \|", text)
    assert "`python benchmarks/weak_motors.py hopper --seeds 1`" in text and "Processor: " in text


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_commands_parse(path):
    text = path.read_text()
    for line in re.findall(
        r"^forlac (.+)$", "\n".join(re.findall(r"(?s)```sh(.*?)```", text)), re.M
    ):
        words = shlex.split(line, comments=True)
        given, rest = parser().parse_known_args(words)
        assert all(":=" in word for word in rest), line
        if given.command == "run" and not re.search(r"out/|\.yaml|\.py", line):
            assert plan(given.mode, dict(given.pairs)).nodes


def test_the_example_parameter_file_is_accepted():
    (controller,) = (
        node
        for node in plan("sim", {"params_file": str(ROOT / "config" / "params.yaml")}).nodes
        if node.name == "controller"
    )
    assert "joints.ffoot.kalman.clamp.dry_friction:=0.3" in controller.arguments
