# Every target makes what it needs: Python packages go in .venv, and R, if there is none, in .renv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile

export PATH := $(BIN):$(CURDIR)/.renv/bin:$(PATH)
export RETICULATE_PYTHON := $(BIN)/python
# In this mode rpy2 needs neither R nor a compiler to install.
export RPY2_CFFI_MODE := ABI

.PHONY: demo test lint docs check-r bench bench-quick setup r-setup

demo: .venv/.runtime
	$(BIN)/python -m benchmarks.demo

# The tests run two at a time, so each keeps to one thread.
test: export OPENBLAS_NUM_THREADS := 1
test: export OMP_NUM_THREADS := 1
test: setup
	$(BIN)/python -m pytest -n 2
	scripts/r.sh test

lint: .venv/.dev docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The site is build/site/index.html. A broken link or docstring fails the build.
docs: .venv/.dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/site
	cp build/site/README.html build/site/index.html

check-r: setup
	scripts/r.sh check

bench: setup .peers/.installed
	$(BIN)/python -m benchmarks

bench-quick: setup .peers/.installed
	$(BIN)/python -m benchmarks --quick

# adelie needs numpy 1, so it has its own environment. If it will not install, the benchmarks leave it out.
.peers/.installed:
	$(PYTHON) -m venv .peers
	-.peers/bin/python -m pip install --quiet adelie uniPairs && touch $@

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
