PYTHON ?= python3
OLDEST_PYTHON ?= $(PYTHON)
NEWEST_PYTHON ?= $(PYTHON)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
RESOLVE := $(BIN)/uv pip compile pyproject.toml --quiet --no-header --no-annotate

export FLWR_TELEMETRY_ENABLED := 0
export FLWR_DISABLE_UPDATE_CHECK := 1
# Nothing is compiled as it is installed, so without a cache every process would start slowly.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve demo test test-memory test-versions test-oldest test-newest bench pins

serve: .venv/base.ready
	$(BIN)/steadymean serve

demo: .venv/base.ready
	$(BIN)/steadymean demo

test: .venv/test.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 -rs

test-memory: .venv/test.ready
	$(BIN)/pytest tests/memory

# The tests at both ends of the versions that pyproject.toml allows, each in a fresh environment.
# The oldest fixes only our own dependencies, so that those of the test tools stay free.
test-versions: test-oldest test-newest

test-oldest: INTERPRETER = $(OLDEST_PYTHON)
test-oldest: RESOLUTION = lowest-direct --no-deps
test-newest: INTERPRETER = $(NEWEST_PYTHON)
test-newest: RESOLUTION = highest
test-oldest test-newest: END = .venv/$@
test-oldest test-newest: .venv/test.ready
	$(INTERPRETER) -m venv --clear --without-pip $(END)
	$(RESOLVE) --python $(END) --resolution $(RESOLUTION) \
		--extra arrow --extra dask --extra sklearn --output-file $(END)/versions.txt
	$(BIN)/uv pip install --quiet --python $(END) --constraints $(END)/versions.txt \
		--editable '.[test-base]'
	OPENBLAS_NUM_THREADS=1 $(END)/bin/pytest -n 2 -rsfE

bench: .venv/bench.ready
	$(BIN)/python -m benchmarks

# Run after a change to the dependencies. UPGRADE=--upgrade also moves the pins that still fit.
pins: | $(BIN)/uv
	$(RESOLVE) --all-extras --universal --python-version 3.11 $(UPGRADE) --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/base.ready: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/%.ready: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
