PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

OLDEST := .venv/oldest

.PHONY: demo review docs test test-all test-oldest lint pytest

demo: .venv/plain
	$(BIN)/gapmend demo

review: .venv/plain
	$(BIN)/python -c "import gapmend; gapmend.simulation.slope_site().save('gapmend-demo')"
	$(BIN)/gapmend review gapmend-demo

BUILD_DOCS := $(BIN)/zensical build --strict --clean

docs: .venv/docs
	$(BUILD_DOCS)

test: .venv/full
	$(MAKE) --jobs 2 lint pytest CHOSEN="not slow"

test-all: lint pytest

pytest: .venv/full
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses auto --dist worksteal -m "$(CHOSEN)"

# The same tests on the lower bounds in pyproject.toml. TESTS picks some, or gives pytest options.
TESTS ?= --numprocesses auto
test-oldest: $(OLDEST)/ready
	$(OLDEST)/bin/pytest $(TESTS)

lint: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BUILD_DOCS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/docs: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[docs]"
	touch $@

.venv/full: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable ".[cluster,dev,docs,formats,live,neural,sklearn,tune]"
	touch $@

# PyTorch comes from pip, as in the other targets, so that a CPU build that pip is set up to find is used.
$(OLDEST)/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct \
		--editable ".[cluster,formats,live,sklearn,tune]"
	$(OLDEST)/bin/pip install --quiet --no-compile $$(grep ^torch== constraints.txt) \
		hypothesis openpyxl polars pytest pytest-xdist xarray==2025.1.2
	touch $@
