PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin

.PHONY: run test test-all lint

run: .venv/.has-app
	$(BIN)/abcore app

# The tests start many processes, which should not each compile the package.
test: .venv/.has-$(EXTRAS)
	@$(BIN)/python -m compileall -q abcore
	$(BIN)/pytest -m "not slow" -n 2 --dist worksteal

# Many of the slow tests wait on a browser, so three workers keep two cores busy.
test-all: test
	$(BIN)/pytest -m slow -n 3 --dist loadfile --no-loadscope-reorder

lint: .venv/.has-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "abcore needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.has-app: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	@touch $@

.venv/.has-%: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	@touch $@ .venv/.has-app
