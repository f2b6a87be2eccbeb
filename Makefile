PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint

demo: .venv/plain
	$(BIN)/gapmend demo

test: lint
	$(BIN)/pytest --numprocesses auto

lint: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/full: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[cluster,dev,formats,live,neural,sklearn,tune]"
	touch $@
