# Every target sets up what it needs in .venv, so each works on a fresh clone.
PYTHON ?= python3
BIN := .venv/bin
CORE := .venv/.core
STUDIO := .venv/.studio
INSTALLED := .venv/.installed
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --editable
WORKERS ?= 2
# Otherwise every process that a test starts compiles its libraries afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-cluster test-live lint format studio install

demo: $(CORE)
	@$(BIN)/memorist demo

test: $(INSTALLED)
	$(BIN)/python -m pytest -n $(WORKERS) --dist loadfile $(ARGS)

# All but the tests marked slow.
test-fast: $(INSTALLED)
	$(BIN)/python -m pytest -m "not slow and not live" -n $(WORKERS) --dist loadfile $(ARGS)

# Starts PostgreSQL (Debian's or conda-forge's) and Chroma on loopback.
test-cluster: $(INSTALLED)
	HISTORIES=$${HISTORIES:-4} $(BIN)/python -m pytest --cluster -n $(WORKERS) --dist loadfile $(ARGS)

# Needs MEMORIST_LIVE_MODEL and MEMORIST_LIVE_BASE_URL.
test-live: $(INSTALLED)
	$(BIN)/python -m pytest -m live $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

studio: $(STUDIO)
	$(BIN)/memorist studio

install: $(INSTALLED)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Memorist needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# uv installs many times faster than pip.
$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(CORE): pyproject.toml | $(BIN)/uv
	$(INSTALL) .
	@touch $@

$(STUDIO): pyproject.toml | $(BIN)/uv
	$(INSTALL) ".[studio]"
	@touch $@

# pip installs torch, so that a CPU build that pip is set up to find is the one used.
$(INSTALLED): pyproject.toml | $(BIN)/uv
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(INSTALL) ".[dev]"
	@touch $@
