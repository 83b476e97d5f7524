PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint

# The main steps of docs/tutorial-vibration.md, in build/demo.
demo: export PATH := $(CURDIR)/$(BIN):$(PATH)
demo: .venv/installed-toolchain
	@mkdir -p build/demo
	@set -e; cd build/demo; PS4='$$ '; set -x; \
	edgeelm simulate vibration; \
	edgeelm train healthy --task anomaly --window 512 --sample-rate 1600 --board cortex-m0 --precision int -o pump.elm; \
	edgeelm evaluate pump.elm service; \
	edgeelm export pump.elm; \
	edgeelm firmware pump.elm -o firmware

test: .venv/installed-test
	$(BIN)/pytest -n auto -m "not slow"

test-slow: .venv/installed-test
	$(BIN)/pytest -n auto -m slow

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
