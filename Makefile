PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: benchmark demo test

demo: $(VENV)/.installed
	mkdir -p build
	$(BIN)/pcfgkit train examples/kitchen.txt -g examples/kitchen.pcfg -o build/kitchen.pcfg --tol 1e-4
	$(BIN)/pcfgkit score examples/kitchen.txt -g build/kitchen.pcfg

test: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# make benchmark DATA=folder OPTIONS="--io PATH --only treebank"
benchmark: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/run.py $(DATA) $(OPTIONS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed
