PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Three workers keep two cores busy, as many tests wait for a deadline.
IN_PARALLEL := --numprocesses 3 --dist worksteal --quiet --durations 10
PYTEST := $(BIN)/pytest $(IN_PARALLEL)

# Tests start hundreds of processes. Only what they import is compiled, and only once.
unexport PYTHONDONTWRITEBYTECODE

KERNEL := protocols/primitives/crypto/kernel
SOURCES := pyproject.toml $(wildcard $(KERNEL)/*.[ch])

LONG := docs-test install-test cluster-test kill-test audit-test partner-test fault-test fuzz \
	scoring-test soak-test busy-test namespace-test lies-test leakage-test lowest-test newest-test
TARGETS ?= lint cold-test $(LONG)

.PHONY: install kernel demo test lint suite wide-test cold-test release-check clean $(LONG)

install: $(VENV)/.installed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installing builds the vector kernel, if it can. An old build must not outlive a failure.
$(VENV)/.installed: $(SOURCES) | $(BIN)/python
	rm -f $(KERNEL)/*.so
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: $(SOURCES) constraints.txt | $(BIN)/python
	rm -f $(KERNEL)/*.so
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev,torch]'
	touch $(VENV)/.installed $@

# Builds the kernel alone, and shows the compiler's messages, which pip hides.
kernel: | $(VENV)/.installed-dev
	rm -f $(KERNEL)/*.so
	$(BIN)/python -W ignore -c 'import setuptools; setuptools.setup()' --quiet build_ext --inplace

demo: $(VENV)/.installed
	$(BIN)/veilmesh demo

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint suite

suite: $(VENV)/.installed-dev
	$(PYTEST)

wide-test: $(VENV)/.installed-dev
	$(PYTEST) -m wide

cold-test: $(VENV)/.installed-dev
	$(PYTEST) -m 'not long' --cold

release-check: $(VENV)/.installed-dev
	$(BIN)/python -m tests.release_check $(TARGETS)

docs-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long tests/docs

install-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long tests/install

cluster-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long -s -v -x tests/compose

kill-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long -s tests/cluster/test_kills.py tests/protocols/builtin/mirec

audit-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long tests/sim/audit tests/kit

partner-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long -s tests/protocols/builtin/mpa_frf/test_two_organisations.py tests/cluster/test_organisations.py

fault-test: $(VENV)/.installed-dev
	$(BIN)/python -m tests.faults $(if $(SEEDS),--seeds $(SEEDS))

scoring-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long tests/faults/test_scoring.py

soak-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long -s tests/cluster/test_soak.py

busy-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long -v tests/cluster/test_busy_machine.py

fuzz: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet --editable '.[fuzz]'
	$(BIN)/python -m tests.fuzz frames -runs=400000
	$(BIN)/python -m tests.fuzz streams -runs=50000
	$(BIN)/python -m tests.fuzz plans -runs=200000
	$(BIN)/python -m tests.fuzz messages -runs=1100
	$(BIN)/python -m tests.fuzz scores -runs=2000

namespace-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long tests/sim/engines/test_dask.py tests/relay/test_namespaces.py

lies-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long tests/sim/attacks/test_hostile_roles.py

leakage-test: $(VENV)/.installed-dev
	$(BIN)/pytest -m long tests/sim/attacks/test_curious.py

# TESTS picks tests, as in `make lowest-test TESTS=tests/peers`. Both fetch PyPI's CUDA torch.
lowest-test: $(BIN)/uv
	rm -rf build/lowest
	$(BIN)/uv venv --quiet --python $(BIN)/python build/lowest
	$(BIN)/uv pip compile --quiet --python build/lowest --resolution lowest-direct \
		--extra dask --extra torch pyproject.toml > build/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python build/lowest --constraint build/lowest/pins.txt \
		--editable '.[dev,torch]'
	build/lowest/bin/pytest $(IN_PARALLEL) $(TESTS)

newest-test: $(BIN)/uv
	rm -rf build/newest
	micromamba create --quiet --yes --prefix $(CURDIR)/build/newest --channel conda-forge python
	$(BIN)/uv pip install --quiet --python build/newest/bin/python --editable '.[dev,torch]'
	build/newest/bin/python --version
	build/newest/bin/pytest $(IN_PARALLEL) -k 'not dp_accounting' $(TESTS)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

clean:
	rm -rf $(VENV) build $(KERNEL)/*.so *.egg-info .mypy_cache .ruff_cache .pytest_cache .import_linter_cache
