# Every target makes what it needs: Python packages go in .venv, and R, if there is none, in .renv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile

export PATH := $(BIN):$(CURDIR)/.renv/bin:$(PATH)
export RETICULATE_PYTHON := $(BIN)/python
# In this mode rpy2 needs neither R nor a compiler to install.
export RPY2_CFFI_MODE := ABI

.PHONY: demo test lint check-r bench setup r-setup

demo: .venv/.runtime
	$(BIN)/python -m benchmarks.demo

# The tests run two at a time, so each keeps to one thread.
test: export OPENBLAS_NUM_THREADS := 1
test: export OMP_NUM_THREADS := 1
test: setup
	$(BIN)/python -m pytest -n 2
	scripts/r.sh test

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-r: setup
	scripts/r.sh check

bench: setup
	$(BIN)/python -m benchmarks

setup: .venv/.dev r-setup

r-setup:
	scripts/r.sh setup

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable ".[dev,r]"
	touch $@ .venv/.runtime
