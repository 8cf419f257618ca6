# Every target sets up what it needs in .venv. All it asks of the machine is Python 3.11 or later.
#
#   make lab      open the course in JupyterLab     ARGS: options for JupyterLab
#   make test     lint, types and the quick tests   ARGS: options for pytest
#   make test-all the same, then the slow tests: environments, browsers, other GPUs' code
#   make doctor   say what this machine has, and how to get what it lacks
#   make record   re-run stale notebooks on a GPU   ARGS: notebooks to re-run anyway
#   make html     a readable copy, in build/html
#   make slides   a deck per notebook, in build/slides
#   make clean    remove .venv and build
#
# PYTHON=... chooses the interpreter for a new .venv. CUDA=12 or CUDA=13 chooses CuPy's wheel.

PY := .venv/bin/python
PYTHONS := $(if $(PYTHON),"$(PYTHON)",python3 python3.13 python3.12 python3.11 python3.14 python)
INSTALL := $(PY) -m pip install --disable-pip-version-check --editable
PYTEST := $(PY) -m pytest --numprocesses=auto --maxprocesses=8
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: help lab test test-all lint doctor record html slides clean cupy
.NOTPARALLEL:

help:
	@sed -n '/^$$/q; s/^# \{0,1\}//p' Makefile

lab: cupy
	$(PY) -m jupyterlab $(if $(filter 0,$(shell id -u)),--allow-root) \
		--LabApp.default_url=/lab/tree/notebooks/01_find_the_bug.ipynb $(ARGS)

test: lint
	$(PYTEST) --dist=worksteal -m "not slow and not alone" $(ARGS)

# Tests that share an environment are a group, which stays in one process.
test-all: test
	$(PYTEST) --dist=loadgroup -m slow $(ARGS)
	$(PY) -m pytest -m alone tests/memory

lint: .venv/has-dev cupy
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

doctor: cupy
	@$(PY) -m tilelab doctor

record: cupy
	$(PY) -m tilelab record $(ARGS)

html slides: .venv/has-lab
	$(PY) -m tilelab.classroom.handout $@ build/$@

clean:
	rm -rf .venv build

# Looked at every time, because a driver can come or change after the first run.
cupy: .venv/has-lab
	@$(PY) -m tilelab.install.cuda_wheels $(CUDA)

.venv/has-dev: .venv/has-lab
	$(INSTALL) ".[dev]"
	@touch $@

.venv/has-lab: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) ".[lab,heic]"
	@touch $@

.venv/pyvenv.cfg:
	@for python in $(PYTHONS) ""; do \
		"$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break; \
	done; \
	if [ -z "$$python" ]; then \
		found=$$($(or $(PYTHON),python3) --version 2>&1) || found="no Python"; \
		echo "tilelab needs Python 3.11 or later, but found $$found." >&2; \
		echo "Install a newer one, or name one: make $(MAKECMDGOALS) PYTHON=/path/to/python" >&2; \
		exit 1; \
	fi; \
	echo "Making .venv with $$("$$python" --version)"; \
	"$$python" -m venv .venv || { \
		rm -rf .venv; \
		echo "Could not make .venv. On Debian, Ubuntu and WSL: sudo apt install python3-venv" >&2; \
		exit 1; \
	}
