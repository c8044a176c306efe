PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
PYTEST := $(BIN)/pytest

.PHONY: demo test lint docs

demo: .venv/installed
	@$(BIN)/fairsteer demo

# Tests that measure a live cluster run after the others, with the machine to themselves.
test: .venv/installed-dev
	$(PYTEST) -m "not alone" -n 3 --dist loadfile
	$(PYTEST) -m alone

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict daemon
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/generate.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fairsteer needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing fairsteer into .venv"
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing fairsteer and its test tools into .venv"
	@$(BIN)/pip install --quiet --editable '.[dev]'
	@touch .venv/installed $@
