# Each target sets up what it needs in .venv, and again when the requirements change.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# Python compiles the modules that are used when it first imports them.
export PIP_COMPILE := 0

.PHONY: demo test lint gpu

demo: $(VENV)/.stack
	$(BIN)/python -m mmringmo demo --out demo

test: $(VENV)/.tests
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

gpu: $(VENV)/.tests
	$(BIN)/python -m pytest tests/ops tests/models
	$(BIN)/python -m mmringmo benchmark --out work_dirs/benchmark

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Only a stack that this file installed is replaced.
$(VENV)/.stack: setup.py pyproject.toml requirements/runtime.txt requirements/stack.txt | $(BIN)/pip
	$(BIN)/python -m mmringmo setup $(if $(wildcard $@),--replace)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.tests: $(VENV)/.stack requirements/tests.txt
	$(BIN)/python -m pip install --quiet --requirement requirements/tests.txt
	@touch $@
