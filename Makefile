PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
PYTEST := $(BIN)/pytest

.PHONY: demo test test-containers drills test-suite test-pbs test-pyslurm lint docs

demo: .venv/installed
	@$(BIN)/fairsteer demo

# Three parts side by side, since tests on a live cluster mostly wait while the others compute.
# Bytecode is kept, or each of the many commands that the tests start would compile fairsteer anew.
test: .venv/installed-dev .venv/tried-pyslurm
	@PYTHONDONTWRITEBYTECODE= $(MAKE) --no-print-directory --keep-going --jobs 3 test-timed test-live test-rest
	$(PYTEST) -m pbs tests/pbs

# Files go out in order of their paths. By default those with few tests, which are the long ones, come last.
BY_FILE := --dist loadfile --no-loadscope-reorder
LIVE_WORKERS ?= 3

.PHONY: test-timed test-live test-rest

test-timed: .venv/installed-dev
	$(PYTEST) -m "alone and not pbs"
	FAIRSTEER_SUITE=$(SUITE) $(PYTEST) -m quick tests/drills

test-live: .venv/installed-dev
	$(PYTEST) -m "slurm and not (alone or drills or pyslurm)" -n $(LIVE_WORKERS) $(BY_FILE)

# It gives way to the others, which run against the clock.
test-rest: .venv/installed-dev
	nice -n 5 $(PYTEST) -m "not (slurm or pbs or alone or drills or pyslurm)" -n 2 $(BY_FILE)

# Every failure in docs/failures.md, against a real Slurm and PostgreSQL. The drills share so many of each.
CLUSTERS ?= 2
drills: .venv/installed-dev
	FAIRSTEER_REQUIRE_SERVICES=1 $(PYTEST) -v -n $(CLUSTERS) --dist worksteal tests/drills

# The live tests on the Slurm of another Debian release: trixie has 24.11.
SUITE ?= trixie
test-suite: .venv/installed-dev
	FAIRSTEER_REQUIRE_SERVICES=1 FAIRSTEER_SUITE=$(SUITE) $(PYTEST) -m "not pyslurm and (quick or not drills)" tests/integration tests/contract tests/drills

# The PBS tests, on recorded replies and on the throwaway server whose pbs.conf FAIRSTEER_TEST_PBS names.
test-pbs: .venv/installed-dev
	@test -n "$$FAIRSTEER_TEST_PBS" || { echo "Set FAIRSTEER_TEST_PBS to a throwaway server's pbs.conf; see docs/pbs-tests.md" >&2; exit 1; }
	$(PYTEST) tests/unit/pbs tests/pbs

# Fails unless pyslurm matches the Slurm on PATH, from which the tests start a cluster of their own.
test-pyslurm: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[pyslurm]'
	FAIRSTEER_REQUIRE_SERVICES=1 FAIRSTEER_WAYS=pyslurm $(PYTEST) tests/contract/test_scheduler*.py tests/integration/test_pyslurm.py

# Builds the images, runs docker-compose.yml and checks that shares converge. Or COMPOSE=podman-compose.
COMPOSE ?= docker compose
test-containers: .venv/installed
	$(BIN)/python containers/check.py --compose "$(COMPOSE)"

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
	@$(BIN)/pip install --quiet --editable '.[dev,ml,hints]'
	@touch .venv/installed $@

# pyslurm compiles only against the headers of one Slurm release, so this may fail.
.venv/tried-pyslurm: .venv/installed-dev
	@$(BIN)/pip install --quiet --editable '.[pyslurm]' > $@.log 2>&1 \
		|| echo "Going on without the extra pyslurm, which cannot be built here: see $@.log"
	@touch $@
