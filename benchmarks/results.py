"""Measure a table of the manual again, and write it into its page.

python benchmarks/results.py              lists the tables, with their pages and commands
python benchmarks/results.py NAME...      runs those commands, and replaces their tables

A page asks for a table with two comments, which name it and give a script of this folder:

    <!-- table ticks: tick.py --seeds 5 -->
    <!-- end of table -->

Whatever the script prints on stdout goes between them, followed by a line that gives the command,
forlac's version and the processor. Scripts run in the repository's root.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(
    r"^<!-- table (?P<name>[\w-]+): (?P<command>[^\n]+) -->\n(?P<body>.*?)^<!-- end of table -->$",
    re.MULTILINE | re.DOTALL,
)


class Table(NamedTuple):
    page: Path
    command: str


def find_tables(docs):
    """{name: Table}"""
    tables = {}
    for page in sorted(docs.rglob("*.md")):
        for block in BLOCK.finditer(page.read_text()):
            if block["name"] in tables:
                sys.exit(f"two tables are named {block['name']}; the second is in {page}")
            tables[block["name"]] = Table(page, block["command"])
    return tables


def machine():
    """A virtual machine may give only the brand, so the family and the model go with it."""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    kind = f"family {facts['cpu family']}, model {facts['model']}"
    return f"{facts['model name']} ({kind}) with {os.cpu_count()} cores"


def measure(command):
    """The text for the page."""
    script, *arguments = shlex.split(command)
    words = [sys.executable, ROOT / "benchmarks" / script, *arguments]
    done = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode or not done.stdout.strip():
        sys.exit(f"{done.stdout}{command} gave no result, so its table stays as it was")
    version = ElementTree.parse(ROOT / "package.xml").findtext("version")
    source = f"Made by `python benchmarks/{command}` with forlac {version}. Processor: {machine()}."
    return f"\n{done.stdout.strip()}\n\n<sub>{source}</sub>\n"


def write(page, name, body):
    text = page.read_text()  # only now: the page may have been edited during a long measurement
    (block,) = (block for block in BLOCK.finditer(text) if block["name"] == name)
    page.write_text(text[: block.start("body")] + body + text[block.end("body") :])


def main(words=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the pages' folder")
    given = parser.parse_args(words)
    tables = find_tables(given.docs)
    if unknown := [name for name in given.names if name not in tables]:
        parser.error(f"no table is named {unknown[0]}; there are {', '.join(tables)}")
    if not given.names:
        for name, (page, command) in tables.items():
            print(f"{name:20} {page.relative_to(given.docs)!s:16} {command}")
    for name in given.names:
        body = measure(tables[name].command)
        print(body, flush=True)
        write(tables[name].page, name, body)


if __name__ == "__main__":
    main()
