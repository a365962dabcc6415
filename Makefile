PYTHON ?= python3
PORT ?= 8501
BIN := .venv/bin
# Any of hive2, hive2-strict, hive1, spark3, spark4, trino and presto.
ENGINES ?= hive2,spark3,trino
# More options for pytest, such as -k, or for the benchmarks.
ARGS ?=
# Presto listens on every interface, so it gets a network of its own.
SEALED := $(if $(findstring presto,$(ENGINES)),tests/servers/sealed)
# The suites start many processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run engines test test-large test-crashes test-browser test-install test-mariadb test-mysql test-zookeeper test-engines test-sign-in bench bench-findings bench-explain bench-upload bench-extract lint

run: .venv/.installed
	$(BIN)/sqlkit -w demo ui --demo --port $(PORT)

test: .venv/.installed-dev
	$(BIN)/pytest -q -n auto

test-large: .venv/.installed-dev
	$(BIN)/pytest -q -n auto -m "large and not engine and not mariadb and not browser"

test-crashes: .venv/.installed-dev
	SQLKIT_FAULTS=all $(BIN)/pytest -q -m large tests/runs/crashes $(ARGS)

test-browser: .venv/.installed-dev
	$(BIN)/pytest -q -m browser -n 2 --dist loadfile

test-install: .venv/.installed-dev
	$(BIN)/pytest -q -m install

test-mariadb: .venv/.installed-dev
	$(BIN)/pytest -q -m mariadb

test-mysql: .venv/.installed-dev
	SQLKIT_SOURCE=mysql $(BIN)/pytest -q -m mariadb $(ARGS)

test-zookeeper: .venv/.installed-dev
	$(BIN)/pytest -q -m zookeeper

engines: .venv/.installed-dev
	$(BIN)/python -m tests.servers install $(ENGINES)

test-engines: engines
	SQLKIT_ENGINES=$(ENGINES) $(SEALED) $(BIN)/pytest -q -m engine -n 3 --dist loadgroup $(ARGS)

test-sign-in: .venv/.installed-dev
	$(BIN)/pip install -q -e ".[kerberos]"
	$(BIN)/python -m tests.servers install hive2,trino
	tests/servers/sealed $(BIN)/pytest -q -m sign_in

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

bench-findings: .venv/.installed-dev
	$(BIN)/python -m benchmarks.findings $(ARGS)

bench-explain: .venv/.installed-dev
	$(BIN)/python -m benchmarks.explain $(ARGS)

bench-upload: .venv/.installed-dev
	$(BIN)/python -m benchmarks.upload

bench-extract: .venv/.installed-dev
	$(BIN)/python -m benchmarks.extract

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
