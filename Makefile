PYTHON ?= python3
BIN := .venv/bin
PORT ?= 8000

.PHONY: run demo test setup lint

run: .venv/runtime
	@$(BIN)/flakeboard serve --port $(PORT)

demo: .venv/runtime
	@$(BIN)/flakeboard serve --port $(PORT) --demo

test: setup
	$(BIN)/pytest -n auto --dist worksteal

setup: .venv/development

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Flakeboard needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing Flakeboard's packages into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/development: pyproject.toml requirements.txt requirements-dev.txt | $(BIN)/pip
	@echo "Installing Flakeboard's packages and development tools into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch .venv/runtime $@
