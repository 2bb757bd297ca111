PYTHON ?= python3
BIN := .venv/bin
EXTRAS_demo := ros
EXTRAS_demo-go2 := ros,robots
EXTRAS_all := ros,robots,unitree,train,paper,cluster,dev

.PHONY: demo demo-go2 test install

demo: .venv/installed-demo
	$(BIN)/forlac demo

demo-go2: .venv/installed-demo-go2
	$(BIN)/forlac demo --robot go2

test: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

install: .venv/installed-all

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("forlac needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# pip, not uv: a second `uv sync` removes the ROS wheels' files.
.venv/installed-%: setup.py requirements.txt constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS_$*)]'
	touch $@
