"""The manual's Python examples run, in each page's order, and print what the page says."""

import re
import shlex
from pathlib import Path

import pytest

from forlac_cli.launching.wiring import plan
from forlac_cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NUMBER = re.compile(r"\d+\.?\d*")


def run_command(line):
    """A launch is only planned: other tests start the nodes."""
    _, command, *words = shlex.split(line, comments=True)
    if command == "run":
        assert plan(words[0], dict(word.split(":=") for word in words[1:])).nodes
    else:
        assert main([command, *words]) == 0


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in p.read_text()], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.S)
    names = {}
    for (kind, code), (next_kind, following) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind != "python":
            continue
        capsys.readouterr()
        exec(compile(code, page.name, "exec"), names)
        if next_kind == "text":
            printed = capsys.readouterr().out
            assert NUMBER.sub("", printed).split() == NUMBER.sub("", following).split()
            found, stated = (list(map(float, NUMBER.findall(x))) for x in (printed, following))
            assert found == pytest.approx(stated, rel=0.15)
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
            for line in following.splitlines():
                run_command(line)
