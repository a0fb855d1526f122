PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
BUILD_TOOLS := uv setuptools
WORDPRESS := wordpress wordpress-theme-twentytwentyone php-fpm php-mysql php-xml mariadb-server
PYTEST_ARGS ?= -n 5 --dist worksteal

.PHONY: help test test-unit test-long test-installs test-wordpress conformance lint docs demo chaos bench lock bytecode programs

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

test: programs bytecode ## Run the tests on real PostgreSQL, Redis, workers and caches
	$(BIN)/pytest $(PYTEST_ARGS)

test-unit: $(INSTALLED) ## Run the quick tests that need no server and no system program
	$(BIN)/pytest $(PYTEST_ARGS) -m unit

test-long: programs bytecode ## Run the slow tests of rarer faults and set-ups
	$(BIN)/pytest $(PYTEST_ARGS) -m long

test-installs: programs bytecode ## Install on the oldest and newest Python, and as the Dockerfile does
	$(BIN)/pytest -m installs tests/install

test-wordpress: programs bytecode ## Deploy on a real WordPress, behind nginx and behind Varnish
	@scripts/install-programs $(WORDPRESS)
	$(BIN)/pytest -m wordpress tests/conformance

conformance: programs bytecode ## Hold the verdicts to the origin's log, behind every real cache
	$(BIN)/pytest $(PYTEST_ARGS) -m 'not wordpress' tests/conformance

lint: $(INSTALLED) ## Check style, formatting, types, import layers and dependencies
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy scripts/*.py tests/client/typed_usage.py
	$(BIN)/lint-imports
	$(BIN)/deptry bee db tasks

docs: $(INSTALLED) ## Write the reference of commands, options and settings from the code
	$(BIN)/python scripts/write_reference.py

demo: bytecode ## Warm a sample site behind nginx, and compare cold with warm
	@scripts/install-programs nginx
	@$(BIN)/python -m demo

chaos: programs bytecode ## Run 20,000 tasks through every fault; SEED=n picks the order
	$(BIN)/python -m benchmarks chaos

bench: programs bytecode .bench-venv/bin/gunicorn ## Run the benchmarks; CASES="speed tiers" picks some
	@scripts/install-programs curl wget wget2 npm $(WORDPRESS)
	@command -v fc-match >/dev/null || scripts/install-programs fontconfig
	@fc-list :fontformat=TrueType | grep -q . || scripts/install-programs fonts-dejavu-core
	@[ -d /usr/share/doc/python3/html ] || scripts/install-programs python3-doc
	$(BIN)/python -m benchmarks $(CASES)

.bench-venv/bin/gunicorn: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .bench-venv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .bench-venv/bin/python \
		scrapy aiohttp uvloop gunicorn

lock: | $(BIN)/uv ## Pin the dependencies of pyproject.toml in requirements.lock
	printf '%s\n' $(BUILD_TOOLS) | $(BIN)/uv pip compile - pyproject.toml --group dev --quiet \
		--universal --python-version 3.11 --no-header --no-annotate --output-file requirements.lock

programs:
	@scripts/install-programs

# Where PYTHONDONTWRITEBYTECODE is set, every worker would otherwise compile Bee anew.
bytecode: $(INSTALLED)
	@$(BIN)/python -m compileall -q bee bee/db/ bee/tasks/

$(INSTALLED): requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--requirements requirements.lock --editable .
	@touch $@

$(BIN)/uv:
	@scripts/make-venv $(PYTHON)
