# The ROS wheels and onnxruntime have no build for a newer Python than that of .python-version.
PYTHON ?= $(or $(shell command -v python$(file < .python-version)),python3)
BIN := .venv/bin
EXTRAS_demo := ros
EXTRAS_demo-go2 := ros,robots
EXTRAS_all := ros,robots,unitree,train,cluster,dev

.PHONY: demo demo-go2 test lint compile pictures install

demo: .venv/installed-demo
	$(BIN)/forlac demo

demo-go2: .venv/installed-demo-go2
	$(BIN)/forlac demo --robot go2

# No more than two workers: some tests run nodes in real time, and need their share of the cores.
test: .venv/installed-all
	$(MAKE) --jobs 2 --no-print-directory lint compile
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

compile: .venv/installed-all
	$(BIN)/python -m compileall -q src
	$(BIN)/forlac compile --robot go2
	$(BIN)/forlac compile --robot cheetah

# The films and the demos' pictures in the README and the manual. With no display, set MUJOCO_GL=osmesa.
pictures: demo demo-go2
	$(BIN)/forlac animate --robot go2 --command 0.6,0,0 --events animation-go2 --duration 7 \
		--out docs/images/go2.gif
	$(BIN)/forlac animate --out docs/images/fault.gif
	cp out/demo/demo.png out/demo/demo-go2.png docs/images

install: .venv/installed-all

$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 12) <= sys.version_info < (3, 15) or sys.exit("forlac needs Python 3.12 to 3.14: make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

# pip, not uv: a second `uv sync` removes the ROS wheels' files. For dm_control, see forlac_core.extras.
.venv/installed-%: setup.py requirements.txt constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS_$*)]'
	$(if $(filter all,$*),$(BIN)/pip install --quiet --constraint constraints.txt --no-deps dm_control)
	touch $@
