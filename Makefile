# The tests need the version in .python-version. The demo also runs on a later one.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test lint benchmark-tools

demo: .venv/.has-core
	$(BIN)/boundnet train --example breast-cancer

test: .venv/.has-test
	$(BIN)/pytest -q -n 2

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark-tools: .venv/.has-benchmark

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
