# Each target sets up what it needs in .venv, and again when the requirements change.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# Python compiles the modules that are used when it first imports them.
export PIP_COMPILE := 0
unexport PYTHONDONTWRITEBYTECODE

# Outside the clone, where an editable install's mim would find its copies of the configs.
UPSTREAM ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mmringmo/upstream
UPSTREAM_PYTHON := $(UPSTREAM)/bin/python
UPSTREAM_TESTS ?= $(addprefix tests/,models weights datasets evaluation engine swap scenes test_configs.py)
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-upstream lint gpu

demo: $(VENV)/.stack
	$(BIN)/python -m mmringmo demo --out demo

test: $(VENV)/.tests
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

# grep prints, and fails on, each package that installing mmringmo changed.
test-upstream: $(UPSTREAM)/before.txt
	$(UPSTREAM_PYTHON) -m pip install --quiet .
	$(UPSTREAM_PYTHON) -m pip list --format freeze > $(UPSTREAM)/after.txt
	! grep --invert-match --line-regexp --fixed-strings --file $(UPSTREAM)/after.txt $<
	$(UPSTREAM_PYTHON) -m pip install --quiet --constraint $< pytest pytest-xdist hypothesis \
	    scikit-learn timm
	$(UPSTREAM_PYTHON) -m mmringmo doctor
	OMP_NUM_THREADS=1 $(UPSTREAM_PYTHON) $(PYTEST) $(UPSTREAM_TESTS)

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
$(VENV)/.stack: setup.py pyproject.toml $(addprefix requirements/,runtime.txt stack.txt onnx.txt) | $(BIN)/pip
	$(BIN)/python -m mmringmo setup $(if $(wildcard $@),--replace)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.tests: $(VENV)/.stack requirements/tests.txt
	$(BIN)/python -m pip install --quiet --requirement requirements/tests.txt
	@touch $@

# The original OpenMMLab releases, as a user has them before installing mmringmo.
$(UPSTREAM)/before.txt:
	micromamba create --yes --quiet --prefix $(UPSTREAM) --override-channels --channel conda-forge \
	    python=3.10 mmcv=2.1.0 'pytorch=2.1.2=cpu*' torchvision 'numpy<2' pip
	$(UPSTREAM_PYTHON) -m pip install --quiet 'numpy<2' 'opencv-python<4.11' \
	    'opencv-python-headless<4.11' mmengine mmdet==3.3.0 mmsegmentation==1.2.2 \
	    mmpretrain==1.2.0 ftfy regex openmim
	$(UPSTREAM_PYTHON) -m pip list --format freeze > $@
